package runner

import (
	"testing"
	"time"

	"trysail.dev/trysail/internal/failure"
	"trysail.dev/trysail/internal/handoff"
	"trysail.dev/trysail/internal/pricing"
	"trysail.dev/trysail/internal/transcript"
)

func TestWhenTheGuardEndsARun(t *testing.T) {
	start := time.Date(2027, 1, 4, 22, 0, 0, 0, time.UTC)
	at := start.Add
	const minute, hour, never = time.Minute, time.Hour, time.Duration(-1)
	overloaded := failure.Failure{Class: failure.Overloaded}
	limit := func(reset time.Time) *failure.Failure {
		return &failure.Failure{Class: failure.QuotaExhausted, Window: failure.FiveHour, ResetAt: reset}
	}
	type timeline = func(elapsed time.Duration) transcript.Snapshot
	still := func(s transcript.Snapshot) timeline { return func(time.Duration) transcript.Snapshot { return s } }
	retrying := func(cause func(time.Duration) failure.Failure) timeline {
		return func(elapsed time.Duration) transcript.Snapshot {
			return transcript.Snapshot{Progress: transcript.Progress{Bytes: int64(elapsed)}, Retrying: &transcript.Retry{Since: start, Next: at(elapsed + minute), Failure: cause(elapsed)}}
		}
	}
	costing := func(model string, output int64) timeline {
		return still(transcript.Snapshot{Usage: []pricing.Usage{{Model: model, Tokens: pricing.Tokens{Output: output}}}})
	}
	cases := map[string]struct {
		snapshot timeline
		live     activity
		after    time.Duration
		end      handoff.End
	}{
		"a transcript that grows": {snapshot: func(elapsed time.Duration) transcript.Snapshot {
			return transcript.Snapshot{Progress: transcript.Progress{Bytes: int64(elapsed)}}
		}, after: never},
		"silence":              {snapshot: still(transcript.Snapshot{}), after: 20 * minute, end: handoff.Stalled},
		"idle after an outage": {snapshot: still(transcript.Snapshot{Failure: &overloaded}), after: 20 * minute, end: handoff.ProviderError},
		"idle after an invalid request": {
			snapshot: still(transcript.Snapshot{Failure: &failure.Failure{Class: failure.NotAnOutage}}), after: 20 * minute, end: handoff.InvalidRequest},
		"idle on a subscription limit": {
			snapshot: still(transcript.Snapshot{Failure: limit(at(3 * hour))}), after: 3*hour + 20*minute, end: handoff.ProviderError},
		"a limit with no reset": {snapshot: still(transcript.Snapshot{Failure: limit(time.Time{})}), after: 50 * minute, end: handoff.ProviderError},
		"an absurd reset": {
			snapshot: still(transcript.Snapshot{Failure: limit(start.AddDate(50, 0, 0))}), after: maxResetWait + 20*minute, end: handoff.ProviderError},
		"retries": {snapshot: retrying(func(time.Duration) failure.Failure { return overloaded }), after: 15 * minute, end: handoff.ProviderError},
		"retries that follow a subscription limit": {snapshot: retrying(func(elapsed time.Duration) failure.Failure {
			if elapsed < 3*hour {
				return *limit(at(3 * hour))
			}
			return overloaded
		}), after: 3*hour + 15*minute, end: handoff.ProviderError},
		"a slow answer after one retry": {
			snapshot: still(transcript.Snapshot{Retrying: &transcript.Retry{Since: start, Next: at(time.Second), Failure: overloaded}}),
			after:    20 * minute, end: handoff.ProviderError},
		"just within budget":         {snapshot: costing("claude-sonnet-4-6", 999_999), after: 20 * minute, end: handoff.Stalled},
		"the budget":                 {snapshot: costing("claude-sonnet-4-6", 1_000_000), end: handoff.BudgetReached},
		"an unpriced model":          {snapshot: costing("unknown", 999_999), end: handoff.BudgetReached},
		"a final answer may go over": {snapshot: costing("unknown", 999_999), live: activity{concluding: true}, after: minute, end: handoff.BudgetReached},
		"a sign of life":             {snapshot: still(transcript.Snapshot{}), live: activity{aliveAt: at(22 * minute)}, after: 42 * minute, end: handoff.Stalled},
		"subagents' turns":           {snapshot: still(transcript.Snapshot{Turns: 11}), end: handoff.MaxTurnsReached},
	}
	for name, c := range cases {
		t.Run(name, func(t *testing.T) {
			g := guard{prices: pricing.Default(), grewAt: start, limits: handoff.Limits{
				Stall: 20 * minute, RetryWait: 15 * minute, UnknownResetWait: 30 * minute, Spend: new(15 * pricing.Dollar), Turns: new(int32(10)),
			}}
			after, end := never, handoff.End("")
			for elapsed := time.Duration(0); elapsed < 2*maxResetWait && after == never; elapsed += minute {
				if outcome := g.check(at(elapsed), c.snapshot(elapsed), c.live); outcome != nil {
					after, end = elapsed, outcome.End
				}
			}
			if after != c.after || end != c.end {
				t.Errorf("ended as %q after %s, want %q after %s", end, after, c.end, c.after)
			}
		})
	}
}
