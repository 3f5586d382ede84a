package proxy

import (
	"errors"
	"io"
	"net/http"
	"time"

	"trysail.dev/trysail/api/v1alpha1"
	"trysail.dev/trysail/gateway/upstream"
	"trysail.dev/trysail/gateway/wire"
	"trysail.dev/trysail/internal/failure"
)

// lingerTimeout is how long a complete stream may take to close, so that its connection can be used again.
const lingerTimeout = 250 * time.Millisecond

// progress is how far a provider has got with a stream.
type progress int

const (
	noBytes progress = iota
	noContent
	someContent
	complete
)

// stream is an attempt's streamed answer. It is first buffered, while another attempt could
// still take its place, and then copied to the client.
type stream struct {
	attempt  *attempt
	events   wire.Events
	progress progress
	// pending is the events that have been read and not sent.
	pending []byte
	// client is nil while the stream is buffered.
	client *client
	// eventBytes counts what has been read since the last whole event, and eventMemory covers it.
	eventBytes  int
	eventMemory reservation
}

// openStream returns a stream that must be closed.
func (a *attempt) openStream() (*stream, error) {
	s := &stream{attempt: a, eventMemory: reservation{limit: a.config.buffers}}
	var isStream bool
	if s.events, isStream = upstream.Events(a.response.Header, s); !isStream {
		return nil, a.readError()
	}
	return s, nil
}

func (s *stream) close() { s.eventMemory.release() }

// buffer reads as far as the hold asks.
func (s *stream) buffer(hold v1alpha1.Hold) error {
	if hold == v1alpha1.HoldResponse {
		return s.readUntil(complete)
	}
	return s.readUntil(someContent)
}

// copyTo sends what was buffered, and the rest as it comes. It calls onComplete before it sends the last event.
func (s *stream) copyTo(client *client, onComplete func()) error {
	s.client = client
	if err := s.readUntil(complete); err != nil {
		if flushErr := s.flush(); flushErr != nil {
			return flushErr
		}
		return err
	}
	onComplete()
	client.completeStream()
	// The answer is whole, whatever goes wrong from here on.
	for s.readEvent() == nil { //nolint:revive // Reading relays the events.
	}
	_ = s.flush()
	return nil
}

func (s *stream) readUntil(goal progress) error {
	for s.progress < goal {
		if err := s.readEvent(); err != nil {
			return err
		}
	}
	return nil
}

// readEvent adds the next event to pending.
func (s *stream) readEvent() error {
	a := s.attempt
	event, err := s.events.Next()
	switch {
	case errors.Is(err, io.EOF) && a.ctx.Err() == nil:
		return gatewayError(failure.ServerError, http.StatusBadGateway, "The stream of provider "+a.provider.Name+" ended before its answer did.")
	case err != nil:
		return a.classify(err)
	case event.Name == "error":
		header := a.response.Header.Clone()
		if event.Exception != "" {
			header.Set("X-Amzn-Errortype", event.Exception)
		}
		return a.errorFrom(header, event.Data)
	}
	s.eventBytes = 0
	if len(s.pending)+len(event.Raw) > smallBufferBytes {
		if err := s.flush(); err != nil {
			return err
		}
	}
	if err := a.memory.growTo(len(s.pending) + len(event.Raw)); err != nil {
		return err
	}
	s.pending = append(s.pending, event.Raw...)
	if s.progress < complete {
		s.track(event)
	}
	return nil
}

func (s *stream) track(event wire.Event) {
	a, before := s.attempt, s.progress
	a.meter.ReadEvent(event)
	switch event.Name {
	case "content_block_delta", "content_block_stop":
		s.progress = someContent
	case "message_stop":
		s.progress = complete
	}
	if before < someContent && s.progress >= someContent {
		a.latency = a.clock.Since(a.sentAt)
	}
}

// Read feeds the event parser. Flushing just before it blocks gives one write for all that arrived together.
func (s *stream) Read(p []byte) (int, error) {
	a := s.attempt
	if s.progress > noBytes {
		a.stopTimeout() // A slow client is not the provider's silence.
		if err := s.flush(); err != nil {
			return 0, err
		}
		if s.progress == complete {
			a.setTimeout(lingerTimeout)
		} else {
			a.setTimeout(a.config.idleTimeout)
		}
	}
	n, err := a.response.Body.Read(p)
	if n > 0 {
		s.progress = max(s.progress, noContent)
	}
	if s.eventBytes += n; s.eventBytes > wire.MaxEventBytes {
		return 0, errors.New("an event is larger than 32 MB")
	}
	// The parser's buffer doubles to hold a large event, and stays so.
	if s.eventBytes > smallBufferBytes {
		if err := s.eventMemory.growTo(2 * s.eventBytes); err != nil {
			return 0, err
		}
	}
	return n, err
}

func (s *stream) flush() error {
	if s.client == nil || len(s.pending) == 0 {
		return nil
	}
	if s.client.sendEvents(s.pending) != nil {
		return errClientLeft
	}
	s.pending = s.pending[:0]
	return nil
}
