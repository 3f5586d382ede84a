package fakeprovider

import (
	"slices"
	"time"
)

// NoStopReason is the StopReason of a reply that gives none.
const NoStopReason = "none"

// Reply is one answer of a model that a test plays itself. The zero value is an empty answer.
type Reply struct {
	Thinking bool
	Text     string
	// Tool is called with Input, after the text.
	Tool  string
	Input map[string]any
	// StopReason replaces the one that fits the content.
	StopReason string
	// ID replaces the message's unique id, as some gateways do.
	ID string
	// Pace is the wait between the events of its stream, which has one for each byte of Text.
	Pace time.Duration
	// OnlyPings sends nothing but pings, at that pace, once the stream has begun.
	OnlyPings bool
}

// Play has model give every answer in place of scripts. It gets the request's messages as JSON, and may be
// called concurrently. Faults still apply.
func (s *Server) Play(model func(messages string) Reply) { s.model.Store(&model) }

func (r Reply) answer(c *call, id string) answer {
	a := answer{id: "msg_" + id, model: c.Model, stopReason: r.StopReason, onlyPings: r.OnlyPings}
	if r.ID != "" {
		a.id = r.ID
	}
	if r.Text != "" {
		a.blocks = append(a.blocks, textBlock(r.Text, len(r.Text)))
	}
	if r.Tool != "" {
		a.blocks = append(a.blocks, toolBlock("toolu_"+id, r.Tool, r.Input))
	}
	if r.Thinking {
		a.blocks = slices.Insert(a.blocks, 0, thinkingBlock(c.Upstream))
	}
	return a
}
