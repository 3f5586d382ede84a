package runner

import (
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"strings"

	"trysail.dev/trysail/internal/handoff"
	"trysail.dev/trysail/internal/safetext"
)

const (
	// feedbackNote has findings, until the model has finished a turn on them.
	feedbackNote note = "feedback"
	// rejectedNote has the fingerprint of the work that those findings are about.
	rejectedNote note = "rejected"

	maxFindingsBytes = 12 << 10
	noRoundLeft      = "no round is left"
)

// verdict is the result of checking the work once.
type verdict struct {
	// findings are what the model has to mend, and summary is their gist.
	findings, summary string
	// stateBefore and stateAfter the check are fingerprints, which show whether a round changed anything.
	stateBefore, stateAfter string
	// aborted is set if the check came to no result.
	aborted *handoff.Outcome

	commit    string
	changes   *handoff.Changes
	noChanges bool
}

func (v verdict) hasPassed() bool { return v.findings == "" && v.aborted == nil }

func (v verdict) applyTo(outcome *handoff.Outcome) {
	switch outcome.Findings = v.findings; {
	case v.aborted != nil:
		outcome.End, outcome.Message = v.aborted.End, v.aborted.Message
	case v.findings != "":
		outcome.End, outcome.Message, outcome.Reported = handoff.CheckFailed, v.summary, ""
	default:
		outcome.Checked, outcome.Changes, outcome.NoChanges = v.commit, v.changes, v.noChanges
	}
}

func (v verdict) feedback() string {
	return v.findings + "\n\nMend this, and the work will be checked again. Then report on the whole task, not only on this."
}

// checkAlone is the Check step: it checks work that the model finished in an earlier run.
func (p *pod) checkAlone(ctx context.Context) handoff.Outcome {
	adoptOrphans()
	if refused := p.enterCheckout(ctx, handoff.CheckError); refused != nil {
		return *refused
	}
	outcome := handoff.Outcome{End: handoff.Succeeded, Reported: handoff.Done}
	found := p.check(ctx, p.volume.readReport())
	switch found.applyTo(&outcome); {
	case found.findings == "":
	case p.spec.Verify.Rounds > 0:
		outcome.End, outcome.Rounds = handoff.SentBack, 1
	default:
		outcome.Message += "; " + noRoundLeft
	}
	return outcome
}

// check judges the work, and leaves its verdict in the volume's notes.
func (p *pod) check(ctx context.Context, report workReport) verdict {
	var found verdict
	err := p.volume.remove(checkedNote)
	if err == nil {
		found, err = p.judge(ctx, p.commitMessage(report))
	}
	found.findings = safetext.Clip(p.withoutSecrets(found.findings), maxFindingsBytes)
	switch {
	case err != nil, found.aborted != nil:
	case found.findings != "":
		err = errors.Join(p.volume.write(rejectedNote, found.stateAfter), p.volume.write(feedbackNote, found.feedback()))
	case found.commit != "" && !found.noChanges:
		err = errors.Join(p.volume.remove(feedbackNote), p.volume.write(checkedNote, found.commit))
	default:
		err = p.volume.remove(feedbackNote)
	}
	if err != nil {
		return verdict{aborted: new(interrupted(ctx, ended(handoff.CheckError, err)))}
	}
	return found
}

func (p *pod) judge(ctx context.Context, message string) (verdict, error) {
	if leftovers, err := p.undoVerify(ctx); err != nil {
		return verdict{}, err
	} else if leftovers != "" {
		return p.rejected(nil, leftovers), nil
	}
	if p.spec.Git.URL == "" {
		return p.verifyInPlace(ctx), nil
	}
	if p.spec.Git.Branch != "" {
		return p.judgeForPush(ctx, message)
	}
	work, err := p.snapshot(ctx, message)
	switch {
	case ctx.Err() != nil:
		return verdict{}, ctx.Err()
	case err != nil:
		p.log.printf("going on without git: %v", err)
		return p.verifyInPlace(ctx), nil
	}
	return p.verifyAndMeasure(ctx, work)
}

func (p *pod) verifyAndMeasure(ctx context.Context, work *fixedWork) (found verdict, err error) {
	if found, err = p.verifySnapshot(ctx, work); err == nil && found.hasPassed() {
		found.changes, err = work.Changes(ctx, work.snapshot)
	}
	return found, err
}

func (p *pod) judgeForPush(ctx context.Context, message string) (verdict, error) {
	p.log.printf("checking the work")
	work, findings, err := p.inspect(ctx, message)
	if err != nil {
		return verdict{}, err
	}
	if len(findings) > 0 {
		return p.rejected(work, findings...), nil
	}
	found, err := p.verifyAndMeasure(ctx, work)
	if err != nil || !found.hasPassed() {
		return found, err
	}
	found.commit, found.noChanges = work.snapshot.Commit, work.IsBase(work.snapshot) && p.spec.Git.Pushed == ""
	p.log.printf("the work passed as %s", cmp.Or(found.commit, "an empty repository"))
	return found, work.Advance(ctx, work.snapshot)
}

// rejected is the verdict for findings about the checkout. work is nil if git could not commit it.
func (p *pod) rejected(work *fixedWork, findings ...string) verdict {
	text := "- " + strings.Join(findings, "\n- ")
	p.log.printf("%s", text)
	state := fmt.Sprintf("%x", sha256.Sum256([]byte(text)))
	if work != nil {
		state += work.snapshot.Fingerprint()
	}
	gist, _, _ := strings.Cut(findings[0], ". ")
	return verdict{findings: text, summary: "the work cannot be pushed: " + strings.TrimSuffix(gist, "."), stateBefore: state, stateAfter: state}
}
