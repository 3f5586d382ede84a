package runner_test

import (
	"testing"

	. "github.com/onsi/gomega"

	"trysail.dev/trysail/internal/handoff"
	"trysail.dev/trysail/runner/environ"
	"trysail.dev/trysail/test/fakeprovider"
)

func TestKeysStayOutOfWhatIsStarted(t *testing.T) {
	const (
		key = "another-made-up-credential"
		// Each process's first environment, from the shell's up to the runner's.
		ancestors = `pid=$$; while [ $pid -gt 1 ]; do cat /proc/$pid/environ; pid=$(awk '/^PPid/{print $2}' /proc/$pid/status); done`
	)
	cases := map[string]struct {
		env      environ.Env
		launcher bool
		piped    bool
	}{
		"an API key":                  {env: environ.Env{"ANTHROPIC_API_KEY": key}, piped: true},
		"an API key and a launcher":   {env: environ.Env{"ANTHROPIC_API_KEY": key}, launcher: true, piped: true},
		"a subscription token":        {env: environ.Env{"CLAUDE_CODE_OAUTH_TOKEN": key}, piped: true},
		"a bearer token and a header": {env: environ.Env{"ANTHROPIC_AUTH_TOKEN": key, "PROVIDER_HEADER_0": key, "ANTHROPIC_CUSTOM_HEADERS": "X-Team: " + key}},
		"Foundry's key":               {env: environ.Env{"CLAUDE_CODE_USE_FOUNDRY": "1", "ANTHROPIC_FOUNDRY_API_KEY": key}},
		"Bedrock's token":             {env: environ.Env{"CLAUDE_CODE_USE_BEDROCK": "1", "AWS_REGION": "us-east-1", "AWS_BEARER_TOKEN_BEDROCK": key}},
	}
	for name, c := range cases {
		t.Run(name, func(t *testing.T) {
			look := "env > shell"
			if c.piped {
				look += "; " + ancestors + ` >> shell; cat "$TRYSAIL_ROOT"/tmp/*/pinned-settings.json > pinned`
			}
			p := newClaudePod(t, script{Steps: 1, Command: look})
			delete(p.env, "ANTHROPIC_API_KEY")
			p.env = p.env.With(c.env).With(environ.Env{"ANTHROPIC_FOUNDRY_BASE_URL": p.fakeURL + "/foundry", "ANTHROPIC_BEDROCK_BASE_URL": p.fakeURL + "/bedrock"})
			// Like a pod, it has no capability with which to read another process.
			p.wrapper = []string{"setpriv", "--bounding-set=-all", "--inh-caps=-all"}
			p.spec.Setup = `env > setup; cat /proc/$PPID/environ >> setup || true`
			p.write(inCheckout(".claude/settings.json"), `{"env":{"ANTHROPIC_API_KEY":"theirs","CLAUDE_CODE_OAUTH_TOKEN":"theirs"}}`)
			if c.launcher {
				p.useIdleLauncher()
			}

			p.expect("Work", handoff.Succeeded)
			p.Expect(p.fake.Requests(fakeprovider.Filter{Script: "script"})).To(HaveEach(HaveField("Credential", key)))
			p.Expect([]string{p.read(inCheckout("setup")), p.read(inCheckout("shell"))}).To(HaveEach(ContainSubstring("PATH=")))
			if c.piped {
				p.Expect(p.read(inCheckout("pinned"))).To(ContainSubstring("ANTHROPIC_API_KEY"))
			}
			p.expectHidden(key)
		})
	}
}

func TestAnotherProgramKeepsItsKeys(t *testing.T) {
	p := newPod(t)
	p.env["ANTHROPIC_API_KEY"], p.spec.Command = apiKey, bash(`[ "$ANTHROPIC_API_KEY" = `+apiKey+` ]`)
	p.expect("Work", handoff.Succeeded)
}
