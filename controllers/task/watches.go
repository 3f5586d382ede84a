package task

import (
	"context"

	corev1 "k8s.io/api/core/v1"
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

const workers = 32

// SetupWithManager starts the controller.
func (r *Reconciler) SetupWithManager(mgr ctrl.Manager) error {
	stateChanged := watch.Changed(func(a, b *v1alpha1.Task) bool { return policy.StateOf(a) != policy.StateOf(b) })
	claimChanged := watch.Changed(func(a, b *corev1.PersistentVolumeClaim) bool {
		return a.Status.Phase != b.Status.Phase || a.Annotations[v1alpha1.NodeMissingAnnotation] != b.Annotations[v1alpha1.NodeMissingAnnotation]
	})
	claimChanged = predicate.And(claimChanged, predicate.Funcs{CreateFunc: func(event.CreateEvent) bool { return false }})

	return ctrl.NewControllerManagedBy(mgr).
		For(&v1alpha1.Task{}).
		Watches(&corev1.Pod{}, podHandler(r.Clock)).
		Watches(&corev1.PersistentVolumeClaim{}, handler.EnqueueRequestsFromMapFunc(taskOfClaim), builder.WithPredicates(claimChanged)).
		Watches(&v1alpha1.Task{}, r.tasksBy(watch.TaskDependency), builder.WithPredicates(stateChanged)).
		Watches(&v1alpha1.AgentProfile{}, r.tasksBy(watch.TaskProfile), builder.WithPredicates(predicate.GenerationChangedPredicate{})).
		Watches(&corev1.Node{}, r.tasksBy(watch.TaskDevice), builder.WithPredicates(watch.NodeChanged())).
		WithOptions(watch.Options(r.Clock, workers)).
		Complete(r)
}

func taskOfClaim(_ context.Context, claim client.Object) []ctrl.Request {
	return []ctrl.Request{{NamespacedName: client.ObjectKey{Namespace: claim.GetNamespace(), Name: claim.GetAnnotations()[v1alpha1.TaskAnnotation]}}}
}

// tasksBy enqueues the Tasks that an index files under the changed object's name.
func (r *Reconciler) tasksBy(index string) handler.EventHandler {
	return handler.EnqueueRequestsFromMapFunc(func(ctx context.Context, changed client.Object) []ctrl.Request {
		tasks, err := store.List[*v1alpha1.Task](ctx, r.Client, &v1alpha1.TaskList{},
			client.InNamespace(changed.GetNamespace()), client.MatchingFields{index: changed.GetName()})
		return watch.Requests(ctx, tasks, err)
	})
}
