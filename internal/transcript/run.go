package transcript

import (
	"maps"
	"slices"
	"strings"
	"time"
	"unique"

	"github.com/tidwall/gjson"

	"trysail.dev/trysail/internal/moment"
	"trysail.dev/trysail/internal/pricing"
	"trysail.dev/trysail/internal/safetext"
)

const (
	// MaxRememberedIDs is how many message ids a Follower remembers, to count none twice.
	MaxRememberedIDs = 4096
	// MaxModels is how many models a run's usage tells apart. Further ones are summed as "other".
	MaxModels = 16

	// ledgerPage is how many messages can follow one before its usage is taken as final.
	ledgerPage = 100
)

// run is what the records after a mark add up to. Its memory is bounded however many there are.
type run struct {
	mark *mark
	main conversation

	// Messages move from recent to older to settled, after which only their ids are kept.
	recent, older ledger
	settled       tally
	settledIDs    []messageID
	models        []string
	costState     costState

	answer                                                   string
	fallback                                                 *Fallback
	firstAnswerAt, lastAnswerAt, lastErrorAt, lastActivityAt time.Time
}

func newRun(m *mark) *run { return &run{mark: m, recent: ledger{}} }

func (r *run) observe(rec *record, inMainFile bool) {
	k, at := rec.kind(), rec.time()
	r.lastActivityAt = moment.Latest(r.lastActivityAt, at)
	switch k {
	case kindAnswer:
		r.count(rec, at)
	case kindError, kindRetry:
		r.lastErrorAt = moment.Latest(r.lastErrorAt, at)
	}
	if !inMainFile || rec.sidechain {
		return
	}
	r.main.observe(rec, k)
	switch k {
	case kindAnswer:
		if text := contentText(rec.content); text != "" {
			r.answer = keep(text, 2*MaxAnswerBytes) // With room for a credential that the final cut would split.
		}
	case kindFallback:
		model := func(field string) string { return strings.Clone(pricing.ModelName(gjson.GetBytes(rec.raw, field).Str)) }
		r.fallback = &Fallback{From: model("originalModel"), To: model("fallbackModel")}
	case kindCostState:
		r.costState = parseCostState(rec)
	}
}

func (r *run) count(answer *record, at time.Time) {
	id := answer.messageID()
	page := r.recent
	if _, isOlder := r.older[id]; isOlder {
		page = r.older
	} else if _, isRecent := r.recent[id]; !isRecent && (slices.Contains(r.settledIDs, id) || slices.Contains(r.mark.Messages, id)) {
		return
	}
	eachEntry(answer, func(id messageID, e entry) { page.add(id, r.boundModels(e)) })
	if len(r.recent) >= ledgerPage {
		r.settled.addAll(r.older)
		r.settledIDs = append(latest(r.settledIDs, MaxRememberedIDs/2), slices.Sorted(maps.Keys(r.older))...)
		r.older, r.recent = r.recent, ledger{}
	}
	if r.lastAnswerAt = moment.Latest(r.lastAnswerAt, at); r.firstAnswerAt.IsZero() || !at.IsZero() && at.Before(r.firstAnswerAt) {
		r.firstAnswerAt = at
	}
}

func (r *run) boundModels(e entry) entry {
	switch model := e.key.Value().Model; {
	case slices.Contains(r.models, model):
	case len(r.models) < MaxModels:
		r.models = append(r.models, model)
	default:
		e.key = unique.Make(pricing.Usage{Model: "other"})
	}
	return e
}

// snapshot leaves out how the run ends unless the main transcript has been read to its end.
func (r *run) snapshot(mainIsRead bool) Snapshot {
	sum := tally{turns: r.settled.turns, usage: slices.Clone(r.settled.usage)}
	sum.addAll(r.older)
	sum.addAll(r.recent)
	rise := costState{Usage: r.costState.beyond(pricing.Sum(nil, r.mark.CostState.Usage...))}
	s := Snapshot{
		Turns:            sum.turns,
		EverAnswered:     sum.turns > 0 || len(r.mark.Messages) > 0,
		Answer:           safetext.BlockExcerpt(r.answer, MaxAnswerBytes),
		Usage:            pricing.Sum(sum.usage, rise.beyond(sum.usage)...),
		FirstAnswerAt:    r.firstAnswerAt,
		LastAnswerAt:     r.lastAnswerAt,
		LastErrorAt:      r.lastErrorAt,
		LastActivityAt:   r.lastActivityAt,
		BrokenStreams:    r.main.brokenStreams,
		LastBrokenStream: classify(r.main.lastBroken),
		Fallback:         r.fallback,
	}
	if mainIsRead {
		s.Retrying = r.main.retrying()
		if r.main.failed != nil && !r.main.prompted {
			s.Failure, s.FailedAt = classify(r.main.failed), r.main.failed.At
		}
	}
	return s
}
