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

func (p *pass) updateBreakers() {
	for fleet := range p.fleets() {
		p.updateBreaker(fleet)
		p.adjustLimit(fleet, fleet.Status.Waiting)
		slices.SortFunc(fleet.devices, func(a, b *lane) int { return cmp.Compare(a.Spec.Device, b.Spec.Device) })
		for _, device := range fleet.devices {
			if fleet.closed() && fleet.sameOutage(device) && !fleet.Status.ClosedAt.Before(&device.Status.OpenedAt) {
				device.close(fleet.Status.ClosedAt.Time)
			}
			if device.closed() && device.Status.CountedSince.Before(&fleet.Status.ClosedAt) {
				device.forget(fleet.Status.ClosedAt.Add(time.Second))
			}
			p.updateBreaker(device)
			p.adjustLimit(device, fleet.Status.Waiting)
			if !device.closed() || device.Status.Concurrency.Limit > 0 {
				fleet.restrict(device)
			}
		}
	}
}

// sameOutage reports whether the outage that last opened this fleet-wide lane also opened a device's.
func (l *lane) sameOutage(device *lane) bool {
	return !device.closed() && !l.Status.OutageSince.IsZero() && !device.Status.OpenedAt.Before(&l.Status.OutageSince)
}

func (p *pass) updateBreaker(l *lane) {
	status := &l.Status
	if token := l.Annotations[v1alpha1.TestAnnotation]; token != "" && token != status.LastHandledTest {
		status.LastHandledTest, status.TestRequestedAt, status.UsageLimits = token, metav1.NewTime(p.now), nil
		if l.closed() && len(l.retrying) > 0 {
			status.Concurrency = v1alpha1.Concurrency{Limit: l.live + 1, ChangedAt: status.TestRequestedAt} // one more run may see for itself
		}
		breaker.TestNow(&status.Breaker)
	}
	if l.closed() {
		l.countFailures(p.now)
	} else if status.Test != nil {
		p.followTest(l)
	}
	if status.State == v1alpha1.Open && p.reached(status.NextTestAt.Time) {
		breaker.Tick(&status.Breaker, p.now)
	}
}

// countFailures extends the streak with the failures that are new, and ends it at a real answer.
func (l *lane) countFailures(now time.Time) {
	status := &l.Status
	l.forget(l.lastAnswer)
	slices.SortFunc(l.failures, func(a, b taskRun) int {
		return cmp.Or(a.Verdict.At.Compare(b.Verdict.At.Time), cmp.Compare(a.task.UID, b.task.UID))
	})
	for _, run := range l.failures {
		isRun := func(c v1alpha1.CountedRun) bool { return c.TaskUID == run.task.UID && c.Run == run.Number }
		if run.Verdict.At.Before(&status.CountedSince) || slices.ContainsFunc(status.Counted, isRun) {
			continue
		}
		status.Counted = append(status.Counted, v1alpha1.CountedRun{TaskUID: run.task.UID, Run: run.Number, Device: run.Device, At: run.Verdict.At})
		breaker.Count(&status.Breaker, run.ProviderError.Failure)
		if l.hasHadEnough() {
			status.OutageSince, status.Concurrency = status.Counted[0].At, v1alpha1.Concurrency{}
			breaker.Trip(&status.Breaker, l.openFor(), now)
			return
		}
	}
	if len(status.Counted) > maxCounted {
		l.forget(status.Counted[len(status.Counted)-maxCounted].At.Time)
	}
}

// forget drops the failures before t, counted or not. If there are none it changes nothing,
// so that a healthy route is never written.
func (l *lane) forget(t time.Time) {
	status := &l.Status
	counted := func(c v1alpha1.CountedRun) bool { return c.At.Time.Before(t) }
	uncounted := func(run taskRun) bool {
		return run.Verdict.At.Time.Before(t) && !run.Verdict.At.Before(&status.CountedSince)
	}
	if slices.ContainsFunc(status.Counted, counted) || slices.ContainsFunc(l.failures, uncounted) {
		status.Counted = slices.DeleteFunc(status.Counted, counted)
		status.CountedSince, status.Failures = metav1.NewTime(t), int32(len(status.Counted))
	}
}

func (l *lane) hasHadEnough() bool {
	if !l.isFleet() {
		return l.Status.Failures >= l.rules().DeviceFailures
	}
	devices := sets.New[string]()
	for _, counted := range l.Status.Counted {
		devices.Insert(counted.Device)
	}
	return l.Status.Failures >= l.rules().FleetFailures && devices.Len() >= int(l.rules().FleetDevices)
}

// close ends the outage. Failures up to and in its last second belong to it.
func (l *lane) close(at time.Time) {
	status := &l.Status
	breaker.Close(&status.Breaker, at)
	status.Counted, status.CountedSince = nil, metav1.NewTime(at.Add(time.Second))
	status.Test, status.LastTest = nil, nil
}

// suspect is the error that a run has been retrying for too long, with no answer to any run
// and no request for a test since, or nil.
func (p *pass) suspect(fleet *lane) *v1alpha1.Failure {
	for _, retrying := range fleet.retrying {
		if !moment.Latest(fleet.lastAnswer, fleet.Status.TestRequestedAt.Time).After(retrying.Since.Time) && p.retriedTooLong(retrying, fleet.profile) {
			return &retrying.Failure
		}
	}
	return nil
}
