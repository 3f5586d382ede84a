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

// followTest closes or reopens a HalfOpen lane by its test's result, or frees the turn of a test that gives none.
func (p *pass) followTest(l *lane) {
	status := &l.Status
	task := p.lookup(status.Test.Task)
	if task == nil || task.UID != status.Test.TaskUID {
		status.Test = nil
		return
	}
	i := slices.IndexFunc(task.Status.Runs, func(run v1alpha1.Run) bool { return run.Number == status.Test.Run && run.Tests == l.Name })
	if i < 0 {
		// The grant was not written, or its write is still in flight. Offering the same Task the same run settles both.
		l.reserved, status.Test = task, nil
		return
	}

	run := &task.Status.Runs[i]
	handOn := func() {
		status.Test.Device = run.Device
		status.Test, status.LastTest = nil, status.Test
	}
	switch {
	case p.ranClean(l, taskRun{task, run}):
		l.close(p.now)
		status.Concurrency = v1alpha1.Concurrency{Limit: l.rules().RampFrom, ChangedAt: metav1.NewTime(p.now)}
	case run.Verdict != nil && run.Verdict.Result == v1alpha1.RunProviderFailure:
		breaker.Count(&status.Breaker, run.ProviderError.Failure)
		breaker.Trip(&status.Breaker, l.openFor(), p.now)
		handOn()
	case run.Verdict != nil || task.Status.Reason == v1alpha1.ReasonNodeUnreachable:
		handOn()
	case run.Stop != nil:
		if run.Stop.Reason == v1alpha1.ReasonRecalled {
			handOn()
		}
	case run.StartedAt.IsZero() && p.reached(run.GrantedAt.Add(l.rules().TestStartTimeout.Value())):
		p.stop(task, func(run *v1alpha1.Run) {
			policy.Recall(run, fmt.Sprintf("As a test of its route it did not start within %s.", l.rules().TestStartTimeout))
		})
	}
}

// ranClean reports whether a run has finished, or has had answers and no error for long enough.
func (p *pass) ranClean(l *lane, run taskRun) bool {
	if run.Verdict != nil {
		return run.Verdict.Result == v1alpha1.RunSucceeded
	}
	report := run.task.Status.LiveReport()
	if report == nil || run.Stop != nil || report.Failure != nil || report.Retrying != nil ||
		report.FirstAnswerAt.IsZero() || report.LastAnswerAt.Before(&report.LastErrorAt) {
		return false
	}
	return p.reached(moment.Latest(report.FirstAnswerAt.Time, report.LastErrorAt.Time).Add(l.rules().CleanFor.Value()))
}

// grantTests gives each of a route's HalfOpen lanes its one test, and returns the rest of the queue.
// While the route is down everywhere, no single device is tested.
func (p *pass) grantTests(fleet *lane, queue []request) []request {
	lanes := fleet.restricted
	if !fleet.closed() {
		lanes = []*lane{fleet}
	}
	for _, l := range lanes {
		if l.Status.State != v1alpha1.HalfOpen || l.Status.Test != nil {
			continue
		}
		if req, found := p.pickTest(l, queue); found != nil {
			p.grant(req, found)
			l.Status.Test = &v1alpha1.RouteTest{Task: req.task.Name, TaskUID: req.task.UID, Run: req.task.Status.RunCount + 1}
			queue = slices.DeleteFunc(queue, func(queued request) bool { return queued.task == req.task })
		}
	}
	return queue
}

// pickTest prefers, in the queue's order, the Task with the fewest failures that can get to the lane.
func (p *pass) pickTest(l *lane, queue []request) (request, *offer) {
	last := cmp.Or(l.Status.LastTest, &v1alpha1.RouteTest{})
	rank := func(req request) int64 {
		switch {
		case req.task == l.reserved:
			return -1
		case req.task.UID == last.TaskUID:
			return int64(req.task.Status.ProviderFailures)*2 + 1
		default:
			return int64(req.task.Status.ProviderFailures) * 2
		}
	}
	candidates := slices.DeleteFunc(slices.Clone(queue), func(req request) bool { return req.profile != l.profile || !policy.NextStep(req.task).CallsModel() })
	slices.SortStableFunc(candidates, func(a, b request) int { return cmp.Compare(rank(a), rank(b)) })

	type candidate struct {
		alike
		hasSuffered bool
	}
	shunned := []string{""}
	if l.isFleet() && last.Device != "" {
		shunned = []string{last.Device, ""} // the same device again only if there is no other
	}
	for _, device := range shunned {
		hopeless := map[candidate]bool{}
		for _, req := range candidates {
			key := candidate{req.alike(), hasSuffered(req.task)}
			if hopeless[key] {
				continue
			}
			req.shunned = device
			if found := p.offerAsTest(req, l); found != nil {
				return req, found
			}
			hopeless[key] = true
		}
	}
	return request{}, nil
}

// hasSuffered reports whether a Task that is not parked has met a provider failure or just served as a test.
func hasSuffered(task *v1alpha1.Task) bool {
	last := task.Status.LastRun()
	return task.Status.ActiveBlocker() == nil && (task.Status.ProviderFailures > 0 || (last != nil && last.Tests != ""))
}

// offerAsTest leaves out a Task that an earlier provider takes: no Task goes down the list just to test it.
// It also leaves out one that has suffered and can run on another device, or a bad device would test it until it is parked.
func (p *pass) offerAsTest(req request, l *lane) *offer {
	providers := req.profile.providersFor(req.task)
	i := slices.IndexFunc(providers, func(pr *provider) bool { return pr.name == l.Spec.Provider })
	if i < 0 || req.profile.refusal(req.task) != nil {
		return nil
	}
	better := providers[:i]
	if hasSuffered(req.task) {
		better = providers[:i+1]
	}
	if found, _ := p.firstOffer(request{task: req.task, profile: req.profile}, better); found != nil {
		return nil
	}
	req.test = l
	found, _ := p.offerOn(req, providers[i])
	return found
}
