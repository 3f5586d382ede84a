package reader

import (
	"cmp"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"trysail.dev/trysail/api/v1alpha1"
	"trysail.dev/trysail/internal/podspec"
	"trysail.dev/trysail/internal/safetext"
)

const maxMessageBytes = 512

// isInTheWay reports a reader that has a volume which the Task has discarded, or keeps the volume from a run on another node.
func isInTheWay(task *v1alpha1.Task, pod *corev1.Pod) bool {
	run, node := task.Status.LiveRun(), pod.Spec.NodeName
	return podspec.WorkClaim(pod) != task.Status.Volume.ClaimName || (run != nil && run.Device != "" && node != "" && node != run.Device)
}

// explain is the most specific reason in the status of a pod that is not running.
func explain(pod *corev1.Pod) string {
	reasons := []string{pod.Status.Message}
	for _, container := range slices.Concat(pod.Status.InitContainerStatuses, pod.Status.ContainerStatuses) {
		if ended := container.State.Terminated; ended != nil && ended.ExitCode != 0 {
			reasons = append(reasons, ended.Message, ended.Reason)
		}
		if waiting := container.State.Waiting; waiting != nil {
			reasons = append(reasons, waiting.Message)
		}
	}
	for _, condition := range pod.Status.Conditions {
		if condition.Type == corev1.PodScheduled {
			reasons = append(reasons, condition.Message)
		}
	}
	return excerpt(cmp.Or(cmp.Or(reasons...), "its pod is "+string(pod.Status.Phase)))
}

func excerpt(message string) string { return safetext.LineExcerpt(message, maxMessageBytes) }
