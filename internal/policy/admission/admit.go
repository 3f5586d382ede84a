package admission

import (
	"cmp"
	"slices"

	"trysail.dev/trysail/api/v1alpha1"
	"trysail.dev/trysail/internal/policy"
)

// admit grants runs to the Tasks that may start, tests first, and tells the others why they wait.
func (p *pass) admit() {
	queue := p.queue()
	for fleet := range p.fleets() {
		queue = p.grantTests(fleet, queue)
	}

	waiting := map[*lane]int32{}
	refusals := map[alike]*refusal{}
	for _, req := range queue {
		if req.task.Status.ActiveBlocker() != nil {
			continue // it was queued only to serve as a test
		}
		if p.grants >= batchSize {
			p.plan.Partial = true
			return
		}
		found, refused := p.answer(req, refusals)
		switch {
		case found != nil:
			p.grant(req, found)
		case req.task.Status.FailoverFrom != "" && refused.noProviderTakesWork():
			task := p.edit(req.task)
			policy.CountProviderFailure(task, p.inputs(req.profile))
			policy.UpdateState(task, p.inputs(req.profile))
		default:
			p.tell(req.task, refused)
			for _, fleet := range refused.fleets {
				waiting[fleet]++
			}
		}
	}
	for fleet := range p.fleets() {
		fleet.Status.Waiting = waiting[fleet]
	}
}

// queue lists the idle Tasks that nothing of their own holds: by priority, then oldest first.
func (p *pass) queue() []request {
	queue := make([]request, 0, len(p.idle))
	for _, task := range p.idle {
		prof := p.profiles[task.Spec.Profile]
		if prof == nil {
			continue
		}
		if blocker := task.Status.ActiveBlocker(); blocker != nil {
			if !prof.Spec.Policy.ResumeParked {
				continue
			}
			if p.routeIsBack(prof, blocker) && p.roomToEdit() {
				policy.Unblock(p.edit(task), "The route closed again.", p.inputs(prof))
				continue
			}
		}
		in := p.inputs(prof)
		in.AsTest = true // a parked Task is queued only to serve as one
		if policy.FirstGate(task, in) == nil {
			queue = append(queue, request{task: task, profile: prof})
		}
	}
	slices.SortFunc(queue, func(a, b request) int {
		if order := cmp.Or(cmp.Compare(b.task.Spec.Priority, a.task.Spec.Priority), a.task.CreationTimestamp.Compare(b.task.CreationTimestamp.Time)); order != 0 {
			return order
		}
		return cmp.Compare(a.task.Name, b.task.Name)
	})
	return queue
}

// routeIsBack reports whether one of the profile's routes has closed since a Task was parked. A route that
// never opened cannot close, so it counts as back once it would have been tested.
func (p *pass) routeIsBack(prof *profile, blocker *v1alpha1.Blocker) bool {
	closedSince := func(l *lane) bool { return l.closed() && blocker.CreatedAt.Before(&l.Status.ClosedAt) }
	return slices.ContainsFunc(prof.fleets, func(fleet *lane) bool {
		if !fleet.closed() || !fleet.inUse {
			return false
		}
		return closedSince(fleet) || slices.ContainsFunc(fleet.devices, closedSince) ||
			(!slices.ContainsFunc(fleet.restricted, func(l *lane) bool { return !l.closed() }) && p.reached(blocker.CreatedAt.Add(slices.Max(fleet.openFor()))))
	})
}

// alike is all that a refusal depends on.
type alike struct {
	profile                    *profile
	model, failoverFrom, reach string
	step                       v1alpha1.Step
	holdsWork                  bool
}

func (req request) alike() alike {
	key := alike{profile: req.profile, model: req.task.Spec.Model, failoverFrom: req.task.Status.FailoverFrom, step: policy.NextStep(req.task)}
	if reach := req.reach(); reach != nil {
		encoded, _ := reach.Marshal() // it cannot fail, and is far quicker than String
		key.reach, key.holdsWork = string(encoded), req.task.Status.Volume.HoldsWork
	}
	return key
}

// answer remembers refusals: within a pass routes only get fuller, so they hold for each Task that is alike.
func (p *pass) answer(req request, refusals map[alike]*refusal) (*offer, *refusal) {
	key := req.alike()
	if refused := refusals[key]; refused != nil {
		return nil, refused
	}

	var found *offer
	refused := req.profile.refusal(req.task)
	if refused == nil {
		found, refused = p.firstOffer(req, req.profile.providersFor(req.task))
	}
	if found == nil && refused == nil { // the list has lost the providers that came later
		refused = refuse(v1alpha1.ReasonProviderNotFound, "")
	}
	refusals[key] = refused
	return found, refused
}
