package runner

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"trysail.dev/trysail/internal/handoff"
	"trysail.dev/trysail/internal/pricing"
	"trysail.dev/trysail/internal/transcript"
)

// claudeRun is one start of Claude Code.
type claudeRun struct {
	*pod
	opening  opening
	stream   stream
	guard    guard
	follower *transcript.Follower
	snapshot transcript.Snapshot
}

func (p *pod) runClaude(ctx context.Context, prompt string) handoff.Outcome {
	r := &claudeRun{pod: p, stream: stream{log: p.log, feed: p.feed}}
	claude, err := r.begin(prompt)
	if err != nil {
		return ended(handoff.Crashed, err)
	}
	verb := "starting"
	if r.opening.resume {
		verb = "resuming"
	}
	p.log.printf("%s session %s with %s", verb, p.spec.Claude.SessionID, p.spec.Claude.Models[0])
	exit, err := claude.supervise(ctx)
	// A flood of lines must not hold up the outcome.
	for more, until := true, time.Now().Add(termGrace); more && time.Now().Before(until); {
		more = r.poll()
	}
	if err != nil {
		return r.withProgress(ended(handoff.Crashed, err))
	}
	return r.withProgress(outcomeOf(exit, &r.stream, r.snapshot))
}

func (r *claudeRun) begin(prompt string) (program, error) {
	prices, err := pricing.Load([]byte(r.spec.Prices))
	if err != nil {
		return program{}, err
	}
	session := transcript.Session{Dir: mounted(handoff.ConfigDir), ID: r.spec.Claude.SessionID}
	if r.opening, err = openSession(session.ID, prompt); err != nil {
		return program{}, fmt.Errorf("looking for the session's transcript: %w", err)
	}
	mark, err := session.Begin()
	if err != nil {
		return program{}, err
	}
	r.follower = mark.Follow()
	r.feed.Begin(mark)
	r.poll() // For a run that cannot start, this tells whether earlier ones were answered.
	r.guard = guard{limits: r.spec.Limits, prices: prices, grewAt: time.Now()}

	env := r.env.With(controls(r.spec.Claude))
	// With either of these Claude Code keeps no transcript.
	delete(env, "CLAUDE_CODE_SKIP_PROMPT_HISTORY")
	delete(env, "CLAUDE_CODE_CHILD_SESSION")
	if os.Geteuid() == 0 {
		env["IS_SANDBOX"] = "1" // Or root may not bypass permissions.
	}
	settings, err := r.writeSettings(env, controls(r.spec.Claude))
	if err != nil {
		return program{}, fmt.Errorf("writing Claude Code's settings: %w", err)
	}
	files, err := r.fileArguments()
	return program{
		argv: slices.Concat(r.launcher(), r.arguments(), []string{"--settings", settings}, files),
		dir:  r.volume.checkout(), env: env, stdin: r.opening.prompt,
		stdout: r.stream.read, stderr: r.stream.readError, check: r.check,
	}, err
}

func (r *claudeRun) launcher() []string {
	if len(r.spec.Command) > 0 {
		return r.spec.Command
	}
	return []string{"claude"}
}

func (r *claudeRun) arguments() []string {
	claude := r.spec.Claude
	args := []string{"-p", "--output-format", "stream-json", "--verbose", "--include-partial-messages", "--model", claude.Models[0]}
	if r.opening.resume {
		args = append(args, "--resume", claude.SessionID)
	} else {
		args = append(args, "--session-id", claude.SessionID)
	}
	if r.opening.resume && r.env["CLAUDE_CODE_OAUTH_TOKEN"] != "" {
		// The session may have begun on another Provider.
		args = append(args, "--allow-account-switch")
	}
	// Users' text is joined to its flag, so that it is never read as another flag.
	add := func(flag string, values ...string) {
		for _, value := range values {
			if value != "" {
				args = append(args, flag+"="+value)
			}
		}
	}
	add("--fallback-model", strings.Join(claude.Models[1:], ","))
	add("--permission-mode", claude.PermissionMode)
	add("--allowedTools", claude.AllowedTools...)
	add("--disallowedTools", claude.DisallowedTools...)
	if turns := r.spec.Limits.Turns; turns != nil {
		add("--max-turns", fmt.Sprint(*turns))
	}
	return args
}

// fileArguments passes long text by file, out of reach of the limit on an argument and of the model's pkill -f.
func (r *claudeRun) fileArguments() ([]string, error) {
	files := [][2]string{{"append-system-prompt-file", r.spec.Claude.AppendSystemPrompt}}
	if servers := r.spec.Claude.MCPServers; len(servers) > 0 {
		files = append(files, [2]string{"mcp-config", `{"mcpServers":` + string(servers) + `}`})
	}
	var args []string
	for _, file := range files {
		flag, content := file[0], file[1]
		if content == "" {
			continue
		}
		path := filepath.Join(r.temp, flag)
		if err := os.WriteFile(path, []byte(content), 0o400); err != nil {
			return nil, err
		}
		args = append(args, "--"+flag+"="+path)
	}
	return args, nil
}

// poll reads on in the transcript, and reports whether there is more. While the transcript
// cannot be read the last snapshot stands, so the stall limit still ends the run.
func (r *claudeRun) poll() (more bool) {
	snapshot, err := r.follower.Poll()
	if err != nil {
		return false
	}
	r.snapshot = snapshot
	return snapshot.More
}

func (r *claudeRun) check(now time.Time) *handoff.Outcome {
	r.poll()
	return r.guard.check(now, r.snapshot, r.stream.result)
}

// withProgress adds what the run achieved, however it ended.
func (r *claudeRun) withProgress(outcome handoff.Outcome) handoff.Outcome {
	s := r.snapshot
	outcome.Resumed = r.opening.resume
	outcome.Blank = !s.EverAnswered && !s.More && !r.stream.answered && !r.opening.inherited
	outcome.Turns, outcome.LastAnswerAt, outcome.Usage = int32(s.Turns), s.LastAnswerAt, s.Usage
	outcome.Allowance = r.stream.allowance
	if s.Fallback != nil {
		outcome.FellBackTo = s.Fallback.To
	}
	// The run that opens a pull request may not be the one that finishes.
	outcome.PullRequestURL = cmp.Or(r.stream.pullRequest, r.volume.read(pullRequestNote))
	if r.stream.pullRequest != "" {
		if err := r.volume.write(pullRequestNote, r.stream.pullRequest); err != nil {
			r.log.printf("noting the pull request for later runs: %v", err)
		}
	}
	if s.Turns > 0 {
		r.log.printf("turns: %d, counted against budgets: $%s", s.Turns, r.guard.spent(s))
	}
	return outcome
}
