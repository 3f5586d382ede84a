package policy

import (
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"trysail.dev/trysail/api/v1alpha1"
)

// HandleRequests acts once on each new value of the unblock and retry annotations.
// A request that does not apply is echoed too, so that it cannot take effect later.
func HandleRequests(task *v1alpha1.Task, in Inputs) {
	status := &task.Status
	if token := task.Annotations[v1alpha1.UnblockAnnotation]; token != "" && token != status.LastHandledUnblock {
		status.LastHandledUnblock = token
		Unblock(task, "Unblocked by request.", in)
	}
	if token := task.Annotations[v1alpha1.RetryAnnotation]; token != "" && token != status.LastHandledRetry {
		status.LastHandledRetry = token
		retry(task, in)
	}
}

// Unblock resolves a parked Task's blocker and resets its count. Its session is kept.
func Unblock(task *v1alpha1.Task, resolution string, in Inputs) {
	status := &task.Status
	if !resolveBlocker(task, resolution, in.Now) {
		return
	}
	status.ProviderFailures = 0
	if status.LiveRun() == nil && !status.Finished() {
		UpdateState(task, in)
	}
}

func resolveBlocker(task *v1alpha1.Task, resolution string, now time.Time) bool {
	blocker := task.Status.ActiveBlocker()
	if blocker != nil {
		blocker.ResolvedAt, blocker.Resolution = metav1.NewTime(now), resolution
	}
	return blocker != nil
}

func retry(task *v1alpha1.Task, in Inputs) {
	status := &task.Status
	if status.Phase != v1alpha1.PhaseFailed {
		return
	}
	resolveBlocker(task, "Retried by request.", in.Now)
	status.ProviderFailures, status.OtherFailures, status.PushFailures, status.Turns = 0, 0, 0, 0
	status.FinishedAt = metav1.Time{}
	if !status.StartedAt.IsZero() {
		status.StartedAt = metav1.NewTime(in.Now)
	}
	UpdateState(task, in)
}
