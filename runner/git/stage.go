package git

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"trysail.dev/trysail/runner/environ"
)

// staged is a working tree's files, added to a copy of its index. The model's own index is as it was.
type staged struct {
	// worktree's commands use the copy.
	worktree
	head, tree string
	// submodules maps each one's path to its commit.
	submodules map[string]string
	// flagged are the files that git was told not to look at.
	flagged []string
	// nested are the repositories and linked worktrees that were found inside, each with a final slash.
	nested []string
}

func (s *staged) index() string { return s.env["GIT_INDEX_FILE"] }

// withIndexCopy returns a git that works on a copy of index.
func (c *Client) withIndexCopy(w worktree, index string) (worktree, error) {
	dir, err := os.MkdirTemp(c.Temp, "index")
	if err != nil {
		return w, err
	}
	w.env = w.env.With(environ.Env{"GIT_INDEX_FILE": filepath.Join(dir, "index")})
	// Or git would pass over edits outside the sparse patterns without a word.
	configure(w.env, "core.sparseCheckout", "false")
	return w, mirror(index, w.env["GIT_INDEX_FILE"])
}

// stage does what git add --all does, except that no repository inside becomes a submodule by accident.
func (c *Checkout) stage(ctx context.Context, w worktree) (*staged, error) {
	s := &staged{submodules: map[string]string{}}
	var err error
	if s.head, err = w.head(ctx); err != nil {
		return nil, err
	}
	if s.worktree, err = c.client.withIndexCopy(w, filepath.Join(w.gitDir, "index")); err != nil {
		return nil, err
	}
	s.requireFilters(ctx)
	if !exists(s.index()) && s.head != "" {
		if err := s.run(ctx, "read-tree", s.head); err != nil {
			return nil, err
		}
	}
	if err := s.run(ctx, "add", "--update"); err != nil {
		return nil, err
	}
	if err := s.readIndex(ctx); err != nil {
		return nil, err
	}
	if err := c.correctGitlinks(ctx, w, s); err != nil {
		return nil, err
	}
	if err := s.addUntracked(ctx); err != nil {
		return nil, err
	}
	s.tree, err = s.output(ctx, "write-tree")
	return s, err
}

func (s *staged) readIndex(ctx context.Context) error {
	entries, err := s.list(ctx, "ls-files", "-z", "--stage", "-v")
	for _, entry := range entries {
		info, path, _ := strings.Cut(entry, "\t")
		tag, info, _ := strings.Cut(info, " ")
		switch skipped := strings.EqualFold(tag, "S"); {
		case strings.HasPrefix(info, gitlinkMode):
			s.submodules[path] = strings.Fields(info)[1]
		// A skipped file that is absent is outside a sparse checkout.
		case tag == "h", skipped && exists(filepath.Join(s.dir, path)):
			s.flagged = append(s.flagged, path)
		}
	}
	return err
}

// correctGitlinks takes out those that are no submodule, which the model's own git add may have put in.
func (c *Checkout) correctGitlinks(ctx context.Context, w worktree, s *staged) error {
	if len(s.submodules) == 0 {
		return nil
	}
	start := s.head
	if w.dir == c.dir {
		start = c.base
	}
	declared, _ := s.list(ctx, "config", "-z", "--file", ".gitmodules", "--get-regexp", `\.path$`) // There may be no such file.
	for path, commit := range s.submodules {
		dir := filepath.Join(s.dir, path)
		original, _ := s.output(ctx, "ls-tree", start, "--", path) // Nor a first commit.
		isDeclared := slices.ContainsFunc(declared, func(setting string) bool { return strings.HasSuffix(setting, "\n"+path) })
		var err error
		switch recorded := w.resolve(ctx, ":0:"+path); {
		case !isDeclared && !strings.HasPrefix(original, gitlinkMode) && !isEmptyDir(dir):
			delete(s.submodules, path)
			err = s.updateIndex(ctx, []string{path}, "--force-remove")
		// A merge moves the pointer and not the submodule. Adding that would undo what was merged.
		case recorded != "" && recorded != commit && strings.Contains(original, commit) && !c.wasCheckedOut(ctx, dir, recorded):
			s.submodules[path] = recorded
			err = s.run(ctx, "update-index", "--cacheinfo", gitlinkMode, recorded, path)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (c *Checkout) wasCheckedOut(ctx context.Context, dir, commit string) bool {
	w, err := c.client.openWorktree(ctx, dir)
	return err == nil && slices.ContainsFunc(w.reflog(ctx, "HEAD"), func(entry reflogEntry) bool {
		return entry.commit == commit && !entry.isClone()
	})
}

// untracked lists a repository inside as its directory, with a final slash.
func (g command) untracked(ctx context.Context) ([]string, error) {
	return g.list(ctx, "ls-files", "-z", "--others", "--exclude-standard")
}

// addUntracked leaves linked worktrees out, and adds a repository that the model made as plain files: git would
// record only its head, which exists nowhere else. Git looks inside once the index has an entry there.
func (s *staged) addUntracked(ctx context.Context) error {
	var placeholders []string
	for {
		paths, err := s.untracked(ctx)
		if err != nil {
			return err
		}
		var files []string
		before := len(placeholders)
		for _, path := range paths {
			switch {
			case !strings.HasSuffix(path, "/"):
				files = append(files, path)
			case !slices.Contains(s.nested, path):
				s.nested = append(s.nested, path)
				if !s.isLinkedWorktree(path) {
					placeholders = append(placeholders, path+".trysail-placeholder")
				}
			case !s.isLinkedWorktree(path):
				return fmt.Errorf("cannot add the files of the repository in %s", path)
			}
		}
		if len(placeholders) == before {
			return errors.Join(s.updateIndex(ctx, files, "--add", "--replace"), s.updateIndex(ctx, placeholders, "--force-remove"))
		}
		if err := s.addEmpty(ctx, placeholders[before:]); err != nil {
			return err
		}
	}
}

func (s *staged) addEmpty(ctx context.Context, paths []string) error {
	empty, err := s.output(ctx, "hash-object", "--stdin")
	if err != nil {
		return err
	}
	entries := make([]string, len(paths))
	for i, path := range paths {
		entries[i] = "100644 " + empty + "\t" + path
	}
	return s.reading(nulTerminated(entries)).run(ctx, "update-index", "-z", "--index-info")
}

// isLinkedWorktree goes by the file that git keeps for each of them, which says where the main repository is.
func (w worktree) isLinkedWorktree(path string) bool {
	dir := filepath.Join(w.dir, path)
	gitDir, isLink := strings.CutPrefix(strings.TrimSpace(worktree{gitDir: dir}.readState(".git")), "gitdir: ")
	if !filepath.IsAbs(gitDir) {
		gitDir = filepath.Join(dir, gitDir)
	}
	return isLink && exists(filepath.Join(gitDir, "commondir"))
}

func (g command) updateIndex(ctx context.Context, paths []string, options ...string) error {
	if len(paths) == 0 {
		return nil
	}
	return g.reading(nulTerminated(paths)).run(ctx, slices.Concat([]string{"update-index"}, options, []string{"-z", "--stdin"})...)
}

func nulTerminated(items []string) string { return strings.Join(items, "\x00") + "\x00" }
