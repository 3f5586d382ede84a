package agent

import (
	"math"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"trysail.dev/trysail/api/v1alpha1"
	"trysail.dev/trysail/internal/ledger"
	"trysail.dev/trysail/internal/pricing"
	"trysail.dev/trysail/internal/safetext"
	"trysail.dev/trysail/internal/transcript"
)

const (
	// idleAfter is long enough for the kubelet to tell of a process that exited on its error.
	idleAfter = 4 * time.Second
	// maxModelBytes is the API's bound on a model's name.
	maxModelBytes = 256
)

// tally turns a run's snapshots, which it does not trust, into its report.
type tally struct {
	start  time.Time
	prices *pricing.Table
	report v1alpha1.Report
	// known is false until the report is worth more than what an earlier agent may have written.
	known bool
	// failureSeenAt is when the report's failure was first read.
	failureSeenAt time.Time

	firstAnswer, lastAnswer, lastError, lastActivity, failed, firstRetry, lastRetry moment
}

func newTally(pod types.UID, start time.Time, prices *pricing.Table) tally {
	return tally{start: start, prices: prices, report: v1alpha1.Report{PodUID: pod}}
}

// moment is a time that a transcript claims. It is bounded once, so that a time in the future does not move with the clock.
type moment struct {
	claimed time.Time
	bounded metav1.Time
}

func (m *moment) bound(claimed, start, now time.Time) metav1.Time {
	if !claimed.IsZero() && !claimed.Equal(m.claimed) {
		m.claimed, m.bounded.Time = claimed, claimed
		if m.bounded.Time.Before(start) {
			m.bounded.Time = start
		}
		if m.bounded.After(now) {
			m.bounded.Time = now
		}
	}
	return m.bounded
}

// require is bound for a time that the API needs even if the transcript gives none.
func (m *moment) require(claimed, start, now time.Time) metav1.Time {
	if claimed.IsZero() {
		claimed = start
	}
	return m.bound(claimed, start, now)
}

func (t *tally) observe(s transcript.Snapshot, now time.Time) {
	r := &t.report
	// Cutting the transcript takes back nothing that was spent.
	r.Turns = max(r.Turns, toInt32(s.Turns))
	if cost := ledger.Price(t.prices, s.Usage); ledger.Charged(cost) >= ledger.Charged(r.Cost) {
		r.Cost = cost
	}
	if r.FirstAnswerAt.IsZero() {
		r.FirstAnswerAt = t.firstAnswer.bound(s.FirstAnswerAt, t.start, now)
	}
	r.LastAnswerAt = t.lastAnswer.bound(s.LastAnswerAt, t.start, now)
	r.LastErrorAt = t.lastError.bound(s.LastErrorAt, t.start, now)
	r.LastActivityAt = t.lastActivity.bound(s.LastActivityAt, t.start, now)
	if s.Fallback != nil {
		r.FellBackTo = safetext.LineExcerpt(s.Fallback.To, maxModelBytes)
	}
	if s.More && s.Failure == nil && s.Retrying == nil {
		return // The last turn may not have been read yet.
	}
	t.known = true
	t.observeFailure(s, now)
	t.observeRetry(s.Retrying, now)
}

func (t *tally) observeFailure(s transcript.Snapshot, now time.Time) {
	previous := t.report.Failure
	t.report.Failure = nil
	if s.Failure == nil {
		return
	}
	t.report.Failure = new(ledger.Failure(*s.Failure, t.failed.require(s.FailedAt, t.start, now).Time))
	if previous == nil || !previous.At.Equal(&t.report.Failure.At) {
		t.failureSeenAt = now
	}
}

func (t *tally) observeRetry(retry *transcript.Retry, now time.Time) {
	t.report.Retrying = nil
	if retry != nil {
		t.report.Retrying = &v1alpha1.Retrying{
			Since:   t.firstRetry.require(retry.Since, t.start, now),
			NextAt:  metav1.NewTime(retry.Next),
			Attempt: toInt32(retry.Attempt),
			Failure: ledger.Failure(retry.Failure, t.lastRetry.require(retry.Last, t.start, now).Time),
		}
	}
}

// idleAt is when the run counts as idle unless it goes on. It is zero without a failure.
func (t *tally) idleAt() time.Time {
	if t.report.Failure == nil {
		return time.Time{}
	}
	return t.failureSeenAt.Add(idleAfter)
}

// live is the report on a run whose container still runs.
func (t *tally) live(now time.Time) (v1alpha1.Report, bool) {
	report := t.report
	report.Idle = report.Failure != nil && !now.Before(t.idleAt())
	return report, t.known
}

// last is the report on a run that has ended.
func (t *tally) last() (v1alpha1.Report, bool) {
	report := t.report
	report.Retrying = nil
	return report, t.known
}

func toInt32(n int) int32 { return int32(min(max(n, 0), math.MaxInt32)) }
