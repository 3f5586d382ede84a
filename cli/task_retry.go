package cli

import (
	"github.com/spf13/cobra"

	"trysail.dev/trysail/api/v1alpha1"
)

func newRetryCommand(a *app) *cobra.Command {
	change := &taskChange{
		eligible: "failed",
		applies:  func(task *v1alpha1.Task) bool { return task.Status.Phase == v1alpha1.PhaseFailed },
		request: func() request[*v1alpha1.Task] {
			lastHandled := func(task *v1alpha1.Task) string { return task.Status.LastHandledRetry }
			return annotationRequest(v1alpha1.RetryAnnotation, lastHandled, describeTask)
		},
	}
	return change.command(a, &cobra.Command{
		Use:   "retry [NAME...]",
		Short: "Resume Failed Tasks with fresh counts",
		Long: `Resume each Failed Task with fresh counts of failures and turns, and a fresh deadline.
The spec is not changed, so this is safe under GitOps.`,
		Example: `  trysail task retry fix-flaky-test
  trysail task retry --reason PushFailed`,
	})
}
