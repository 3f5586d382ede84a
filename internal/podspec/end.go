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

func notePriceTerms(annotations map[string]string, terms v1alpha1.PriceTerms) {
	delete(annotations, v1alpha1.PriceTermsAnnotation) // A pod template may have it.
	if encoded, err := json.Marshal(terms); err == nil && terms != (v1alpha1.PriceTerms{}) {
		annotations[v1alpha1.PriceTermsAnnotation] = string(encoded)
	}
}

// ReadGrant is what a pod shows of its run's grant, which is enough to price and date what it spent.
func ReadGrant(pod *corev1.Pod) *v1alpha1.Run {
	run := &v1alpha1.Run{GrantedAt: pod.CreationTimestamp}
	_ = json.Unmarshal([]byte(pod.Annotations[v1alpha1.PriceTermsAnnotation]), &run.PriceTerms) // Without terms, the table's prices apply.
	return run
}
