package policy

import (
	"fmt"

	"trysail.dev/trysail/api/v1alpha1"
	"trysail.dev/trysail/internal/failure"
	"trysail.dev/trysail/internal/handoff"
	"trysail.dev/trysail/internal/safetext"
)

const maxAnswerBytes = 1024

// NextStep is the step of the Task's live run, or else of its next one. It is empty once no step is left.
func NextStep(task *v1alpha1.Task) v1alpha1.Step {
	switch git, result := task.Spec.Git, task.Status.Result; {
	case result == nil:
		return v1alpha1.StepWork
	case git != nil && git.Branch != "" && result.Branch == "":
		return v1alpha1.StepPublish
	default:
		return ""
	}
}

// stepRules is all that differs from one step to another.
type stepRules interface {
	// record writes what a run that succeeded has achieved, and so changes the next step.
	record(task *v1alpha1.Task, outcome *handoff.Outcome)
	// retries says how the step's failed runs are counted and spaced out.
	retries(status *v1alpha1.TaskStatus, policy v1alpha1.Policy) retries
	// starting is the state of a Task whose run has not started.
	starting(run *v1alpha1.Run) State
	// running is its state from then on.
	running(task *v1alpha1.Task) State
	// waiting is its state between a run that ended early and the next.
	waiting(run *v1alpha1.Run, cause, next string) State
}

type retries struct {
	// noun names the step's runs in a message.
	noun     string
	failures *int32
	limit    int32
	waits    []v1alpha1.Duration
}

func rulesOf(step v1alpha1.Step) stepRules {
	if step == v1alpha1.StepPublish {
		return publish{}
	}
	return work{}
}

type work struct{}

func (work) record(task *v1alpha1.Task, outcome *handoff.Outcome) {
	task.Status.Result = &v1alpha1.Result{
		Answer:         safetext.BlockExcerpt(outcome.Answer, maxAnswerBytes),
		PullRequestURL: safetext.LineExcerpt(outcome.PullRequestURL, maxMessageBytes),
	}
	// With no volume for a later pod to find the work on, this one has pushed it.
	if task.Status.Volume == nil && NextStep(task) == v1alpha1.StepPublish {
		publish{}.record(task, outcome)
	}
}

func (work) retries(status *v1alpha1.TaskStatus, policy v1alpha1.Policy) retries {
	return retries{"runs", &status.OtherFailures, policy.FailAfter, []v1alpha1.Duration{policy.RetryDelay}}
}

func (work) starting(run *v1alpha1.Run) State {
	return State{v1alpha1.PhasePending, v1alpha1.ReasonStarting, fmt.Sprintf("Run %d is starting.", run.Number)}
}

func (work) running(task *v1alpha1.Task) State {
	run, report := task.Status.LiveRun(), task.Status.LiveReport()
	if run.ProviderError != nil && pendingFailure(report).IsUsageLimit() {
		return State{v1alpha1.PhaseRunning, v1alpha1.ReasonUsageLimit,
			fmt.Sprintf("Run %d waits for its subscription allowance, which returns at %s.", run.Number, Timestamp(run.ProviderError.ResetAt.Time))}
	}
	message := fmt.Sprintf("Run %d is on device %s", run.Number, run.Device)
	if run.Route != "" {
		message += " and " + RouteName(run.Route, run.Provider)
	}
	message += "."
	if report != nil && report.FellBackTo != "" {
		message += fmt.Sprintf(" It fell back to %s.", report.FellBackTo)
	}
	if task.Status.Volume == nil {
		message += " Storage is ephemeral: each run starts over and keeps no transcript."
	}
	return State{v1alpha1.PhaseRunning, v1alpha1.ReasonRunning, message}
}

func (work) waiting(run *v1alpha1.Run, cause, next string) State {
	return State{v1alpha1.PhaseWaiting, v1alpha1.ReasonRetryBackoff, fmt.Sprintf("Run %d ended: %s Next attempt at %s.", run.Number, cause, next)}
}

type publish struct{}

var pushing = State{v1alpha1.PhaseRunning, v1alpha1.ReasonPushing, "The work is done and is being pushed."}

func (publish) record(task *v1alpha1.Task, outcome *handoff.Outcome) {
	result := task.Status.Result
	result.Branch, result.Commit = task.Spec.Git.Branch, safetext.LineExcerpt(outcome.Commit, failure.MaxMessageBytes)
}

// retries follow the provider's backoff, because a git server has outages too.
func (publish) retries(status *v1alpha1.TaskStatus, policy v1alpha1.Policy) retries {
	return retries{"pushes", &status.PushFailures, policy.PushAttempts, append([]v1alpha1.Duration{policy.RetryDelay}, policy.Backoff...)}
}

func (publish) starting(*v1alpha1.Run) State { return pushing }

func (publish) running(*v1alpha1.Task) State { return pushing }

func (publish) waiting(_ *v1alpha1.Run, cause, next string) State {
	return State{v1alpha1.PhaseWaiting, v1alpha1.ReasonPushFailed, fmt.Sprintf("%s The work is kept; next push at %s.", cause, next)}
}
