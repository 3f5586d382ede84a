package task

import (
	"fmt"
	"testing"
	"time"

	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	clocktesting "k8s.io/utils/clock/testing"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/event"

	"trysail.dev/trysail/controllers/watch"
)

// delayLog is a queue that notes how long each Task is to wait.
type delayLog struct {
	watch.Queue
	byTask map[string]time.Duration
}

func (l delayLog) Add(task ctrl.Request)                           { l.AddAfter(task, 0) }
func (l delayLog) AddAfter(task ctrl.Request, delay time.Duration) { l.byTask[task.Name] = delay }

func TestInARushOnlyAPodsEndIsActedOnAtOnce(t *testing.T) {
	g, clock, delays := NewWithT(t), clocktesting.NewFakeClock(time.Now()), delayLog{byTask: map[string]time.Duration{}}
	pods := podHandler(clock)
	podOf := func(task string, phase corev1.PodPhase) *corev1.Pod {
		owner := metav1.OwnerReference{Kind: "Task", Name: task, Controller: new(true)}
		return &corev1.Pod{ObjectMeta: metav1.ObjectMeta{OwnerReferences: []metav1.OwnerReference{owner}}, Status: corev1.PodStatus{Phase: phase}}
	}
	update := func(pod *corev1.Pod) {
		pods.Update(t.Context(), event.UpdateEvent{ObjectOld: pod, ObjectNew: pod}, delays)
	}

	for i := range calmBurst {
		update(podOf(fmt.Sprint(i), corev1.PodRunning))
	}
	g.Expect(delays.byTask).To(And(HaveLen(calmBurst), HaveEach(BeZero())))

	clear(delays.byTask)
	evicted := podOf("evicted", corev1.PodRunning)
	evicted.DeletionTimestamp = new(metav1.Now())
	update(evicted)
	update(podOf("started", corev1.PodRunning))
	update(podOf("succeeded", corev1.PodSucceeded))
	update(podOf("failed", corev1.PodFailed))
	update(&corev1.Pod{})
	pods.Delete(t.Context(), event.DeleteEvent{Object: podOf("deleted", corev1.PodRunning)}, delays)
	clock.Step(time.Second)
	update(podOf("later", corev1.PodRunning))
	g.Expect(delays.byTask).To(Equal(map[string]time.Duration{"started": rushDelay, "evicted": 0, "succeeded": 0, "failed": 0, "deleted": 0, "later": 0}))
}
