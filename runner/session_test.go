package runner_test

import (
	"strings"
	"testing"

	. "github.com/onsi/gomega"

	"trysail.dev/trysail/internal/handoff"
	"trysail.dev/trysail/test/fakeprovider"
)

var twoFollowUps = []handoff.FollowUp{{Name: "b", Prompt: "/FIRST-MORE"}, {Name: "a", Prompt: "SECOND-MORE"}}

func TestFollowUpsAreSentOnce(t *testing.T) {
	p := newPlayedPod(t, reportsDone)
	p.expect("Work", handoff.Succeeded)
	beforeFollowUps := p.read(p.transcriptPath())

	p.spec.FollowUps = twoFollowUps[:1]
	p.fake.SetFaults(rule{Count: 1, Fault: fakeprovider.Unavailable})
	p.expect("Work", handoff.ProviderError)
	p.spec.FollowUps = twoFollowUps
	p.expect("Work", handoff.Succeeded)
	p.expectTold(theJob, "FIRST-MORE", "SECOND-MORE")

	// A power cut has taken them out of the transcript again.
	p.write(p.transcriptPath(), beforeFollowUps)
	p.expect("Work", handoff.Succeeded)
	p.expectTold(theJob, "FIRST-MORE", "SECOND-MORE")
}

func TestFeedbackIsSentOnceForEachRound(t *testing.T) {
	p := newPlayedPod(t, reportsDone, reply{})
	p.spec.Verify = handoff.Verify{Command: "[ -e mended ] || { echo FAILED-$((6*7)); exit 1; }", Rounds: 3, Timeout: patience}
	p.expect("Work", handoff.NoResult)
	p.expect("Work", handoff.NoResult)
	p.expectTold(theJob, "FAILED-42")

	p.play(runs("touch half"), reportsDone, runs("touch mended"), reportsDone)
	p.expectTurns(p.expect("Work", handoff.Succeeded), 4)
	p.Expect(strings.Count(p.conversation, "FAILED-42")).To(Equal(2), "the same findings in another round")
}

func TestFollowUpsWithNoSessionToResume(t *testing.T) {
	p := newPlayedPod(t, reply{})
	p.spec.FollowUps, p.spec.Git.Pushed = twoFollowUps, strings.Repeat("1", 40)
	p.expect("Work", handoff.NoResult)
	p.play(reportsDone)
	p.expect("Work", handoff.Succeeded)
	p.expectTold(theJob, "on the branch already", "FIRST-MORE", "SECOND-MORE")
}

func TestWhatWasRefusedIsSentAgain(t *testing.T) {
	refuses := reply{Text: "No", StopReason: "refusal"}
	p := newPlayedPod(t, refuses)
	p.expect("Work", handoff.InvalidRequest)
	p.play(runs("true"), refuses)
	p.expect("Work", handoff.InvalidRequest)
	p.play(reportsDone)
	p.expect("Work", handoff.Succeeded)
	p.expectTold(theJob)

	// Claude Code keeps a refused message that follows a report, and withholds one that follows prose.
	for i := range twoFollowUps {
		p.spec.FollowUps = twoFollowUps[i : i+1]
		p.play(refuses)
		p.expect("Work", handoff.InvalidRequest)
		p.play(saysDone)
		p.expect("Work", handoff.Succeeded)
	}
	p.expectTold(theJob, "FIRST-MORE", "SECOND-MORE")
}

func TestADamagedTranscript(t *testing.T) {
	zeros := strings.Repeat("\x00", 4096)
	lastAnswer := func(whole string) int { return strings.LastIndex(whole, `"type":"assistant"`) }
	cases := map[string]struct {
		damage  func(whole string) string
		resumed bool
	}{
		"empty":                 {func(string) string { return "" }, false},
		"only zeros":            {func(string) string { return zeros }, false},
		"half a line and zeros": {func(whole string) string { return whole[:lastAnswer(whole)] + zeros }, true},
		"no last newline":       {strings.TrimSpace, true},
		"a hole for the prompt": {func(whole string) string { return strings.Replace(whole, `"role":"user"`, zeros, 1) }, true},
		"a hole after it":       {func(whole string) string { return strings.Replace(whole, `"role":"assistant","model"`, zeros, 1) }, true},
	}
	for name, c := range cases {
		t.Run(name, func(t *testing.T) {
			p := newPlayedPod(t, runs("true"), reply{})
			p.expect("Work", handoff.NoResult)
			p.write(p.transcriptPath(), c.damage(p.read(p.transcriptPath())))
			p.write(handoff.ConfigDir+"/.claude.json", zeros)

			p.spec.FollowUps = twoFollowUps
			p.fake.SetFaults(rule{Count: 1, Fault: fakeprovider.Unavailable})
			p.Expect(p.expect("Work", handoff.ProviderError)).To(And(HaveField("Resumed", c.resumed), HaveField("Blank", false)))
			p.play(reportsDone)
			p.expect("Work", handoff.Succeeded)
			p.Expect(p.conversation).To(ContainSubstring(theJob))
			p.expectTold("FIRST-MORE", "SECOND-MORE")
		})
	}
}
