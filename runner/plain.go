package runner

import (
	"context"
	"fmt"
	"strings"
	"time"

	"trysail.dev/trysail/internal/handoff"
)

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
