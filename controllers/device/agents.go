package device

import (
	"context"
	"fmt"
	"sync"
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/clock"
	"k8s.io/utils/ptr"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"trysail.dev/trysail/api/v1alpha1"
	"trysail.dev/trysail/controllers/watch"
	"trysail.dev/trysail/internal/safetext"
)

const (
	// rollCall is as often as agents renew their Leases.
	rollCall        = 10 * time.Second
	maxProblemBytes = 512
)

var noAgent = no(v1alpha1.ReasonNoAgent, "No agent reports from this Node. Runs still retry, but have no live status and no early failover.")

// agents knows which nodes have a live agent, and enqueues a Device when that changes.
// It lists the Leases at intervals, because a watch would wake an idle manager at each renewal by each node.
type agents struct {
	reader    client.Reader
	clock     clock.WithTicker
	namespace string

	mu sync.Mutex
	// present holds the condition of each node whose Lease has not run out.
	present map[string]metav1.Condition
}

// Start returns after the first roll call, so that no Device is described without one.
func (a *agents) Start(ctx context.Context, queue watch.Queue) error {
	if err := a.callRoll(ctx, queue); err != nil {
		return err
	}
	go func() {
		for {
			select {
			case <-ctx.Done():
				return
			case <-a.clock.After(rollCall):
			}
			if err := a.callRoll(ctx, queue); err != nil && ctx.Err() == nil {
				ctrl.LoggerFrom(ctx).Error(err, "Devices keep what they last showed of their agents")
			}
		}
	}()
	return nil
}

// String names the source in the controller's log.
func (*agents) String() string { return "the agents' Leases" }

func (a *agents) callRoll(ctx context.Context, queue watch.Queue) error {
	now, leases := a.clock.Now(), &coordinationv1.LeaseList{}
	err := a.reader.List(ctx, leases, client.InNamespace(a.namespace), client.MatchingLabels{"app.kubernetes.io/name": v1alpha1.AgentFieldOwner})
	if err != nil {
		return fmt.Errorf("listing the agents' Leases: %w", err)
	}
	present := map[string]metav1.Condition{}
	for i := range leases.Items {
		if lease := &leases.Items[i]; isCurrent(lease, now) {
			present[lease.Name] = health(lease)
		}
	}

	a.mu.Lock()
	defer a.mu.Unlock()
	for _, nodes := range []map[string]metav1.Condition{a.present, present} {
		for node := range nodes {
			if a.present[node] != present[node] {
				queue.Add(named(node)[0])
			}
		}
	}
	a.present = present
	return nil
}

func (a *agents) liveness(node string) metav1.Condition {
	a.mu.Lock()
	defer a.mu.Unlock()
	if condition, found := a.present[node]; found {
		return condition
	}
	return noAgent
}

func isCurrent(lease *coordinationv1.Lease, now time.Time) bool {
	lasts := time.Duration(ptr.Deref(lease.Spec.LeaseDurationSeconds, 0)) * time.Second
	return lease.Spec.RenewTime != nil && now.Before(lease.Spec.RenewTime.Add(lasts))
}

func health(lease *coordinationv1.Lease) metav1.Condition {
	if problem := lease.Annotations[v1alpha1.AgentProblemAnnotation]; problem != "" {
		return no("CannotReadTranscripts", safetext.LineExcerpt(problem, maxProblemBytes))
	}
	return yes("AgentAlive", "The agent renews its Lease.")
}
