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
	// limitedSince is when the present subscription limit was first seen.
	limitedSince time.Time
	// excusedUntil is when the last subscription limit ended, or will. Waiting before then does not count.
	excusedUntil time.Time
}

func (g *guard) check(now time.Time, s transcript.Snapshot, last *result) *handoff.Outcome {
	if s.Bytes != g.bytes {
		g.bytes, g.grewAt = s.Bytes, now
	}
	g.excuse(now, s)
	if last.isSuccess() && now.Sub(last.at) < exitGrace {
		return nil
	}
	return cmp.Or(pastDeadline(g.limits, now), g.overspent(s, last), g.looping(now, s), g.stalled(now, s))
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

func (g *guard) spent(s transcript.Snapshot) (total pricing.USD) {
	for _, usage := range s.Usage {
		total = total.Add(g.prices.Charge(usage))
	}
	return total
}

func (g *guard) overspent(s transcript.Snapshot, last *result) *handoff.Outcome {
	switch {
	case g.limits.Spend != nil && g.spent(s) >= *g.limits.Spend:
		return new(budgetReached)
	// Claude Code stops by itself after the last turn's tools, but does not count its subagents' turns.
	case last.isMaxTurns(), g.limits.Turns != nil && s.Turns > int(*g.limits.Turns):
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

func (g *guard) stalled(now time.Time, s transcript.Snapshot) *handoff.Outcome {
	if g.limits.Stall == 0 || now.Sub(moment.Latest(g.grewAt, g.excusedUntil)) < g.limits.Stall {
		return nil
	}
	if cause := standingFailure(s); cause != nil {
		return new(failed(*cause, fmt.Sprintf("idle for %s", g.limits.Stall)))
	}
	return &handoff.Outcome{End: handoff.Stalled, Message: fmt.Sprintf("the transcript did not grow for %s", g.limits.Stall)}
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
