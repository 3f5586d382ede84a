package policy

import (
	"cmp"
	"crypto/sha256"
	"encoding/binary"
	"fmt"
	"math"
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"trysail.dev/trysail/api/v1alpha1"
	"trysail.dev/trysail/internal/handoff"
	"trysail.dev/trysail/internal/ledger"
)

// falseStartWaits space out attempts that get nowhere and count towards nothing.
var falseStartWaits = []v1alpha1.Duration{"5s", "10s", "20s", "40s", "1m"}

// applyVerdict applies the verdict of the Task's last run to its totals, counts and waits.
func applyVerdict(task *v1alpha1.Task, outcome *handoff.Outcome, in Inputs) {
	status := &task.Status
	run := status.LastRun()
	status.Cost = ledger.Add(status.Cost, run.Verdict.Cost)
	status.Turns += run.Verdict.Turns
	if status.Volume != nil && !run.StartedAt.IsZero() && (outcome == nil || !outcome.Blank || run.Verdict.Turns > 0) {
		status.Volume.HoldsWork = true
	}

	if outcome != nil {
		rulesOf(run.Step).record(task, outcome)
	}

	falseStarts, failingOver := status.FalseStarts, status.FailoverFrom != ""
	status.FalseStarts = 0
	if run.Verdict.Result != v1alpha1.RunNotStarted {
		status.FailoverFrom = ""
	}
	switch run.Verdict.Result {
	case v1alpha1.RunSucceeded:
		resolveBlocker(task, "The Task succeeded as a test of its route.", in.Now)
	case v1alpha1.RunBlocked:
		block(task, run.Verdict.Reason, run.Verdict.Message, in.Now)
	case v1alpha1.RunProviderFailure:
		status.StartRefusal = StartRefusal(run.Route, run.ProviderError.Class)
		failOver(task, in)
	case v1alpha1.RunUsageLimit:
		status.StartRefusal = StartRefusal(run.Route, run.ProviderError.Class) // the route's limit does the waiting
	case v1alpha1.RunFailed:
		countFailure(task, in)
	case v1alpha1.RunInterrupted:
		resume(task, falseStarts, in.Now)
	case v1alpha1.RunNotStarted:
		resume(task, falseStarts, in.Now)
		if failingOver && needsAPerson(run.Verdict.Reason) {
			status.FalseStarts, status.NextAttemptAt = 0, metav1.Time{}
			failOver(task, in) // a provider that cannot start takes no work
		}
	}
	if !status.Finished() {
		UpdateState(task, in)
	}
	takeFollowUp(task, in) // now, or the Task would seem finished for a moment
}

func failOver(task *v1alpha1.Task, in Inputs) {
	if task.Status.ActiveBlocker() != nil {
		return // a parked Task tests a route for free
	}
	if in.Profile != nil {
		providers, failed := in.Profile.Spec.Providers, task.Status.LastRun().Provider
		if i := slices.Index(providers, failed); i >= 0 && i < len(providers)-1 {
			task.Status.FailoverFrom = failed
			return
		}
	}
	CountProviderFailure(task, in)
}

// CountProviderFailure counts one provider failure, when no later provider takes the Task, and makes it wait or parks it.
func CountProviderFailure(task *v1alpha1.Task, in Inputs) {
	status, policy := &task.Status, in.Policy()
	failed := status.LastRun()
	if failed.Verdict.Result == v1alpha1.RunNotStarted {
		failed = &status.Runs[len(status.Runs)-2] // the history has at most one grant that was given back
	}
	status.FailoverFrom, status.StartRefusal, status.FalseStarts = "", StartRefusal(failed.Route, failed.ProviderError.Class), 0
	status.ProviderFailures++
	if status.ProviderFailures < policy.ParkAfter {
		wait(task, jittered(task, nth(policy.Backoff, status.ProviderFailures)), in.Now)
		return
	}
	block(task, v1alpha1.ReasonParked, fmt.Sprintf("Parked after %d provider failures. Last: %s", status.ProviderFailures, DescribeProviderError(failed)), in.Now)
}

func countFailure(task *v1alpha1.Task, in Inputs) {
	run := task.Status.LastRun()
	retries := rulesOf(run.Step).retries(&task.Status, in.Policy())
	if *retries.failures++; *retries.failures < retries.limit {
		if run.Verdict.Reason != v1alpha1.ReasonBranchMoved { // waiting would only let it move again
			wait(task, nth(retries.waits, *retries.failures), in.Now)
		}
		return
	}
	resolveBlocker(task, "The Task failed for another cause.", in.Now)
	SetState(task, State{v1alpha1.PhaseFailed, run.Verdict.Reason, fmt.Sprintf("Gave up after %d failed %s. Last: %s %s",
		*retries.failures, retries.noun, sentence(cmp.Or(run.Verdict.Message, run.Verdict.Reason)), task.RetryHint())}, in.Now)
}

// resume follows a run that ended through no fault of its own or the provider's.
func resume(task *v1alpha1.Task, falseStarts int32, now time.Time) {
	status := &task.Status
	verdict := status.LastRun().Verdict
	switch verdict.Reason {
	case v1alpha1.ReasonRecalled, v1alpha1.ReasonSuspended, v1alpha1.ReasonDailyBudgetReached, v1alpha1.ReasonSentBack:
		return
	case v1alpha1.ReasonNewSession:
		newSession(task)
		return
	case v1alpha1.ReasonVolumeLost:
		status.Volume = nil
		startOver(task)
	case string(handoff.VolumeEmpty):
		if status.Volume != nil {
			status.Volume.HoldsWork = false
		}
		startOver(task)
	case v1alpha1.ReasonStorageClassNotFound:
		status.Volume = nil // it was never bound, and the next claim may name another class
	}
	if verdict.Turns == 0 {
		status.FalseStarts = falseStarts + 1
		wait(task, nth(falseStartWaits, status.FalseStarts), now)
	}
}

// startOver follows the loss of what was on the volume. The follow-ups whose work went with it are sent again.
func startOver(task *v1alpha1.Task) {
	task.Status.Result = nil
	newSession(task)
	for i := range task.Status.FollowUps {
		if followUp := &task.Status.FollowUps[i]; !followUp.Pushed {
			followUp.State = v1alpha1.FollowUpQueued
		}
	}
}

// wait rounds up, because status keeps whole seconds and a wait must never get shorter.
func wait(task *v1alpha1.Task, d time.Duration, now time.Time) {
	task.Status.NextAttemptAt = metav1.NewTime(now.Add(d + time.Second - 1).Truncate(time.Second))
}

// nth counts from 1, and repeats the last wait.
func nth(waits []v1alpha1.Duration, n int32) time.Duration {
	return waits[min(int(n), len(waits))-1].Value()
}

// jittered adds up to 10%. It is derived from the run, so that deciding twice gives the same wait.
func jittered(task *v1alpha1.Task, d time.Duration) time.Duration {
	sum := sha256.Sum256([]byte(runKey(task)))
	share := float64(binary.BigEndian.Uint16(sum[:])) / math.MaxUint16
	return d + time.Duration(share*float64(d)/10).Truncate(time.Second)
}
