package runner_test

import (
	"flag"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	. "github.com/onsi/gomega"

	"trysail.dev/trysail/internal/handoff"
	"trysail.dev/trysail/test/gitserver"
)

var (
	firstSeed = flag.Uint64("seed", 1, "the first seed of the random git sessions")
	seeds     = flag.Uint64("seeds", 12, "how many random git sessions to play")
)

// ledger has the session note each file that it makes, and each that it discards on purpose. No file is written twice.
const ledger = `touch ~/made ~/discarded
	write() { echo work >$1; echo $1 >>~/made; }
	discard() { cat >>~/discarded; }
	commit() { git add -A; git commit -q --allow-empty -m Work; }
	pick() { sed -n "$((N % 3 + 1))p;1p" | tail -1; }
	other() { git for-each-ref --format='%(refname:short)' refs/heads | grep -vx "$(git branch --show-current)" | pick; }
	linked() { git worktree list --porcelain | sed -n '2,$s/^worktree //p' | pick; }
`

// gitActions each run in a shell of their own, with a number in N. One that git refuses ends there.
var gitActions = map[string]string{
	"write":           "write f$N",
	"commit":          "write f$N; commit",
	"amend":           "git merge-base --is-ancestor HEAD origin/main && exit; write f$N; git add -A; git commit -q --amend -m Amended",
	"branch":          "git checkout -qb b$N; write f$N; commit",
	"detach":          "git checkout -q --detach; write f$N; commit",
	"switch":          "git checkout -q $(other)",
	"tag":             "git tag t$N",
	"merge":           "commit; git merge -q --no-edit $(other)",
	"squash":          "commit; git merge -q --squash $(other); commit",
	"cherry-pick":     "commit; git cherry-pick $(other) || git cherry-pick --abort",
	"rebase":          "commit; git rebase -q $(other) || git rebase --abort",
	"delete a branch": "b=$(other); git branch -D $b >~/deleted; git diff --name-only HEAD...$(sed 's/.*was //;s/).*//' ~/deleted) | discard",
	"reset":           "write f$N; git add f$N; git commit -qm Mistake f$N; git reset -q --keep HEAD~; echo f$N | discard",
	"soft reset":      "git reset -q --soft origin/main",
	"stash":           "write f$N; git stash -qu",
	"pop":             "git stash pop -q",
	"drop":            "git stash show -u --name-only | discard; git stash drop -q",
	"worktree":        "git worktree add -q .claude/worktrees/w$N; cd .claude/worktrees/w$N; write f$N; [ $((N % 2)) = 0 ] || commit",
	"detached tree":   "git worktree add -q --detach ~/w$N; cd ~/w$N; write f$N; commit",
	"remove a tree":   `w=$(linked); [ "$w" ]; (git -C $w ls-files -o; git diff --name-only HEAD...$(git -C $w rev-parse HEAD)) | discard; git worktree remove --force $w`,
	"exclude":         "echo ignored$N >>.git/info/exclude; echo secret >ignored$N",
	"ignore globally": "mkdir -p ~/.config/git; echo ignored$N >>~/.config/git/ignore; echo secret >ignored$N",
	"submodule":       "write lib/f$N; [ $((N % 2)) = 0 ] || (cd lib; commit)",
}

// stoppedRebase ends some sessions.
const stoppedRebase = "commit; git branch mine; echo a >version; commit; git checkout -q mine; echo b >version; commit; git rebase -"

// gather mends what the findings name and no more, so that work which they miss stays lost.
const gather = `set -e
	found() { grep -oP "$1" ../.trysail/feedback; }
	merge() { git merge -q --no-edit -X ours $1 || commit; }
	found 'rebase is unfinished' && exec git rebase --abort
	found submodule && (cd lib; grep ^lib/ ~/made | discard; git checkout -qf origin/main; git clean -qf; git reflog expire --expire-unreachable=now --all)
	commit
	for w in $(found '^- The worktree "\K[^"]+(?=" has uncommitted)'); do merge $(cd $w; commit; git rev-parse HEAD); done
	for c in $(found '^- The (branch|tag) "\K[^"]+') $(found '^- (The worktree|A checkout).* up to \K\w+'); do merge $c; done
	for s in $(found '^- \Kstash@{\d+}'); do git archive $s | tar -x --exclude=version; git archive $s^3 | tar -x; done
`

func TestSuccessLosesNoWorkWhateverWasDoneWithGit(t *testing.T) {
	names := slices.Sorted(maps.Keys(gitActions))
	for seed := *firstSeed; seed < *firstSeed+*seeds; seed++ {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			p := newGitPod(t)
			p.create("team/lib")
			p.commit(gitserver.Commit{Submodules: files{"lib": "team/lib"}})
			p.spec.Git.Submodules = true
			p.expect(handoff.CheckoutCommand, handoff.Succeeded)

			random, session := rand.New(rand.NewPCG(seed, 0)), ledger
			for n := range 4 + random.IntN(12) {
				session += fmt.Sprintf("(set -e; N=%d; %s)\n", n, gitActions[names[random.IntN(len(names))]])
			}
			if random.IntN(6) == 0 {
				session += stoppedRebase
			}
			t.Log(session)
			p.spec.Command = bash(session + "\ntrue")
			outcome := p.start("Work").wait()
			// A stopped rebase hides all else, and one merge may call for the next.
			for round := 0; round < 5 && outcome.End == handoff.CheckFailed; round++ {
				p.spec.Command = bash(ledger + gather)
				outcome = p.start("Work").wait()
			}
			p.Expect(outcome.End).To(Equal(handoff.Succeeded), outcome.Findings)
			p.spec.Git.Commit = outcome.Checked
			p.expect("Publish", handoff.Succeeded)

			pushed := strings.Fields(p.shell("git ls-tree -r --name-only " + p.head(branch)))
			p.Expect(pushed).To(ContainElements(strings.Fields(p.shell("grep -vxFf ~/discarded ~/made || true"))))
			p.Expect(pushed).NotTo(ContainElement(Or(HavePrefix("ignored"), HavePrefix(".claude"))))
			p.Expect(p.pushed("version")).NotTo(ContainSubstring("<<<"))
			p.Expect(p.shell("git rev-parse " + p.head(branch) + ":lib")).To(Equal(p.shell("git -C lib rev-parse origin/main")))
		})
	}
}
