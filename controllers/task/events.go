package task

import (
	"cmp"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/client-go/tools/events"

	"trysail.dev/trysail/api/v1alpha1"
	"trysail.dev/trysail/internal/policy"
	"trysail.dev/trysail/internal/safetext"
)

// maxNoteBytes is the API's limit on an event's note.
const maxNoteBytes = 1024

// isNewProviderError is true once for each error: at the verdict, or when a live run is left to a subscription limit.
func isNewProviderError(was, run *v1alpha1.Run) bool {
	switch {
	case run.ProviderError == nil:
		return false
	case run.ProviderError.Action == v1alpha1.ActionLeftToRecovery:
		return was.ProviderError == nil || !was.ProviderError.ResetAt.Equal(&run.ProviderError.ResetAt)
	default:
		return run.Verdict != nil
	}
}

func (r *Reconciler) recordProviderError(task *v1alpha1.Task, run *v1alpha1.Run) {
	record(r.Recorder, task, run, corev1.EventTypeWarning, v1alpha1.ReasonProviderError, string(run.ProviderError.Action), policy.DescribeProviderError(run))
}

func (r *Reconciler) recordVerdict(task *v1alpha1.Task, run *v1alpha1.Run) {
	verdict := run.Verdict
	note := cmp.Or(verdict.Message, verdict.Reason)
	switch verdict.Result {
	case v1alpha1.RunFailed:
		record(r.Recorder, task, run, corev1.EventTypeWarning, verdict.Reason, "Run", note)
	case v1alpha1.RunInterrupted:
		record(r.Recorder, task, run, corev1.EventTypeNormal, verdict.Reason, "Run", note)
	case v1alpha1.RunNotStarted:
		if verdict.Reason != v1alpha1.ReasonRecalled {
			record(r.Recorder, task, nil, corev1.EventTypeWarning, verdict.Reason, "Start", note)
		}
	case v1alpha1.RunSucceeded, v1alpha1.RunBlocked, v1alpha1.RunProviderFailure, v1alpha1.RunUsageLimit:
	}
}

// RecordPhase tells of a Task that has just come to need a person.
func RecordPhase(recorder events.EventRecorder, task *v1alpha1.Task) {
	if phase := task.Status.Phase; phase == v1alpha1.PhaseFailed || phase == v1alpha1.PhaseBlocked {
		record(recorder, task, nil, corev1.EventTypeWarning, string(phase), "Wait", task.Status.Message)
	}
}

// record refers to the Task without its resourceVersion, so that the recorder folds repeats.
// Events about different runs stay apart.
func record(recorder events.EventRecorder, task *v1alpha1.Task, run *v1alpha1.Run, eventType, reason, action, note string) {
	regarding := &corev1.ObjectReference{APIVersion: v1alpha1.GroupVersion.String(), Kind: "Task", Namespace: task.Namespace, Name: task.Name, UID: task.UID}
	note = safetext.Clip(note, maxNoteBytes)
	if run == nil {
		recorder.Eventf(regarding, nil, eventType, reason, action, "%s", note)
		return
	}
	pod := &corev1.ObjectReference{APIVersion: "v1", Kind: "Pod", Namespace: task.Namespace, Name: run.Pod, UID: run.PodUID}
	recorder.Eventf(regarding, pod, eventType, reason, action, "%s", note)
}
