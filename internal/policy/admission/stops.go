package admission

import (
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"

	"trysail.dev/trysail/api/v1alpha1"
	"trysail.dev/trysail/internal/policy"
	"trysail.dev/trysail/internal/policy/placement"
)

// schedulingTimeout is how long a pod waits for a node before a wider choice is worth a new pod.
const schedulingTimeout = time.Minute

// stopRuns ends the live runs that the state of the whole namespace speaks against.
func (c *cycle) stopRuns() {
	for _, task := range c.live {
		run := task.Status.LiveRun()
		prof := c.profiles[run.Profile]
		if prof == nil || run.Stop != nil || c.edited[task] != nil {
			continue
		}
		req := request{task: task, profile: prof}
		switch {
		case prof.overDailyBudget() && run.Step.CallsModel():
			c.stop(task, func(run *v1alpha1.Run) {
				run.Stop = &v1alpha1.Stop{Reason: v1alpha1.ReasonDailyBudgetReached, Message: prof.dailyBudgetMessage()}
			})
		case run.Device == "" && run.Tests == "":
			if why := c.misplaced(req, run); why != "" {
				c.stop(task, func(run *v1alpha1.Run) { policy.Recall(run, why) })
			}
		default:
			if cause := c.shouldFailOver(req, run); cause != nil {
				c.stop(task, func(run *v1alpha1.Run) { policy.Kill(run, *cause) })
			}
		}
	}
}

func (c *cycle) stop(task *v1alpha1.Task, record func(*v1alpha1.Run)) {
	if c.roomToEdit() {
		task = c.edit(task)
		record(task.Status.LiveRun())
		policy.SetState(task, policy.LiveState(task), c.now)
	}
}

// shouldFailOver gives the error that a run has retried for too long, if another provider would take its Task.
func (c *cycle) shouldFailOver(req request, run *v1alpha1.Run) *v1alpha1.Failure {
	retrying := c.retryingOutage(req.task)
	if retrying == nil || !c.retriedTooLong(retrying, req.profile) {
		return nil
	}
	others := slices.DeleteFunc(slices.Clone(req.profile.providers), func(pr *provider) bool { return pr.name == run.Provider })
	if found, _ := c.firstOffer(req, others); found == nil {
		return nil
	}
	return &retrying.Failure
}

// retriedTooLong counts only the time that the notices account for. A transcript is also silent
// while a retry that got through is being answered, which can take minutes.
func (c *cycle) retriedTooLong(retrying *v1alpha1.Retrying, prof *profile) bool {
	limit := retrying.Since.Add(prof.Spec.Policy.FailoverAfter.Value())
	return !retrying.NextAt.Time.Before(limit) && c.reached(limit)
}

// misplaced says why a pod that still waits for a node should be decided again, or is empty.
// Without this, pods queued at the scheduler would keep starting on a route that has opened.
func (c *cycle) misplaced(req request, run *v1alpha1.Run) string {
	g := req.profile.groupOf(run)
	if g == nil {
		return "The env of its device changed before the run started."
	}
	var avoided []string
	if fleet := c.fleetOf(run); fleet != nil {
		if usable, _ := c.usableModels(run.Subscription, run.Models[:1]); !fleet.closed() || c.sustainedError(fleet) != nil || len(usable) == 0 {
			return "Its route stopped taking work before the run started."
		}
		for _, device := range fleet.restricted {
			if !device.closed() && placement.Allows(run.Placement, device.Spec.Device) {
				return "Its route stopped taking work on a device that the run could have got."
			}
			avoided = append(avoided, device.Spec.Device)
		}
	}
	if !c.reached(run.GrantedAt.Add(schedulingTimeout)) {
		return ""
	}

	reach := req.reach()
	nodes := g.Within(reach)
	for _, node := range nodes {
		if !placement.Allows(run.Placement, node.Name) && !slices.Contains(avoided, node.Name) {
			return "A device that it had to avoid takes work again."
		}
	}
	if len(nodes) > 0 && !slices.ContainsFunc(nodes, func(node *corev1.Node) bool { return placement.Allows(run.Placement, node.Name) }) {
		return "It has to avoid every device that could take it." // it may be the test of one
	}
	if len(nodes) == 0 && slices.ContainsFunc(req.profile.groups, func(other *group) bool { return len(other.Within(reach)) > 0 }) {
		return "The devices that it was meant for take no runs, and others do."
	}
	if len(g.EnvFrom) > 0 && c.roomElsewhere(req, g) {
		return "The devices that it was meant for have no room, and others may have."
	}
	return ""
}

// roomElsewhere finds another group that takes the run and has no pod waiting, and keeps it for this one.
func (c *cycle) roomElsewhere(req request, full *group) bool {
	for _, g := range req.profile.groups {
		if g == full || g.unplaced > 0 {
			continue
		}
		nodes := g.Within(req.reach())
		for _, pr := range req.profile.providersFor(req.task) {
			if found, _ := c.offerIn(req, pr, g, nodes); found != nil && len(nodes) > 0 && !pr.missing() {
				g.unplaced++
				return true
			}
		}
	}
	return false
}
