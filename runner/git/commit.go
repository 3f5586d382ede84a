package git

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"trysail.dev/trysail/internal/handoff"
)

// Snapshot is everything in the checkout as one commit, which no ref points at yet.
type Snapshot struct {
	// Commit is empty if the repository was, and still is.
	Commit string
	*staged
}

// Fingerprint differs between two snapshots if their files or their histories do.
func (s *Snapshot) Fingerprint() string { return s.head + " " + s.tree }

// Snapshot commits the working tree on top of the model's own commits, and concludes a merge if one is open.
// The result is earlier, a commit from a past attempt, if that holds the same work.
func (c *Checkout) Snapshot(ctx context.Context, message, earlier string) (*Snapshot, error) {
	s, err := c.stage(ctx, c.worktree)
	if err != nil {
		return nil, err
	}
	parents := strings.Fields(s.head)
	for _, merged := range lines(c.readState("MERGE_HEAD")) {
		if !c.isAncestor(ctx, merged, s.head) {
			parents = append(parents, merged)
		}
	}
	previous, err := c.treeOrEmpty(ctx, s.head)
	if err != nil {
		return nil, err
	}
	if len(parents) < 2 && c.resolve(ctx, previous+"^{tree}") == s.tree {
		return &Snapshot{Commit: s.head, staged: s}, nil
	}
	if earlier != "" && len(parents) < 2 && c.resolve(ctx, earlier+"^{tree}") == s.tree && c.resolve(ctx, earlier+"^") == s.head {
		return &Snapshot{Commit: c.resolve(ctx, earlier+"^{commit}"), staged: s}, nil
	}
	args := []string{"commit-tree", "--no-gpg-sign", s.tree}
	for _, parent := range parents {
		args = append(args, "-p", parent)
	}
	commit, err := c.reading(message).output(ctx, args...)
	return &Snapshot{Commit: commit, staged: s}, err
}

// concludedByCommit are the files of the git directory that say what the next commit is to be.
var concludedByCommit = []string{"MERGE_HEAD", "MERGE_MODE", "MERGE_MSG", "REVERT_HEAD"}

// Advance moves HEAD and the index to the snapshot, as git commit would have.
func (c *Checkout) Advance(ctx context.Context, s *Snapshot) error {
	if s.Commit != s.head {
		if err := c.run(ctx, "update-ref", "-m", "commit: the Task's work", "HEAD", s.Commit); err != nil {
			return err
		}
	}
	err := mirror(s.index(), filepath.Join(c.gitDir, "index"))
	for _, name := range concludedByCommit {
		err = errors.Join(err, os.RemoveAll(filepath.Join(c.gitDir, name)))
	}
	return err
}

// IsBase reports whether the snapshot is the commit that the Task started from.
func (c *Checkout) IsBase(s *Snapshot) bool { return s.Commit == c.base }

// Touches reports whether the Task has added, changed or removed a file, given by its path in the checkout.
func (c *Checkout) Touches(ctx context.Context, s *Snapshot, path string) bool {
	changes, _ := c.diff(ctx, c.base, s.tree) // What cannot be compared is not known to have changed.
	return slices.Contains(pathsOf(changes), path)
}

// Changes measures the Task's work. What others pushed to its branch counts, as it does in a pull request.
func (c *Checkout) Changes(ctx context.Context, s *Snapshot) (*handoff.Changes, error) {
	base, err := c.treeOrEmpty(ctx, c.base)
	if err != nil {
		return nil, err
	}
	output, err := c.output(ctx, "diff-tree", "-r", "--numstat", "--find-renames", base, s.tree)
	changes := &handoff.Changes{}
	for _, line := range lines(output) {
		fields := strings.Fields(line)
		// A binary file has a dash for each.
		insertions, _ := strconv.ParseInt(fields[0], 10, 32)
		deletions, _ := strconv.ParseInt(fields[1], 10, 32)
		changes.Files++
		changes.Insertions += int32(insertions)
		changes.Deletions += int32(deletions)
	}
	return changes, err
}
