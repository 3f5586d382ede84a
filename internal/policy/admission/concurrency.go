package admission

import (
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"trysail.dev/trysail/api/v1alpha1"
	"trysail.dev/trysail/internal/failure"
	"trysail.dev/trysail/internal/moment"
	"trysail.dev/trysail/internal/policy/placement"
)

// adjustLimit halves a closed route's concurrency at a rate limit, and grows it while answers stay clean.
func (c *cycle) adjustLimit(r *routeState, waiting int32) {
	if !r.closed() {
		return
	}
	limit, now := &r.Status.Concurrency, metav1.NewTime(c.now)
	if r.isFleet() && slices.ContainsFunc(r.failures, r.newlyThrottled) {
		before := r.live + 1 // the throttled run has just left
		if limit.Limit > 0 {
			before = min(before, limit.Limit)
		}
		*limit = v1alpha1.Concurrency{Limit: max(before/2, 1), ChangedAt: now, ThrottledAt: now}
		return
	}

	cleanSince := moment.Latest(limit.ChangedAt.Time, r.lastError)
	if limit.Limit == 0 || len(r.retrying) > 0 || r.lastAnswer.Before(cleanSince) || !c.reached(cleanSince.Add(r.rules().RampEvery.Value())) {
		return
	}
	limit.ChangedAt = now
	switch {
	case limit.Limit > r.live+waiting:
		limit.Limit = 0
	case limit.ThrottledAt.IsZero():
		limit.Limit *= 2
	default:
		limit.Limit += max(limit.Limit/4, 1) // doubling would go straight back to the rate that was refused
	}
}

// newlyThrottled ignores runs granted before the last halving: they were part of the load that caused it.
func (r *routeState) newlyThrottled(run taskRun) bool {
	return run.ProviderError.Class == string(failure.RateLimited) &&
		r.Status.Concurrency.ThrottledAt.Before(&run.GrantedAt) && r.Status.ClosedAt.Before(&run.Verdict.At)
}

// restrict notes a device route that does not take every run. A run with no node yet counts against each device it may get.
func (r *routeState) restrict(device *routeState) {
	r.restricted = append(r.restricted, device)
	for _, run := range r.unplaced {
		device.countIfAllowed(run)
	}
}

func (r *routeState) addUnplaced(run *v1alpha1.Run) {
	r.unplaced = append(r.unplaced, run)
	for _, device := range r.restricted {
		device.countIfAllowed(run)
	}
}

func (r *routeState) countIfAllowed(run *v1alpha1.Run) {
	if placement.Allows(run.Placement, r.Spec.Device) {
		r.live++
	}
}
