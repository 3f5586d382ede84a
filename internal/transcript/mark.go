package transcript

import (
	"fmt"
	"math"
	"os"
	"slices"
	"time"

	"trysail.dev/trysail/internal/moment"
	"trysail.dev/trysail/internal/pricing"
)

// maxHistoryBytes is how much of the earlier runs Begin reads. Of a longer file it reads the end.
const maxHistoryBytes = 1 << 30

// Mark separates a run from the earlier runs of its session, which share its files. It never changes.
type Mark struct {
	session Session
	// ends is where each file ended.
	ends map[string]position
	// through is the time of the latest record. It stands in for the end of a file that was since rewritten.
	through time.Time
	// messages is the latest answers, which Claude Code may write again.
	messages []answerID
	totals   []pricing.Usage
}

// History is what a Summary needs to know of the session's earlier runs.
type History struct {
	Answered bool `json:"answered,omitempty"`
	// Totals is the last cost state. Claude Code's totals run on across resumes.
	Totals []pricing.Usage `json:"totals,omitempty"`
}

// Begin marks the start of a run: whatever the session holds now belongs to earlier runs.
// Call it before starting Claude Code.
func (s Session) Begin() (*Mark, error) {
	m := &Mark{session: s, ends: map[string]position{}}
	if err := m.readHistory(); err != nil {
		return nil, fmt.Errorf("reading the earlier runs in %s: %w", s.Dir, err)
	}
	return m, nil
}

func (m *Mark) readHistory() error {
	if err := os.MkdirAll(m.session.Dir, 0o700); err != nil {
		return err
	}
	root, err := m.session.open()
	if err != nil {
		return err
	}
	defer func() { _ = root.Close() }()
	found := m.session.list(root)
	if found.err != nil {
		return found.err
	}
	history := reader{atRest: true, budget: math.MaxInt64}
	// The main transcript comes last, so that its messages and totals are the ones remembered.
	for _, name := range slices.Backward(found.files) {
		limit := int64(maxHistoryBytes / len(found.files))
		if name == found.main {
			limit = maxHistoryBytes
		}
		if err := m.addFile(root, name, &history, limit); err != nil && name == found.main {
			return err
		}
	}
	m.messages = latest(m.messages, MaxRememberedIDs/2)
	return nil
}

func (m *Mark) addFile(root *os.Root, name string, history *reader, limit int64) error {
	file, info, err := openAs(root, name, 0)
	if err != nil {
		return err
	}
	defer func() { _ = file.Close() }()
	end := position{Offset: max(0, info.Size()-limit)}
	var ids answerIDs
	_, err = history.read(file, info.Size(), &end, func(r *rawRecord) { m.observe(r, r.turn(&ids)) })
	m.ends[name] = end
	return err
}

func (m *Mark) observe(r *rawRecord, turn Record) {
	m.through = moment.Latest(m.through, r.time())
	switch turn.Kind {
	case KindAnswer:
		if !slices.Contains(latest(m.messages, maxOpenAnswers), turn.Message) {
			m.messages = append(latest(m.messages, MaxRememberedIDs), turn.Message)
		}
	case KindCostState:
		m.totals = parseCostState(r).Usage
	}
}

func latest[T any](items []T, n int) []T { return items[max(0, len(items)-n):] }
