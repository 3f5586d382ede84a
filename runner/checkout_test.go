package runner_test

import (
	"strconv"
	"testing"

	. "github.com/onsi/gomega"

	"trysail.dev/trysail/internal/handoff"
	"trysail.dev/trysail/test/gitserver"
)

func TestCheckoutStartsAtTheRef(t *testing.T) {
	cases := map[string]struct {
		ref     func(*gitPod) string
		depth   int32
		version string
	}{
		"default branch":     {func(*gitPod) string { return "" }, 0, "2"},
		"shallow":            {func(*gitPod) string { return "" }, 1, "2"},
		"tag":                {func(*gitPod) string { return "v1" }, 1, "1"},
		"commit":             {func(p *gitPod) string { return p.head("v1") }, 1, "1"},
		"abbreviated commit": {func(p *gitPod) string { return p.head("v1")[:9] }, 0, "1"},
		"branch with shell syntax": {func(p *gitPod) string {
			p.commit(gitserver.Commit{Branch: "$(false);'x", Files: files{"version": "3"}})
			return "$(false);'x"
		}, 0, "3"},
		"ahead of the Task's branch by more than the depth": {func(p *gitPod) string {
			p.commit(gitserver.Commit{Branch: branch, Files: files{"version": "5"}})
			p.commit(gitserver.Commit{Files: files{"version": "6"}, Merge: branch})
			return "main"
		}, 1, "6"},
		"the Task's own branch": {func(p *gitPod) string {
			p.commit(gitserver.Commit{Branch: branch, Files: files{"version": "4"}})
			return ""
		}, 1, "4"},
	}
	for name, c := range cases {
		t.Run(name, func(t *testing.T) {
			p := newGitPod(t)
			p.spec.Git.Ref, p.spec.Git.Depth = c.ref(p), c.depth
			p.expect(handoff.CheckoutCommand, handoff.Succeeded)
			p.expectHidden(gitToken)
			p.Expect(p.read(inCheckout(".git/HEAD"))).To(Equal("ref: refs/heads/work\n"))
			isShallow := p.read(inCheckout(".git/shallow")) != ""
			p.Expect(isShallow).To(Equal(c.depth > 0))
			p.Expect(p.shell("git rev-parse refs/trysail/base")).To(Equal(p.shell("git rev-parse HEAD")))
			p.passChecks("printf work > new")
			p.expect(handoff.CheckoutCommand, handoff.Succeeded) // Never over existing work.

			p.Expect(p.expect("Publish", handoff.Succeeded).Commit).To(Equal(p.head(branch)))
			p.expectHidden(gitToken)
			p.Expect([]string{p.pushed("version"), p.pushed("new")}).To(Equal([]string{c.version, "work"}))
		})
	}
}

func TestCheckoutSaysWhyItFails(t *testing.T) {
	cases := map[string]struct {
		change  func(*gitPod)
		message string
	}{
		"unknown ref":    {func(p *gitPod) { p.spec.Git.Ref = "nope" }, `no branch, tag or commit "nope"`},
		"option as ref":  {func(p *gitPod) { p.spec.Git.Ref = "--upload-pack=true" }, "no branch, tag or commit"},
		"option as URL":  {func(p *gitPod) { p.spec.Git.URL = "--upload-pack=true" }, "not an HTTP URL"},
		"invalid branch": {func(p *gitPod) { p.spec.Git.Branch = "a..b" }, "not a valid branch name"},
		"wrong token":    {func(p *gitPod) { p.env["TRYSAIL_GIT_SECRET_0"] = "wrong" }, "Authentication failed"},
		"no credential":  {func(p *gitPod) { p.spec.Git.Credentials = nil }, "needs a credential"},
		"the branch could only be forced": {func(p *gitPod) {
			p.commit(gitserver.Commit{Branch: branch, Files: files{"theirs": "x"}})
			p.spec.Git.Ref = "main"
		}, "leave git.ref out to go on from the branch"},
	}
	for name, c := range cases {
		t.Run(name, func(t *testing.T) {
			p := newGitPod(t)
			c.change(p)
			p.Expect(p.expect(handoff.CheckoutCommand, handoff.CheckoutFailed)).To(And(HaveField("Message", ContainSubstring(c.message)), HaveField("Blank", true)))
			p.Expect(p.path(inCheckout(""))).NotTo(BeAnExistingFile())
		})
	}
}

func TestFetchBringsEnoughToMerge(t *testing.T) {
	for name, c := range map[string]struct {
		depth  int32
		parent string
	}{
		"full clone":                            {0, "main"},
		"shallow clone":                         {1, "main"},
		"parted before the shallow clone began": {1, "v1"},
	} {
		t.Run(name, func(t *testing.T) {
			p := newGitPod(t)
			p.spec.Git.Depth = c.depth
			p.expect(handoff.CheckoutCommand, handoff.Succeeded)
			p.passChecks("echo ours > ours")
			p.write(inCheckout("uncommitted"), "kept")
			p.commit(gitserver.Commit{Branch: branch, Parent: c.parent, Files: files{"one": "1"}})
			p.commit(gitserver.Commit{Branch: branch, Files: files{"two": "2"}})

			p.spec.Git.Fetch = true
			p.Expect(p.expect(handoff.CheckoutCommand, handoff.Succeeded).Blank).To(BeFalse())
			p.expectHidden(gitToken)
			p.Expect(p.shell("git rev-parse --is-shallow-repository")).To(Equal(strconv.FormatBool(name == "shallow clone")))
			p.passChecks("git merge refs/trysail/fetched; git fsck")
			p.expect("Publish", handoff.Succeeded)
			p.Expect([]string{p.pushed("ours"), p.pushed("one"), p.pushed("two"), p.pushed("uncommitted"), p.pushed("version")}).
				To(Equal([]string{"ours\n", "1", "2", "kept", "2"}))
		})
	}
}

func TestFetchFollowsABranchThatIsRewrittenOrDeleted(t *testing.T) {
	p := newGitPod(t)
	p.expect(handoff.CheckoutCommand, handoff.Succeeded)
	p.spec.Git.Fetch = true
	fetch := func() string {
		p.expect(handoff.CheckoutCommand, handoff.Succeeded)
		return p.shell("git for-each-ref --format='%(objectname)' refs/trysail/fetched")
	}
	for _, tidy := range []string{"git pack-refs --all", "true"} {
		theirs := p.commit(gitserver.Commit{Branch: branch, Files: files{"theirs": tidy}})
		p.Expect(fetch()).To(Equal(theirs))
		p.shell(tidy)
		p.Expect(p.server.DeleteBranch(t.Context(), app, branch)).To(Succeed())
	}
	p.Expect(fetch()).To(BeEmpty())
	p.Expect(p.shell("git rev-parse refs/trysail/base")).To(Equal(p.head("main")))

	p.env["TRYSAIL_GIT_SECRET_0"] = "wrong"
	p.Expect(p.expect(handoff.CheckoutCommand, handoff.CheckoutFailed).Blank).To(BeFalse())
}
