package git

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"trysail.dev/trysail/runner/environ"
)

// Work is a checkout, seen through a git directory of our own. That shares the checkout's objects and has
// copies of its head and index, but none of its configuration, hooks or attributes.
type Work struct {
	client *Client
	git    command
}

// Open prepares to commit and push what is in a checkout. It changes nothing there but to add objects.
func (c *Client) Open(ctx context.Context, checkout string) (*Work, error) {
	theirs := filepath.Join(checkout, ".git")
	for _, dir := range []string{checkout, theirs} {
		if info, err := os.Lstat(dir); err != nil || !info.IsDir() {
			return nil, fmt.Errorf("the checkout is gone: %s is not a directory", dir)
		}
	}
	root, err := os.OpenRoot(theirs)
	if err != nil {
		return nil, err
	}
	defer func() { _ = root.Close() }()
	ours, err := os.MkdirTemp(c.Temp, "git")
	if err != nil {
		return nil, err
	}
	if err := c.initLike(ctx, root, ours); err != nil {
		return nil, err
	}
	git := c.in(checkout)
	git.env = git.env.With(environ.Env{"GIT_DIR": ours, "GIT_WORK_TREE": checkout, "GIT_OBJECT_DIRECTORY": filepath.Join(theirs, "objects")})
	return &Work{client: c, git: git}, nil
}

func (c *Client) initLike(ctx context.Context, theirs *os.Root, ours string) error {
	if err := copyFile(theirs, "config", filepath.Join(ours, "their-config")); err != nil {
		return err
	}
	format, _ := c.in(ours).output(ctx, "config", "--file", "their-config", "--no-includes", "extensions.objectFormat")
	if format != "sha256" {
		format = "sha1"
	}
	if err := c.in(ours).run(ctx, "init", "--quiet", "--bare", "--template=", "--object-format="+format); err != nil {
		return err
	}
	splitIndexes, _ := fs.Glob(theirs.FS(), "sharedindex.*") // Only a bad pattern fails.
	for _, name := range append([]string{"HEAD", "packed-refs", "shallow", "index"}, splitIndexes...) {
		if err := copyFile(theirs, name, filepath.Join(ours, name)); err != nil {
			return err
		}
	}
	branch, _ := c.in(ours).output(ctx, "--git-dir=.", "symbolic-ref", "--quiet", "HEAD") // A detached head has none.
	if !strings.HasPrefix(branch, branchPrefix) {
		return nil
	}
	return copyFile(theirs, branch, filepath.Join(ours, branch))
}

// copyFile copies a file if it exists. It keeps the time, by which git knows how far to trust an index.
func copyFile(from *os.Root, name, to string) error {
	info, err := from.Lstat(name)
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return nil
	case err != nil:
		return err
	case !info.Mode().IsRegular():
		return fmt.Errorf(".git/%s is not a regular file", name)
	}
	source, err := from.Open(name)
	if err != nil {
		return err
	}
	defer func() { _ = source.Close() }()
	if err := os.MkdirAll(filepath.Dir(to), 0o700); err != nil {
		return err
	}
	target, err := os.Create(to)
	if err != nil {
		return err
	}
	_, err = io.Copy(target, source)
	return errors.Join(err, target.Close(), os.Chtimes(to, info.ModTime(), info.ModTime()))
}
