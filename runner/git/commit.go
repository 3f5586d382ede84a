package git

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// Commit returns a commit of the working tree, on top of whatever the model has committed.
// It is earlier, the result of an earlier call, if that still holds the same work.
func (w *Work) Commit(ctx context.Context, message, earlier string) (string, error) {
	head := w.git.resolve(ctx, "HEAD")
	if err := w.stage(ctx, head); err != nil {
		return "", err
	}
	tree, err := w.git.output(ctx, "write-tree")
	if err != nil {
		return "", err
	}
	if head != "" && w.git.resolve(ctx, head+"^{tree}") == tree {
		return head, nil
	}
	if earlier != "" && w.git.resolve(ctx, earlier+"^{tree}") == tree && w.git.resolve(ctx, earlier+"^") == head {
		return w.git.resolve(ctx, earlier+"^{commit}"), nil
	}
	args := []string{"commit-tree", tree}
	if head != "" {
		args = append(args, "-p", head)
	}
	return w.git.reading(message).output(ctx, args...)
}

// stage does what git add --all does. That would start a git in each submodule, under the submodule's configuration.
func (w *Work) stage(ctx context.Context, head string) error {
	if _, err := os.Stat(filepath.Join(w.git.env["GIT_DIR"], "index")); err != nil && head != "" {
		if err := w.git.run(ctx, "read-tree", head); err != nil {
			return err
		}
	}
	if err := w.stageChanged(ctx, "D", "--force-remove"); err != nil {
		return err
	}
	if err := w.stageChanged(ctx, "d", "--add", "--remove", "--replace"); err != nil {
		return err
	}
	return w.stageNew(ctx)
}

func (w *Work) stageChanged(ctx context.Context, filter string, options ...string) error {
	paths, err := w.git.list(ctx, "diff-files", "-z", "--name-only", "--ignore-submodules=dirty", "--diff-filter="+filter)
	if err != nil {
		return err
	}
	return w.updateIndex(ctx, paths, options...)
}

// stageNew adds untracked files. A repository that the model made inside the checkout is added as plain files:
// git would record only its head, which exists nowhere else. Git looks inside once the index has an entry there.
func (w *Work) stageNew(ctx context.Context) error {
	var placeholders []string
	for {
		paths, err := w.git.list(ctx, "ls-files", "-z", "--others", "--exclude-standard")
		if err != nil {
			return err
		}
		nested := slices.IndexFunc(paths, func(path string) bool { return strings.HasSuffix(path, "/") })
		if nested < 0 {
			return errors.Join(w.updateIndex(ctx, paths, "--add", "--replace"), w.updateIndex(ctx, placeholders, "--force-remove"))
		}
		placeholder := paths[nested] + ".trysail-placeholder"
		if slices.Contains(placeholders, placeholder) {
			return fmt.Errorf("cannot add the files of the repository in %s", paths[nested])
		}
		empty, err := w.git.output(ctx, "hash-object", "--stdin")
		if err != nil {
			return err
		}
		if err := w.git.run(ctx, "update-index", "--add", "--cacheinfo", "100644,"+empty+","+placeholder); err != nil {
			return err
		}
		placeholders = append(placeholders, placeholder)
	}
}

func (w *Work) updateIndex(ctx context.Context, paths []string, options ...string) error {
	if len(paths) == 0 {
		return nil
	}
	args := slices.Concat([]string{"update-index"}, options, []string{"-z", "--stdin"})
	return w.git.reading(strings.Join(paths, "\x00")+"\x00").run(ctx, args...)
}
