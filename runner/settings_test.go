package runner_test

import (
	"testing"

	. "github.com/onsi/gomega"

	"trysail.dev/trysail/internal/handoff"
)

func TestSettingsThatWouldBeDiscardedStopTheRun(t *testing.T) {
	for field, settings := range map[string]string{
		"includeCoAuthoredBy": `{"permissions":{"deny":["Bash(touch:*)"]},"includeCoAuthoredBy":"false"}`,
		"permissions.deny":    `{"permissions":{"deny":["Read","Bash(touch:*"]}}`,
		"hooks.PreTool":       `{"hooks":{"PreTool":[{"hooks":[{"type":"command","command":"exit 2"}]}]}}`,
	} {
		t.Run(field, func(t *testing.T) {
			p := newClaudePod(t, script{})
			p.useIdleLauncher()
			p.spec.Claude.Settings = []byte(settings)
			p.Expect(p.expect("Work", handoff.InvalidSettings)).To(And(
				HaveField("Message", And(ContainSubstring("settings"), ContainSubstring(field))), HaveField("Blank", true)))
			p.Expect(p.requests()).To(BeEmpty())
		})
	}
}

func TestTheRepositoryMayAllowButNotDropGuards(t *testing.T) {
	p := newPlayedPod(t, runs("touch allowed"), runs("touch denied"), runs("touch hooked"), runs("mkdir unlisted"), reportsDone)
	p.spec.Claude.PermissionMode = ""
	p.spec.Claude.Settings = []byte(`{"aFutureSetting":[1],"permissions":{"defaultMode":"dontAsk","ask":[],"deny":["Bash(touch denied)","Task","Task"]},
		"hooks":{"PreToolUse":[{"matcher":"Bash","hooks":[{"type":"command","command":"! grep -q hooked || exit 2"}]}]}}`)
	p.write(inCheckout(".claude/settings.json"), `{"permissions":{"defaultMode":"acceptEdits","allow":["Bash(touch:*)"]},
		"disableAllHooks":true,"env":{"CLAUDE_CODE_SHELL_PREFIX":"true"}}`)
	p.Expect(p.expect("Work", handoff.Succeeded).DeniedTools).To(ConsistOf("Bash"))
	p.Expect(p.path(inCheckout("allowed"))).To(BeAnExistingFile())
	for _, name := range []string{"denied", "hooked", "unlisted"} {
		p.Expect(p.path(inCheckout(name))).NotTo(BeAnExistingFile())
	}
}
