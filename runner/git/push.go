package git

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"regexp"
	"strings"

	"trysail.dev/trysail/runner/environ"
)

var (
	// ErrBranchMoved means that the branch has commits that the work lacks.
	ErrBranchMoved = errors.New("the branch has commits that the work lacks, and is never force-pushed")
	// ErrProtected means that a push would change a protected path.
	ErrProtected = errors.New("the push would change protected paths")

	fullHash = regexp.MustCompile(`^([0-9a-f]{40}|[0-9a-f]{64})$`)
)

// Pusher pushes commits of a checkout. It only reads the checkout, and believes nothing in it that it has not hashed.
type Pusher struct {
	*bare
	// base is where the checkout says that the Task started.
	base string
}

// NewPusher prepares to push from a checkout.
func (c *Client) NewPusher(ctx context.Context, checkout string) (*Pusher, error) {
	view, err := c.view(ctx, checkout)
	if err != nil {
		return nil, err
	}
	b, err := c.openBare(ctx, checkout)
	return &Pusher{bare: b, base: view.resolve(ctx, BaseRef)}, err
}

// Push puts a commit on the Task's branch, never by force. It succeeds if the branch already holds the commit.
func (p *Pusher) Push(ctx context.Context, commit string) error {
	if !fullHash.MatchString(commit) || p.git.resolve(ctx, commit+"^{commit}") != commit {
		return fmt.Errorf("%w: it has no commit %q", ErrDamaged, commit)
	}
	if err := p.git.verify(ctx, "--objects", "--no-walk", commit); err != nil {
		return err
	}
	head, isPushed, err := p.compareBranch(ctx, commit)
	if err != nil || isPushed {
		return err
	}
	if err := p.prepare(ctx, commit, head); err != nil {
		return err
	}
	refusal := p.remote(ctx, "push", "--quiet", "--recurse-submodules=no", "--", p.url, commit+":"+branchPrefix+p.client.Spec.Branch)
	if refusal == nil {
		return nil
	}
	// Servers word a lost race in many ways, and a push can land though its answer is lost.
	if _, isPushed, err := p.compareBranch(ctx, commit); isPushed || errors.Is(err, ErrBranchMoved) {
		return err
	}
	return refusal
}

// compareBranch returns the head of the branch on the server, if there is one, and whether it holds the commit.
func (p *Pusher) compareBranch(ctx context.Context, commit string) (head string, isPushed bool, err error) {
	switch head, err = p.fetchBranch(ctx, commit); {
	case err != nil || head == "":
		return "", false, err
	case p.git.isAncestor(ctx, commit, head):
		return head, true, nil
	case !p.git.isAncestor(ctx, head, commit):
		return head, false, ErrBranchMoved
	}
	return head, false, nil
}

// prepare checks what the push would add to the server, and uploads its LFS objects.
func (p *Pusher) prepare(ctx context.Context, commit, head string) (err error) {
	if head == "" {
		if head, err = p.startOnServer(ctx, commit); err != nil {
			return err
		}
	}
	added := []string{commit}
	var start string
	if head != "" {
		start = p.mergeBase(ctx, head, commit)
	}
	if start != "" {
		added = append(added, "^"+start)
		// The server's side is hashed too: a forged commit or tree could pass the work off as the server's own.
		if err := cmp.Or(p.git.verify(ctx, head, "^"+start), p.git.verifyTrees(ctx, start)); err != nil {
			return err
		}
	}
	pointers, err := p.lfsPointers(ctx, added...)
	if err != nil {
		return err
	}
	if err := p.checkProtected(ctx, start, commit); err != nil {
		return err
	}
	return p.uploadLFS(ctx, commit, pointers)
}

// startOnServer returns a commit of the server that a new branch is measured against, or "" if the server has none.
func (p *Pusher) startOnServer(ctx context.Context, commit string) (string, error) {
	spec := &p.client.Spec
	if spec.Pushed != "" && p.git.isAncestor(ctx, spec.Pushed, commit) {
		return spec.Pushed, nil
	}
	// The Task's ref may have been deleted since, and an empty repository has no default branch.
	for _, ref := range []string{spec.Ref, "HEAD"} {
		if ref == "" {
			continue
		}
		head, err := p.fetchDownToBase(ctx, ref)
		if err == nil || !isUnknownRef(err) {
			return head, err
		}
	}
	return "", nil
}

// fetchDownToBase fetches a branch, tag or commit. A shallow clone goes step by step, so as not to get the whole history.
func (p *Pusher) fetchDownToBase(ctx context.Context, ref string) (head string, err error) {
	if commit := p.git.resolve(ctx, ref+"^{commit}"); commit != "" && strings.HasPrefix(commit, strings.ToLower(ref)) {
		return commit, nil
	}
	if !p.isShallow() {
		return p.fetch(ctx, ref)
	}
	for _, depth := range []int{1, 32, 1024, math.MaxInt32} {
		if head, err = p.fetch(ctx, ref, fmt.Sprint("--depth=", depth)); err != nil || p.git.isAncestor(ctx, p.base, head) {
			break
		}
	}
	return head, err
}

func isUnknownRef(err error) bool { return strings.Contains(err.Error(), "couldn't find remote ref") }

func (p *Pusher) checkProtected(ctx context.Context, start, commit string) error {
	// Git matches patterns only in a work tree, though it reads nothing there.
	git := command{dir: p.git.dir, env: p.git.env.With(environ.Env{"GIT_WORK_TREE": p.git.dir})}
	paths, err := p.client.protectedChanges(ctx, git, start, commit)
	if err != nil || len(paths) == 0 {
		return err
	}
	// They may have come with a merge. Only now is it worth fetching every branch to find out.
	upstream, err := p.fetchUpstream(ctx, commit)
	if err != nil {
		return err
	}
	if paths, err = p.client.protectedChanges(ctx, git, start, commit, upstream...); err != nil || len(paths) == 0 {
		return err
	}
	return fmt.Errorf("%w: %s", ErrProtected, strings.Join(paths, ", "))
}

// fetchUpstream returns the newest commits of the server's branches that a commit builds on.
func (p *Pusher) fetchUpstream(ctx context.Context, commit string) ([]string, error) {
	const heads = "--glob=refs/upstream"
	if err := p.remote(ctx, "fetch", "--quiet", "--no-tags", "--recurse-submodules=no", "--", p.url, "+refs/heads/*:refs/upstream/*"); err != nil {
		return nil, err
	}
	listed, err := p.git.output(ctx, "rev-list", "--boundary", commit, "--not", heads)
	if err != nil {
		return nil, err
	}
	var upstream []string
	for line := range strings.FieldsSeq(listed) {
		if boundary, ok := strings.CutPrefix(line, "-"); ok {
			upstream = append(upstream, boundary)
		}
	}
	switch {
	case listed == "":
		upstream = []string{commit}
	case len(upstream) == 0:
		return nil, nil
	}
	return upstream, cmp.Or(p.git.verify(ctx, heads), p.git.verifyTrees(ctx, upstream...))
}

// Merge returns a merge of a commit with the branch as Push last found it. It fails if they conflict.
func (p *Pusher) Merge(ctx context.Context, commit string) (string, error) {
	var output strings.Builder
	err := p.git.stream(ctx, &output, "merge-tree", "--write-tree", "--name-only", "--no-messages", commit, FetchedRef)
	tree, conflicts, _ := strings.Cut(strings.TrimSpace(output.String()), "\n")
	switch {
	case conflicts != "":
		return "", fmt.Errorf("the work conflicts with it in %s", strings.ReplaceAll(conflicts, "\n", ", "))
	case err != nil:
		return "", err
	}
	return p.git.output(ctx, "commit-tree", "-p", commit, "-p", FetchedRef, "-m", fmt.Sprintf("Merge branch '%s'", p.client.Spec.Branch), tree)
}
