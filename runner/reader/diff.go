package reader

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"trysail.dev/trysail/runner/git"
)

func (r *repository) writeDiff(ctx context.Context, out io.Writer) error {
	return r.diff(ctx, out, git.BaseRef, "")
}

// diff compares the files with the commit start, and then each nested repository with what start has for it.
func (r *repository) diff(ctx context.Context, out io.Writer, start, prefix string) error {
	emptyTree, err := r.output(ctx, "hash-object", "-t", "tree", "--stdin")
	if err != nil {
		return err
	}
	base := cmp.Or(r.resolve(ctx, start+"^{commit}"), r.clonedCommit(ctx), r.forkPoint(ctx), emptyTree)
	paths, err := r.paths(ctx)
	if err != nil {
		return err
	}
	if err := r.trackNewFiles(ctx); err != nil {
		return err
	}
	if err := r.run(ctx, "", out, "diff-index", "--patch", "--binary", "--ignore-submodules=all", "--no-ext-diff", "--no-textconv",
		"--src-prefix=a/"+prefix, "--dst-prefix=b/"+prefix, renamesFor(prefix), base, "--"); err != nil {
		return err
	}
	return r.eachNested(ctx, paths, func(path string, nested *repository) error {
		return nested.diff(ctx, out, r.resolve(ctx, base+":"+path), prefix+path+"/")
	})
}

// renamesFor turns renames off in a nested repository: git leaves the prefix out of their names.
func renamesFor(prefix string) string {
	if prefix == "" {
		return "--find-renames"
	}
	return "--no-renames"
}

// detachedStart is how the reflog of a clone goes on when the Task's ref is a commit.
var detachedStart = regexp.MustCompile(`^checkout: moving from \S+ to ([0-9a-f]{40,64}|FETCH_HEAD)$`)

// clonedCommit is what a repository that has no base was checked out at, or "" if it is no clone.
func (r *repository) clonedCommit(ctx context.Context) (commit string) {
	entries := strings.Split(r.lookUp(ctx, "log", "--walk-reflogs", "--format=%H %gs", "HEAD", "--"), "\n")
	slices.Reverse(entries)
	for _, entry := range entries[:min(len(entries), 2)] {
		object, action, _ := strings.Cut(entry, " ")
		if !strings.HasPrefix(action, "clone: ") && !detachedStart.MatchString(action) {
			break
		}
		commit = object
	}
	return commit
}

// forkPoint is where the head left the server's branches. It serves a clone whose reflog has been expired.
func (r *repository) forkPoint(ctx context.Context) string {
	if r.resolve(ctx, "refs/remotes/origin/HEAD") == "" {
		return "" // a clone of an empty repository, whose only remote branches are those that the model pushed
	}
	return r.lookUp(ctx, append([]string{"merge-base", "HEAD"}, strings.Fields(r.lookUp(ctx, "rev-parse", "--remotes=origin"))...)...)
}

// trackNewFiles goes over to a copy of the index that lists the untracked files too, as empty, so that git reads each from disk.
func (r *repository) trackNewFiles(ctx context.Context) error {
	untracked, listErr := r.list(ctx, "ls-files", "-z", "--others", "--exclude-standard")
	emptyBlob, hashErr := r.output(ctx, "hash-object", "--stdin")
	index, pathErr := r.gitPath(ctx, "index")
	dir, dirErr := os.MkdirTemp(r.scratch, "index")
	if err := cmp.Or(listErr, hashErr, pathErr, dirErr); err != nil {
		return err
	}
	r.env["GIT_INDEX_FILE"] = filepath.Join(dir, "index")
	if err := copyIndex(index, r.env["GIT_INDEX_FILE"]); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	var entries strings.Builder
	for _, path := range untracked {
		if !strings.HasSuffix(path, "/") {
			fmt.Fprintf(&entries, "100644 %s\t%s\x00", emptyBlob, path)
		}
	}
	return r.run(ctx, entries.String(), io.Discard, "update-index", "-z", "--index-info")
}

// copyIndex keeps the time, by which git knows how far to trust an index.
func copyIndex(from, to string) error {
	info, err := os.Stat(from)
	if err != nil {
		return err
	}
	content, err := os.ReadFile(from)
	if err != nil {
		return err
	}
	return errors.Join(os.WriteFile(to, content, 0o600), os.Chtimes(to, info.ModTime(), info.ModTime()))
}
