package runner

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"trysail.dev/trysail/internal/route/routeenv"
)

// program is Claude Code as this turn starts it.
func (r *claudeRun) program() (program, error) {
	keys, piped, err := r.handOverKeys()
	if err != nil {
		return program{}, err
	}
	controls := controls(r.spec.Claude, r.env)
	env := r.env.With(keys).With(controls)
	// With either of these Claude Code keeps no transcript.
	delete(env, "CLAUDE_CODE_SKIP_PROMPT_HISTORY")
	delete(env, "CLAUDE_CODE_CHILD_SESSION")
	if os.Geteuid() == 0 {
		env["IS_SANDBOX"] = "1" // Or root may not bypass permissions.
	}
	settings, err := r.writeSettings(env, controls)
	if err != nil {
		return program{}, fmt.Errorf("writing Claude Code's settings: %w", err)
	}
	files, err := r.fileArguments()
	return program{
		argv: slices.Concat(r.launcher(), r.arguments(), []string{"--settings", settings}, files),
		dir:  r.volume.checkout(), env: env, stdin: r.opening.prompt, key: piped,
		stdout: r.read, stderr: r.stream.readError, check: r.check,
	}, err
}

func (p *pod) launcher() []string {
	if len(p.spec.Command) > 0 {
		return p.spec.Command
	}
	return []string{"claude"}
}

func (r *claudeRun) arguments() []string {
	claude := r.spec.Claude
	args := []string{
		"-p", "--output-format", "stream-json", "--verbose", "--include-partial-messages",
		"--json-schema", reportSchema, "--model", claude.Models[0],
	}
	if r.opening.resume {
		args = append(args, "--resume", claude.SessionID)
	} else {
		args = append(args, "--session-id", claude.SessionID)
	}
	if r.opening.resume && r.keys[routeenv.OAuthToken] != "" {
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
	if turns := r.limitsLeft().Turns; turns != nil {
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
		if err := replaceFile(path, []byte(content)); err != nil {
			return nil, err
		}
		args = append(args, "--"+flag+"="+path)
	}
	return args, nil
}
