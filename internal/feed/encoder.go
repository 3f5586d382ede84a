package feed

import (
	"bufio"
	"encoding/json"
	"io"

	"trysail.dev/trysail/internal/transcript"
)

// Encoder writes a feed. It is the Sink of a transcript.Tail.
type Encoder struct {
	// out keeps its first error, for Checkpoint to return.
	out    *bufio.Writer
	redact func(string) string
}

// NewEncoder returns an Encoder that passes the text of errors through redact.
func NewEncoder(out io.Writer, redact func(string) string) *Encoder {
	return &Encoder{out: bufio.NewWriter(out), redact: redact}
}

// Reset tells the reader to forget the records so far.
func (e *Encoder) Reset(history transcript.History) { e.write(event{Reset: &history}) }

// Add writes a record. An error goes out classified: the provider's own response may quote the request.
func (e *Encoder) Add(record transcript.Record) {
	if record.Error != nil {
		cause := record.Error.Classify()
		cause.Message = e.redact(cause.Message)
	}
	e.write(event{Record: &record})
}

// Checkpoint ends a batch and flushes it. It returns the first error of any write.
func (e *Encoder) Checkpoint(checkpoint Checkpoint) error {
	e.write(event{Checkpoint: &checkpoint})
	return e.out.Flush()
}

// write skips an event that no reader would take, which only a forged transcript gives.
func (e *Encoder) write(ev event) {
	if line, err := json.Marshal(ev); err == nil && len(line) < MaxLineBytes {
		_, _ = e.out.Write(append(line, '\n'))
	}
}
