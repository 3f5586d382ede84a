// Package agentprofile says whether each profile can be used, and sums what its runs have cost.
package agentprofile

import (
	"context"
	"errors"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/cache"
	"k8s.io/utils/clock"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/predicate"

	"trysail.dev/trysail/api/v1alpha1"
	"trysail.dev/trysail/controllers/store"
	"trysail.dev/trysail/controllers/watch"
	"trysail.dev/trysail/internal/podspec"
	"trysail.dev/trysail/internal/policy"
	"trysail.dev/trysail/internal/pricing"
)

// +kubebuilder:rbac:groups=trysail.dev,resources=agentprofiles/status,verbs=patch
// +kubebuilder:rbac:groups=trysail.dev,resources=routehealths,verbs=list;watch
// +kubebuilder:rbac:groups="",resources=pods,verbs=list;watch;patch

const (
	// countAfter is how old a verdict must be before every earlier one is sure to have been written.
	countAfter = store.WriteTimeout + 5*time.Second
	// batchDelay lets one reconcile serve all the runs that end together.
	batchDelay = time.Second
)

// Reconciler reconciles AgentProfiles.
type Reconciler struct {
	Client client.Client
	Tasks  *store.Tasks
	Clock  clock.WithTicker
	Prices *pricing.Table

	profiles *store.Store[v1alpha1.AgentProfile, *v1alpha1.AgentProfile]
	// released holds the version at which each pod lost its finalizer, by UID. The cache may still show that one.
	released *cache.Expiring
}

// SetupWithManager starts the controller.
func (r *Reconciler) SetupWithManager(mgr ctrl.Manager) error {
	if err := mgr.GetFieldIndexer().IndexField(context.Background(), &corev1.Pod{}, trackedIndex, trackedProfile); err != nil {
		return err
	}
	r.profiles = store.New(r.Client, &v1alpha1.AgentProfileList{}, func(profile *v1alpha1.AgentProfile) any { return profile.Status })
	r.released = cache.NewExpiringWithClock(r.Clock)
	specChanged := builder.WithPredicates(predicate.GenerationChangedPredicate{})
	nearbyProfiles := handler.EnqueueRequestsFromMapFunc(func(ctx context.Context, changed client.Object) []ctrl.Request {
		profiles, err := store.List[*v1alpha1.AgentProfile](ctx, r.Client, &v1alpha1.AgentProfileList{}, client.InNamespace(changed.GetNamespace()))
		return watch.Requests(ctx, profiles, err)
	})
	runEnded := watch.Changed(func(a, b *v1alpha1.Task) bool {
		was, is := a.Status.LiveRun(), b.Status.LiveRun()
		return a.UID != b.UID || (was != nil && (is == nil || is.Number != was.Number))
	})
	unusableChanged := watch.Changed(func(a, b *v1alpha1.RouteHealth) bool {
		return !equality.Semantic.DeepEqual(a.Status.Unusable, b.Status.Unusable)
	})
	podEnded := predicate.NewPredicateFuncs(func(o client.Object) bool { return podspec.IsOver(o.(*corev1.Pod)) || o.GetDeletionTimestamp() != nil })

	return ctrl.NewControllerManagedBy(mgr).
		For(&v1alpha1.AgentProfile{}, specChanged).
		Watches(&v1alpha1.Provider{}, nearbyProfiles, specChanged).
		Watches(&v1alpha1.Device{}, nearbyProfiles, specChanged).
		Watches(&v1alpha1.RouteHealth{}, handler.EnqueueRequestsFromMapFunc(profileOfRoute), builder.WithPredicates(unusableChanged)).
		Watches(&v1alpha1.Task{}, watch.Coalesced(batchDelay, profileOfLastRun), builder.WithPredicates(runEnded)).
		Watches(&corev1.Pod{}, watch.Coalesced(batchDelay, profileOfPod), builder.WithPredicates(podEnded)).
		WithOptions(watch.Options(r.Clock, 2)).
		Complete(r)
}

func profileOfRoute(_ context.Context, health client.Object) []ctrl.Request {
	if health := health.(*v1alpha1.RouteHealth); health.Status.Unusable != nil {
		return []ctrl.Request{{NamespacedName: types.NamespacedName{Namespace: health.Namespace, Name: health.Spec.Profile}}}
	}
	return nil
}

func profileOfLastRun(_ context.Context, task client.Object) []ctrl.Request {
	if run := task.(*v1alpha1.Task).Status.LastRun(); run != nil {
		return []ctrl.Request{{NamespacedName: types.NamespacedName{Namespace: task.GetNamespace(), Name: run.Profile}}}
	}
	return nil
}

func profileOfPod(_ context.Context, pod client.Object) (requests []ctrl.Request) {
	for _, name := range trackedProfile(pod) {
		requests = append(requests, ctrl.Request{NamespacedName: types.NamespacedName{Namespace: pod.GetNamespace(), Name: name}})
	}
	return requests
}

// Reconcile brings one profile's status up to date, and then releases the pods that it has counted.
func (r *Reconciler) Reconcile(ctx context.Context, req ctrl.Request) (ctrl.Result, error) {
	now := r.Clock.Now()
	before, profileErr := r.profiles.Get(ctx, req.NamespacedName)
	pods, podsErr := store.List[*corev1.Pod](ctx, r.Client, &corev1.PodList{}, client.InNamespace(req.Namespace), client.MatchingFields{trackedIndex: req.Name})
	// After the pods, so that each pod's run is there to be found.
	tasks, tasksErr := r.Tasks.List(ctx, req.Namespace)
	if err := errors.Join(client.IgnoreNotFound(profileErr), tasksErr, podsErr); err != nil {
		return ctrl.Result{}, err
	}
	tracked := r.trackedRuns(pods, tasks, now)
	if before == nil {
		return watch.Result(0, r.release(ctx, pods, tracked, nil))
	}

	profile := before.DeepCopy()
	profile.Status.Spend = policy.CountSpend(profile, tasks, tracked, now.Add(-countAfter).Truncate(time.Second))
	if err := r.updateStatus(ctx, before, profile, now); err != nil {
		return watch.Result(0, err)
	}
	err := r.release(ctx, pods, tracked, &profile.Status.Spend)
	return watch.Result(nextCount(profile, tasks).In(r.Clock.Now()), err)
}

func (r *Reconciler) updateStatus(ctx context.Context, before, profile *v1alpha1.AgentProfile, now time.Time) error {
	providers, providersErr := store.List[*v1alpha1.Provider](ctx, r.Client, &v1alpha1.ProviderList{}, client.InNamespace(profile.Namespace))
	devices, devicesErr := store.List[*v1alpha1.Device](ctx, r.Client, &v1alpha1.DeviceList{})
	routes, routesErr := store.List[*v1alpha1.RouteHealth](ctx, r.Client, &v1alpha1.RouteHealthList{}, client.InNamespace(profile.Namespace))
	if err := errors.Join(providersErr, devicesErr, routesErr); err != nil {
		return err
	}
	setConditions(profile, providers, devices, routes, now)
	if equality.Semantic.DeepEqual(before.Status, profile.Status) {
		return nil
	}
	return r.profiles.ApplyStatus(ctx, profile)
}

// nextCount is when another run can be counted, or a new day begins.
func nextCount(profile *v1alpha1.AgentProfile, tasks []*v1alpha1.Task) *policy.Alarm {
	alarm := &policy.Alarm{}
	if spend := &profile.Status.Spend; spend.Today != "" {
		_, midnight := v1alpha1.PeriodDay.Bounds(spend.AsOf.Time)
		alarm.Set(midnight.Add(countAfter))
	}
	for run := range policy.Uncounted(profile, tasks) {
		alarm.Set(run.Verdict.At.Add(countAfter + time.Second))
	}
	return alarm
}
