package git

import (
	"context"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
)

// inspection is one look at a snapshot.
type inspection struct {
	*Checkout
	snapshot *Snapshot
	secrets  []string

	// published are commits that the server is known to have, with their histories.
	published []string
	// commits are those that a push would add, newest first, and changes is what they change.
	commits []string
	changes []change

	findings []string
}

func (in *inspection) report(format string, args ...any) {
	in.findings = append(in.findings, fmt.Sprintf(format, args...))
}

// Inspect returns what stands against pushing the snapshot, in words for the model. No new commit may hold one of secrets.
func (c *Checkout) Inspect(ctx context.Context, s *Snapshot, secrets []string) ([]string, error) {
	// In the middle of a rebase, everything else that could be found would only mislead.
	if finding, err := c.unfinished(ctx); finding != "" || err != nil {
		return []string{finding}, err
	}
	in := &inspection{Checkout: c, snapshot: s, secrets: secrets}
	for _, look := range []func(context.Context) error{
		in.listNewCommits, in.findRewrittenHistory, in.findMissedWork, in.findHiddenEdits,
		in.findConflictMarkers, in.findUnfilteredFiles, in.findSecrets, in.findProtectedChanges,
	} {
		if err := look(ctx); err != nil {
			return nil, err
		}
	}
	return in.findings, nil
}

// operations are what git can be in the middle of, each with the file that shows it.
var operations = []struct{ state, name, remedy string }{
	{"rebase-apply/applying", "`git am`", "Finish it with `git am --continue`, or give it up with `git am --abort`."},
	{"rebase-apply", "A rebase", "Finish it with `git rebase --continue`, or give it up with `git rebase --abort`."},
	{"rebase-merge", "A rebase", "Finish it with `git rebase --continue`, or give it up with `git rebase --abort`."},
	{"CHERRY_PICK_HEAD", "A cherry-pick", "Finish it with `git cherry-pick --continue`, or give it up with `git cherry-pick --abort`."},
	{"sequencer", "A cherry-pick or revert of several commits", "Run that command again with `--continue` or `--abort`."},
	{"BISECT_LOG", "A bisect", "End it with `git bisect reset`."},
	{"MERGE_AUTOSTASH", "A merge", "Finish it with `git commit`, or give it up with `git merge --abort`."},
}

// unfinished lets a merge or a single revert through once its conflicts are resolved: it lacks only the commit.
func (w worktree) unfinished(ctx context.Context) (string, error) {
	conflicts, err := w.unmerged(ctx)
	var resolve string
	if len(conflicts) > 0 {
		resolve = fmt.Sprintf(" Conflicts are unresolved in %s: resolve them, and `git add` the files.", quoted(conflicts))
	}
	for _, operation := range operations {
		if exists(filepath.Join(w.gitDir, operation.state)) {
			return fmt.Sprintf("%s is unfinished.%s %s", operation.name, resolve, operation.remedy), err
		}
	}
	switch {
	case resolve == "":
		return "", err
	case w.readState("MERGE_HEAD") != "":
		return "A merge is unfinished." + resolve + " Or give it up with `git merge --abort`.", err
	case w.readState("REVERT_HEAD") != "":
		return "A revert is unfinished." + resolve + " Or give it up with `git revert --abort`.", err
	}
	return strings.TrimSpace(resolve), err
}

func (w worktree) unmerged(ctx context.Context) ([]string, error) {
	entries, err := w.list(ctx, "ls-files", "-z", "--unmerged")
	for i, entry := range entries {
		_, entries[i], _ = strings.Cut(entry, "\t")
	}
	return slices.Compact(entries), err
}

func (in *inspection) listNewCommits(ctx context.Context) (err error) {
	origin, err := in.output(ctx, "rev-parse", "--remotes=origin")
	if err != nil {
		return err
	}
	// What the model pushed by itself has not been checked.
	log := in.reflog(ctx, "--branches", "HEAD")
	in.published = slices.DeleteFunc(lines(origin), func(commit string) bool { return wasMade(log, commit) })
	in.published = append(in.published, in.base, in.client.Spec.Pushed, in.resolve(ctx, FetchedRef))
	if in.snapshot.Commit == "" {
		return nil
	}
	if in.commits, err = in.revList(ctx, in.snapshot.Commit, in.published, "--topo-order"); err != nil {
		return err
	}
	in.changes, err = in.changesIn(ctx, in.commits)
	return err
}

func (in *inspection) findRewrittenHistory(ctx context.Context) error {
	start, what := in.base, "the commit that the Task started from"
	// A checkout that was made anew need not have it.
	if pushed := in.resolve(ctx, in.client.Spec.Pushed+"^{commit}"); pushed != "" && (in.base == "" || in.isAncestor(ctx, in.base, pushed)) {
		start, what = pushed, "which the Task has already pushed"
	}
	if start != "" && !in.isAncestor(ctx, start, in.snapshot.Commit) {
		in.report("HEAD no longer descends from %s, %s, and history is never force-pushed. "+
			"Put the work on top of it, with `git rebase %[1]s` or `git reset --soft %[1]s`, or merge it.", short(start), what)
	}
	return nil
}

// findHiddenEdits finds changes to files that git was told not to look at.
func (in *inspection) findHiddenEdits(ctx context.Context) error {
	s := in.snapshot
	if len(s.flagged) == 0 {
		return nil
	}
	w, err := in.client.withIndexCopy(s.worktree, s.index())
	if err != nil {
		return err
	}
	for _, option := range []string{"--no-assume-unchanged", "--no-skip-worktree"} {
		if err := w.updateIndex(ctx, s.flagged, option); err != nil {
			return err
		}
	}
	edited, err := w.list(ctx, "diff", "-z", "--name-only", "--ignore-submodules")
	if len(edited) > 0 {
		in.report("The changes to %s would not be pushed, because git was told to skip them. Run `git update-index --no-skip-worktree` and "+
			"`git update-index --no-assume-unchanged` on each. To discard the changes, then `git restore` it.", quoted(edited))
	}
	return err
}

func (in *inspection) findProtectedChanges(ctx context.Context) error {
	if in.snapshot.Commit == "" || len(in.client.Spec.ProtectedPaths) == 0 {
		return nil
	}
	from := in.base
	for _, later := range []string{in.client.Spec.Pushed, in.resolve(ctx, FetchedRef)} {
		if later != "" && in.isAncestor(ctx, later, in.snapshot.Commit) {
			from = later
		}
	}
	paths, err := in.client.protectedChanges(ctx, in.command, from, in.snapshot.Commit, in.published...)
	if len(paths) > 0 {
		in.report("A Task may not change the protected paths %s. Delete those that are new, and put the others back with "+
			"`git restore --source=%s -- PATH`. If the Task cannot be done without them, say so.", quoted(paths), short(from))
	}
	return err
}

// whereIn says which of the new commits something is in.
func (in *inspection) whereIn(commit string) string {
	if commit == in.snapshot.Commit && commit != in.snapshot.head {
		return "the working tree"
	}
	return "commit " + short(commit)
}
