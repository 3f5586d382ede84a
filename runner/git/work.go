package git

import (
	"context"
	"io/fs"
	"os"
	"strings"

	"trysail.dev/trysail/runner/environ"
)

// Work is a checkout, seen through a git directory of our own. That shares the checkout's objects and has
// copies of its head and index, but none of its configuration, hooks or attributes.
type Work struct {
	client *Client
	git    command
}

// Open prepares to read what is in a checkout. It changes nothing there but to add objects.
func (c *Client) Open(ctx context.Context, checkout string) (*Work, error) {
	b, err := c.openBare(ctx, checkout)
	if err != nil {
		return nil, err
	}
	b.writeThrough()
	splitIndexes, _ := fs.Glob(os.DirFS(b.theirs), "sharedindex.*") // Only a bad pattern fails.
	if err := b.copy(append(splitIndexes, "HEAD", "packed-refs", "index", BaseRef)...); err != nil {
		return nil, err
	}
	branch, _ := b.git.output(ctx, "symbolic-ref", "--quiet", "HEAD") // A detached head has none.
	if strings.HasPrefix(branch, branchPrefix) {
		if err := b.copy(branch); err != nil {
			return nil, err
		}
	}
	return &Work{client: c, git: command{dir: checkout, env: b.git.env.With(environ.Env{"GIT_WORK_TREE": checkout})}}, nil
}
