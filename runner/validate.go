package runner

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"time"

	"github.com/tidwall/gjson"

	"trysail.dev/trysail/internal/handoff"
	"trysail.dev/trysail/internal/route/routeenv"
	"trysail.dev/trysail/runner/environ"
)

const (
	validationTimeout = time.Minute
	// settingsQuestion is answered without a prompt, and so without a request to the provider.
	settingsQuestion = `{"type":"control_request","request_id":"settings","request":{"subtype":"get_settings"}}` + "\n"
)

// validateSettings asks Claude Code what it makes of the profile's settings, since a run drops invalid ones silently.
// It returns the outcome of a run that must not start, or nil.
func (p *pod) validateSettings(ctx context.Context) *handoff.Outcome {
	if len(p.spec.Claude.Settings) == 0 {
		return nil
	}
	// A launcher could take the question for a prompt.
	claude := p.launcher()[0]
	if filepath.Base(claude) != "claude" {
		claude = "claude"
		if _, err := exec.LookPath(claude); err != nil {
			p.log.printf("the profile's settings cannot be validated: %v", err)
			return nil
		}
	}
	response, err := p.askAboutSettings(ctx, claude)
	if err != nil {
		return new(interrupted(ctx, ended(handoff.Crashed, fmt.Errorf("validating the profile's settings: %w", err))))
	}
	if response.Get("subtype").Str != "success" {
		p.log.printf("this Claude Code cannot validate the profile's settings: %s", response.Get("error").Str)
		return nil
	}
	if faults := settingsFaults(gjson.ParseBytes(p.spec.Claude.Settings), response.Get("response")); len(faults) > 0 {
		return &handoff.Outcome{End: handoff.InvalidSettings,
			Message: "Claude Code would discard settings of the profile's claude.settings: " + strings.Join(faults, "; ")}
	}
	return nil
}

// askAboutSettings runs Claude Code in a directory of its own, with no hook, route or credential.
func (p *pod) askAboutSettings(ctx context.Context, claude string) (response gjson.Result, err error) {
	dir, err := os.MkdirTemp(p.temp, "validate")
	if err != nil {
		return response, err
	}
	env := p.env.With(environ.Env{"CLAUDE_CONFIG_DIR": dir, "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1"})
	maps.DeleteFunc(env, func(name, _ string) bool { return routeenv.Common.IsSpecific(name) })
	pinned := filepath.Join(dir, "pinned.json")
	if err := errors.Join(
		replaceFile(filepath.Join(dir, "settings.json"), p.spec.Claude.Settings),
		pinnedSettings{Env: pinnedEnv(env, nil), CleanupPeriodDays: keepTranscriptsDays}.write(pinned),
	); err != nil {
		return response, err
	}
	ctx, cancel := context.WithTimeout(ctx, validationTimeout)
	defer cancel()
	var complaint string
	exit, err := program{
		argv: []string{claude, "-p", "--bare", "--input-format", "stream-json", "--output-format", "stream-json", "--verbose", "--settings", pinned},
		dir:  dir, env: env, stdin: settingsQuestion,
		stdout: func(line string) {
			if gjson.Get(line, "type").Str == "control_response" {
				response = gjson.Get(line, "response")
			}
		},
		stderr: func(line string) { complaint = latest(complaint, line) },
		check:  func(time.Time) *handoff.Outcome { return nil },
	}.supervise(ctx)
	if err == nil && !response.Exists() {
		err = errors.New(withCause(fmt.Sprintf("Claude Code %s without an answer", exit), complaint))
	}
	return response, err
}

func settingsFaults(given, response gjson.Result) (faults []string) {
	for _, fault := range response.Get("errors").Array() {
		if filepath.Base(fault.Get("file").Str) == "settings.json" {
			faults = append(faults, strings.TrimPrefix(fault.Get("path").Str+": "+fault.Get("message").Str, ": "))
		}
	}
	if len(faults) > 0 {
		return faults
	}
	// One bad rule or hook is left out with no error at all.
	kept := response.Get(`sources.#(source=="userSettings").settings`)
	for _, field := range []string{"permissions", "hooks"} {
		faults = append(faults, shortenedLists(field, given.Get(field), kept.Get(field))...)
	}
	return faults
}

func shortenedLists(path string, given, kept gjson.Result) (faults []string) {
	if given.IsArray() && len(kept.Array()) < len(given.Array()) {
		return []string{path + ": an entry is not valid"}
	}
	if given.IsArray() || given.IsObject() {
		given.ForEach(func(key, value gjson.Result) bool {
			faults = append(faults, shortenedLists(path+"."+key.String(), value, kept.Get(gjson.Escape(key.String())))...)
			return true
		})
	}
	return faults
}
