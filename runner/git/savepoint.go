package git

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
)

// savepoint is the state of one repository: the checkout, or a submodule.
type savepoint struct {
	Dir    string `json:"dir"`
	GitDir string `json:"gitDir"`
	// Refs has a line for each: its object and its name.
	Refs []string `json:"refs"`
	// Nested are the untracked directories that were there already, and Worktrees git's records of linked ones.
	Nested    []string `json:"nested"`
	Worktrees []string `json:"worktrees"`
}

const (
	savepointsFile = "savepoints.json"
	stagedIndex    = "staged-index"
)

// savedState are the files of a git directory that a savepoint has copies of.
var savedState = append([]string{"HEAD", "index", "config", "info/exclude", "logs/HEAD", "logs/refs/stash", "SQUASH_MSG"}, concludedByCommit...)

// Save records in dir what Restore needs to bring back the checkout of the snapshot, in this process or a later one.
func (c *Checkout) Save(ctx context.Context, s *Snapshot, dir string) error {
	if err := os.RemoveAll(dir); err != nil {
		return err
	}
	var points []savepoint
	for queue := []*staged{s.staged}; len(queue) > 0; queue = queue[1:] {
		point, err := queue[0].save(ctx, filepath.Join(dir, strconv.Itoa(len(points))))
		if err != nil {
			return err
		}
		points = append(points, point)
		for path := range queue[0].submodules {
			submodule, err := c.client.openWorktree(ctx, filepath.Join(point.Dir, path))
			if err != nil {
				continue // It is not checked out.
			}
			files, err := c.stage(ctx, submodule)
			if err != nil {
				return err
			}
			queue = append(queue, files)
		}
	}
	encoded, err := json.Marshal(points)
	return errors.Join(err, os.WriteFile(filepath.Join(dir, savepointsFile), encoded, 0o600))
}

func (s *staged) save(ctx context.Context, dir string) (savepoint, error) {
	refs, err := s.localRefs(ctx)
	point := savepoint{Dir: s.dir, GitDir: s.gitDir, Refs: refs, Nested: s.nested, Worktrees: worktreeRecords(s.gitDir)}
	return point, errors.Join(err, mirror(s.index(), filepath.Join(dir, stagedIndex)), mirrorState(s.gitDir, dir))
}

func mirrorState(from, to string) (err error) {
	for _, name := range savedState {
		err = errors.Join(err, mirror(filepath.Join(from, name), filepath.Join(to, name)))
	}
	return err
}

func (g command) localRefs(ctx context.Context) ([]string, error) {
	output, err := g.output(ctx, "for-each-ref", "--format=%(objectname) %(refname)", branchPrefix, tagPrefix, "refs/stash", "refs/trysail/")
	return lines(output), err
}

func worktreeRecords(gitDir string) []string {
	entries, _ := os.ReadDir(filepath.Join(gitDir, "worktrees")) // It exists only while there are some.
	names := make([]string, len(entries))
	for i, entry := range entries {
		names[i] = entry.Name()
	}
	return names
}

// Restore undoes what has happened since Save to files, refs and the index. Files that git ignores stay as they are.
func (c *Client) Restore(ctx context.Context, dir string) error {
	encoded, err := os.ReadFile(filepath.Join(dir, savepointsFile))
	if err != nil {
		return err
	}
	var points []savepoint
	if err := json.Unmarshal(encoded, &points); err != nil {
		return err
	}
	for i, point := range points {
		if err := c.restore(ctx, point, filepath.Join(dir, strconv.Itoa(i))); err != nil {
			return err
		}
	}
	return nil
}

func (c *Client) restore(ctx context.Context, point savepoint, dir string) error {
	if !exists(filepath.Join(point.GitDir, "objects")) {
		return fmt.Errorf("%s is gone", point.GitDir)
	}
	// First, since the configuration and the excludes decide what the rest does.
	if err := errors.Join(worktree{gitDir: point.GitDir}.removeLocks(), mirrorState(dir, point.GitDir)); err != nil {
		return err
	}
	w, err := c.openWorktree(ctx, point.Dir)
	if err != nil {
		return err
	}
	for _, name := range worktreeRecords(w.gitDir) {
		if !slices.Contains(point.Worktrees, name) {
			err = errors.Join(err, os.RemoveAll(filepath.Join(w.gitDir, "worktrees", name)))
		}
	}
	if err := errors.Join(err, w.restoreRefs(ctx, point.Refs)); err != nil {
		return err
	}
	if w, err = c.withIndexCopy(w, filepath.Join(dir, stagedIndex)); err != nil {
		return err
	}
	if err := w.restoreFiles(ctx); err != nil {
		return err
	}
	if err := w.removeUntracked(ctx, point.Nested); err != nil {
		return err
	}
	return mirrorState(dir, w.gitDir) // Again, for the reflogs.
}

func (g command) restoreRefs(ctx context.Context, saved []string) error {
	current, err := g.localRefs(ctx)
	if err != nil || slices.Equal(current, saved) {
		return err
	}
	stale, objects := map[string]string{}, map[string]string{}
	for _, ref := range current {
		object, name, _ := strings.Cut(ref, " ")
		stale[name], objects[name] = "delete "+name+"\n", object
	}
	var deletions, updates strings.Builder
	for _, ref := range saved {
		object, name, _ := strings.Cut(ref, " ")
		if delete(stale, name); objects[name] != object {
			fmt.Fprintf(&updates, "update %s %s\n", name, object)
		}
	}
	for _, deletion := range stale {
		deletions.WriteString(deletion)
	}
	// Apart, since a new branch a/b may stand in the way of an old branch a.
	return errors.Join(
		g.reading(deletions.String()).run(ctx, "update-ref", "--no-deref", "--stdin"),
		g.reading(updates.String()).run(ctx, "update-ref", "--no-deref", "--stdin"))
}

// restoreFiles writes the files that differ from the index, and leaves the others' times alone.
func (g command) restoreFiles(ctx context.Context) error {
	changed, err := g.list(ctx, "diff", "-z", "--name-only", "--no-renames", "--ignore-submodules")
	if err != nil || len(changed) == 0 {
		return err
	}
	return g.reading(nulTerminated(changed)).run(ctx, "checkout-index", "--force", "-z", "--stdin")
}

func (g command) removeUntracked(ctx context.Context, keep []string) error {
	for {
		paths, err := g.untracked(ctx)
		if err != nil {
			return err
		}
		paths = slices.DeleteFunc(paths, func(path string) bool { return slices.Contains(keep, path) })
		// A new ignore file may hide other new files, or expose old ones. It goes first, and git is asked again.
		ignoreFiles := slices.DeleteFunc(slices.Clone(paths), func(path string) bool { return filepath.Base(path) != ".gitignore" })
		if len(ignoreFiles) > 0 {
			paths = ignoreFiles
		}
		for _, path := range paths {
			path = filepath.Join(g.dir, path)
			if os.RemoveAll(path) == nil {
				continue
			}
			// Go's module cache, for one, makes its directories read-only.
			if err := errors.Join(os.Chmod(filepath.Dir(path), 0o755), os.RemoveAll(path)); err != nil {
				return err
			}
		}
		if len(ignoreFiles) == 0 {
			return nil
		}
	}
}
