package runner

import (
	"cmp"
	"fmt"

	"trysail.dev/trysail/internal/failure"
	"trysail.dev/trysail/internal/handoff"
	"trysail.dev/trysail/internal/transcript"
)

// outcomeOf says how a turn ended and, if Claude Code ended it before the model had finished, why.
func outcomeOf(exit exit, output *stream, s transcript.Snapshot) (handoff.Outcome, unfinished) {
	last := output.result
	// Claude Code fails a turn for want of a report, which the model need not give.
	endedTurn := exit.isClean() && last.isSuccess() || last.isMaxTurns() || last.isReportRejected()
	if s.Failure != nil || !endedTurn {
		return failureOf(exit, output, s), ""
	}
	switch cause := output.progress.unfinished(last); {
	case cause == "":
		report := output.progress.finalReport()
		return handoff.Outcome{End: handoff.Succeeded, Reported: report.outcome, Title: report.title, Answer: report.summary}, ""
	case last.isMaxTurns():
		outcome := maxTurnsReached
		outcome.Killed = exit.stopped != nil
		return outcome, ""
	default:
		return handoff.Outcome{End: handoff.NoResult, Message: cause.message()}, cause
	}
}

func failureOf(exit exit, output *stream, s transcript.Snapshot) handoff.Outcome {
	last := output.result
	switch {
	case exit.stopped != nil:
		outcome := *exit.stopped
		if outcome.End == handoff.Terminated && s.Failure != nil {
			outcome = failed(*s.Failure, "")
		}
		outcome.Killed = true
		return outcome
	case s.Failure != nil:
		return failed(*s.Failure, "")
	case last != nil && last.isError && last.httpStatus != 0:
		// The transcript lacks the error, as on a full volume.
		return failed(failure.Classify(failure.Evidence{At: last.at, Status: last.httpStatus, Text: last.text}), "")
	}
	cause := output.complaint
	if last != nil && last.isError {
		cause = cmp.Or(last.text, cause, last.subtype)
	}
	if !exit.isClean() {
		return handoff.Outcome{End: handoff.Crashed, Message: withCause(fmt.Sprintf("Claude Code %s", exit), cause)}
	}
	return handoff.Outcome{End: handoff.NoResult, Message: withCause("Claude Code exited without a result", cause)}
}

// failed is the outcome of a run that ended on an error from the provider. why is empty unless the runner ended it.
func failed(cause failure.Failure, why string) handoff.Outcome {
	outcome := handoff.Outcome{End: handoff.InvalidRequest, Failure: &cause, Message: cmp.Or(cause.Message, cause.Class.Phrase())}
	if cause.Class.IsProviderFailure() {
		outcome.End = handoff.ProviderError
	}
	if why != "" {
		outcome.Message = withCause(why, outcome.Message)
	}
	return outcome
}
