package modelgateway

import (
	"context"
	"errors"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"trysail.dev/trysail/api/v1alpha1"
	"trysail.dev/trysail/internal/ledger"
)

// prune removes what replicas that are gone have left in status. The pods are listed after
// the entries were read, so an entry whose pod is missing cannot be that of a new pod.
func (r *Reconciler) prune(ctx context.Context, gateway *v1alpha1.ModelGateway, config *config, keys []v1alpha1.VirtualKey) error {
	inNamespace := client.InNamespace(gateway.Namespace)
	var routes v1alpha1.RouteHealthList
	if err := r.Client.List(ctx, &routes, inNamespace, client.MatchingLabels(selectorLabels(gateway))); err != nil {
		return err
	}
	var pods corev1.PodList
	// All gateways' pods, since a key may have moved from one to another.
	if err := r.apiReader.List(ctx, &pods, inNamespace, client.HasLabels{v1alpha1.GatewayLabel}); err != nil {
		return err
	}
	isGone := func(name string) bool {
		return !slices.ContainsFunc(pods.Items, func(pod corev1.Pod) bool {
			return pod.Name == name && pod.Status.Phase != corev1.PodSucceeded && pod.Status.Phase != corev1.PodFailed
		})
	}
	var errs []error
	for i := range keys {
		errs = append(errs, r.retireSpend(ctx, &keys[i], isGone))
	}
	for i := range routes.Items {
		errs = append(errs, r.pruneRoute(ctx, &routes.Items[i], config, isGone))
	}
	return errors.Join(errs...)
}

// retireSpend moves entries to status.retired in one write, so that no reader counts them twice or misses them.
func (r *Reconciler) retireSpend(ctx context.Context, before *v1alpha1.VirtualKey, isGone func(string) bool) error {
	key := before.DeepCopy()
	key.Status.Replicas = nil
	for _, entry := range before.Status.Replicas {
		if isGone(entry.Name) {
			key.Status.Retired = ledger.SumSpend(r.Clock.Now(), key.Status.Retired, entry.Spend)
		} else {
			key.Status.Replicas = append(key.Status.Replicas, entry)
		}
	}
	return r.patchStatus(ctx, before, key)
}

func (r *Reconciler) pruneRoute(ctx context.Context, before *v1alpha1.RouteHealth, config *config, isGone func(string) bool) error {
	route := before.DeepCopy()
	route.Status.Replicas = slices.DeleteFunc(route.Status.Replicas, func(entry v1alpha1.ReplicaBreaker) bool { return isGone(entry.Name) })
	if len(route.Status.Replicas) > 0 && config.serves(route.Spec) {
		return r.patchStatus(ctx, before, route)
	}
	return ignoreStale(r.Client.Delete(ctx, route, client.Preconditions{ResourceVersion: &route.ResourceVersion}))
}

func (c *config) serves(route v1alpha1.RouteHealthSpec) bool {
	if c == nil {
		return false
	}
	provider, inUse := c.providers[route.Provider]
	return inUse && provider.Spec.Route() == route.Route
}
