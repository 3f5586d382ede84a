// Package device keeps a Device for each Node, and says whether it takes runs and has an agent.
package device

import (
	"context"
	"slices"
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/utils/clock"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/predicate"

	"trysail.dev/trysail/api/v1alpha1"
	"trysail.dev/trysail/controllers/store"
	"trysail.dev/trysail/controllers/watch"
	"trysail.dev/trysail/internal/policy"
	"trysail.dev/trysail/internal/policy/placement"
)

// +kubebuilder:rbac:groups=trysail.dev,resources=devices,verbs=get;list;watch;create;delete
// +kubebuilder:rbac:groups=trysail.dev,resources=devices/status,verbs=patch

const (
	managedByLabel = "app.kubernetes.io/managed-by"
	// runCountLag keeps short runs from costing two writes each.
	runCountLag = 10 * time.Second
)

// Reconciler reconciles Devices.
type Reconciler struct {
	Client client.Client
	Clock  clock.WithTicker
	// SystemNamespace holds the agents' Leases.
	SystemNamespace string

	devices *store.Store[v1alpha1.Device, *v1alpha1.Device]
}

// SetupWithManager starts the controller.
func (r *Reconciler) SetupWithManager(mgr ctrl.Manager) error {
	r.devices = store.New(r.Client, &v1alpha1.DeviceList{}, func(device *v1alpha1.Device) any { return device.Status })
	sameName := handler.EnqueueRequestsFromMapFunc(func(_ context.Context, o client.Object) []ctrl.Request { return named(o.GetName()) })
	itsDevice := func(_ context.Context, o client.Object) []ctrl.Request {
		return named(watch.LiveDevice(o.(*v1alpha1.Task))...)
	}
	moved := watch.Changed(func(a, b *v1alpha1.Task) bool { return !slices.Equal(watch.LiveDevice(a), watch.LiveDevice(b)) })

	return ctrl.NewControllerManagedBy(mgr).
		For(&v1alpha1.Device{}, builder.WithPredicates(predicate.GenerationChangedPredicate{})).
		Watches(&corev1.Node{}, sameName, builder.WithPredicates(watch.NodeChanged())).
		Watches(&coordinationv1.Lease{}, sameName, builder.WithPredicates(watch.Changed(r.hadExpired))).
		Watches(&v1alpha1.Task{}, watch.Coalesced(runCountLag, itsDevice), builder.WithPredicates(moved)).
		WithOptions(watch.Options(r.Clock, 4)).
		Complete(r)
}

func named(names ...string) []ctrl.Request {
	requests := make([]ctrl.Request, len(names))
	for i, name := range names {
		requests[i].Name = name
	}
	return requests
}

// Reconcile creates, updates or removes the Device of one name.
func (r *Reconciler) Reconcile(ctx context.Context, req ctrl.Request) (ctrl.Result, error) {
	node, err := store.Find[corev1.Node](ctx, r.Client, "", req.Name)
	if err != nil {
		return ctrl.Result{}, err
	}
	before, err := r.devices.Get(ctx, types.NamespacedName{Name: req.Name})
	switch eligible := node != nil && placement.IsEligible(node); {
	case client.IgnoreNotFound(err) != nil:
		return ctrl.Result{}, err
	case before == nil && eligible:
		device := &v1alpha1.Device{ObjectMeta: metav1.ObjectMeta{Name: req.Name, Labels: map[string]string{managedByLabel: v1alpha1.ManagerFieldOwner}}}
		return watch.Result(0, r.Client.Create(ctx, device))
	case before == nil:
		return ctrl.Result{}, nil
	case !eligible && isOnlyOurs(before):
		return watch.Result(0, r.Client.Delete(ctx, before.DeepCopy(), client.Preconditions{ResourceVersion: &before.ResourceVersion}))
	}

	device, alarm := before.DeepCopy(), &policy.Alarm{}
	if err := r.setStatus(ctx, device, node, alarm); err != nil {
		return ctrl.Result{}, err
	}
	if !equality.Semantic.DeepEqual(before.Status, device.Status) {
		err = r.devices.ApplyStatus(ctx, device)
	}
	return watch.Result(alarm.In(r.Clock.Now()), err)
}

// isOnlyOurs reports whether the manager made the Device, and nobody has given it a spec since.
func isOnlyOurs(device *v1alpha1.Device) bool {
	return device.Labels[managedByLabel] == v1alpha1.ManagerFieldOwner && equality.Semantic.DeepEqual(device.Spec, v1alpha1.DeviceSpec{})
}
