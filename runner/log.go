package runner

import (
	"cmp"
	"fmt"
	"io"
	"regexp"
	"slices"
	"strings"
	"time"

	"trysail.dev/trysail/internal/handoff"
	"trysail.dev/trysail/internal/safetext"
	"trysail.dev/trysail/runner/environ"
)

const (
	maxLogEntryBytes = 4 << 10
	// minSecretBytes keeps a value such as "1" or "true" from being taken for a secret.
	minSecretBytes = 6
)

var secretName = regexp.MustCompile(`(?i)(KEY|TOKEN|PASSWORD)$|SECRET|^PROVIDER_HEADER_|^AWS_BEARER_|CUSTOM_HEADERS`)

// logger writes the run's log: for people, safe for a terminal, and free of credentials.
type logger struct {
	out io.Writer
	// secrets hides the values of the pod's own credentials, which may look like nothing in particular.
	secrets *strings.Replacer
}

func newLogger(out io.Writer, env environ.Env) *logger {
	var values, pairs []string
	for name, value := range env {
		if secretName.MatchString(name) {
			for line := range strings.Lines(value) {
				values = append(values, strings.TrimSpace(line))
			}
		}
	}
	slices.SortFunc(values, func(a, b string) int { return cmp.Compare(len(b), len(a)) })
	for _, value := range values {
		if len(value) >= minSecretBytes {
			pairs = append(pairs, value, "[redacted]")
		}
	}
	return &logger{out: out, secrets: strings.NewReplacer(pairs...)}
}

func (l *logger) redact(text string) string {
	// The first cut only bounds the work. It leaves room for a credential that a later cut would split.
	return safetext.Redact(l.secrets.Replace(safetext.Clip(text, 4*maxLogEntryBytes)))
}

// brief returns text as part of a line.
func (l *logger) brief(text string) string { return safetext.Clip(safetext.Line(l.redact(text)), 200) }

// printf indents an entry's further lines, so that none can pass for an entry of its own.
func (l *logger) printf(format string, args ...any) {
	text := safetext.Clip(safetext.Block(l.redact(fmt.Sprintf(format, args...))), maxLogEntryBytes)
	text = strings.ReplaceAll(strings.TrimRight(text, "\n"), "\n", "\n         ")
	_, _ = fmt.Fprintln(l.out, time.Now().UTC().Format(time.TimeOnly), text) // The run goes on without its log.
}

// conclude takes the pod's credentials out of the outcome, and logs it.
func (l *logger) conclude(outcome *handoff.Outcome) {
	outcome.Title = l.redact(outcome.Title)
	outcome.Message, outcome.Answer = l.redact(outcome.Message), l.redact(outcome.Answer)
	if outcome.Failure != nil {
		outcome.Failure.Message = l.redact(outcome.Failure.Message)
	}
	if outcome.Message == "" {
		l.printf("%s", outcome.End)
		return
	}
	l.printf("%s: %s", outcome.End, outcome.Message)
}
