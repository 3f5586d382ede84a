package modelgateway

import (
	"context"

	ctrl "sigs.k8s.io/controller-runtime"

	"trysail.dev/trysail/api/v1alpha1"
)

// routeReconciler sums up the replicas' breakers of a gateway's RouteHealth.
type routeReconciler struct{ *Reconciler }

func (r routeReconciler) Reconcile(ctx context.Context, route *v1alpha1.RouteHealth) (ctrl.Result, error) {
	before := route.DeepCopy()
	route.Status.Breaker = worstOf(route.Status.Replicas)
	route.Status.LastHandledTest = route.Annotations[v1alpha1.TestAnnotation] // The replicas act on it themselves.
	return ctrl.Result{}, r.patchStatus(ctx, before, route)
}

// worstOf is the breaker in the worst state, with the latest error that any replica has met.
func worstOf(replicas []v1alpha1.ReplicaBreaker) v1alpha1.Breaker {
	severity := map[v1alpha1.BreakerState]int{v1alpha1.HalfOpen: 1, v1alpha1.Open: 2}
	worst := v1alpha1.Breaker{State: v1alpha1.Closed}
	var lastError *v1alpha1.Failure
	for _, replica := range replicas {
		if more := severity[replica.State] - severity[worst.State]; more > 0 || more == 0 && replica.Failures >= worst.Failures {
			worst = replica.Breaker
		}
		if replica.LastError != nil && (lastError == nil || replica.LastError.At.After(lastError.At.Time)) {
			lastError = replica.LastError
		}
	}
	worst.LastError = lastError
	return worst
}
