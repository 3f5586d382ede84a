package runner

import (
	"encoding/json"
	"slices"
	"time"

	"github.com/tidwall/gjson"

	"trysail.dev/trysail/internal/moment"
	"trysail.dev/trysail/internal/pricing"
)

// meter counts the answers on Claude Code's standard output, which needs neither room on the volume nor unique ids.
// It sees less than a whole transcript does: of a subagent's answer, only the usage with which it began.
type meter struct {
	turns        int
	usage        []pricing.Usage
	lastAnswerAt time.Time
	// earlierDays is the part of usage from before the day of lastAnswerAt.
	earlierDays []pricing.Usage

	// streaming is the start of the main conversation's answer, until its usage is final.
	streaming gjson.Result
	// latest is the id of each conversation's latest answer, by the tool call that started it.
	latest map[string]string
}

// read reports whether an event begins an answer of the main conversation.
func (m *meter) read(event gjson.Result, now time.Time) (begins bool) {
	conversation := event.Get("parent_tool_use_id").Str
	switch kind := event.Get("type").Str; {
	case kind == "assistant":
		// An answer has an event for each block. These come alone if it was not streamed.
		message := event.Get("message")
		id := message.Get("id").Str
		if latest, known := m.latest[conversation]; known && latest == id || message.Get("model").Str == "<synthetic>" {
			return false
		}
		m.latest[conversation] = id
		m.count(message.Get("model").Str, []byte(message.Get("usage").Raw), now)
		return conversation == ""
	case conversation != "":
	case isRequest(event):
		delete(m.latest, conversation)
	case kind == "stream_event" && event.Get("event.type").Str == "message_start":
		m.streaming = event.Get("event.message")
		m.latest[conversation] = m.streaming.Get("id").Str
		return true
	case kind == "stream_event" && event.Get("event.type").Str == "message_delta" && m.streaming.Exists():
		m.count(m.streaming.Get("model").Str, finalUsage(m.streaming.Get("usage"), event.Get("event.usage")), now)
		m.streaming = gjson.Result{}
	}
	return false
}

func (m *meter) count(model string, usage []byte, now time.Time) {
	if !moment.SameDay(m.lastAnswerAt, now) {
		m.earlierDays = slices.Clone(m.usage)
	}
	m.turns++
	m.usage, m.lastAnswerAt = pricing.Sum(m.usage, pricing.ParseUsage(model, usage)...), now
}

// finalUsage lays the counts that a stream ends with over those that it began with.
func finalUsage(start, end gjson.Result) []byte {
	fields := map[string]json.RawMessage{}
	for _, usage := range []gjson.Result{start, end} {
		for name, value := range usage.Map() {
			if value.Type != gjson.Null && value.Raw != "0" {
				fields[name] = json.RawMessage(value.Raw)
			}
		}
	}
	merged, _ := json.Marshal(fields) // Usage that is no JSON counts as none.
	return merged
}

func isRequest(event gjson.Result) bool {
	return event.Get("type").Str == "system" && event.Get("subtype").Str == "status" && event.Get("status").Str == "requesting"
}
