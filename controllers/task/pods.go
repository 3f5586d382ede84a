package task

import (
	"context"
	"errors"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"trysail.dev/trysail/api/v1alpha1"
	"trysail.dev/trysail/internal/podspec"
	"trysail.dev/trysail/internal/policy"
)

// stopPod carries out a recorded stop. Lowering the deadline keeps the pod, with its log and outcome.
func (r *Reconciler) stopPod(ctx context.Context, task *v1alpha1.Task, pods []*corev1.Pod) error {
	run := task.Status.LiveRun()
	if run == nil {
		return nil
	}
	pod := podOf(run, pods)
	switch {
	case pod == nil || (run.Stop == nil && !heldUpBySidecar(pod)):
		return nil
	case run.StartedAt.IsZero():
		return r.deletePod(ctx, pod)
	case ptr.Deref(pod.Spec.ActiveDeadlineSeconds, 0) == 1:
		return nil
	}
	stopped := pod.DeepCopy()
	stopped.Spec.ActiveDeadlineSeconds = new(int64(1))
	return r.Client.Patch(ctx, stopped, client.MergeFrom(pod))
}

// heldUpBySidecar reports whether only a container from the pod template, or an injected one, keeps the pod alive.
func heldUpBySidecar(pod *corev1.Pod) bool {
	return len(pod.Spec.Containers) > 1 && slices.ContainsFunc(pod.Status.ContainerStatuses, func(c corev1.ContainerStatus) bool {
		return c.Name == podspec.RunContainer && c.State.Terminated != nil
	})
}

// sweepPods deletes the pods that have expired or left the history, and any that runs without a grant.
func (r *Reconciler) sweepPods(ctx context.Context, task *v1alpha1.Task, pods []*corev1.Pod, in policy.Inputs) error {
	expired := len(pods) > 0 && task.Status.Finished() && in.Alarm.Reached(policy.ExpiresAt(task, in.Profile, policy.DefaultRetention), in.Now)
	var errs []error
	for _, pod := range pods {
		kept := slices.ContainsFunc(task.Status.Runs, func(run v1alpha1.Run) bool {
			return run.Pod == pod.Name && (run.Verdict == nil || (isOver(pod) && !expired && !holdsDiscardedVolume(task, pod)))
		})
		if !kept {
			errs = append(errs, r.deletePod(ctx, pod))
		}
	}
	return errors.Join(errs...)
}

// holdsDiscardedVolume matters because Kubernetes keeps a deleted claim for as long as any pod names it, even one that is over.
func holdsDiscardedVolume(task *v1alpha1.Task, pod *corev1.Pod) bool {
	claim, volume := podspec.WorkClaim(pod), task.Status.Volume
	return claim != "" && (volume == nil || volume.ClaimName != claim)
}

func (r *Reconciler) deletePod(ctx context.Context, pod *corev1.Pod) error {
	if pod.DeletionTimestamp != nil {
		return nil
	}
	return client.IgnoreNotFound(r.Client.Delete(ctx, pod.DeepCopy(), client.Preconditions{UID: &pod.UID}))
}
