package admission

import (
	"slices"
	"time"

	"trysail.dev/trysail/api/v1alpha1"
	"trysail.dev/trysail/internal/policy"
	"trysail.dev/trysail/internal/policy/placement"
)

// schedulingPatience is how long a pod waits for a node before a wider choice is worth a new pod.
const schedulingPatience = time.Minute

// stopRuns ends the live runs that the state of the whole namespace speaks against.
func (p *pass) stopRuns() {
	for _, task := range p.live {
		run := task.Status.LiveRun()
		prof := p.profiles[run.Profile]
		if prof == nil || run.Stop != nil || p.edited[task] != nil {
			continue
		}
		req := request{task: task, profile: prof}
		switch {
		case prof.overDailyBudget() && run.Step.CallsModel():
			p.stop(task, func(run *v1alpha1.Run) {
				run.Stop = &v1alpha1.Stop{Reason: v1alpha1.ReasonDailyBudgetReached, Message: prof.dailyBudgetMessage()}
			})
		case run.Device == "" && run.Tests == "":
			if why := p.misplaced(req, run); why != "" {
				p.stop(task, func(run *v1alpha1.Run) { policy.Recall(run, why) })
			}
		default:
			if cause := p.shouldFailOver(req, run); cause != nil {
				p.stop(task, func(run *v1alpha1.Run) { policy.Kill(run, *cause) })
			}
		}
	}
}

func (p *pass) stop(task *v1alpha1.Task, record func(*v1alpha1.Run)) {
	if p.roomToEdit() {
		task = p.edit(task)
		record(task.Status.LiveRun())
		policy.SetState(task, policy.LiveState(task), p.now)
	}
}

// shouldFailOver gives the error that a run has retried for too long, if another provider would take its Task.
func (p *pass) shouldFailOver(req request, run *v1alpha1.Run) *v1alpha1.Failure {
	retrying := p.retryingOutage(req.task)
	if retrying == nil || !p.retriedTooLong(retrying, req.profile) {
		return nil
	}
	others := slices.DeleteFunc(slices.Clone(req.profile.providers), func(pr *provider) bool { return pr.name == run.Provider })
	if found, _ := p.firstOffer(req, others); found == nil {
		return nil
	}
	return &retrying.Failure
}

// retriedTooLong counts only the time that the notices account for. A transcript is also silent
// while a retry that got through is being answered, which can take minutes.
func (p *pass) retriedTooLong(retrying *v1alpha1.Retrying, prof *profile) bool {
	limit := retrying.Since.Add(prof.Spec.Policy.FailoverAfter.Value())
	return !retrying.NextAt.Time.Before(limit) && p.reached(limit)
}

// misplaced says why a pod that still waits for a node should be decided again, or is empty.
// Without this, pods queued at the scheduler would keep starting on a route that has opened.
func (p *pass) misplaced(req request, run *v1alpha1.Run) string {
	g := req.profile.groupOf(run)
	if g == nil {
		return "The env of its device changed before the run started."
	}
	var avoided []string
	if fleet := p.fleetOf(run); fleet != nil {
		if usable, _ := p.usableModels(run.Subscription, run.Models[:1]); !fleet.closed() || p.suspect(fleet) != nil || len(usable) == 0 {
			return "Its route stopped taking work before the run started."
		}
		for _, device := range fleet.restricted {
			if !device.closed() && placement.Allows(run.Placement, device.Spec.Device) {
				return "Its route stopped taking work on a device that the run could have got."
			}
			avoided = append(avoided, device.Spec.Device)
		}
	}
	if !p.reached(run.GrantedAt.Add(schedulingPatience)) {
		return ""
	}

	reach := req.reach()
	nodes := g.Within(reach)
	for _, node := range nodes {
		if !placement.Allows(run.Placement, node.Name) && !slices.Contains(avoided, node.Name) {
			return "A device that it had to avoid takes work again."
		}
	}
	if len(nodes) == 0 && slices.ContainsFunc(req.profile.groups, func(other *group) bool { return len(other.Within(reach)) > 0 }) {
		return "The devices that it was meant for take no runs, and others do."
	}
	if len(g.EnvFrom) > 0 && p.roomElsewhere(req, g) {
		return "The devices that it was meant for have no room, and others may have."
	}
	return ""
}

// roomElsewhere finds another group that takes the run and has no pod waiting, and keeps it for this one.
func (p *pass) roomElsewhere(req request, full *group) bool {
	for _, g := range req.profile.groups {
		if g == full || g.unplaced > 0 {
			continue
		}
		nodes := g.Within(req.reach())
		for _, pr := range req.profile.providersFor(req.task) {
			if found, _ := p.offerIn(req, pr, g, nodes); found != nil && len(nodes) > 0 && !pr.missing() {
				g.unplaced++
				return true
			}
		}
	}
	return false
}
