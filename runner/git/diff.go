package git

import (
	"context"
	"slices"
	"strings"
)

const (
	absentMode  = "000000"
	gitlinkMode = "160000"
)

// version is what a tree has at a path.
type version struct{ mode, object string }

func (v version) exists() bool { return v.mode != absentMode }

func (v version) isFile() bool { return strings.HasPrefix(v.mode, "100") }

// change is one path of a diff.
type change struct {
	// commit made the change. It is empty in a diff of two trees.
	commit string
	path   string
	// before has a version for each parent.
	before []version
	after  version
}

func pathsOf(changes []change) []string {
	paths := make([]string, len(changes))
	for i, change := range changes {
		paths[i] = change.path
	}
	slices.Sort(paths)
	return slices.Compact(paths)
}

func objectsOf(changes []change) []string {
	objects := make([]string, len(changes))
	for i, change := range changes {
		objects[i] = change.after.object
	}
	return objects
}

// treeOrEmpty lets the start of an empty repository be compared like any commit.
func (g command) treeOrEmpty(ctx context.Context, commit string) (string, error) {
	if commit != "" {
		return commit, nil
	}
	return g.output(ctx, "hash-object", "-t", "tree", "--stdin")
}

// diff compares two trees or commits. from may be empty.
func (g command) diff(ctx context.Context, from, to string) ([]change, error) {
	from, err := g.treeOrEmpty(ctx, from)
	if err != nil {
		return nil, err
	}
	return g.diffTree(ctx, from, to)
}

// changesIn returns what each commit changed. For a merge, that is what differs from all its parents.
func (g command) changesIn(ctx context.Context, commits []string) ([]change, error) {
	if len(commits) == 0 {
		return nil, nil
	}
	return g.reading(strings.Join(commits, "\n")+"\n").diffTree(ctx, "--stdin", "--root", "-c")
}

func (g command) diffTree(ctx context.Context, args ...string) ([]change, error) {
	items, err := g.list(ctx, append([]string{"diff-tree", "-r", "-z", "--raw", "--no-abbrev", "--no-renames", "--ignore-submodules=none"}, args...)...)
	var changes []change
	for commit := ""; len(items) > 0; items = items[1:] {
		// A change is a colon for each parent, the modes, the objects and a status. Its path is the next item.
		fields := strings.Fields(strings.TrimLeft(items[0], ":"))
		if !strings.HasPrefix(items[0], ":") || len(items) == 1 {
			commit = items[0]
			continue
		}
		versions := make([]version, len(fields)/2)
		for i := range versions {
			versions[i] = version{mode: fields[i], object: fields[len(versions)+i]}
		}
		items = items[1:]
		changes = append(changes, change{commit: commit, path: items[0], before: versions[:len(versions)-1], after: versions[len(versions)-1]})
	}
	return changes, err
}

// revList runs git rev-list on tip, without the history of the commits in except. One that is empty or missing is passed over.
func (g command) revList(ctx context.Context, tip string, except []string, options ...string) ([]string, error) {
	var input strings.Builder
	for _, commit := range except {
		if commit != "" {
			input.WriteString("^" + commit + "\n")
		}
	}
	output, err := g.reading(input.String()).output(ctx, slices.Concat([]string{"rev-list"}, options, []string{tip, "--ignore-missing", "--stdin"})...)
	return lines(output), err
}

func lines(text string) []string {
	return strings.FieldsFunc(text, func(r rune) bool { return r == '\n' })
}
