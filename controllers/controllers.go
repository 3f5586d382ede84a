// Package controllers puts the manager together: its cache, a controller for each kind, and admission.
package controllers

import (
	"context"
	"errors"
	"fmt"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime"
	clientgoscheme "k8s.io/client-go/kubernetes/scheme"
	"k8s.io/client-go/rest"
	"k8s.io/utils/clock"
	ctrl "sigs.k8s.io/controller-runtime"

	"trysail.dev/trysail/api/v1alpha1"
	"trysail.dev/trysail/controllers/admission"
	"trysail.dev/trysail/controllers/agentprofile"
	"trysail.dev/trysail/controllers/device"
	"trysail.dev/trysail/controllers/metrics"
	"trysail.dev/trysail/controllers/modelgateway"
	"trysail.dev/trysail/controllers/notify"
	"trysail.dev/trysail/controllers/reader"
	"trysail.dev/trysail/controllers/store"
	"trysail.dev/trysail/controllers/task"
	"trysail.dev/trysail/controllers/taskset"
	"trysail.dev/trysail/controllers/volume"
	"trysail.dev/trysail/controllers/watch"
	"trysail.dev/trysail/internal/pricing"
)

// Config is what differs from one installation to another.
type Config struct {
	// Image holds the runner and the gateway.
	Image      string
	PullPolicy corev1.PullPolicy
	// Namespaces limits the manager to these. Empty means all.
	Namespaces []string
	// SystemNamespace holds the agents' Leases.
	SystemNamespace string
	// PriceOverrides is YAML that is laid over the built-in prices.
	PriceOverrides []byte
	Webhook        notify.Webhook
	Clock          clock.WithTicker
}

// NewManager returns a manager with every controller. It sets the scheme and cache of options.
func NewManager(restConfig *rest.Config, options ctrl.Options, config Config) (ctrl.Manager, error) {
	prices, err := pricing.Load(config.PriceOverrides)
	if err != nil {
		return nil, fmt.Errorf("reading the prices: %w", err)
	}
	options.Scheme, options.Cache = runtime.NewScheme(), cacheOptions(config)
	if err := errors.Join(clientgoscheme.AddToScheme(options.Scheme), v1alpha1.AddToScheme(options.Scheme)); err != nil {
		return nil, err
	}
	mgr, err := ctrl.NewManager(restConfig, options)
	if err != nil {
		return nil, err
	}
	// The cache is filled only after the election. A standby's could lag behind the last leader's writes,
	// as after a restart of the API server, and a pod that it lacked would be taken for deleted.
	return mgr, mgr.Add(onceElected(mgr, func(ctx context.Context, mgr ctrl.Manager) error { return addControllers(ctx, mgr, config, prices) }))
}

// addControllers also fills the cache, since it adds indexes.
func addControllers(ctx context.Context, mgr ctrl.Manager, config Config, prices *pricing.Table) error {
	if err := watch.AddIndexes(ctx, mgr.GetFieldIndexer()); err != nil {
		return err
	}

	client, recorder := mgr.GetClient(), mgr.GetEventRecorder("trysail.dev/manager")
	tasks, sets := store.NewTasks(client), store.NewTaskSets(client)
	for _, controller := range []interface{ SetupWithManager(ctrl.Manager) error }{
		&task.Reconciler{
			Client: client, APIReader: mgr.GetAPIReader(), Tasks: tasks, Recorder: recorder, Clock: config.Clock,
			RunnerImage: config.Image, RunnerPullPolicy: config.PullPolicy, Prices: prices, PriceOverrides: config.PriceOverrides,
		},
		&taskset.Reconciler{Client: client, APIReader: mgr.GetAPIReader(), Sets: sets, Tasks: tasks, Clock: config.Clock},
		&admission.Reconciler{Client: client, Tasks: tasks, Sets: sets, Recorder: recorder, Clock: config.Clock},
		&agentprofile.Reconciler{Client: client, Tasks: tasks, Clock: config.Clock, Prices: prices},
		&volume.Reconciler{Client: client, Tasks: tasks, Clock: config.Clock},
		&reader.Reconciler{
			Client: client, APIReader: mgr.GetAPIReader(), Tasks: tasks, Clock: config.Clock, RunnerImage: config.Image, RunnerPullPolicy: config.PullPolicy,
		},
		&device.Reconciler{Client: client, Clock: config.Clock, SystemNamespace: config.SystemNamespace},
		&device.NodeLabeler{Client: client, Clock: config.Clock},
		&modelgateway.Reconciler{Client: client, Clock: config.Clock, Image: config.Image, PullPolicy: config.PullPolicy, Prices: config.PriceOverrides},
		&notify.Notifier{Client: client, APIReader: mgr.GetAPIReader(), Clock: config.Clock, Webhook: config.Webhook, SystemNamespace: config.SystemNamespace},
	} {
		if err := controller.SetupWithManager(mgr); err != nil {
			return err
		}
	}
	return mgr.Add(metrics.State{Reader: client, Clock: config.Clock})
}
