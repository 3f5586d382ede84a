package runner

import (
	"cmp"
	"fmt"

	"trysail.dev/trysail/internal/failure"
	"trysail.dev/trysail/internal/handoff"
	"trysail.dev/trysail/internal/transcript"
)

// outcomeOf says how a run of Claude Code ended. Success needs three things to agree:
// the exit code, the result on standard output, and an answer in the transcript.
func outcomeOf(exit exit, output *stream, s transcript.Snapshot) handoff.Outcome {
	last := output.result
	switch {
	case exit.isClean() && last.isSuccess() && s.Failure == nil && s.Turns > 0:
		return handoff.Outcome{End: handoff.Succeeded, Answer: cmp.Or(last.text, s.Answer)}
	case exit.stopped != nil:
		outcome := *exit.stopped
		if outcome.End == handoff.Terminated && s.Failure != nil {
			outcome = failed(*s.Failure, "")
		}
		outcome.Killed = true
		return outcome
	case s.Failure != nil:
		return failed(*s.Failure, "")
	case last.isMaxTurns():
		return maxTurnsReached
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
	if last.isSuccess() {
		return handoff.Outcome{End: handoff.NoResult, Message: withCause("the transcript holds no answer from the model", cmp.Or(cause, last.text))}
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
