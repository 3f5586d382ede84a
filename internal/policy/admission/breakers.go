package admission

import (
	"cmp"
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"

	"trysail.dev/trysail/api/v1alpha1"
	"trysail.dev/trysail/internal/breaker"
	"trysail.dev/trysail/internal/moment"
)

// maxCounted bounds a streak that never opens the fleet's breaker because it stays on one device.
const maxCounted = 32

func (c *cycle) updateBreakers() {
	for fleet := range c.fleets() {
		c.updateBreaker(fleet)
		c.adjustLimit(fleet, fleet.Status.Waiting)
		slices.SortFunc(fleet.devices, func(a, b *routeState) int { return cmp.Compare(a.Spec.Device, b.Spec.Device) })
		for _, device := range fleet.devices {
			if fleet.closed() && fleet.sameOutage(device) && !fleet.Status.ClosedAt.Before(&device.Status.OpenedAt) {
				device.close(fleet.Status.ClosedAt.Time)
			}
			if device.closed() && device.Status.CountedSince.Before(&fleet.Status.ClosedAt) {
				device.dropFailuresBefore(fleet.Status.ClosedAt.Add(time.Second))
			}
			c.updateBreaker(device)
			c.adjustLimit(device, fleet.Status.Waiting)
			if !device.closed() || device.Status.Concurrency.Limit > 0 {
				fleet.restrict(device)
			}
		}
	}
}

// sameOutage reports whether the outage that last opened this fleet-wide route also opened a device's.
func (r *routeState) sameOutage(device *routeState) bool {
	return !device.closed() && !r.Status.OutageSince.IsZero() && !device.Status.OpenedAt.Before(&r.Status.OutageSince)
}

func (c *cycle) updateBreaker(r *routeState) {
	status := &r.Status
	if token := r.Annotations[v1alpha1.TestAnnotation]; token != "" && token != status.LastHandledTest {
		status.LastHandledTest, status.TestRequestedAt, status.UsageLimits = token, metav1.NewTime(c.now), nil
		if r.closed() && len(r.retrying) > 0 {
			status.Concurrency = v1alpha1.Concurrency{Limit: r.live + 1, ChangedAt: status.TestRequestedAt} // one more run may see for itself
		}
		breaker.TestNow(&status.Breaker)
	}
	if r.closed() {
		r.countFailures(c.now)
	} else if status.Test != nil {
		c.followTest(r)
	}
	if status.State == v1alpha1.Open && c.reached(status.NextTestAt.Time) {
		breaker.Tick(&status.Breaker, c.now)
	}
}

// countFailures extends the streak with the failures that are new, and ends it at a real answer.
func (r *routeState) countFailures(now time.Time) {
	status := &r.Status
	r.dropFailuresBefore(r.lastAnswer)
	slices.SortFunc(r.failures, func(a, b taskRun) int {
		return cmp.Or(a.Verdict.At.Compare(b.Verdict.At.Time), cmp.Compare(a.task.UID, b.task.UID))
	})
	for _, run := range r.failures {
		isRun := func(c v1alpha1.CountedRun) bool { return c.TaskUID == run.task.UID && c.Run == run.Number }
		if run.Verdict.At.Before(&status.CountedSince) || slices.ContainsFunc(status.Counted, isRun) {
			continue
		}
		status.Counted = append(status.Counted, v1alpha1.CountedRun{TaskUID: run.task.UID, Run: run.Number, Device: run.Device, At: run.Verdict.At})
		breaker.Count(&status.Breaker, run.ProviderError.Failure)
		if r.thresholdReached() {
			status.OutageSince, status.Concurrency = status.Counted[0].At, v1alpha1.Concurrency{}
			breaker.Trip(&status.Breaker, r.openFor(), now)
			return
		}
	}
	if len(status.Counted) > maxCounted {
		r.dropFailuresBefore(status.Counted[len(status.Counted)-maxCounted].At.Time)
	}
}

// dropFailuresBefore drops the failures before t, counted or not. If there are none it changes nothing,
// so that a healthy route is never written.
func (r *routeState) dropFailuresBefore(t time.Time) {
	status := &r.Status
	counted := func(c v1alpha1.CountedRun) bool { return c.At.Time.Before(t) }
	uncounted := func(run taskRun) bool {
		return run.Verdict.At.Time.Before(t) && !run.Verdict.At.Before(&status.CountedSince)
	}
	if slices.ContainsFunc(status.Counted, counted) || slices.ContainsFunc(r.failures, uncounted) {
		status.Counted = slices.DeleteFunc(status.Counted, counted)
		status.CountedSince, status.Failures = metav1.NewTime(t), int32(len(status.Counted))
	}
}

func (r *routeState) thresholdReached() bool {
	if !r.isFleet() {
		return r.Status.Failures >= r.rules().DeviceFailures
	}
	devices := sets.New[string]()
	for _, counted := range r.Status.Counted {
		devices.Insert(counted.Device)
	}
	return r.Status.Failures >= r.rules().FleetFailures && devices.Len() >= int(r.rules().FleetDevices)
}

// close ends the outage. Failures up to and in its last second belong to it.
func (r *routeState) close(at time.Time) {
	status := &r.Status
	breaker.Close(&status.Breaker, at)
	status.Counted, status.CountedSince = nil, metav1.NewTime(at.Add(time.Second))
	status.Test, status.LastTest = nil, nil
}

// sustainedError is the error that a run has been retrying for too long, with no answer to any run
// and no request for a test since, or nil.
func (c *cycle) sustainedError(fleet *routeState) *v1alpha1.Failure {
	for _, retrying := range fleet.retrying {
		if !moment.Latest(fleet.lastAnswer, fleet.Status.TestRequestedAt.Time).After(retrying.Since.Time) && c.retriedTooLong(retrying, fleet.profile) {
			return &retrying.Failure
		}
	}
	return nil
}
