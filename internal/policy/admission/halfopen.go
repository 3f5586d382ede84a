package admission

import (
	"cmp"
	"fmt"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"trysail.dev/trysail/api/v1alpha1"
	"trysail.dev/trysail/internal/breaker"
	"trysail.dev/trysail/internal/moment"
	"trysail.dev/trysail/internal/policy"
)

// followTest closes or reopens a HalfOpen route by its test's result, or frees the turn of a test that gives none.
func (c *cycle) followTest(r *routeState) {
	status := &r.Status
	task := c.lookup(status.Test.Task)
	if task == nil || task.UID != status.Test.TaskUID {
		status.Test = nil
		return
	}
	i := slices.IndexFunc(task.Status.Runs, func(run v1alpha1.Run) bool { return run.Number == status.Test.Run && run.Tests == r.Name })
	if i < 0 {
		// The grant was not written, or its write is still in flight. Offering the same Task the same run settles both.
		r.reserved, status.Test = task, nil
		return
	}

	run := &task.Status.Runs[i]
	releaseTurn := func() {
		status.Test.Device = run.Device
		status.Test, status.LastTest = nil, status.Test
	}
	switch {
	case c.ranClean(r, taskRun{task, run}):
		r.close(c.now)
		status.Concurrency = v1alpha1.Concurrency{Limit: r.rules().RampFrom, ChangedAt: metav1.NewTime(c.now)}
	case run.Verdict != nil && run.Verdict.Result == v1alpha1.RunProviderFailure:
		breaker.Count(&status.Breaker, run.ProviderError.Failure)
		breaker.Trip(&status.Breaker, r.openFor(), c.now)
		releaseTurn()
	case run.Verdict != nil || task.Status.Reason == v1alpha1.ReasonNodeUnreachable:
		releaseTurn()
	case run.Stop != nil:
		if run.Stop.Reason == v1alpha1.ReasonRecalled {
			releaseTurn()
		}
	case run.StartedAt.IsZero() && c.reached(run.GrantedAt.Add(r.rules().TestStartTimeout.Value())):
		c.stop(task, func(run *v1alpha1.Run) {
			policy.Recall(run, fmt.Sprintf("As a test of its route it did not start within %s.", r.rules().TestStartTimeout))
		})
	}
}

// ranClean reports whether a run has finished, or has had answers and no error for long enough.
func (c *cycle) ranClean(r *routeState, run taskRun) bool {
	if run.Verdict != nil {
		return run.Verdict.Result == v1alpha1.RunSucceeded || run.Verdict.Result == v1alpha1.RunBlocked
	}
	report := run.task.Status.LiveReport()
	if report == nil || run.Stop != nil || report.Failure != nil || report.Retrying != nil ||
		report.FirstAnswerAt.IsZero() || report.LastAnswerAt.Before(&report.LastErrorAt) {
		return false
	}
	return c.reached(moment.Latest(report.FirstAnswerAt.Time, report.LastErrorAt.Time).Add(r.rules().CleanFor.Value()))
}

// grantTests gives each of a route's HalfOpen breakers its one test, and returns the rest of the queue.
// While the route is down everywhere, no single device is tested.
func (c *cycle) grantTests(fleet *routeState, queue []request) []request {
	tested := fleet.restricted
	if !fleet.closed() {
		tested = []*routeState{fleet}
	}
	for _, r := range tested {
		if r.Status.State != v1alpha1.HalfOpen || r.Status.Test != nil {
			continue
		}
		if req, found := c.pickTest(r, queue); found != nil {
			c.grant(req, found)
			r.Status.Test = &v1alpha1.RouteTest{Task: req.task.Name, TaskUID: req.task.UID, Run: req.task.Status.RunCount + 1}
			queue = slices.DeleteFunc(queue, func(queued request) bool { return queued.task == req.task })
		}
	}
	return queue
}

// pickTest prefers, in the queue's order, the Task with the fewest failures that can get to the route.
func (c *cycle) pickTest(r *routeState, queue []request) (request, *offer) {
	last := cmp.Or(r.Status.LastTest, &v1alpha1.RouteTest{})
	rank := func(req request) int64 {
		switch {
		case req.task == r.reserved:
			return -1
		case req.task.UID == last.TaskUID:
			return int64(req.task.Status.ProviderFailures)*2 + 1
		default:
			return int64(req.task.Status.ProviderFailures) * 2
		}
	}
	candidates := slices.DeleteFunc(slices.Clone(queue), func(req request) bool { return req.profile != r.profile || !policy.NextStep(req.task).CallsModel() })
	slices.SortStableFunc(candidates, func(a, b request) int { return cmp.Compare(rank(a), rank(b)) })

	type candidate struct {
		schedulingKey
		hasFailedBefore bool
	}
	toAvoid := []string{""}
	if r.isFleet() && last.Device != "" {
		toAvoid = []string{last.Device, ""} // the same device again only if there is no other
	}
	for _, device := range toAvoid {
		refused := map[candidate]bool{}
		for _, req := range candidates {
			key := candidate{req.schedulingKey(), hasFailedBefore(req.task)}
			if refused[key] {
				continue
			}
			req.avoidDevice = device
			if found := c.offerAsTest(req, r); found != nil {
				return req, found
			}
			refused[key] = true
		}
	}
	return request{}, nil
}

// hasFailedBefore reports whether a Task that is not parked has met a provider failure or just served as a test.
func hasFailedBefore(task *v1alpha1.Task) bool {
	last := task.Status.LastRun()
	return task.Status.ActiveBlocker() == nil && (task.Status.ProviderFailures > 0 || (last != nil && last.Tests != ""))
}

// offerAsTest leaves out a Task that an earlier provider takes: no Task goes down the list just to test it.
// It also leaves out one that has failed before and can run on another device, or a bad device would test it until it is parked.
func (c *cycle) offerAsTest(req request, r *routeState) *offer {
	providers := req.profile.providersFor(req.task)
	i := slices.IndexFunc(providers, func(pr *provider) bool { return pr.name == r.Spec.Provider })
	if i < 0 || req.profile.refusal(req.task) != nil {
		return nil
	}
	better := providers[:i]
	if hasFailedBefore(req.task) {
		better = providers[:i+1]
	}
	if found, _ := c.firstOffer(request{task: req.task, profile: req.profile}, better); found != nil {
		return nil
	}
	req.test = r
	found, _ := c.offerOn(req, providers[i])
	return found
}
