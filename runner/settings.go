package runner

import (
	"encoding/json"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/tidwall/gjson"

	"trysail.dev/trysail/internal/handoff"
	"trysail.dev/trysail/internal/route/routeenv"
	"trysail.dev/trysail/runner/environ"
)

// The env of a settings file overrides Claude Code's own environment, and the repository, the profile and the model
// can each write one. So the runner pins what decides the route in a file that outranks them all.
//
// The profile's settings go in another file, since one invalid value makes Claude Code ignore a whole file.
// CLAUDE_CODE_PROVIDER_MANAGED_BY_HOST is no alternative: it turns off the AWS and Azure credential chains.

// transcriptVariables decide whether and where a transcript is kept.
var transcriptVariables = []string{"CLAUDE_CONFIG_DIR", "CLAUDE_CODE_SKIP_PROMPT_HISTORY"}

// pinnedSettings is the settings file that outranks all others.
type pinnedSettings struct {
	Env environ.Env `json:"env"`
	// CleanupPeriodDays keeps Claude Code from deleting the transcript of a Task that has waited long.
	CleanupPeriodDays int `json:"cleanupPeriodDays"`
	// DisableAllHooks keeps a repository from switching off the profile's hooks.
	DisableAllHooks *bool `json:"disableAllHooks,omitempty"`

	// Only the profile may name a program that supplies credentials.
	APIKeyHelper        string `json:"apiKeyHelper"`
	AWSAuthRefresh      string `json:"awsAuthRefresh"`
	AWSCredentialExport string `json:"awsCredentialExport"`
	GCPAuthRefresh      string `json:"gcpAuthRefresh"`
}

// writeSettings makes the profile's settings the user's, and returns the path of the pinned ones.
func (p *pod) writeSettings(env, controls environ.Env) (string, error) {
	config, profile := mounted(handoff.ConfigDir), p.spec.Claude.Settings
	if len(profile) == 0 {
		profile = []byte("{}")
	}
	if err := replaceFile(filepath.Join(config, "settings.json"), profile); err != nil {
		return "", err
	}
	named := variablesIn(
		filepath.Join(config, "settings.json"), filepath.Join(config, ".claude.json"),
		filepath.Join(p.volume.checkout(), ".claude", "settings.json"), filepath.Join(p.volume.checkout(), ".claude", "settings.local.json"),
	)
	setting := gjson.ParseBytes(profile).Get
	pinned := pinnedSettings{
		Env:               pinnedEnv(env, named).With(controls),
		CleanupPeriodDays: 36500,
		APIKeyHelper:      setting("apiKeyHelper").Str, AWSAuthRefresh: setting("awsAuthRefresh").Str,
		AWSCredentialExport: setting("awsCredentialExport").Str, GCPAuthRefresh: setting("gcpAuthRefresh").Str,
	}
	if setting("hooks").Exists() {
		pinned.DisableAllHooks = new(setting("disableAllHooks").Bool())
	}
	encoded, err := json.Marshal(pinned)
	if err != nil {
		return "", err
	}
	path := filepath.Join(p.temp, "pinned-settings.json")
	return path, os.WriteFile(path, encoded, 0o400)
}

// variablesIn returns the names in the env of settings files.
func variablesIn(paths ...string) []string {
	const maxSettingsBytes = 8 << 20
	var names []string
	for _, path := range paths {
		if info, err := os.Stat(path); err != nil || !info.Mode().IsRegular() || info.Size() > maxSettingsBytes {
			continue
		}
		content, _ := os.ReadFile(path) // What the runner cannot read, Claude Code cannot either.
		// Every key in the file is taken, so that no quirk of a JSON parser hides one.
		for _, match := range variableKey.FindAllSubmatch(content, -1) {
			names = append(names, gjson.ParseBytes(match[1]).Str)
		}
	}
	return names
}

var variableKey = regexp.MustCompile(`("[\w\\]+")\s*:`)

// pinnedEnv holds the route's variables at the values that they have in env. Endpoints are pinned even if no file sets
// them yet, because Claude Code reloads its settings while it runs. The rest are pinned once a file names them:
// a pin cannot unset, only blank, and the model's own tools might mind a blank.
func pinnedEnv(env environ.Env, named []string) environ.Env {
	sets := []routeenv.Variables{routeenv.Common}
	for flag, cloud := range routeenv.Clouds {
		if env[flag] != "" {
			sets = append(sets, cloud)
		}
	}
	names := slices.Clone(transcriptVariables)
	for _, proxy := range routeenv.Proxies {
		names = append(names, proxy, strings.ToLower(proxy))
	}
	for _, set := range sets {
		names = append(names, set.Endpoints...)
		names = append(names, slices.DeleteFunc(slices.Clone(named), func(name string) bool { return !set.Has(name) })...)
	}
	pins := environ.Env{}
	for _, name := range names {
		pins[name] = env[name]
	}
	return pins
}

// controls are the variables that carry the profile's fields, and what every unattended run needs.
func controls(claude *handoff.Claude) environ.Env {
	env := environ.Env{"DISABLE_AUTOUPDATER": "1"}
	if claude.MaxRetries != nil {
		env["CLAUDE_CODE_MAX_RETRIES"] = strconv.Itoa(int(*claude.MaxRetries))
	}
	if claude.RequestTimeout > 0 {
		env["API_TIMEOUT_MS"] = strconv.FormatInt(claude.RequestTimeout.Milliseconds(), 10)
	}
	if claude.MaxParallelSubagents > 0 {
		env["CLAUDE_CODE_MAX_CONCURRENT_SUBAGENTS"] = strconv.Itoa(int(claude.MaxParallelSubagents))
	}
	if claude.RetryWatchdog {
		env["CLAUDE_CODE_RETRY_WATCHDOG"] = "1"
	}
	return env
}
