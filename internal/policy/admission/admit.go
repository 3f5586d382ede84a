package admission

import (
	"cmp"
	"slices"

	"trysail.dev/trysail/api/v1alpha1"
	"trysail.dev/trysail/internal/policy"
)

// admit grants runs to the Tasks that may start, tests first, and tells the others why they wait.
func (c *cycle) admit() {
	queue := c.queue()
	for fleet := range c.fleets() {
		queue = c.grantTests(fleet, queue)
	}

	waiting := map[*routeState]int32{}
	refusals := map[schedulingKey]*refusal{}
	for _, req := range queue {
		if req.task.Status.ActiveBlocker() != nil {
			continue // it was queued only to serve as a test
		}
		if c.grants >= batchSize {
			c.plan.Partial = true
			return
		}
		found, refused := c.offerFor(req, refusals)
		switch {
		case found != nil:
			c.grant(req, found)
		case req.task.Status.FailoverFrom != "" && refused.noProviderTakesWork():
			task := c.edit(req.task)
			policy.CountProviderFailure(task, c.inputs(req.profile))
			policy.UpdateState(task, c.inputs(req.profile))
		default:
			c.showRefusal(req.task, refused)
			for _, fleet := range refused.fleets {
				waiting[fleet]++
			}
		}
	}
	for fleet := range c.fleets() {
		fleet.Status.Waiting = waiting[fleet]
	}
}

// queue lists the idle Tasks that nothing gates: by priority, then oldest first.
func (c *cycle) queue() []request {
	queue := make([]request, 0, len(c.idle))
	for _, task := range c.idle {
		prof := c.profiles[task.Spec.Profile]
		if prof == nil {
			continue
		}
		if policy.IsParked(task) {
			if !prof.Spec.Policy.ResumeParked {
				continue
			}
			if c.routeIsBack(prof, task.Status.ActiveBlocker()) && c.roomToEdit() {
				policy.Unblock(c.edit(task), "The route closed again.", c.inputs(prof))
				continue
			}
		}
		in := c.inputs(prof)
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
func (c *cycle) routeIsBack(prof *profile, blocker *v1alpha1.Blocker) bool {
	closedSince := func(r *routeState) bool { return r.closed() && blocker.CreatedAt.Before(&r.Status.ClosedAt) }
	return slices.ContainsFunc(prof.fleets, func(fleet *routeState) bool {
		if !fleet.closed() || !fleet.inUse {
			return false
		}
		return closedSince(fleet) || slices.ContainsFunc(fleet.devices, closedSince) ||
			(!slices.ContainsFunc(fleet.restricted, func(r *routeState) bool { return !r.closed() }) && c.reached(blocker.CreatedAt.Add(slices.Max(fleet.openFor()))))
	})
}

// schedulingKey is all that a refusal depends on.
type schedulingKey struct {
	profile                    *profile
	model, failoverFrom, reach string
	step                       v1alpha1.Step
	holdsWork                  bool
}

func (req request) schedulingKey() schedulingKey {
	key := schedulingKey{profile: req.profile, model: req.task.Spec.Model, failoverFrom: req.task.Status.FailoverFrom, step: policy.NextStep(req.task)}
	if reach := req.reach(); reach != nil {
		encoded, _ := reach.Marshal() // it cannot fail, and is far quicker than String
		key.reach, key.holdsWork = string(encoded), req.task.Status.Volume.HoldsWork
	}
	return key
}

// offerFor remembers refusals: within a cycle routes only get fuller, so one applies to each Task with the same key.
func (c *cycle) offerFor(req request, refusals map[schedulingKey]*refusal) (*offer, *refusal) {
	key := req.schedulingKey()
	if refused := refusals[key]; refused != nil {
		return nil, refused
	}

	var found *offer
	refused := req.profile.refusal(req.task)
	if refused == nil {
		found, refused = c.firstOffer(req, req.profile.providersFor(req.task))
	}
	if found == nil && refused == nil { // the list has lost the providers that came later
		refused = refuse(v1alpha1.ReasonProviderNotFound, "")
	}
	refusals[key] = refused
	return found, refused
}
