// Package agent follows the feeds of one node's runs and reports on their Tasks.
// It never stops a pod: the manager decides what follows from a report.
package agent

import (
	"cmp"
	"context"
	"fmt"
	"sync"
	"sync/atomic"

	"github.com/prometheus/client_golang/prometheus"
	"golang.org/x/time/rate"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/cache"
	"k8s.io/utils/clock"
)

// Options say which node an Agent serves.
type Options struct {
	NodeName string
	// Namespace holds the agent's Lease.
	Namespace string
	// Namespaces limits the pods that are watched. Empty means all.
	Namespaces []string

	// Clock defaults to the real one.
	Clock clock.Clock
}

// Agent serves one node.
type Agent struct {
	options   Options
	clientset kubernetes.Interface
	clock     clock.Clock
	metrics   *metrics
	// routineWrites is shared by all runs.
	routineWrites *rate.Limiter
	ready         atomic.Bool

	workers sync.WaitGroup
	mu      sync.Mutex
	runs    map[types.UID]*run // by pod
}

// New returns an Agent that has not started yet.
func New(config *rest.Config, options Options, registry prometheus.Registerer) (*Agent, error) {
	config = rest.CopyConfig(config)
	config.ContentType = runtime.ContentTypeProtobuf
	config.QPS = -1 // Each run has a limit of its own, so that none can use up the others' share.
	clientset, err := kubernetes.NewForConfig(config)
	if err != nil {
		return nil, err
	}
	return &Agent{
		options: options, clientset: clientset, clock: cmp.Or[clock.Clock](options.Clock, clock.RealClock{}),
		metrics: newMetrics(registry), routineWrites: rate.NewLimiter(rate.Every(routineGap), 1),
		runs: map[types.UID]*run{},
	}, nil
}

// Run works until ctx ends. It leaves its reports as they are, for the next agent to take over.
func (a *Agent) Run(ctx context.Context) error {
	ctx, cancel := context.WithCancel(ctx)
	defer a.workers.Wait()
	defer cancel()

	synced, err := a.watchPods(ctx)
	if err != nil {
		return fmt.Errorf("watching pods: %w", err)
	}
	// An agent that cannot see its pods must not look alive.
	if cache.WaitForCacheSync(ctx.Done(), synced...) {
		a.ready.Store(true)
		a.renewLease(ctx)
	}
	return nil
}
