package task

import (
	"context"
	"fmt"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"trysail.dev/trysail/api/v1alpha1"
	"trysail.dev/trysail/controllers/store"
	"trysail.dev/trysail/internal/policy"
	"trysail.dev/trysail/internal/safetext"
)

// slowStart is how long a pod may be pending before the cause is looked for outside its status,
// and how long at least before looking again.
const slowStart = 15 * time.Second

// waitingReasons are the kubelet's reasons that mean a container will not start until someone acts.
var waitingReasons = map[string]string{
	"ImagePullBackOff":           v1alpha1.ReasonImageUnavailable,
	"ErrImageNeverPull":          v1alpha1.ReasonImageUnavailable,
	"InvalidImageName":           v1alpha1.ReasonImageUnavailable,
	"CreateContainerConfigError": v1alpha1.ReasonPodRejected,
	"CreateContainerError":       v1alpha1.ReasonPodRejected,
}

// awaitStart says why a pod has not started. One that cannot start gives its grant back;
// one that only lacks room stays, for the autoscaler to see.
func (r *Reconciler) awaitStart(ctx context.Context, task *v1alpha1.Task, pod *corev1.Pod, in policy.Inputs) error {
	run := task.Status.LiveRun()
	state := policy.LiveState(task)
	inTheWay := containerObstacle(pod)

	if inTheWay == nil && in.Alarm.Reached(run.GrantedAt.Add(slowStart), in.Now) {
		var err error
		if pod.Spec.NodeName == "" {
			inTheWay, err = r.storageObstacle(ctx, task)
		} else if podCondition(pod, corev1.PodReadyToStartContainers, corev1.ConditionTrue) == nil {
			inTheWay, err = r.mountObstacle(ctx, pod, &state)
			in.Alarm.Set(in.Now.Add(slowStart))
		}
		if err != nil {
			return err
		}
		if unscheduled := podCondition(pod, corev1.PodScheduled, corev1.ConditionFalse); unscheduled != nil {
			state.Reason = v1alpha1.ReasonUnschedulable
			state.Message = fmt.Sprintf("Run %d waits for a node: %s", run.Number, safetext.LineExcerpt(unscheduled.Message, maxObstacleBytes))
		}
	}
	if inTheWay != nil {
		run.Stop = inTheWay.stop()
		state = policy.LiveState(task)
	}
	policy.SetState(task, state, in.Now)
	return nil
}

func containerObstacle(pod *corev1.Pod) *obstacle {
	for _, container := range containers(pod) {
		if waiting := container.State.Waiting; waiting != nil && waitingReasons[waiting.Reason] != "" {
			return kubeletObstacle(waitingReasons[waiting.Reason], waiting.Message)
		}
	}
	return nil
}

// kubeletObstacle picks out a missing Secret or key, which the kubelet tells only in words.
func kubeletObstacle(reason, message string) *obstacle {
	if reason == v1alpha1.ReasonPodRejected && strings.Contains(strings.ToLower(message), "secret") {
		reason = v1alpha1.ReasonSecretNotFound
	}
	return blocked(reason, "Its pod cannot start: %s", message)
}

// mountObstacle reads the pod's warnings, the only place where the kubelet tells of volumes and networks.
func (r *Reconciler) mountObstacle(ctx context.Context, pod *corev1.Pod, state *policy.State) (*obstacle, error) {
	warnings := &corev1.EventList{}
	err := r.APIReader.List(ctx, warnings, client.InNamespace(pod.Namespace),
		client.MatchingFields{"involvedObject.uid": string(pod.UID), "type": corev1.EventTypeWarning})
	starting := state.Message
	for _, warning := range warnings.Items {
		if warning.Reason == "FailedMount" && (strings.HasSuffix(warning.Message, " not found") || strings.Contains(warning.Message, "non-existent")) {
			return kubeletObstacle(v1alpha1.ReasonPodRejected, warning.Message), nil
		}
		if warning.Reason != "FailedScheduling" {
			state.Message = starting + " " + safetext.LineExcerpt(warning.Message, maxObstacleBytes)
		}
	}
	return nil, err
}

// storageObstacle finds a claim that no class will ever provision.
func (r *Reconciler) storageObstacle(ctx context.Context, task *v1alpha1.Task) (*obstacle, error) {
	if task.Status.Volume == nil {
		return nil, nil
	}
	name := task.Status.Volume.ClaimName
	claim, err := findFresh[corev1.PersistentVolumeClaim](ctx, r, task.Namespace, name)
	switch {
	case err != nil:
		return nil, err
	case claim == nil || claim.DeletionTimestamp != nil:
		return volumeLost(task), nil
	case claim.Spec.VolumeName != "":
		return nil, nil
	}

	className := ptr.Deref(claim.Spec.StorageClassName, "")
	if className == "" {
		return blocked(v1alpha1.ReasonStorageClassNotFound,
			"The cluster has no default StorageClass. Set storage.storageClassName or storage.ephemeral on the profile."), nil
	}
	class, err := store.Find[storagev1.StorageClass](ctx, r.APIReader, "", className)
	if err != nil || class != nil {
		return nil, err
	}
	return blocked(v1alpha1.ReasonStorageClassNotFound, "StorageClass %q does not exist.", className), nil
}
