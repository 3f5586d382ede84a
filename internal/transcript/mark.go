package transcript

import (
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"math"
	"os"
	"slices"
	"time"

	"trysail.dev/trysail/internal/moment"
)

const (
	maxMarkBytes = 1 << 20
	// maxHistoryBytes is how much of the earlier runs Begin reads. Of a longer file it reads the end.
	maxHistoryBytes = 1 << 30
)

// mark separates a run from the earlier runs of its session, which share its files.
type mark struct {
	RunID string `json:"runID"`
	// Ends is where each file ended.
	Ends map[string]position `json:"ends"`
	// Through is the time of the latest record. It stands in for the end of a file that was since rewritten.
	Through time.Time `json:"through"`
	// Messages is the latest answers, which Claude Code may write again.
	Messages  []messageID `json:"messages"`
	CostState costState   `json:"costState"`
}

func (s Session) markName() string { return ".trysail-" + s.ID + ".json" }

// Begin marks the start of a run: whatever the session holds now belongs to earlier runs.
// Call it before starting Claude Code. Calling it again for the same run changes nothing.
func (s Session) Begin(runID string) error {
	if err := s.begin(runID); err != nil {
		return fmt.Errorf("marking the start of the run in %s: %w", s.Dir, err)
	}
	return nil
}

func (s Session) begin(runID string) error {
	if err := os.MkdirAll(s.Dir, 0o700); err != nil {
		return err
	}
	root, err := s.open()
	if err != nil {
		return err
	}
	defer func() { _ = root.Close() }()
	if current, _, err := s.readMark(root); err == nil && current.RunID == runID {
		return nil
	}
	found := s.list(root)
	if found.err != nil {
		return found.err
	}
	m := mark{RunID: runID, Ends: map[string]position{}}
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
	m.Messages = latest(m.Messages, MaxRememberedIDs/2)
	return s.writeMark(root, m)
}

func (m *mark) addFile(root *os.Root, name string, history *reader, limit int64) error {
	file, info, err := openAs(root, name, 0)
	if err != nil {
		return err
	}
	defer func() { _ = file.Close() }()
	end := position{Offset: max(0, info.Size()-limit)}
	_, err = history.read(file, info.Size(), &end, m.observe)
	m.Ends[name] = end
	return err
}

func (m *mark) observe(r *record) {
	m.Through = moment.Latest(m.Through, r.time())
	switch r.kind() {
	case kindAnswer:
		if id := r.messageID(); !slices.Contains(latest(m.Messages, 8), id) {
			m.Messages = append(latest(m.Messages, MaxRememberedIDs), id)
		}
	case kindCostState:
		m.CostState = parseCostState(r)
	}
}

func (s Session) writeMark(root *os.Root, m mark) error {
	data, err := json.Marshal(m)
	if err != nil {
		return err
	}
	temporary := s.markName() + "." + rand.Text()
	defer func() { _ = root.Remove(temporary) }()
	if err := root.WriteFile(temporary, data, 0o600); err != nil {
		return err
	}
	return root.Rename(temporary, s.markName())
}

// readMark returns ErrNotBegun for a mark that is absent or damaged.
func (s Session) readMark(root *os.Root) (*mark, fs.FileInfo, error) {
	file, info, err := openAs(root, s.markName(), 0)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil, ErrNotBegun
	}
	if err != nil {
		return nil, nil, err
	}
	defer func() { _ = file.Close() }()
	var m mark
	if json.NewDecoder(io.LimitReader(file, maxMarkBytes)).Decode(&m) != nil ||
		len(m.Ends) > MaxFiles || len(m.Messages) > MaxRememberedIDs || len(m.CostState.Usage) > MaxModels {
		return nil, info, ErrNotBegun
	}
	return &m, info, nil
}

func latest(ids []messageID, n int) []messageID { return ids[max(0, len(ids)-n):] }
