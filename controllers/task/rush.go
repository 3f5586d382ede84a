package task

import (
	"context"
	"time"

	"golang.org/x/time/rate"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/clock"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/event"
	"sigs.k8s.io/controller-runtime/pkg/handler"

	"trysail.dev/trysail/controllers/watch"
	"trysail.dev/trysail/internal/podspec"
)

const (
	// More changes to live pods than these make a rush.
	calmPerSecond, calmBurst = 5, 100
	// rushDelay lets one write of status show both that a pod got a node and that it started.
	rushDelay = 3 * time.Second
)

// podHandler enqueues a pod's Task. In a rush, only a pod's end is acted on at once.
func podHandler(clock clock.PassiveClock) handler.EventHandler {
	calm := rate.NewLimiter(calmPerSecond, calmBurst)
	enqueue := func(object client.Object, isDeleted bool, queue watch.Queue) {
		pod, owner := object.(*corev1.Pod), metav1.GetControllerOf(object)
		if owner == nil || owner.Kind != "Task" {
			return
		}
		task := ctrl.Request{NamespacedName: client.ObjectKey{Namespace: pod.Namespace, Name: owner.Name}}
		if isDeleted || pod.DeletionTimestamp != nil || podspec.IsOver(pod) || calm.AllowN(clock.Now(), 1) {
			queue.Add(task)
		} else {
			queue.AddAfter(task, rushDelay)
		}
	}
	return handler.Funcs{
		CreateFunc: func(_ context.Context, e event.CreateEvent, queue watch.Queue) { enqueue(e.Object, false, queue) },
		UpdateFunc: func(_ context.Context, e event.UpdateEvent, queue watch.Queue) { enqueue(e.ObjectNew, false, queue) },
		DeleteFunc: func(_ context.Context, e event.DeleteEvent, queue watch.Queue) { enqueue(e.Object, true, queue) },
	}
}
