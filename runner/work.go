package runner

import (
	"context"
	"errors"
	"fmt"
	"os"
	"strings"
	"time"

	"trysail.dev/trysail/internal/handoff"
	"trysail.dev/trysail/runner/environ"
)

// work runs the setup script if it is still due, then Claude Code or another program.
func (p *pod) work(ctx context.Context) handoff.Outcome {
	p.feed = p.startFeed() // Before the setup script, which may take longer than the agent waits.
	defer p.feed.Close()
	outcome := p.setUp(ctx)
	if outcome.End != handoff.Succeeded {
		// Another program leaves no sign of whether it has worked on the checkout.
		outcome.Blank = len(transcripts("*")) == 0 && (p.spec.Claude != nil || !p.volume.hasCheckout())
		return outcome
	}
	prompt, err := os.ReadFile(mounted(handoff.PromptPath))
	if err != nil {
		return ended(handoff.Crashed, err)
	}
	if p.spec.Claude == nil {
		p.log.printf("starting %s", p.spec.Command[0])
		return p.runPlain(ctx, p.spec.Command[0], p.spec.Command, string(prompt))
	}
	return p.runClaude(ctx, string(prompt), "")
}

func (p *pod) setUp(ctx context.Context) handoff.Outcome {
	if spent := nothingLeft(p.spec.Limits, time.Now()); spent != nil {
		return *spent
	}
	if p.spec.Git.URL != "" {
		if err := p.trustCheckout(ctx); err != nil {
			return interrupted(ctx, ended(handoff.CheckoutFailed, err))
		}
	}
	env, err := p.git().RunEnv()
	if err := errors.Join(err, os.MkdirAll(p.volume.checkout(), 0o775)); err != nil {
		return ended(handoff.Crashed, err)
	}
	p.env = env.With(environ.Env{"HOME": mounted(handoff.HomeDir), "CLAUDE_CONFIG_DIR": mounted(handoff.ConfigDir)})
	if p.spec.Ephemeral {
		p.log.printf("storage is ephemeral: this run starts over, and keeps no transcript")
	}
	if p.spec.Setup == "" || p.volume.read(setupDoneNote) != "" {
		return handoff.Outcome{End: handoff.Succeeded}
	}
	return p.runSetup(ctx)
}

func (p *pod) runSetup(ctx context.Context) handoff.Outcome {
	p.log.printf("running the setup script")
	script := strings.ReplaceAll(strings.TrimPrefix(p.spec.Setup, "\ufeff"), "\r\n", "\n")
	outcome := p.runPlain(ctx, "the setup script", []string{"bash", "-e", "-o", "pipefail", "-c", "--", script, "setup"}, "")
	switch outcome.End {
	case handoff.Succeeded:
		// The note must not outlast a power cut that the script's files do not.
		err := p.syncVolume()
		if err == nil {
			err = p.volume.write(setupDoneNote, p.spec.RunID)
		}
		if err != nil {
			return ended(handoff.SetupFailed, err)
		}
	case handoff.Crashed, handoff.Stalled:
		outcome.End = handoff.SetupFailed
	}
	return outcome
}

// runPlain runs a program that keeps no transcript: its output shows that it lives, and its exit code is the result.
func (p *pod) runPlain(ctx context.Context, name string, argv []string, stdin string) handoff.Outcome {
	limits, lastOutputAt, complaint := p.spec.Limits, time.Now(), ""
	show := func(line string) {
		lastOutputAt = time.Now()
		p.log.printf("| %s", line)
	}
	exit, err := program{
		argv: argv, dir: p.volume.checkout(), env: p.env, stdin: stdin,
		stdout: show,
		stderr: func(line string) { show(line); complaint = latest(complaint, line) },
		check: func(now time.Time) *handoff.Outcome {
			if limits.Stall > 0 && now.Sub(lastOutputAt) >= limits.Stall {
				return &handoff.Outcome{End: handoff.Stalled, Message: fmt.Sprintf("%s printed nothing for %s", name, limits.Stall)}
			}
			return pastDeadline(limits, now)
		},
	}.supervise(ctx)
	switch {
	case err != nil:
		return ended(handoff.Crashed, err)
	case exit.stopped != nil:
		exit.stopped.Killed = true
		return *exit.stopped
	case !exit.isClean():
		return handoff.Outcome{End: handoff.Crashed, Message: withCause(fmt.Sprintf("%s %s", name, exit), complaint)}
	}
	return handoff.Outcome{End: handoff.Succeeded}
}

// latest returns line, unless it is blank.
func latest(earlier, line string) string {
	if strings.TrimSpace(line) == "" {
		return earlier
	}
	return line
}

func withCause(message, cause string) string {
	if cause == "" {
		return message
	}
	return message + ": " + cause
}
