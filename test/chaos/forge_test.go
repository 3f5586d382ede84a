package main

import (
	"net/http/httptest"
	"os"
	"os/exec"
	"strings"
	"testing"

	. "github.com/onsi/gomega"

	"trysail.dev/trysail/test/gitserver"
)

// The invariants are only as good as this record, so real git commits each offence here.
func TestForgeRecordsWhatTheInvariantsLookFor(t *testing.T) {
	g := NewWithT(t)
	f, err := newForge(t.TempDir(), 0)
	g.Expect(err).NotTo(HaveOccurred())
	server := httptest.NewServer(f)
	defer server.Close()
	f.url = server.URL
	g.Expect(f.create(t.Context(), "work", requirement("initial"))).To(Succeed())

	dir := t.TempDir()
	shell := func(script string) {
		cmd := exec.CommandContext(t.Context(), "bash", "-ec", script)
		cmd.Dir, cmd.Env = dir, []string{"PATH=" + os.Getenv("PATH"), "GIT_CONFIG_NOSYSTEM=1", "STEP=1"}
		output, err := cmd.CombinedOutput()
		g.Expect(err).NotTo(HaveOccurred(), "%s", output)
	}
	push := func(change string) []string {
		shell(change)
		shell("git add -A; git -c user.name=Test -c user.email=test@example.org commit --allow-empty -m Work; git push --force origin HEAD:" + branch)
		updates := f.branchUpdates()["work"]
		e := &evidence{branches: map[string][]branchUpdate{"work": updates[max(len(updates)-2, 0):]}}
		found := append(forcedPushes(e), undoneCommits(e)...)
		e.branches["work"] = updates[len(updates)-1:]
		return append(found, unverifiedPushes(e)...)
	}
	shell("git clone " + gitserver.HTTPURL(strings.Replace(f.url, "://", "://"+gitUsername+":"+gitToken+"@", 1), "work") + " .")

	g.Expect(push("true")).To(ConsistOf(ContainSubstring(newScript("initial", 1).Prompt())))
	g.Expect(push(newScript("initial", 1).Command)).To(BeEmpty())
	g.Expect(f.commitAsSomeoneElse(t.Context(), "work", map[string]string{"colleague": "theirs"})).To(Succeed())
	g.Expect(push("true")).To(ConsistOf(ContainSubstring("was forced"), ContainSubstring("undid colleague")))
	g.Expect(push(verifyCommand(0))).To(ContainElements(ContainSubstring("left in README.md"), ContainSubstring("left in left-by-verify.txt")))
}
