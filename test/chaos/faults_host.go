package main

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"trysail.dev/trysail/api/v1alpha1"
	"trysail.dev/trysail/internal/podspec"
	"trysail.dev/trysail/internal/policy/placement"
	"trysail.dev/trysail/test/stage"
)

func (s *suite) restartAPIServer(ctx context.Context, f fault) (string, error) {
	v, err := s.awaitVictim(ctx, f)
	if err != nil {
		return "", err
	}
	s.timeline.Print("killing the API server")
	began := time.Now()
	err = s.RestartAPIServer()
	// No replica can save meanwhile, and another fault may end one before it has caught up.
	s.locked(func() {
		s.exemptions.lapses = append(s.exemptions.lapses, lapse{from: began.Add(-savingTime), to: time.Now().Add(shortTimeout)})
	})
	return "under " + v.String(), err
}

// onBusyNode applies a fault to a node with a run at work, and then waits for the node to take pods again.
func (s *suite) onBusyNode(ctx context.Context, f fault, apply func(node string) error) (string, error) {
	v, err := s.awaitVictim(ctx, f)
	if err != nil {
		return "", err
	}
	name := v.pod.Spec.NodeName
	s.timeline.Printf("about to %s: under %s", f.name, v)
	s.locked(func() { s.disruptedNode = name })
	defer s.locked(func() { s.disruptedNode = "" })
	s.allowUnsavedSpendOn(name)
	if err := apply(name); err != nil {
		return name, err
	}
	return name, s.awaitNode(ctx, name, "back", func(node *corev1.Node) bool { return placement.IsReady(node) && len(node.Spec.Taints) == 0 })
}

func (s *suite) drain(ctx context.Context, f fault) (string, error) {
	return s.onBusyNode(ctx, f, func(name string) error {
		if err := s.editNode(ctx, name, func(node *corev1.Node) { node.Spec.Unschedulable = true }); err != nil {
			return err
		}
		err := eventually(ctx, func() error { return s.evictAll(ctx, name) })
		return errors.Join(err, s.editNode(ctx, name, func(node *corev1.Node) { node.Spec.Unschedulable = false }))
	})
}

// evictAll succeeds once only the agent runs on the node.
func (s *suite) evictAll(ctx context.Context, node string) error {
	var errs []error
	for _, pod := range s.livePodsOn(node) {
		if pod.Labels["app.kubernetes.io/name"] == stage.Agent {
			continue
		}
		errs = append(errs, fmt.Errorf("%s is still there", pod.Name))
		if pod.DeletionTimestamp == nil {
			errs = append(errs, s.Client.SubResource("eviction").Create(ctx, pod.DeepCopy(), &policyv1.Eviction{}))
		}
	}
	return errors.Join(errs...)
}

// powerOff ends in each of the ways that let a Task go on: the node is out of service, deleted, or just back.
func (s *suite) powerOff(ctx context.Context, f fault) (string, error) {
	ends := []struct {
		name string
		do   func(context.Context, string) error
	}{
		{"out of service", s.takeOutOfService},
		{"deleted", s.deleteNode},
		{"back by itself", func(context.Context, string) error { return nil }},
	}
	end := ends[f.variant%len(ends)]
	name, err := s.onBusyNode(ctx, f, func(name string) error {
		if err := s.StopNode(name); err != nil {
			return err
		}
		err := s.awaitUnreachable(ctx, name)
		if err == nil {
			err = end.do(ctx, name)
		}
		return errors.Join(err, s.StartNode(name))
	})
	return name + ", then " + end.name, err
}

func (s *suite) takeOutOfService(ctx context.Context, name string) error {
	taint := corev1.Taint{Key: corev1.TaintNodeOutOfService, Value: "nodeshutdown", Effect: corev1.TaintEffectNoExecute}
	remove := func(node *corev1.Node) {
		node.Spec.Taints = slices.DeleteFunc(node.Spec.Taints, func(t corev1.Taint) bool { return t.MatchTaint(&taint) })
	}
	s.declareEnded(s.livePodsOn(name))
	if err := s.editNode(ctx, name, func(node *corev1.Node) { remove(node); node.Spec.Taints = append(node.Spec.Taints, taint) }); err != nil {
		return err
	}
	return errors.Join(s.awaitRunsGivenUp(ctx, name), s.editNode(ctx, name, remove))
}

// deleteNode relies on the kubelet to register the Node again.
func (s *suite) deleteNode(ctx context.Context, name string) error {
	s.declareEnded(s.livePodsOn(name))
	if err := s.Client.Delete(ctx, &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: name}}); err != nil {
		return err
	}
	return s.awaitRunsGivenUp(ctx, name)
}

// partition also force-deletes one of the stranded pods, as an impatient person would. Its process lives on.
func (s *suite) partition(ctx context.Context, f fault) (string, error) {
	const strandedFor = 7 * time.Second // longer than the wait after a lost run
	return s.onBusyNode(ctx, f, func(name string) error {
		if err := s.Partition(name); err != nil {
			return err
		}
		s.locked(func() {
			for _, pod := range s.livePodsOn(name) {
				s.exemptions.partitioned.Insert(pod.Name)
			}
		})
		err := s.awaitUnreachable(ctx, name)
		stranded := slices.DeleteFunc(s.livePodsOn(name), func(pod *corev1.Pod) bool {
			return taskOf(pod) == "" || pod.Status.Phase != corev1.PodRunning
		})
		if err == nil && len(stranded) > 0 {
			pod := pick(f.random, stranded)
			s.timeline.Print("force-deleting the stranded pod ", pod.Name)
			err = client.IgnoreNotFound(s.Client.Delete(ctx, pod.DeepCopy(), client.GracePeriodSeconds(0)))
			sleep(ctx, strandedFor)
			s.declareEnded([]*corev1.Pod{pod})
		}
		return errors.Join(err, s.Heal(name))
	})
}

// declareEnded notes that pods count as live until now and no longer, whatever the API server shows.
// It leaves out those already force-deleted: if their node was Ready then, their Tasks have rightly gone on.
func (s *suite) declareEnded(pods []*corev1.Pod) {
	s.locked(func() {
		for _, pod := range pods {
			if _, declared := s.exemptions.livedUntil[pod.UID]; !declared && !podspec.IsGone(pod) {
				s.exemptions.livedUntil[pod.UID] = time.Now()
			}
		}
	})
}

func (s *suite) awaitUnreachable(ctx context.Context, name string) error {
	if err := s.awaitNode(ctx, name, "missed", func(node *corev1.Node) bool { return !placement.IsReady(node) }); err != nil {
		return err
	}
	return s.awaitTasksOn(ctx, name, "say NodeUnreachable", func(task *v1alpha1.Task) bool { return task.Status.Reason == v1alpha1.ReasonNodeUnreachable })
}

func (s *suite) awaitRunsGivenUp(ctx context.Context, node string) error {
	return s.awaitTasksOn(ctx, node, "give its run up", func(*v1alpha1.Task) bool { return false })
}

// awaitTasksOn waits until every Task that still has a live run on the node is as wanted.
func (s *suite) awaitTasksOn(ctx context.Context, node, what string, wanted func(*v1alpha1.Task) bool) error {
	return eventually(ctx, func() error {
		pods := s.livePodsOn(node)
		for _, task := range s.tasks.now() {
			run := task.Status.LiveRun()
			if run == nil || task.DeletionTimestamp != nil || wanted(task) {
				continue
			}
			// No manager may have seen yet where the run's pod went.
			if run.Device == node || slices.ContainsFunc(pods, func(pod *corev1.Pod) bool { return pod.Name == run.Pod }) {
				return fmt.Errorf("%s on %s does not %s: %s", task.Name, node, what, task.Status.Message)
			}
		}
		return nil
	})
}

func (s *suite) awaitNode(ctx context.Context, name, what string, wanted func(*corev1.Node) bool) error {
	return eventually(ctx, func() error {
		if len(s.nodes.where(func(node *corev1.Node) bool { return node.Name == name && wanted(node) })) == 0 {
			return fmt.Errorf("%s is not %s", name, what)
		}
		return nil
	})
}

func (s *suite) editNode(ctx context.Context, name string, edit func(*corev1.Node)) error {
	return eventually(ctx, func() error {
		node := &corev1.Node{}
		if err := s.Client.Get(ctx, client.ObjectKey{Name: name}, node); err != nil {
			return err
		}
		return patch(ctx, s.Client, node, edit, client.MergeFromWithOptimisticLock{})
	})
}

func (s *suite) livePodsOn(node string) []*corev1.Pod {
	return s.pods.where(func(pod *corev1.Pod) bool { return pod.Spec.NodeName == node && !podspec.IsOver(pod) })
}
