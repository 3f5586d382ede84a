package device

import (
	"context"
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/cache"

	"trysail.dev/trysail/api/v1alpha1"
	"trysail.dev/trysail/controllers/store"
	"trysail.dev/trysail/internal/policy"
)

// AgentLeases selects the Leases that agents renew. Each has the name of its node.
func AgentLeases(systemNamespace string) cache.ByObject {
	return cache.ByObject{
		Namespaces: map[string]cache.Config{systemNamespace: {}},
		Label:      labels.SelectorFromSet(labels.Set{"app.kubernetes.io/name": v1alpha1.AgentFieldOwner}),
	}
}

// agentLiveness sets the alarm for when the node's Lease runs out.
func (r *Reconciler) agentLiveness(ctx context.Context, node string, now time.Time, alarm *policy.Alarm) (alive bool, reason, message string, err error) {
	lease, err := store.Find[coordinationv1.Lease](ctx, r.Client, r.SystemNamespace, node)
	if lease == nil || alarm.Reached(expiry(lease), now) {
		return false, v1alpha1.ReasonNoAgent, "No agent reports from this Node. Runs still retry, but have no live status and no early failover.", err
	}
	return true, "AgentAlive", "The agent renews its Lease.", nil
}

// hadExpired tells the renewal that brings an agent back from those that change nothing.
func (r *Reconciler) hadExpired(before, _ *coordinationv1.Lease) bool {
	return !r.Clock.Now().Before(expiry(before))
}

func expiry(lease *coordinationv1.Lease) time.Time {
	if lease.Spec.RenewTime == nil {
		return time.Time{}
	}
	return lease.Spec.RenewTime.Add(time.Duration(ptr.Deref(lease.Spec.LeaseDurationSeconds, 0)) * time.Second)
}
