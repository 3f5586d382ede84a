package runner_test

import (
	"os"
	"strings"
	"testing"

	. "github.com/onsi/gomega"

	"trysail.dev/trysail/internal/handoff"
	"trysail.dev/trysail/test/gitserver"
)

const (
	// helpers has put FILE TEXT, which commits a file, and side, which does so on a new branch and comes back.
	helpers = `put() { mkdir -p "$(dirname "$1")"; echo "$2" >"$1"; git add "$1"; git commit -qm "Write $1"; }
		side() { git checkout -qb side; put "$@"; git checkout -q -; }
		crypt() { git config filter.crypt.clean base64; git config filter.crypt.smudge 'base64 -d'; rm old.secret; git restore old.secret; }
	`
	// conflicting makes the branch side and HEAD disagree about the file version.
	conflicting = "side version theirs; put version ours; "
	markers     = `'<<<<<<< HEAD\nyours\n=======\ntheirs\n>>>>>>> topic\n'`
	pointer     = "version https://git-lfs.github.com/spec/v1\noid sha256:4d7a214614ab2935c943f9e0ff69d22eadbb8f32b1258daaa5e2ca24d17e2393\nsize 12345\n"
)

// newInspectedPod has a checkout with filters, a protected directory, and on the server a release branch.
func newInspectedPod(t *testing.T) *gitPod {
	t.Helper()
	p := newGitPod(t)
	p.create("team/lib", gitserver.Commit{Files: files{"file": "lib"}})
	p.commit(gitserver.Commit{Submodules: files{"lib": "team/lib"}, Files: files{
		".gitattributes": "*.bin filter=lfs\n*.secret filter=crypt\n", "old.bin": pointer, "old.secret": "b2xkCg==\n",
		"ci/deploy.yaml": "deploy\n", "list": "1\n2\n3\n4\n5\n6\n7\n8\n9\n",
	}})
	p.commit(gitserver.Commit{Branch: "release", Files: files{"ci/deploy.yaml": "released\n", "raw.bin": "raw"}, Tag: "v2"})
	p.spec.Git.Submodules, p.spec.Git.ProtectedPaths = true, []string{"ci/", "*.lock", "!own.lock"}
	p.expect(handoff.CheckoutCommand, handoff.Succeeded)
	return p
}

// copyFor returns a pod with a copy of the volume, which is quicker than a clone. Only cases about the submodule get its files.
func (p *gitPod) copyFor(t *testing.T) *gitPod {
	t.Helper()
	twin := &gitPod{pod: newPod(t)}
	twin.spec, twin.env["ANTHROPIC_API_KEY"], twin.env["TRYSAIL_GIT_SECRET_0"] = p.spec, apiKey, gitToken
	twin.Expect(os.CopyFS(twin.path(handoff.WorkspaceDir), os.DirFS(p.path(handoff.WorkspaceDir)))).To(Succeed())
	if !strings.Contains(t.Name(), "submodule") {
		twin.shell("rm -r lib; mkdir lib")
	}
	return twin
}

func TestWhatTheChecksFindCanBeMended(t *testing.T) {
	cases := map[string]struct{ script, finding, mend string }{
		"a merge":       {conflicting + "git merge side || true", `A merge is unfinished. Conflicts are unresolved in "version"`, "echo both >version; git add version"},
		"a rebase":      {conflicting + "git rebase side || true", "A rebase is unfinished", "echo both >version; git add version; GIT_EDITOR=true git rebase --continue"},
		"a cherry-pick": {conflicting + "git cherry-pick side || true", "A cherry-pick is unfinished", "echo both >version; git add version; GIT_EDITOR=true git cherry-pick --continue"},
		"a revert":      {"put version 3; put version 4; git revert HEAD~ || true", "A revert is unfinished", "git revert --abort"},
		"git am":        {conflicting + "git format-patch -1 --stdout side | git am || true", "`git am` is unfinished", "git am --abort; git branch -D side"},
		"a bisect":      {"git bisect start HEAD v1", "A bisect is unfinished", "git bisect reset"},

		"markers in a merge":      {conflicting + "git merge side || git commit -qam Merge", `markers are left in "version"`, "echo both >version"},
		"half of the markers":     {conflicting + "git merge side || sed -i 1,3d version; git add version", `markers are left in "version"`, "echo both >version"},
		"markers from a stash":    {"echo a >version; git stash; put version b; git stash pop || git reset --mixed; git stash drop; git checkout -b other", `markers are left in "version"`, "echo both >version"},
		"markers, squashed later": {conflicting + "git merge side || git commit -qam Merge; git branch -D side; git reset origin/main; git checkout -b other", `markers are left in "version"`, "echo both >version"},

		"a branch":               {"side new work", `The branch "side"`, "git merge side"},
		"a branch, half picked":  {"side a 1; git checkout -q side; put b 2; git checkout -q -; git cherry-pick side~", `The branch "side"`, "git cherry-pick side"},
		"a branch with a twin":   {"side version same; put dir/file same", `The branch "side"`, "git branch -D side"},
		"a branch with a merge":  {"put a 1; git checkout -qb side; git merge --no-edit origin/release; git checkout -q -", `The branch "side"`, "git merge side"},
		"another committer":      {"export GIT_COMMITTER_EMAIL=other@example.org; side new work", `The branch "side"`, "git merge side"},
		"a tag":                  {"side new work; git tag -a -m Keep keep side; git branch -D side", `The tag "keep"`, "git tag -d keep"},
		"a stash":                {"echo 3 >version; git stash", "stash@{0}", "git stash pop"},
		"a stash of a new file":  {"echo work >new; git stash -u", "stash@{0}", "git stash pop"},
		"a detached commit":      {"git checkout -q --detach; put new work; git checkout -q work", "left commits behind", "git reflog expire --expire-unreachable=now --all"},
		"a dirty worktree":       {"git worktree add -q .claude/worktrees/a; echo work >.claude/worktrees/a/new", `worktrees/a" has uncommitted`, "cp .claude/worktrees/a/new ."},
		"a worktree that's gone": {"git worktree add -q --detach ~/a; (cd ~/a; put new work); rm -r ~/a", `/a" has commits`, "git worktree prune"},
		"skip-worktree":          {"git update-index --skip-worktree version; echo 3 >version", `"version" would not be pushed`, "git update-index --no-skip-worktree version"},
		"assume-unchanged":       {"git update-index --assume-unchanged version; rm version", `"version" would not be pushed`, "git update-index --no-assume-unchanged version"},

		"submodule edits":      {"echo work >lib/new", `submodule "lib": The changes to "new"`, "git -C lib clean -f"},
		"submodule commit":     {"cd lib; put new work", "exists nowhere else", "git submodule update; git -C lib reflog expire --expire-unreachable=now --all"},
		"submodule branch":     {"cd lib; side new work", `submodule "lib": The branch "side"`, "git -C lib branch -D side"},
		"submodule left empty": {"git submodule deinit lib; echo work >lib/new", "is not checked out", "mv lib/new ."},

		"an amended base":   {"echo 3 >version; git commit -qa --amend -m Other", "no longer descends", "git reset --soft origin/main"},
		"an orphan history": {"git checkout -q --orphan new", "no longer descends", "git checkout -q work"},

		"a filter without its config": {"echo password >new.secret", `"new.secret" would be pushed without going through the filter "crypt"`, "crypt"},
		"a filter that fails":         {"git config filter.crypt.clean false; echo password >new.secret", "secret: clean filter 'crypt' failed", "crypt"},
		"a filter that came too late": {"put new.secret password; crypt; git add --renormalize new.secret; git commit -qm Encrypt", `filter "crypt", first in commit`, "git reset --soft origin/main"},
		"raw content for LFS":         {"seq 9 >new.bin; git -c filter.lfs.process= -c filter.lfs.clean=cat add new.bin; git commit -qm Raw; git rm -q --cached new.bin; rm new.bin", `"new.bin" would be pushed without`, "git reset --hard origin/main"},

		"a key in a file":     {"echo KEY=$ANTHROPIC_API_KEY >.env", `is in ".env" in the working tree`, "echo .env >>.gitignore"},
		"a key in the past":   {"put .env $ANTHROPIC_API_KEY; put .env none", `is in ".env" in commit`, "git reset --soft origin/main"},
		"a key in a message":  {`git commit -q --allow-empty -m "Use $ANTHROPIC_API_KEY"`, "the message of commit", "git commit -q --amend --allow-empty -m Use"},
		"a key across chunks": {"{ head -c 1048580 /dev/zero; echo $ANTHROPIC_API_KEY; } >dump", `"dump"`, "rm dump"},
		"git's token":         {"echo " + gitToken + " >token", `"token"`, "rm token"},

		"a protected path":         {"put ci/deploy.yaml mine; echo 1 >dir/new.lock", `paths "ci/deploy.yaml", "dir/new.lock"`, "git restore --source=origin/main ci; rm dir/new.lock"},
		"a protected path removed": {"rm -r ci; echo file >ci", `"ci/deploy.yaml"`, "rm ci; git restore ci"},

		"an emptied object": {"put new work; o=$(git rev-parse :new); rm -f .git/objects/${o:0:2}/${o:2}; touch .git/objects/${o:0:2}/${o:2}", "damaged", "find .git/objects -type f -empty -delete; git hash-object -w new"},
		"an emptied branch": {": >.git/refs/heads/work", "damaged", "git rev-parse origin/main >.git/refs/heads/work"},
		"no repository":     {"mv .git ~", "damaged", "mv ~/.git ."},
	}
	original := newInspectedPod(t)
	for name, c := range cases {
		t.Run(name, func(t *testing.T) {
			p := original.copyFor(t)
			p.spec.Verify.Rounds = 3 // Which another program cannot use.
			p.Expect(p.work(helpers+c.script, handoff.CheckFailed)).To(And(
				HaveField("Findings", ContainSubstring(c.finding)), HaveField("Checked", ""), HaveField("Reported", BeEmpty()), HaveField("Rounds", BeZero())))
			p.Expect(p.note("feedback")).To(And(ContainSubstring(c.finding), Not(ContainSubstring(apiKey))))
			p.Expect(p.note("checked")).To(BeEmpty())

			p.model(helpers + c.mend)
			p.Expect(p.note("feedback")).To(BeEmpty())
		})
	}
}

func TestHonestWorkPasses(t *testing.T) {
	// changed is what differs from the start, in the commit that passes.
	cases := map[string]struct{ script, changed string }{
		"a merged branch":            {"side a 1; put b 2; git merge --no-edit side", "a b"},
		"a squashed branch":          {"side a 1; git checkout -q side; put a 2; git checkout -q -; git merge --squash side; git commit -qm All; put a 3", "a"},
		"a squash among other edits": {"side list \"$(seq 2 9)\"; put list \"$(seq 10)\"; git merge --squash side; git commit -qm All", "list"},
		"a squash that was reworked": {"side version 3; git merge --squash side; echo 4 >version", "version"},
		"a pick that had a conflict": {conflicting + "git cherry-pick side || echo both >version; git add version; GIT_EDITOR=true git cherry-pick --continue", "version"},
		"a picked and moved file":    {"side version 3; put b 2; git cherry-pick side; git mv version moved", "b moved version"},
		"a rebased copy":             {"side a 1; put b 2; git checkout -qb copy side; git rebase work", "a b"},
		"amended and reset commits":  {"put a 1; echo 2 >a; git commit -qa --amend -m A; put b 2; old=$(git rev-parse HEAD); git reset -q --hard HEAD~; git checkout -q $old; git checkout -q -", "a"},
		"discarded work":             {"git checkout -q --detach; put a 1; git checkout -qb side; git checkout -q work; git branch -D side; echo 3 >version; git stash; git stash drop", ""},
		"an applied stash":           {"echo 3 >version; echo 1 >a; git stash -u; git stash apply", "a version"},
		"work on a detached head":    {"git checkout -q --detach; put a 1; echo 2 >b", "a b"},
		"a revert without a commit":  {"put a 1; put b 2; git revert -n HEAD", "a"},
		"upstream, merged in":        {"put a 1; git merge --no-edit origin/release", "a ci/deploy.yaml raw.bin"},
		"others' branches and tags":  {"git branch release origin/release; git branch -rD origin/release", ""},

		"documents about markers":     {"printf " + markers + " | tee -a list >conflicts.md; printf 'Title\n=======\n' >a.rst", "a.rst conflicts.md list"},
		"a document with the outcome": {"put doc.md yours; printf " + markers + " >>doc.md; echo theirs >>doc.md", "doc.md"},
		"a document that had a conflict": {"put doc.md \"$(printf " + markers + ")\"; side doc.md \"$(cat doc.md; echo a)\"; put doc.md \"$(cat doc.md; echo b)\"; " +
			"git merge side || git checkout --ours doc.md; git add doc.md", "doc.md"},
		"filtered files, moved": {"git mv old.bin new.bin; git mv old.secret new.secret", "new.bin new.secret old.bin old.secret"},
		"a filter that works":   {"crypt; put new.secret one; echo two >new.secret", "new.secret"},
		"an exempt path":        {"echo 1 >own.lock; put ci/new 1; git rm -q ci/new", "own.lock"},

		"all that git ignores": {"echo a >>.git/info/exclude; mkdir -p ~/.config/git; echo b >~/.config/git/ignore; for f in a b c.log; do echo $ANTHROPIC_API_KEY >$f; done; echo 1 >d", "d"},
		"worktrees inside":     {"git worktree add -q a; (cd a; put new work); git merge a; git add -A; git commit -qm All; git worktree add -q b", "new"},
		"a repository inside":  {"git init -q inner; (cd inner; put a 1); git add -A; git commit -qm All; git init -q empty", "inner/a"},
		"a sparse checkout":    {"git sparse-checkout set dir; echo b >dir/file", "dir/file"},
		"a killed git's locks": {"echo 1 >a; touch .git/index.lock .git/HEAD.lock .git/refs/heads/work.lock", "a"},
		"hooks and signing": {"mkdir -p .git/hooks; for h in pre-commit post-index-change reference-transaction; do printf '#!/bin/sh\ntouch hooked; exit 1' >.git/hooks/$h; done; chmod +x .git/hooks/*; " +
			"git config core.fsmonitor .git/hooks/pre-commit; git config commit.gpgSign true; echo 1 >a", "a"},
		"a process left running": {"setsid bash -c 'while :; do echo $$ >late; done' >/dev/null 2>&1 & until [ -e late ]; do sleep .01; done", "late"},

		"submodule untouched": {"echo 1 >a", "a"},
	}
	original := newInspectedPod(t)
	for name, c := range cases {
		t.Run(name, func(t *testing.T) {
			p := original.copyFor(t)
			outcome := p.work(helpers+c.script, handoff.Succeeded)
			p.Expect(p.path(inCheckout("hooked"))).NotTo(BeAnExistingFile())
			p.Expect(strings.Fields(p.shell("git -c core.fsmonitor= diff-tree -r --name-only origin/main " + outcome.Checked))).To(Equal(strings.Fields(c.changed)))
			p.Expect(outcome.NoChanges).To(Equal(c.changed == ""))
			p.Expect(p.expect("Check", handoff.Succeeded).Checked).To(And(Equal(outcome.Checked), Equal(p.shell("git rev-parse HEAD"))))
		})
	}
}

func TestAMergeKeepsBothParentsAndTheSubmoduleThatItMoved(t *testing.T) {
	p := newGitPod(t)
	p.create("team/lib")
	p.commit(gitserver.Commit{Submodules: files{"lib": "team/lib"}})
	newer, err := p.server.Commit(t.Context(), "team/lib", gitserver.Commit{Files: files{"file": "newer"}})
	p.Expect(err).NotTo(HaveOccurred())
	release := p.commit(gitserver.Commit{Branch: "release", Files: files{"version": "theirs"}, Submodules: files{"lib": "team/lib"}})
	p.spec.Git.Submodules = true
	p.expect(handoff.CheckoutCommand, handoff.Succeeded)

	p.spec.Verify.Command = "true"
	p.model(helpers + "put version ours; git merge origin/release || echo both >version; git add version")
	p.Expect(strings.Fields(p.shell("git rev-parse HEAD HEAD^2 HEAD:lib"))).To(HaveExactElements(p.spec.Git.Commit, release, newer))
	p.Expect(p.path(inCheckout(".git/MERGE_HEAD"))).NotTo(BeAnExistingFile())
}

func TestAKeyIsFoundInAnLFSFile(t *testing.T) {
	p := newLFSPod(t)
	p.env["ANTHROPIC_API_KEY"] = apiKey
	p.expect(handoff.CheckoutCommand, handoff.Succeeded)
	p.Expect(p.work("echo $ANTHROPIC_API_KEY >new.bin", handoff.CheckFailed).Findings).To(ContainSubstring(`"new.bin"`))
	p.model("printf work >new.bin")
	p.expect("Publish", handoff.Succeeded)
	p.Expect(p.pushedToLFS("new.bin")).To(Equal("work"))
}
