package podspec

import (
	"encoding/json"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/ptr"

	"trysail.dev/trysail/api/v1alpha1"
)

// IsOver reports whether all of a pod's containers have ended for good.
func IsOver(pod *corev1.Pod) bool {
	return pod.Status.Phase == corev1.PodSucceeded || pod.Status.Phase == corev1.PodFailed
}

// IsGone reports whether a pod is deleted, and only a finalizer keeps its object.
func IsGone(pod *corev1.Pod) bool {
	return pod.DeletionTimestamp != nil && ptr.Deref(pod.DeletionGracePeriodSeconds, 0) == 0
}

// ReadProgress is what the manager has noted on a pod in v1alpha1.ProgressAnnotation, if anything.
func ReadProgress(pod *corev1.Pod) v1alpha1.Progress {
	var progress v1alpha1.Progress
	if json.Unmarshal([]byte(pod.Annotations[v1alpha1.ProgressAnnotation]), &progress) != nil {
		return v1alpha1.Progress{}
	}
	return progress
}
