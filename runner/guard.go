package runner

import (
	"cmp"
	"fmt"
	"time"

	"trysail.dev/trysail/internal/failure"
	"trysail.dev/trysail/internal/handoff"
	"trysail.dev/trysail/internal/moment"
	"trysail.dev/trysail/internal/pricing"
	"trysail.dev/trysail/internal/transcript"
)

const (
	// exitGrace lets a run that has given its final answer exit, rather than be stopped for what that answer cost.
	exitGrace = 5 * time.Second
	// maxResetWait is a week's window and a day. A transcript that claims a later reset is not believed.
	maxResetWait = 8 * 24 * time.Hour
)

var (
	budgetReached   = handoff.Outcome{End: handoff.BudgetReached, Message: "the budget is spent"}
	maxTurnsReached = handoff.Outcome{End: handoff.MaxTurnsReached, Message: "the Task's maxTurns is used up"}
)

// guard decides when a live run of Claude Code must end. It does no I/O and reads no clock.
type guard struct {
	limits handoff.Limits
	prices *pricing.Table

	bytes  int64
	grewAt time.Time
	// reachedAt is when the run was first seen past a limit.
	reachedAt time.Time
	// limitedSince is when the present subscription limit was first seen.
	limitedSince time.Time
	// excusedUntil is when the last subscription limit ended, or will. Waiting before then does not count.
	excusedUntil time.Time
}

// activity is what a guard knows from outside the transcript.
type activity struct {
	result *result
	// concluding says that the model's latest answer may be its last.
	concluding bool
	// aliveAt is the latest sign of life.
	aliveAt time.Time
}

func (g *guard) check(now time.Time, s transcript.Snapshot, live activity) *handoff.Outcome {
	if s.Bytes != g.bytes {
		g.bytes, g.grewAt = s.Bytes, now
	}
	g.excuse(now, s)
	if live.result.isMaxTurns() || live.result.isReportRejected() {
		return new(maxTurnsReached) // Claude Code has given up, but a launcher may not let it exit. The result decides.
	}
	if reached := cmp.Or(pastDeadline(g.limits, now), g.overspent(s)); reached != nil {
		if g.reachedAt = cmp.Or(g.reachedAt, now); !live.concluding || now.Sub(g.reachedAt) >= exitGrace {
			return reached
		}
	}
	return cmp.Or(g.looping(now, s), g.stalled(now, s, live.aliveAt))
}

func (g *guard) excuse(now time.Time, s transcript.Snapshot) {
	limit := standingFailure(s)
	if limit == nil || limit.Window == "" {
		g.limitedSince, g.excusedUntil = time.Time{}, moment.Earliest(g.excusedUntil, now)
		return
	}
	g.limitedSince = cmp.Or(g.limitedSince, now)
	reset := cmp.Or(limit.ResetAt, g.limitedSince.Add(g.limits.UnknownResetWait))
	g.excusedUntil = moment.Earliest(reset, g.limitedSince.Add(maxResetWait))
}

func (g *guard) overspent(s transcript.Snapshot) *handoff.Outcome {
	switch {
	case g.limits.Spend != nil && charge(g.prices, s.Usage) >= *g.limits.Spend:
		return new(budgetReached)
	// Claude Code stops by itself after the last turn's tools, but does not count its subagents' turns.
	case g.limits.Turns != nil && s.Turns > int(*g.limits.Turns):
		return new(maxTurnsReached)
	}
	return nil
}

func (g *guard) looping(now time.Time, s transcript.Snapshot) *handoff.Outcome {
	if most := int(g.limits.BrokenStreams); most > 0 && s.BrokenStreams >= most && s.LastBrokenStream != nil {
		return new(failed(*s.LastBrokenStream, fmt.Sprintf("%d streams in a row broke", s.BrokenStreams)))
	}
	// After the next attempt was due, an answer may be under way that the transcript does not show yet.
	if retry := s.Retrying; retry != nil && g.limits.RetryWait > 0 &&
		moment.Earliest(now, retry.Next).Sub(moment.Latest(retry.Since, g.excusedUntil)) >= g.limits.RetryWait {
		return new(failed(retry.Failure, fmt.Sprintf("nothing but retries for %s", g.limits.RetryWait)))
	}
	return nil
}

func (g *guard) stalled(now time.Time, s transcript.Snapshot, aliveAt time.Time) *handoff.Outcome {
	if g.limits.Stall == 0 || now.Sub(moment.Latest(moment.Latest(g.grewAt, aliveAt), g.excusedUntil)) < g.limits.Stall {
		return nil
	}
	if cause := standingFailure(s); cause != nil {
		return new(failed(*cause, fmt.Sprintf("idle for %s", g.limits.Stall)))
	}
	return &handoff.Outcome{End: handoff.Stalled, Message: fmt.Sprintf("there was no sign of life for %s", g.limits.Stall)}
}

// standingFailure is the error that the transcript ends in, final or still being retried.
func standingFailure(s transcript.Snapshot) *failure.Failure {
	if s.Retrying != nil {
		return &s.Retrying.Failure
	}
	return s.Failure
}

func pastDeadline(limits handoff.Limits, now time.Time) *handoff.Outcome {
	if limits.Deadline.IsZero() || now.Before(limits.Deadline) {
		return nil
	}
	return &handoff.Outcome{End: handoff.DeadlineExceeded, Message: "the Task's deadline has passed"}
}

// nothingLeft ends a run that may not even begin.
func nothingLeft(limits handoff.Limits, now time.Time) *handoff.Outcome {
	switch {
	case limits.Spend != nil && *limits.Spend <= 0:
		return new(budgetReached)
	case limits.Turns != nil && *limits.Turns <= 0:
		return new(maxTurnsReached)
	}
	return pastDeadline(limits, now)
}
