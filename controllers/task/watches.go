package task

import (
	"context"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/cache"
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

const (
	workers = 32
	// A deleted pod is remembered for longer than any reconcile is kept waiting.
	deletedPods    = 1024
	deletedPodsFor = 10 * time.Minute
)

// podKey identifies a run's pod across Tasks that have had the same name.
type podKey struct {
	task types.UID
	name string
}

// SetupWithManager starts the controller.
func (r *Reconciler) SetupWithManager(mgr ctrl.Manager) error {
	r.deleted = cache.NewLRUExpireCacheWithClock(deletedPods, r.Clock)
	rememberDeleted := predicate.Funcs{DeleteFunc: func(e event.DeleteEvent) bool {
		r.deleted.Add(podKey{types.UID(e.Object.GetLabels()[v1alpha1.TaskUIDLabel]), e.Object.GetName()}, e.Object, deletedPodsFor)
		return true
	}}
	stateChanged := watch.Changed(func(a, b *v1alpha1.Task) bool { return policy.StateOf(a) != policy.StateOf(b) })

	return ctrl.NewControllerManagedBy(mgr).
		For(&v1alpha1.Task{}).
		Owns(&corev1.Pod{}, builder.WithPredicates(rememberDeleted)).
		Watches(&v1alpha1.Task{}, r.tasksBy(watch.TaskDependency), builder.WithPredicates(stateChanged)).
		Watches(&v1alpha1.AgentProfile{}, r.tasksBy(watch.TaskProfile), builder.WithPredicates(predicate.GenerationChangedPredicate{})).
		Watches(&corev1.Node{}, r.tasksBy(watch.TaskDevice), builder.WithPredicates(watch.NodeChanged())).
		WithOptions(watch.Options(r.Clock, workers)).
		Complete(r)
}

// tasksBy enqueues the Tasks that an index files under the changed object's name.
func (r *Reconciler) tasksBy(index string) handler.EventHandler {
	return handler.EnqueueRequestsFromMapFunc(func(ctx context.Context, changed client.Object) []ctrl.Request {
		tasks, err := store.List[*v1alpha1.Task](ctx, r.Client, &v1alpha1.TaskList{},
			client.InNamespace(changed.GetNamespace()), client.MatchingFields{index: changed.GetName()})
		return watch.Requests(ctx, tasks, err)
	})
}
