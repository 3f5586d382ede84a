package runner_test

import (
	"encoding/json"
	"fmt"
	"maps"
	"regexp"
	"strings"
	"testing"
	"time"

	. "github.com/onsi/gomega"

	"trysail.dev/trysail/internal/handoff"
	"trysail.dev/trysail/test/fakeprovider"
)

func hook(event, matcher, command string) json.RawMessage {
	return fmt.Appendf(nil, `{"hooks":{%q:[{"matcher":%q,"hooks":[{"type":"command","command":%q}]}]}}`, event, matcher, command)
}

func TestAFinishedTurn(t *testing.T) {
	question := reports("NeedsInput", "Which database?")
	placeholders := reply{Text: "I fixed it.", Tool: "StructuredOutput", Input: map[string]any{"outcome": "Done", "title": "...", "summary": "test"}}
	asked := handoff.Outcome{Reported: handoff.NeedsInput, Title: "Fix the cache", Answer: "Which database?"}
	cases := map[string]struct {
		replies  []reply
		settings json.RawMessage
		turns    *int32
		want     handoff.Outcome
	}{
		"a report on the last turn": {replies: []reply{question}, turns: new(int32(1)), want: asked},
		"a question in prose": {replies: []reply{{Text: "Which database?"}, {Text: "As I said."}},
			want: handoff.Outcome{Reported: handoff.Done, Answer: "Which database?"}},
		"prose on the last turn":       {replies: []reply{saysDone}, turns: new(int32(1)), want: handoff.Outcome{Reported: handoff.Done, Answer: "Done."}},
		"placeholders":                 {replies: []reply{placeholders}, want: handoff.Outcome{Reported: handoff.Done, Answer: "I fixed it."}},
		"a rule denies every tool":     {replies: []reply{question}, settings: []byte(`{"permissions":{"deny":["*"]}}`), want: asked},
		"a hook turns the report down": {replies: []reply{question, placeholders, saysDone}, settings: hook("PreToolUse", "", "exit 2"), want: asked},
	}
	for name, c := range cases {
		t.Run(name, func(t *testing.T) {
			p := newPlayedPod(t, c.replies...)
			p.spec.Claude.Settings, p.spec.Limits.Turns = c.settings, c.turns
			got := p.expect("Work", handoff.Succeeded)
			p.Expect(handoff.Outcome{Reported: got.Reported, Title: got.Title, Answer: got.Answer, DeniedTools: got.DeniedTools}).To(Equal(c.want))
		})
	}
}

func TestAScriptChoosesItsReport(t *testing.T) {
	p := newClaudePod(t, script{Outcome: "GaveUp", Title: "Try the cache", Answer: "There is no cache."})
	outcome := p.expect("Work", handoff.Succeeded)
	p.Expect(outcome).To(And(HaveField("Reported", handoff.GaveUp), HaveField("Title", "Try the cache"), HaveField("Answer", "There is no cache.")))
	p.expectTurns(outcome, 1)
	p.Expect(p.log).To(ContainSubstring("claude reports GaveUp: Try the cache"))
}

func TestAnUnfinishedTurnIsResumedWithItsCause(t *testing.T) {
	const stop = `echo '{"continue":false}'`
	cases := map[string]struct {
		replies       []reply
		settings      json.RawMessage
		message, told string
	}{
		"an empty answer":        {replies: []reply{{Text: "Looking.", Tool: "Bash", Input: runs("true").Input}, {}}, message: "was empty", told: "answer was empty"},
		"only thinking":          {replies: []reply{{Thinking: true}}, message: "was empty", told: "answer was empty"},
		"no stop reason":         {replies: []reply{{Text: "Half", StopReason: fakeprovider.NoStopReason}}, message: "own choice", told: "answer was cut off"},
		"a hook after a tool":    {replies: []reply{runs("true")}, settings: hook("PostToolUse", "Bash", stop), message: "a hook", told: "A hook stopped"},
		"a hook after an answer": {replies: []reply{saysDone}, settings: hook("Stop", "", stop), message: "a hook", told: "A hook stopped"},
		"a hook on the prompt":   {replies: []reply{saysDone}, settings: hook("UserPromptSubmit", "", "exit 2"), message: "a hook", told: "Do "},
		"invalid reports":        {replies: []reply{reports("Perhaps", "Who knows.")}, message: "no valid report", told: "report was not valid"},
		"a report before a subagent's": {replies: []reply{delegates, reports("NeedsInput", "Which one?"), saysDone},
			message: "reported while a subagent", told: "Report again"},
	}
	for name, c := range cases {
		t.Run(name, func(t *testing.T) {
			p := newPlayedPod(t, c.replies...)
			// The subagent ends only after the report.
			p.child = []reply{runs(`until grep -qs '"toolEndsTurn":true' "$CLAUDE_CONFIG_DIR"/projects/*/*.jsonl; do sleep 0.1; done`), saysDone}
			p.spec.Claude.Settings = c.settings
			p.Expect(p.expect("Work", handoff.NoResult)).To(And(HaveField("Message", ContainSubstring(c.message)), HaveField("Reported", BeEmpty())))

			p.spec.Claude.Settings = nil
			p.play(reportsDone)
			p.expect("Work", handoff.Succeeded)
			p.expectTold(theJob)
			p.Expect(p.conversation).To(ContainSubstring(c.told))
		})
	}
}

func TestASubagentThatWasCutOffMustBeMadeUpFor(t *testing.T) {
	for name, cutOff := range map[string]func(*playedPod){
		"by the profile's ceiling": func(p *playedPod) {
			p.env["CLAUDE_CODE_PRINT_BG_WAIT_CEILING_MS"] = "200"
			p.Expect(p.expect("Work", handoff.NoResult).Message).To(ContainSubstring("a subagent was cut off"))
		},
		"with its pod": func(p *playedPod) {
			run := p.start("Work")
			p.awaitFile(p.transcriptPath, "I will wait")
			run.terminate()
		},
	} {
		t.Run(name, func(t *testing.T) {
			p := newPlayedPod(t, delegates, reply{Text: "I will wait for it."})
			p.child = []reply{{OnlyPings: true, Pace: time.Second}}
			cutOff(p)
			p.Expect(p.expect("Work", handoff.NoResult).Message).To(ContainSubstring("a subagent was cut off"), "it still only waits")
			p.expectTold(theJob, "A subagent was cut off")

			p.play(runs("true"), saysDone)
			p.expect("Work", handoff.Succeeded)
		})
	}
}

func TestWorkThatEndedIsNotTakenForCutOff(t *testing.T) {
	foreground := reply{Tool: "Agent", Input: maps.Clone(delegates.Input)}
	foreground.Input["run_in_background"] = false
	t.Run("in the foreground", func(t *testing.T) {
		p := newPlayedPod(t, foreground, runs("(sleep 3.5)"), saysDone)
		p.child = []reply{runsInBackground("sleep 600"), saysDone}
		p.expect("Work", handoff.Succeeded)
	})
	t.Run("stopped by the model", func(t *testing.T) {
		p := newPlayedPod(t)
		p.fake.Play(func(messages string) reply {
			switch id := regexp.MustCompile(`agentId: (\w+)`).FindStringSubmatch(messages); {
			case !strings.Contains(messages, theJob):
				return reply{OnlyPings: true, Pace: time.Second}
			case id == nil:
				return delegates
			case !strings.Contains(messages, `"name":"TaskStop"`):
				return reply{Tool: "TaskStop", Input: map[string]any{"task_id": id[1]}}
			}
			return saysDone
		})
		p.expect("Work", handoff.Succeeded)
	})
}

func TestASubagentHasAllTheTimeItNeeds(t *testing.T) {
	p := newPlayedPod(t, delegates, saysDone)
	p.child = []reply{runs("printenv CLAUDE_CODE_PRINT_BG_WAIT_CEILING_MS > ceiling"), saysDone}
	p.write(inCheckout(".claude/settings.json"), `{"env":{"CLAUDE_CODE_PRINT_BG_WAIT_CEILING_MS":"1"}}`)
	outcome := p.expect("Work", handoff.Succeeded)
	p.Expect(p.read(inCheckout("ceiling"))).To(Equal("0\n"))
	p.expectTurns(outcome, len(p.requests()))
}

func TestDeniedToolsLastUntilAFollowUp(t *testing.T) {
	p := newPlayedPod(t, runs("echo new > app.txt"), reply{OnlyPings: true, Pace: time.Second})
	p.spec.Claude.PermissionMode = "dontAsk"
	run := p.start("Work")
	p.Eventually(p.requests, patience).Should(HaveLen(2))
	run.terminate()

	p.play(reportsDone)
	p.Expect(p.expect("Work", handoff.Succeeded).DeniedTools).To(ConsistOf("Bash"))
	p.spec.FollowUps = []handoff.FollowUp{{Name: "allowed", Prompt: "Never mind."}}
	p.Expect(p.expect("Work", handoff.Succeeded).DeniedTools).To(BeEmpty())
}
