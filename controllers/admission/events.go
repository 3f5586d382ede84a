package admission

import (
	corev1 "k8s.io/api/core/v1"

	"trysail.dev/trysail/api/v1alpha1"
	"trysail.dev/trysail/internal/policy"
)

// announce tells of a breaker's new state.
func (r *Reconciler) announce(route *v1alpha1.RouteHealth) {
	status := &route.Status
	switch status.State {
	case v1alpha1.Open:
		r.Recorder.Eventf(route, nil, corev1.EventTypeWarning, "Opened", "Open", "%s %d failures in a row; next test at %s.",
			policy.StartRefusal(route.Spec.Route, status.LastError.Class), status.Failures, policy.Timestamp(status.NextTestAt.Time))
	case v1alpha1.HalfOpen:
		r.Recorder.Eventf(route, nil, corev1.EventTypeNormal, "Testing", "Test", "One run may test the route.")
	case v1alpha1.Closed:
		r.Recorder.Eventf(route, nil, corev1.EventTypeNormal, "Closed", "Close", "The route takes work again.")
	}
}
