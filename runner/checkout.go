package runner

import (
	"cmp"
	"context"
	"errors"
	"os"

	"trysail.dev/trysail/internal/handoff"
)

// checkout clones the repository, unless an earlier run has.
func (p *pod) checkout(ctx context.Context) handoff.Outcome {
	if p.volume.hasCheckout() {
		p.log.printf("keeping the checkout of an earlier run")
		return handoff.Outcome{End: handoff.Succeeded}
	}
	outcome := p.withGit(ctx, handoff.CheckoutFailed, p.clone)
	outcome.Blank = true
	return outcome
}

// clone works beside the checkout's place, so that a clone which is cut short is never taken for one.
func (p *pod) clone(ctx context.Context) error {
	staging := p.volume.state("clone")
	if err := os.RemoveAll(staging); err != nil {
		return err
	}
	p.log.printf("cloning %s", p.spec.Git.URL)
	head, err := p.git().Clone(ctx, staging)
	if err != nil {
		return errors.Join(err, os.RemoveAll(staging))
	}
	p.log.printf("checked out %s", cmp.Or(head, "an empty repository"))
	return os.Rename(staging, p.volume.checkout())
}
