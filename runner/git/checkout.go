package git

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"trysail.dev/trysail/runner/environ"
)

// Checkout is the Task's checkout as the model's own git sees it: with its configuration, ignore files and filters.
// Those can run programs, so it is only for the model's container. No hook runs, and no server is reached.
type Checkout struct {
	client *Client
	worktree
	// base is the commit that the Task started from. It is empty if the repository was.
	base string
	// clonedAt is in Unix seconds, or zero if that is not known.
	clonedAt int64
}

// worktree is git in one working tree: the checkout, a linked worktree or a submodule.
type worktree struct {
	command
	gitDir string
}

// OpenAsModel opens the checkout in dir. Nothing else may be working on it.
func (c *Client) OpenAsModel(ctx context.Context, dir string) (*Checkout, error) {
	if info, err := os.Lstat(filepath.Join(dir, ".git")); err != nil || !info.IsDir() {
		return nil, errors.New(".git is no longer a directory")
	}
	w, err := c.openWorktree(ctx, dir)
	if err != nil {
		return nil, err
	}
	if err := w.removeLocks(); err != nil {
		return nil, err
	}
	checkout := &Checkout{client: c, worktree: w, base: w.resolve(ctx, BaseRef)}
	log := w.reflog(ctx, "HEAD")
	slices.Reverse(log)
	if len(log) > 0 && log[0].isClone() {
		checkout.clonedAt = log[0].at
	}
	if checkout.base != "" {
		return checkout, nil
	}
	if checkout.base = checkout.findBase(ctx, log); checkout.base == "" {
		return checkout, nil
	}
	return checkout, w.run(ctx, "update-ref", BaseRef, checkout.base)
}

func (c *Client) openWorktree(ctx context.Context, dir string) (worktree, error) {
	env := c.withoutCredentials().With(c.identity()).With(environ.Env{
		"GIT_DIR": filepath.Join(dir, ".git"), "GIT_WORK_TREE": dir,
		"LC_ALL": "C", "GIT_TERMINAL_PROMPT": "0", "GIT_ALLOW_PROTOCOL": "", "GIT_LITERAL_PATHSPECS": "1",
		"GIT_NO_REPLACE_OBJECTS": "1", "GIT_LFS_SKIP_DOWNLOAD_ERRORS": "1",
	})
	for _, setting := range [][2]string{
		{"core.hooksPath", "/dev/null"}, {"core.fsmonitor", ""}, {"gc.auto", "0"}, {"maintenance.auto", "false"},
		{"core.splitIndex", "false"}, {"core.ignoreStat", "false"}, {"core.safecrlf", "false"},
		{"diff.autoRefreshIndex", "true"}, {"submodule.recurse", "false"}, {"log.showSignature", "false"}, {"i18n.commitEncoding", "UTF-8"},
	} {
		configure(env, setting[0], setting[1])
	}
	git := command{dir: dir, env: env}
	gitDir, err := git.output(ctx, "rev-parse", "--absolute-git-dir")
	return worktree{command: git, gitDir: gitDir}, err
}

// removeLocks clears what a git that was killed has left.
func (w worktree) removeLocks() error {
	return filepath.WalkDir(w.gitDir, func(path string, entry fs.DirEntry, err error) error {
		switch {
		case err != nil:
			return err
		case entry.IsDir() && slices.Contains([]string{"objects", "lfs"}, entry.Name()) && filepath.Dir(path) == w.gitDir:
			return fs.SkipDir
		case entry.Type().IsRegular() && strings.HasSuffix(path, ".lock"):
			return os.Remove(path)
		}
		return nil
	})
}

// findBase works out where a checkout without BaseRef began, from its reflog, oldest first.
func (c *Checkout) findBase(ctx context.Context, log []reflogEntry) string {
	if c.clonedAt == 0 {
		origin, _ := c.output(ctx, "rev-parse", "--remotes=origin") // An empty repository has none.
		if origin == "" || len(log) > 0 && log[0].madeCommit() {
			return ""
		}
		base, _ := c.output(ctx, append([]string{"merge-base", "HEAD"}, lines(origin)...)...)
		return base
	}
	// A ref that is neither a branch nor a tag was checked out after the clone.
	ref := c.client.Spec.Ref
	if ref != "" && len(log) > 1 && c.resolve(ctx, "refs/remotes/origin/"+ref) == "" && c.resolve(ctx, tagPrefix+ref) == "" {
		return log[1].commit
	}
	return log[0].commit
}

// head returns "" for a branch that has no commit yet.
func (w worktree) head(ctx context.Context) (string, error) {
	if head := w.resolve(ctx, "HEAD^{commit}"); head != "" {
		return head, nil
	}
	if w.resolve(ctx, "HEAD") != "" || w.run(ctx, "symbolic-ref", "HEAD") != nil {
		return "", errors.New("HEAD does not lead to a commit")
	}
	return "", nil
}

// readState returns a file of the git directory, such as MERGE_HEAD, or "".
func (w worktree) readState(name string) string {
	if info, err := os.Lstat(filepath.Join(w.gitDir, name)); err != nil || !info.Mode().IsRegular() {
		return ""
	}
	content, _ := os.ReadFile(filepath.Join(w.gitDir, name))
	return string(content)
}

// mirror makes the file at to a copy of the one at from, in one step, or removes it if there is none.
func mirror(from, to string) error {
	if !exists(from) {
		return os.RemoveAll(to)
	}
	root, err := os.OpenRoot(filepath.Dir(from))
	if err != nil {
		return err
	}
	defer func() { _ = root.Close() }()
	if err := copyFile(root, filepath.Base(from), to+".lock"); err != nil {
		return err
	}
	return os.Rename(to+".lock", to)
}

func exists(path string) bool {
	_, err := os.Lstat(path)
	return err == nil
}

func isEmptyDir(path string) bool {
	entries, _ := os.ReadDir(path) // What cannot be listed has nothing to offer.
	return len(entries) == 0
}

// maxNamed bounds a list in a finding.
const maxNamed = 10

// quoted lists names for a finding.
func quoted(names []string) string {
	shown := make([]string, min(len(names), maxNamed))
	for i := range shown {
		shown[i] = fmt.Sprintf("%q", names[i])
	}
	if more := len(names) - len(shown); more > 0 {
		return fmt.Sprintf("%s and %d more", strings.Join(shown, ", "), more)
	}
	return strings.Join(shown, ", ")
}

func short(commit string) string { return commit[:min(len(commit), 12)] }
