package admission

import (
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"trysail.dev/trysail/api/v1alpha1"
	"trysail.dev/trysail/internal/failure"
	"trysail.dev/trysail/internal/moment"
	"trysail.dev/trysail/internal/policy/placement"
)

// adjustLimit halves a closed lane's concurrency at a rate limit, and grows it while answers stay clean.
func (p *pass) adjustLimit(l *lane, waiting int32) {
	if !l.closed() {
		return
	}
	limit, now := &l.Status.Concurrency, metav1.NewTime(p.now)
	if l.isFleet() && slices.ContainsFunc(l.failures, l.newlyThrottled) {
		before := l.live + 1 // the throttled run has just left
		if limit.Limit > 0 {
			before = min(before, limit.Limit)
		}
		*limit = v1alpha1.Concurrency{Limit: max(before/2, 1), ChangedAt: now, ThrottledAt: now}
		return
	}

	cleanSince := moment.Latest(limit.ChangedAt.Time, l.lastError)
	if limit.Limit == 0 || len(l.retrying) > 0 || l.lastAnswer.Before(cleanSince) || !p.reached(cleanSince.Add(l.rules().RampEvery.Value())) {
		return
	}
	limit.ChangedAt = now
	switch {
	case limit.Limit > l.live+waiting:
		limit.Limit = 0
	case limit.ThrottledAt.IsZero():
		limit.Limit *= 2
	default:
		limit.Limit += max(limit.Limit/4, 1) // doubling would go straight back to the rate that was refused
	}
}

// newlyThrottled ignores runs granted before the last halving: they were part of the load that caused it.
func (l *lane) newlyThrottled(run taskRun) bool {
	return run.ProviderError.Class == string(failure.RateLimited) &&
		l.Status.Concurrency.ThrottledAt.Before(&run.GrantedAt) && l.Status.ClosedAt.Before(&run.Verdict.At)
}

// restrict notes a device lane that does not take every run. A run with no node yet counts against each device it may get.
func (l *lane) restrict(device *lane) {
	l.restricted = append(l.restricted, device)
	for _, run := range l.unplaced {
		device.expect(run)
	}
}

func (l *lane) addUnplaced(run *v1alpha1.Run) {
	l.unplaced = append(l.unplaced, run)
	for _, device := range l.restricted {
		device.expect(run)
	}
}

func (l *lane) expect(run *v1alpha1.Run) {
	if placement.Allows(run.Placement, l.Spec.Device) {
		l.live++
	}
}
