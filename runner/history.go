package runner

import (
	"bufio"
	"bytes"
	"errors"
	"io"
	"maps"
	"os"
	"strings"

	"github.com/tidwall/gjson"
)

// history is what a resumed model would know, going by the session's main transcript.
type history struct {
	// resumable says that the transcript got as far as a whole message.
	resumable bool
	// damaged says that it is empty, or has a line that is no record.
	damaged bool
	// intactBytes is where its last whole record ends, without the newline.
	intactBytes int64

	// answered and unanswered hold the ids of the messages that the model was sent.
	answered, unanswered map[string]bool
	// begun says that the first prompt, which is the Task's and has no id, has gone by.
	begun   bool
	records map[string]bool
}

func (h *history) has(id string) bool { return h.answered[id] || h.unanswered[id] }

func readHistory(path string) (*history, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer func() { _ = file.Close() }()
	h := &history{answered: map[string]bool{}, unanswered: map[string]bool{}, records: map[string]bool{}}
	lines := bufio.NewReader(file)
	for offset := int64(0); ; {
		line, err := lines.ReadBytes('\n')
		if record := bytes.TrimSuffix(line, []byte("\n")); bytes.HasPrefix(record, []byte("{")) && gjson.ValidBytes(record) {
			h.add(gjson.ParseBytes(record))
			h.intactBytes = offset + int64(len(record))
		} else if len(line) > 0 || offset == 0 {
			h.damaged = true
		}
		offset += int64(len(line))
		if errors.Is(err, io.EOF) {
			return h, nil
		} else if err != nil {
			return nil, err
		}
	}
}

func (h *history) add(record gjson.Result) {
	id, parent := record.Get("uuid").Str, record.Get("parentUuid").Str
	if id == "" || record.Get("isSidechain").Bool() {
		return
	}
	// Claude Code follows each record to its parent, so it never gets past one that is lost.
	if parent != "" && !h.records[parent] && (h.damaged || len(h.records) == 0) {
		clear(h.answered)
		clear(h.unanswered)
		h.begun = true
	}
	h.records[strings.Clone(id)] = true // Or the whole line would stay in memory.
	switch kind := record.Get("type").Str; {
	case kind == "user":
		h.resumable = true
		h.addPrompt(record)
	case kind != "assistant":
	case record.Get("message.stop_reason").Str == "refusal":
		// Claude Code withholds what was refused before any answer, once it has given up.
		if record.Get("isApiErrorMessage").Bool() {
			clear(h.unanswered)
		}
	case record.Get("message.model").Str != "<synthetic>":
		h.resumable = true
		maps.Copy(h.answered, h.unanswered)
		clear(h.unanswered)
	}
}

func (h *history) addPrompt(record gjson.Result) {
	if record.Get("isMeta").Bool() || record.Get("isCompactSummary").Bool() {
		return
	}
	content := record.Get("message.content")
	for _, text := range append(content.Get(`#(type=="text")#.text`).Array(), content) {
		if text.Str == "" {
			continue
		}
		if !h.begun {
			h.unanswered[taskMessageID], h.begun = true, true
		}
		for _, id := range messageIDsIn(text.Str) {
			h.unanswered[id] = true
		}
	}
}

// repair cuts off what a power cut left after the last whole record, so that the next one starts on a line of its own.
func (h *history) repair(path string) error {
	file, err := os.OpenFile(path, os.O_WRONLY, 0)
	if err != nil {
		return err
	}
	_, err = file.WriteAt([]byte("\n"), h.intactBytes)
	return errors.Join(err, file.Truncate(h.intactBytes+1), file.Close())
}
