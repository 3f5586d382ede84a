package runner

import (
	"cmp"
	"os"
	"path/filepath"
	"time"

	"github.com/tidwall/gjson"

	"trysail.dev/trysail/internal/moment"
	"trysail.dev/trysail/runner/environ"
)

const (
	// maxWakeupDelay is Claude Code's own hour, and the minute that it rounds up to.
	maxWakeupDelay = 61 * time.Minute
	outputInterval = 500 * time.Millisecond
)

// liveness gathers the signs of life that the transcript does not show.
type liveness struct {
	// outputFiles is a pattern for the files to which the model's commands print.
	outputFiles string
	outputBytes int64
	lookedAt    time.Time

	aliveAt, wakeupAt time.Time
}

func newLiveness(env environ.Env, sessionID string) liveness {
	temp := cmp.Or(env["CLAUDE_CODE_TMPDIR"], env["TMPDIR"], "/tmp")
	return liveness{outputFiles: filepath.Join(temp, "claude-*", "*", sessionID, "tasks", "*.output")}
}

func (l *liveness) read(event gjson.Result, now time.Time) {
	if event.Get("type").Str == "stream_event" && event.Get("event.type").Str != "ping" {
		l.aliveAt = now
	}
	// A wakeup that is cancelled is scheduled for 0.
	if wakeup := event.Get("tool_use_result.scheduledFor"); wakeup.Exists() {
		l.wakeupAt = moment.Earliest(time.UnixMilli(wakeup.Int()), now.Add(maxWakeupDelay))
	}
}

// lastSign returns the time of the latest sign. Commands and wakeups count only while the model waits for
// them, or a server that logs would hide a provider that is silent.
func (l *liveness) lastSign(now time.Time, waiting bool) time.Time {
	if !waiting || now.Sub(l.lookedAt) < outputInterval {
		return l.aliveAt
	}
	l.lookedAt = now
	if size := l.measureOutput(); size != l.outputBytes || now.Before(l.wakeupAt) {
		l.outputBytes, l.aliveAt = size, now
	}
	return l.aliveAt
}

func (l *liveness) measureOutput() (size int64) {
	paths, _ := filepath.Glob(l.outputFiles) // A bad pattern matches nothing.
	for _, path := range paths {
		if info, err := os.Lstat(path); err == nil {
			size += info.Size()
		}
	}
	return size
}
