package transcript

import (
	"bytes"
	"encoding/binary"
	"hash/fnv"
	"slices"

	"trysail.dev/trysail/internal/pricing"
)

// answerID is the same for all records of one answer, and for their copies in any file and any process.
type answerID uint64

func hashOf(parts ...[]byte) answerID {
	hash := fnv.New64a()
	for _, part := range parts {
		_, _ = hash.Write(part) // A hash takes every write.
		_, _ = hash.Write([]byte{0})
	}
	return answerID(hash.Sum64())
}

// maxOpenAnswers is how many answers can be written in turns. Older versions keep subagents in the main file.
const maxOpenAnswers = 8

// answerIDs tells the answers of one file apart. A message id alone does not, since some gateways repeat one.
// Nor does a tool's result end an answer: a tool can finish while later blocks still stream.
type answerIDs struct {
	open []block
}

// block is what one record shows of its answer.
type block struct {
	answer       answerID
	message      answerID
	promptTokens int64
	stopReason   string
}

// continues reports whether b can be the next block of the answer that previous is part of.
func (b block) continues(previous block) bool {
	if previous.stopReason == "" && b.stopReason != "" {
		return true // Until the stop reason is known, usage may be a placeholder.
	}
	return b.promptTokens == previous.promptTokens && (b.stopReason == "" || b.stopReason == previous.stopReason)
}

// identify returns the id of the answer that r, with that usage, is a block of.
func (a *answerIDs) identify(r *rawRecord, usage []pricing.Usage) answerID {
	if len(r.requestRef) > 0 {
		return hashOf(r.messageID(), r.requestRef)
	}
	b := block{message: hashOf(r.messageID()), stopReason: string(r.stopReason[:min(len(r.stopReason), 32)])}
	if len(usage) > 0 {
		b.promptTokens = usage[0].Prompt()
	}
	if i := slices.IndexFunc(a.open, func(open block) bool { return open.message == b.message && b.continues(open) }); i >= 0 {
		b.answer = a.open[i].answer
	} else {
		// A copy keeps the time. An id in the API's own form, for a prompt of the same size, is a copy even if it does not.
		writtenAt := r.timestamp
		if bytes.HasPrefix(r.id, []byte("msg_")) && b.promptTokens > 0 {
			writtenAt = nil
		}
		b.answer = hashOf(r.messageID(), binary.AppendVarint(nil, b.promptTokens), writtenAt)
	}
	a.open = slices.DeleteFunc(a.open, func(open block) bool { return open.message == b.message })
	a.open = append(latest(a.open, maxOpenAnswers-1), b)
	return b.answer
}

// noteUser takes in a user record. No block follows one if its answer has ended the turn.
func (a *answerIDs) noteUser() {
	a.open = slices.DeleteFunc(a.open, func(open block) bool { return open.stopReason == endTurn })
}
