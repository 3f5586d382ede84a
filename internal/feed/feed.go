// Package feed is the format in which a run's pod tells the agent what is happening: one JSON event a line, in the
// body of an HTTP response. Every response starts from the beginning of the run. It holds no prompt, answer or tool output.
//
// Runners and agents of different versions meet during an upgrade, so fields may be added and unknown ones are ignored.
package feed

import (
	"time"

	"trysail.dev/trysail/internal/transcript"
)

// Where the feed is served. A request needs the pod's token, as a bearer token.
const (
	Port     = 7117
	PortName = "trysail-feed"
	Path     = "/feed"
)

const (
	// MaxLineBytes bounds one event, with its newline.
	MaxLineBytes = 32 << 10
	// Heartbeat is the longest time between two checkpoints.
	Heartbeat = time.Second
	// MinInterval is the shortest.
	MinInterval = 20 * time.Millisecond
)

// event is one line. It has one of its fields.
type event struct {
	Reset      *transcript.History `json:"reset,omitempty"`
	Record     *transcript.Record  `json:"record,omitempty"`
	Checkpoint *Checkpoint         `json:"checkpoint,omitempty"`
}

// Checkpoint follows each batch of records. Only there do the records so far describe the run.
type Checkpoint struct {
	Progress transcript.Progress `json:"progress"`
	// Request is zero unless the main conversation has a request under way.
	Request Request `json:"request,omitzero"`
	// Last says that the run has ended, and nothing follows.
	Last bool `json:"last,omitempty"`
}

// Request is a request to the provider, as Claude Code's standard output shows it. Subagents' requests do not show there.
type Request struct {
	// SentAt lies ahead while Claude Code waits to retry.
	SentAt time.Time `json:"sentAt"`
	// FirstEventAt and LastEventAt are zero until the response begins.
	FirstEventAt time.Time `json:"firstEventAt,omitzero"`
	LastEventAt  time.Time `json:"lastEventAt,omitzero"`
}
