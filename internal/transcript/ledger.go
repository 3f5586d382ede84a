package transcript

import (
	"slices"
	"unique"

	"trysail.dev/trysail/internal/pricing"
)

// entry is one row of a message's usage. It is small because a scan holds one for every message.
type entry struct {
	key    unique.Handle[pricing.Usage]
	counts [6]uint32
	// file is the index of the file that a scan counts it in.
	file int32
	// turn marks a message's first row.
	turn bool
}

func newEntry(row pricing.Usage, turn bool) entry {
	e := entry{key: unique.Make(row.Key()), turn: turn}
	for i, count := range [...]int64{row.Output, row.Input, row.CacheRead, row.CacheWrite5m, row.CacheWrite1h, row.WebSearches} {
		e.counts[i] = uint32(min(count, pricing.MaxResponseCount))
	}
	return e
}

// covers reports whether e is at least as complete a count of its message as other.
func (e entry) covers(other entry) bool { return slices.Compare(e.counts[:], other.counts[:]) >= 0 }

func (e entry) usage() pricing.Usage {
	row := e.key.Value()
	row.Output, row.Input, row.CacheRead = int64(e.counts[0]), int64(e.counts[1]), int64(e.counts[2])
	row.CacheWrite5m, row.CacheWrite1h, row.WebSearches = int64(e.counts[3]), int64(e.counts[4]), int64(e.counts[5])
	return row
}

// ledger counts each message once. An answer spans several records, and early ones may hold placeholder counts.
type ledger map[messageID]entry

// addAnswer files an answer's further rows under the ids that follow its own.
func (l ledger) addAnswer(message messageID, rows []pricing.Usage) {
	if len(rows) == 0 {
		rows = []pricing.Usage{{}}
	}
	for i, row := range rows {
		id, e := message+messageID(i), newEntry(row, i == 0)
		if old, seen := l[id]; !seen || e.covers(old) {
			l[id] = e
		}
	}
}

// usageSum is a sum of entries.
type usageSum struct {
	turns int
	usage []pricing.Usage
}

func (t *usageSum) add(e entry) {
	if e.turn {
		t.turns++
	}
	t.usage = pricing.Sum(t.usage, e.usage())
}

func (t *usageSum) addAll(l ledger) {
	for _, e := range l {
		t.add(e)
	}
}
