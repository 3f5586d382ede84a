package reader

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"io"
	"io/fs"
	"maps"
	"os"
	"slices"
	"strings"

	"trysail.dev/trysail/internal/handoff"
)

// writeHistory sends a pack rather than a bundle, which cannot describe a shallow clone.
func (r *repository) writeHistory(ctx context.Context, out io.Writer) error {
	history, err := r.history(ctx)
	if err != nil {
		return err
	}
	if err := json.NewEncoder(out).Encode(history); err != nil {
		return err
	}
	// An empty line ends git's list, so the head, which may be empty, goes last.
	tips := append(slices.Collect(maps.Values(history.Refs)), history.Head)
	return r.run(ctx, strings.Join(tips, "\n")+"\n", out, "pack-objects", "--quiet", "--revs", "--delta-base-offset", "--stdout")
}

func (r *repository) history(ctx context.Context) (*handoff.History, error) {
	format, formatErr := r.output(ctx, "rev-parse", "--show-object-format")
	refs, refsErr := r.output(ctx, "for-each-ref", "--format=%(refname) %(objectname)", "refs/heads", "refs/stash")
	shallowPath, pathErr := r.gitPath(ctx, "shallow")
	if err := cmp.Or(formatErr, refsErr, pathErr); err != nil {
		return nil, err
	}
	shallow, err := os.ReadFile(shallowPath)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	history := &handoff.History{
		ObjectFormat: format, Branch: r.lookUp(ctx, "symbolic-ref", "--quiet", "HEAD"), Head: r.resolve(ctx, "HEAD"),
		Refs: map[string]string{}, Shallow: strings.Fields(string(shallow)),
	}
	for line := range strings.Lines(refs) {
		name, commit, _ := strings.Cut(strings.TrimSuffix(line, "\n"), " ")
		history.Refs[name] = commit
	}
	return history, nil
}
