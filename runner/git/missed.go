package git

import (
	"context"
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
)

// search looks through one repository, the checkout or a submodule, for work that the push would miss.
type search struct {
	*inspection
	repository worktree
	// tip is the commit that would be pushed. A submodule has none.
	tip string
	// safe are arguments of git rev-list, for the commits that exist elsewhere.
	safe []string
	log  []reflogEntry
	// where opens each finding about a submodule.
	where string
}

func (in *inspection) findMissedWork(ctx context.Context) error {
	s := search{inspection: in, repository: in.worktree, tip: in.snapshot.Commit, safe: []string{"--remotes=origin", "--glob=refs/trysail/*"}}
	if s.tip != "" {
		s.safe = append(s.safe, s.tip)
	}
	return s.through(ctx, in.snapshot.staged)
}

func (s search) through(ctx context.Context, files *staged) error {
	s.log = append(s.repository.reflog(ctx, "--branches"), s.repository.reflog(ctx, "HEAD")...)
	for _, look := range []func(context.Context, *staged) error{s.refs, s.stashes, s.worktrees, s.submodules} {
		if err := look(ctx, files); err != nil {
			return err
		}
	}
	return nil
}

func (s search) report(format string, args ...any) {
	s.inspection.report("%s%s", s.where, fmt.Sprintf(format, args...))
}

func wasMade(log []reflogEntry, commit string) bool {
	return slices.ContainsFunc(log, func(entry reflogEntry) bool { return entry.commit == commit && entry.madeCommit() })
}

// ownCommits returns the Task's commits that only the given tips lead to. Others' commits, as under a fetched tag, are not its work.
func (s search) ownCommits(ctx context.Context, tips ...string) ([]string, error) {
	output, err := s.repository.output(ctx, slices.Concat([]string{"log", "--format=%H %ct %ce"}, tips, []string{"--not"}, s.safe, []string{"--"})...)
	var own []string
	for _, line := range lines(output) {
		commit, rest, _ := strings.Cut(line, " ")
		seconds, email, _ := strings.Cut(rest, " ")
		at, _ := strconv.ParseInt(seconds, 10, 64)
		if email == s.client.Spec.AuthorEmail && at >= s.clonedAt || wasMade(s.log, commit) {
			own = append(own, commit)
		}
	}
	return own, err
}

// isMissed reports whether a commit leads to work of the Task that the tip lacks.
func (s search) isMissed(ctx context.Context, commit string) (bool, error) {
	own, err := s.ownCommits(ctx, commit)
	if err != nil || len(own) == 0 || s.tip == "" {
		return len(own) > 0, err
	}
	held, err := s.holdsCommits(ctx, commit, own)
	return !held, err
}

func (s search) refs(ctx context.Context, _ *staged) error {
	own, err := s.ownCommits(ctx, "--branches", "--tags")
	if err != nil || len(own) == 0 {
		return err
	}
	args := []string{"for-each-ref", "--format=%(refname)"}
	for _, commit := range own {
		args = append(args, "--contains="+commit)
	}
	output, err := s.repository.output(ctx, append(args, branchPrefix, tagPrefix)...)
	for _, ref := range lines(output) {
		switch missed, err := s.isMissed(ctx, s.repository.resolve(ctx, ref+"^{commit}")); {
		case err != nil:
			return err
		case missed && strings.HasPrefix(ref, tagPrefix):
			s.report("The tag %q has commits that would not be pushed. %s discard them with `git tag -d`.", ref[len(tagPrefix):], s.keepOr())
		case missed:
			s.report("The branch %q has commits that would not be pushed. %s discard them with `git branch -D`.", ref[len(branchPrefix):], s.keepOr())
		}
	}
	return err
}

func (s search) keepOr() string {
	if s.where != "" {
		return "A submodule is never pushed. Make the change outside it, or say that you cannot; or"
	}
	return "Only HEAD and the working tree of " + s.dir + " are pushed. Merge them there, or"
}

func (s search) stashes(ctx context.Context, _ *staged) error {
	for i, stash := range s.repository.reflog(ctx, "refs/stash") {
		held, err := s.holds(ctx, stash.commit+"^", stash.commit)
		if untracked := s.repository.resolve(ctx, stash.commit+"^3"); held && untracked != "" {
			held, err = s.holds(ctx, "", untracked)
		}
		if err != nil {
			return err
		}
		if !held {
			s.report("stash@{%d} (%q) has changes that would not be pushed. Bring them back with `git stash pop`, or discard them with `git stash drop`.", i, stash.message)
		}
	}
	return nil
}

func (s search) worktrees(ctx context.Context, files *staged) error {
	if err := s.detachedCommits(ctx, s.repository); err != nil {
		return err
	}
	output, err := s.repository.output(ctx, "worktree", "list", "--porcelain")
	if err != nil {
		return err
	}
	// The list has the old place of one that was moved by hand.
	dirs := map[string]bool{}
	for _, path := range files.nested {
		dirs[filepath.Join(files.dir, path)] = true
	}
	for _, entry := range strings.Split(output, "\n\n")[1:] {
		dir, rest, _ := strings.Cut(strings.TrimPrefix(entry, "worktree "), "\nHEAD ")
		dirs[dir] = true
		head, state, _ := strings.Cut(rest, "\n")
		if !strings.HasPrefix(state, "detached") {
			continue // Its commits are its branch's.
		}
		if missed, err := s.isMissed(ctx, head); err != nil {
			return err
		} else if missed {
			s.report("The worktree %q has commits that would not be pushed, up to %s. %s discard them with `git worktree remove --force`.", dir, short(head), s.keepOr())
		}
	}
	for _, dir := range slices.Sorted(maps.Keys(dirs)) {
		if (worktree{}).isLinkedWorktree(dir) {
			if err := s.linkedWorktree(ctx, dir); err != nil {
				return fmt.Errorf("the worktree %s: %w", dir, err)
			}
		}
	}
	return nil
}

func (s search) linkedWorktree(ctx context.Context, dir string) error {
	w, err := s.client.openWorktree(ctx, dir)
	if err != nil {
		return err
	}
	files, err := s.stage(ctx, w)
	if err != nil {
		return err
	}
	held, err := s.holds(ctx, files.head, files.tree)
	if err != nil {
		return err
	}
	if !held {
		s.report("The worktree %q has uncommitted changes that would not be pushed. Commit them. %s discard them with `git worktree remove --force`.", dir, s.keepOr())
	}
	return s.detachedCommits(ctx, w)
}

func (s search) detachedCommits(ctx context.Context, w worktree) error {
	left, err := w.leftBehind(ctx, w.reflog(ctx, "HEAD"))
	for _, commit := range left {
		// One that has been given a name is found under it.
		if names, _ := w.output(ctx, "for-each-ref", "--count=1", "--contains="+commit, branchPrefix, tagPrefix); names != "" {
			continue
		}
		if missed, err := s.isMissed(ctx, commit); err != nil {
			return err
		} else if missed {
			s.report("A checkout left commits behind on a detached HEAD, up to %s. %s discard them with `git reflog expire --expire-unreachable=now --all`.", short(commit), s.keepOr())
		}
	}
	return err
}

func (s search) submodules(ctx context.Context, files *staged) error {
	for _, path := range slices.Sorted(maps.Keys(files.submodules)) {
		dir := filepath.Join(files.dir, path)
		name, _ := filepath.Rel(s.dir, dir) // Both are absolute.
		inner := search{inspection: s.inspection, safe: []string{"--remotes"}, where: fmt.Sprintf("In the submodule %q: ", name)}
		if exists(filepath.Join(dir, ".git")) {
			if err := inner.submodule(ctx, dir, files.submodules[path]); err != nil {
				return fmt.Errorf("the submodule %s: %w", name, err)
			}
		} else if !isEmptyDir(dir) {
			inner.report("It is not checked out, so the files in its directory would not be pushed. Move them out of it, or delete them.")
		}
	}
	return nil
}

func (s search) submodule(ctx context.Context, dir, commit string) (err error) {
	if s.repository, err = s.client.openWorktree(ctx, dir); err != nil {
		return err
	}
	files, err := s.stage(ctx, s.repository)
	if err != nil {
		return err
	}
	// A remote on this machine goes when the pod does.
	if url, _ := s.repository.output(ctx, "config", "remote.origin.url"); filepath.IsAbs(strings.TrimPrefix(url, "file://")) {
		s.safe = nil
	}
	edits, err := s.repository.diff(ctx, files.head, files.tree)
	if err != nil {
		return err
	}
	if len(edits) > 0 {
		s.report("The changes to %s would not be pushed. %s discard them with `git restore` and `git clean` there.", quoted(pathsOf(edits)), s.keepOr())
	}
	s.log = s.repository.reflog(ctx, "HEAD")
	if s.repository.resolve(ctx, commit+"^{commit}") != "" {
		if missed, err := s.isMissed(ctx, commit); err != nil {
			return err
		} else if missed {
			s.report("Its commit %s exists nowhere else. %s check out its earlier commit again, and `git add` the submodule.", short(commit), s.keepOr())
		}
	}
	return s.through(ctx, files)
}
