package runner

import (
	"cmp"
	"context"
	"fmt"
	"strings"
	"time"

	"trysail.dev/trysail/internal/handoff"
	"trysail.dev/trysail/runner/git"
)

// ephemeralPushWaits space out further attempts where no later pod could make them.
var ephemeralPushWaits = []time.Duration{time.Second, 2 * time.Second, 4 * time.Second, 8 * time.Second, 15 * time.Second}

// publish pushes the commit that passed the checks to the Task's branch.
func (p *pod) publish(ctx context.Context) handoff.Outcome {
	commit := cmp.Or(p.spec.Git.Commit, p.volume.read(checkedNote))
	outcome := p.withGit(ctx, handoff.PushFailed, func(ctx context.Context) error {
		work, err := p.git().Open(ctx, p.volume.checkout())
		if err != nil {
			return err
		}
		if commit == "" {
			if commit, err = work.Commit(ctx, p.commitMessage(), p.volume.read(commitNote)); err != nil {
				return err
			}
			// Noted before the push, so that a repeat pushes this commit and not a twin with a later date.
			if err := p.volume.write(commitNote, commit); err != nil {
				return err
			}
		}
		p.log.printf("pushing %s to %s", commit, p.spec.Git.Branch)
		return p.pushPatiently(ctx, work, commit)
	})
	if outcome.End == handoff.Succeeded {
		outcome.Commit = commit
	}
	return outcome
}

func (p *pod) commitMessage() string {
	_, name, _ := strings.Cut(p.spec.Task, "/")
	return fmt.Sprintf("Complete the Task %s\n\nTrysail-Task: %s\n", name, p.spec.Task)
}

func (p *pod) pushPatiently(ctx context.Context, work *git.Work, commit string) error {
	err := work.Push(ctx, commit)
	for _, wait := range ephemeralPushWaits {
		if err == nil || !p.spec.Ephemeral {
			break
		}
		p.log.printf("%v; trying again in %s", err, wait)
		select {
		case <-ctx.Done():
			return err
		case <-time.After(wait):
			err = work.Push(ctx, commit)
		}
	}
	return err
}
