package transcript

import (
	"fmt"
	"path/filepath"
	"strings"
	"testing"
)

// reply is one block of an answer whose output is 10 tokens once its stop reason is known.
func reply(at int, id string, input int, stopReason string) string {
	output := 10
	if stopReason == "" {
		output = 0
	}
	return line(at, fmt.Sprintf(`"type":"assistant","message":{"id":%q,"model":%q,"stop_reason":%q,"usage":{"input_tokens":%d,"output_tokens":%d}}`,
		id, sonnet, stopReason, input, output))
}

func inRequest(ref, record string) string { return fmt.Sprintf(`{"requestRef":%q,`, ref) + record[1:] }

func TestEachAnswerCountsOnce(t *testing.T) {
	const toolUse = "tool_use"
	result := toolResult(0, "ok")
	for name, c := range map[string]struct {
		records      []string
		turns, input int
	}{
		"one id, growing prompts": {[]string{reply(1, "ID", 100, toolUse), result, reply(2, "ID", 200, toolUse), result, reply(3, "ID", 300, endTurn)}, 3, 600},
		"one id, several blocks each": {
			[]string{reply(1, "ID", 100, toolUse), reply(2, "ID", 100, toolUse), result, reply(3, "ID", 200, endTurn), reply(4, "ID", 200, endTurn)}, 2, 300,
		},
		"one id and the same usage, in different requests": {
			[]string{inRequest("a", reply(1, "ID", 100, toolUse)), result, inRequest("b", reply(2, "ID", 100, toolUse))}, 2, 200,
		},
		"one id, with placeholders": {
			[]string{reply(1, "ID", 0, ""), reply(2, "ID", 100, toolUse), result, reply(3, "ID", 0, ""), reply(4, "ID", 200, endTurn)}, 2, 300,
		},
		"a tool finishes between blocks":      {[]string{reply(1, "ID", 100, toolUse), result, reply(2, "ID", 100, toolUse)}, 1, 100},
		"a tool finishes before usage is in":  {[]string{reply(1, "ID", 90, ""), result, reply(2, "ID", 100, toolUse)}, 1, 100},
		"one request whose usage was revised": {[]string{inRequest("a", reply(1, "ID", 90, toolUse)), result, inRequest("a", reply(2, "ID", 100, toolUse))}, 1, 100},
		"a subagent writes between blocks":    {[]string{reply(1, "ID", 100, toolUse), sidechain(reply(2, "other", 7, endTurn)), reply(3, "ID", 100, toolUse)}, 2, 107},
	} {
		for _, id := range []string{"relay", "msg_1"} {
			t.Run(name+"/"+id, func(t *testing.T) {
				check := func(reader string, turns int, input, output int64) {
					t.Helper()
					if turns != c.turns || input != int64(c.input) || output != int64(10*c.turns) {
						t.Errorf("%s: %d turns, %d in and %d out; want %d turns and %d in", reader, turns, input, output, c.turns, c.input)
					}
				}
				session := newLiveSession(t)
				follower := session.begin()
				var live Snapshot
				for _, record := range c.records {
					session.write(strings.ReplaceAll(record, `"ID"`, `"`+id+`"`))
					live = drain(t, follower)
				}
				check("live", live.Turns, total(live.Usage, "").Input, total(live.Usage, "").Output)

				appendFile(t, filepath.Join(session.Dir, "fork.jsonl"), string(readFile(t, session.mainPath())))
				report := mustScan(t, session.Dir)
				check("scan with a fork", report.Turns, total(report.Usage, "").Input, total(report.Usage, "").Output)
			})
		}
	}
}

func TestOneIDAcrossRunsAndFiles(t *testing.T) {
	for name, answerAt := range map[string]func(at int) string{
		"told apart by time":    func(at int) string { return reply(at, "relay", 100, endTurn) },
		"told apart by request": func(at int) string { return inRequest(fmt.Sprint(at), reply(at, "msg_1", 100, endTurn)) },
	} {
		t.Run(name, func(t *testing.T) {
			session := newLiveSession(t)
			session.write(answerAt(1))
			follower := session.begin()
			session.write(prompt(2, "Again.") + answerAt(1) + prompt(3, "Continue.") + answerAt(4))
			appendFile(t, session.subagentPath("agent-1"), sidechain(answerAt(5)))
			if got := drain(t, follower); got.Turns != 2 || outputOf(got.Usage) != 20 {
				t.Errorf("the resumed run: %+v", got)
			}
			appendFile(t, filepath.Join(session.Dir, "another-session.jsonl"), answerAt(6))
			if got := mustScan(t, session.Dir); got.Turns != 4 || outputOf(got.Usage) != 40 {
				t.Errorf("the scan: %+v", got)
			}
		})
	}
}

func TestAnAnswerReplayedLaterCountsOnce(t *testing.T) {
	session := newLiveSession(t)
	session.write(reply(1, "msg_1", 100, endTurn))
	appendFile(t, session.subagentPath("agent-aside"), sidechain(reply(9, "msg_1", 100, endTurn)))
	if got := mustScan(t, session.Dir); got.Turns != 1 {
		t.Errorf("got %+v", got)
	}
}
