package git

import (
	"context"
	"fmt"
	"path/filepath"
)

// Lacks reports whether the last fetch found commits on the Task's branch that a revision does not lead to.
func (c *Checkout) Lacks(ctx context.Context, revision string) bool {
	return c.resolve(ctx, FetchedRef) != "" && !c.isAncestor(ctx, FetchedRef, revision)
}

// AdoptPushed moves HEAD to a commit that was made on top of it and pushed, as the first release did
// without telling the checkout. The files stay as they are.
func (c *Checkout) AdoptPushed(ctx context.Context, commit string) error {
	if commit == "" {
		return nil
	}
	wasPushed := commit == c.client.Spec.Pushed || c.isAncestor(ctx, commit, FetchedRef)
	if !wasPushed || c.resolve(ctx, commit+"^") != c.resolve(ctx, "HEAD") {
		return nil
	}
	return c.run(ctx, "reset", "--quiet", "--mixed", commit, "--")
}

// MergeFetched advances to the snapshot and merges those commits. If the model has to finish that, it returns a finding.
func (c *Checkout) MergeFetched(ctx context.Context, s *Snapshot) (findings []string, err error) {
	if err := c.Advance(ctx, s); err != nil {
		return nil, err
	}
	branch := c.client.Spec.Branch
	args := []string{"merge", "--quiet", "--ff", "--commit", "--no-squash", "--no-edit", "--no-autostash", "--no-gpg-sign", "--no-verify-signatures",
		"-m", "Merge what was pushed to " + branch}
	if c.base == "" {
		args = append(args, "--allow-unrelated-histories")
	}
	mergeErr := c.run(ctx, append(args, FetchedRef)...)
	if mergeErr == nil {
		return nil, c.followSubmodules(ctx, s)
	}
	conflicts, err := c.unmerged(ctx)
	if len(conflicts) > 0 {
		return []string{fmt.Sprintf("%s That is under way, and stopped at conflicts in %s. "+
			"Resolve them so that both sides' changes survive, then `git add` the files.", c.AskToMerge(), quoted(conflicts))}, err
	}
	return []string{fmt.Sprintf("%s That failed: %v", c.AskToMerge(), mergeErr)}, err
}

// AskToMerge is what to tell a model that has to merge those commits itself.
func (c *Checkout) AskToMerge() string {
	return fmt.Sprintf("Someone pushed to the branch %q meanwhile. Their commits have to be merged, with `git merge %s`.", c.client.Spec.Branch, FetchedRef)
}

// followSubmodules checks out the commits that a merge has moved submodules to. One that lacks its
// commit is emptied, since nothing can be fetched here, and its old files would pass for the new ones.
func (c *Checkout) followSubmodules(ctx context.Context, s *Snapshot) error {
	changes, err := c.diff(ctx, s.Commit, "HEAD")
	for _, change := range changes {
		dir := filepath.Join(c.dir, change.path)
		if change.after.mode != gitlinkMode || !exists(filepath.Join(dir, ".git")) {
			continue
		}
		submodule, err := c.client.openWorktree(ctx, dir)
		if err == nil && submodule.run(ctx, "checkout", "--quiet", "--detach", change.after.object, "--") != nil {
			err = c.run(ctx, "submodule", "deinit", "--force", "--", change.path)
		}
		if err != nil {
			return err
		}
	}
	return err
}
