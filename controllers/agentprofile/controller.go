// Package agentprofile says whether each profile can be used, and sums what its runs have cost.
package agentprofile

import (
	"context"
	"errors"
	"time"

	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/utils/clock"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/event"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/predicate"

	"trysail.dev/trysail/api/v1alpha1"
	"trysail.dev/trysail/controllers/store"
	"trysail.dev/trysail/controllers/watch"
	"trysail.dev/trysail/internal/policy"
)

// +kubebuilder:rbac:groups=trysail.dev,resources=agentprofiles/status,verbs=patch

// settleAfter is how old a verdict must be before every earlier one is sure to have been written.
const settleAfter = store.WriteTimeout + 5*time.Second

// Reconciler reconciles AgentProfiles.
type Reconciler struct {
	Client client.Client
	Tasks  *store.Tasks
	Clock  clock.WithTicker

	profiles *store.Store[v1alpha1.AgentProfile, *v1alpha1.AgentProfile]
	deleted  deletedTasks
}

// SetupWithManager starts the controller.
func (r *Reconciler) SetupWithManager(mgr ctrl.Manager) error {
	r.profiles = store.New(r.Client, &v1alpha1.AgentProfileList{}, func(profile *v1alpha1.AgentProfile) any { return profile.Status })
	specChanged := builder.WithPredicates(predicate.GenerationChangedPredicate{})
	nearbyProfiles := handler.EnqueueRequestsFromMapFunc(func(ctx context.Context, changed client.Object) []ctrl.Request {
		profiles, err := store.List[*v1alpha1.AgentProfile](ctx, r.Client, &v1alpha1.AgentProfileList{}, client.InNamespace(changed.GetNamespace()))
		return watch.Requests(ctx, profiles, err)
	})
	spent := watch.Changed(func(a, b *v1alpha1.Task) bool {
		return a.Status.Cost.USD != b.Status.Cost.USD || a.Status.Cost.BudgetUSD != b.Status.Cost.BudgetUSD
	})
	rememberDeleted := predicate.Funcs{DeleteFunc: func(e event.DeleteEvent) bool {
		r.deleted.add(e.Object.(*v1alpha1.Task), r.Clock.Now())
		return true
	}}

	return ctrl.NewControllerManagedBy(mgr).
		For(&v1alpha1.AgentProfile{}, specChanged).
		Watches(&v1alpha1.Provider{}, nearbyProfiles, specChanged).
		Watches(&v1alpha1.Device{}, nearbyProfiles, specChanged).
		Watches(&v1alpha1.Task{}, watch.Coalesced(settleAfter, profileOfLastRun), builder.WithPredicates(spent, rememberDeleted)).
		WithOptions(watch.Options(r.Clock, 2)).
		Complete(r)
}

func profileOfLastRun(_ context.Context, task client.Object) []ctrl.Request {
	if run := task.(*v1alpha1.Task).Status.LastRun(); run != nil {
		return []ctrl.Request{{NamespacedName: types.NamespacedName{Namespace: task.GetNamespace(), Name: run.Profile}}}
	}
	return nil
}

// Reconcile brings one profile's status up to date.
func (r *Reconciler) Reconcile(ctx context.Context, req ctrl.Request) (ctrl.Result, error) {
	before, err := r.profiles.Get(ctx, req.NamespacedName)
	if err != nil {
		return ctrl.Result{}, client.IgnoreNotFound(err)
	}
	now := r.Clock.Now()
	tasks, tasksErr := r.Tasks.List(ctx, req.Namespace)
	providers, providersErr := store.List[*v1alpha1.Provider](ctx, r.Client, &v1alpha1.ProviderList{}, client.InNamespace(req.Namespace))
	devices, devicesErr := store.List[*v1alpha1.Device](ctx, r.Client, &v1alpha1.DeviceList{})
	if err := errors.Join(tasksErr, providersErr, devicesErr); err != nil {
		return ctrl.Result{}, err
	}

	tasks = r.deleted.beside(tasks, req.Namespace)

	profile := before.DeepCopy()
	setConditions(profile, providers, devices, now)
	profile.Status.Spend = policy.CountSpend(profile, tasks, now.Add(-settleAfter).Truncate(time.Second))
	if !equality.Semantic.DeepEqual(before.Status, profile.Status) {
		err = r.profiles.ApplyStatus(ctx, profile)
	}

	alarm := &policy.Alarm{}
	if profile.Status.Spend.Today != "" {
		_, midnight := v1alpha1.PeriodDay.Bounds(profile.Status.Spend.AsOf.Time)
		alarm.Set(midnight.Add(settleAfter))
	}
	for range policy.Uncounted(profile, tasks) {
		alarm.Set(now.Add(settleAfter / 2))
		break
	}
	return watch.Result(alarm.In(now), err)
}
