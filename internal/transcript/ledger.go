package transcript

import (
	"cmp"
	"slices"
	"time"

	"trysail.dev/trysail/internal/moment"
	"trysail.dev/trysail/internal/pricing"
)

// entry is one answer's usage, and when it was written.
type entry struct {
	usage []pricing.Usage
	at    time.Time
}

// covers reports whether e is at least as complete a count of its answer as other.
func (e entry) covers(other entry) bool {
	a, b := total(e.usage, ""), total(other.usage, "")
	return cmp.Or(cmp.Compare(a.Output, b.Output), cmp.Compare(a.Total(), b.Total()), cmp.Compare(a.WebSearches, b.WebSearches)) >= 0
}

// ledger counts each answer once. An answer spans several records, and early ones may hold placeholder counts.
type ledger map[answerID]entry

func (l ledger) add(id answerID, e entry) {
	if old, seen := l[id]; seen && !e.covers(old) {
		e.usage = old.usage
	}
	l[id] = e
}

// usageSum is a sum of entries.
type usageSum struct {
	turns int
	usage []pricing.Usage
	// day is the UTC day of the latest entry, and earlierDays is the part of usage from before it.
	day         time.Time
	earlierDays []pricing.Usage
}

func (s *usageSum) add(e entry) {
	switch day := moment.Day(e.at); {
	case day.After(s.day):
		s.day, s.earlierDays = day, slices.Clone(s.usage)
	case day.Before(s.day):
		s.earlierDays = pricing.Sum(s.earlierDays, e.usage...)
	}
	s.turns++
	s.usage = pricing.Sum(s.usage, e.usage...)
}

// with returns the sum of s and the ledgers, and leaves s as it is.
func (s usageSum) with(ledgers ...ledger) usageSum {
	s.usage, s.earlierDays = slices.Clone(s.usage), slices.Clone(s.earlierDays)
	for _, l := range ledgers {
		for _, e := range l {
			s.add(e)
		}
	}
	return s
}
