package git

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"trysail.dev/trysail/runner/environ"
)

// protectedChanges returns the protected paths that differ between the commits from, which may be empty, and to.
// upstream are heads of the server's branches: a change that came in by merging their commits does not count.
func (c *Client) protectedChanges(ctx context.Context, g command, from, to string, upstream ...string) ([]string, error) {
	if len(c.Spec.ProtectedPaths) == 0 {
		return nil, nil
	}
	changes, err := g.diff(ctx, from, to)
	if err != nil {
		return nil, err
	}
	paths, err := c.matchProtected(ctx, g, changes)
	if err != nil || len(paths) == 0 {
		return nil, err
	}
	commits, err := g.revList(ctx, to, append(slices.Clone(upstream), from), "--boundary")
	if err != nil || len(commits) == 0 {
		return nil, err
	}
	for _, commit := range commits {
		merged, isUpstream := strings.CutPrefix(commit, "-")
		// Going back to a version older than from is a change like any other.
		if !isUpstream || g.isAncestor(ctx, merged, from) {
			continue
		}
		since, err := g.diff(ctx, merged, to)
		if err != nil {
			return nil, err
		}
		differing := pathsOf(since)
		paths = slices.DeleteFunc(paths, func(path string) bool {
			_, differs := slices.BinarySearch(differing, path)
			return !differs
		})
	}
	return paths, nil
}

// matchProtected has git match the patterns, against an index that holds only the changed paths.
func (c *Client) matchProtected(ctx context.Context, g command, changes []change) ([]string, error) {
	dir, err := os.MkdirTemp(c.Temp, "protected")
	if err != nil {
		return nil, err
	}
	patterns := filepath.Join(dir, "patterns")
	if err := os.WriteFile(patterns, []byte(strings.Join(c.Spec.ProtectedPaths, "\n")+"\n"), 0o600); err != nil {
		return nil, err
	}
	// One index cannot hold both a file and the directory that replaced it.
	entries := map[string][]byte{}
	for _, change := range changes {
		index, entry := "present", change.after
		if !entry.exists() {
			index, entry = "deleted", change.before[0]
		}
		entries[index] = fmt.Appendf(entries[index], "%s %s\t%s\x00", entry.mode, entry.object, change.path)
	}
	var paths []string
	for index, input := range entries {
		g.env = g.env.With(environ.Env{"GIT_INDEX_FILE": filepath.Join(dir, index)})
		if err := g.reading(string(input)).run(ctx, "update-index", "-z", "--index-info"); err != nil {
			return nil, err
		}
		matched, err := g.list(ctx, "ls-files", "-z", "--cached", "--ignored", "--exclude-from="+patterns)
		if err != nil {
			return nil, err
		}
		paths = append(paths, matched...)
	}
	slices.Sort(paths)
	return paths, nil
}
