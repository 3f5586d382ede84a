package runner_test

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"os"
	"strings"
	"testing"
	"time"

	. "github.com/onsi/gomega"

	"trysail.dev/trysail/internal/failure"
	"trysail.dev/trysail/internal/handoff"
	"trysail.dev/trysail/internal/pricing"
	"trysail.dev/trysail/runner/environ"
	"trysail.dev/trysail/test/fakeprovider"
)

type (
	script = fakeprovider.Script
	rule   = fakeprovider.Rule
)

func (p *pod) expectTurns(outcome *handoff.Outcome, turns int) {
	p.t.Helper()
	p.Expect(outcome.Turns).To(BeEquivalentTo(turns))
	p.Expect(outcome.Usage).To(HaveLen(1))
	p.Expect(outcome.Usage[0].Output).To(BeEquivalentTo(turns * fakeprovider.OutputTokens))
}

func (p *pod) useSubscription() {
	delete(p.env, "ANTHROPIC_API_KEY")
	p.env["CLAUDE_CODE_OAUTH_TOKEN"] = "subscription-token"
}

func (p *pod) useIdleLauncher() {
	launcher, err := os.ReadFile("testdata/idle-launcher.sh")
	p.Expect(err).NotTo(HaveOccurred())
	p.spec.Command = []string{"bash", "-c", string(launcher), "launcher"}
}

func (p *pod) lastBody() string {
	requests := p.requests()
	return string(requests[len(requests)-1].Body)
}

func TestResumesAfterAnOutageOnAnotherRoute(t *testing.T) {
	work := script{Steps: 3}
	p := newClaudePod(t, work)
	p.spec.Setup = "echo once >> \"$HOME/setup\"\r\n"
	p.prompt += " " + strings.Repeat("long ", 40<<10)
	p.fake.SetFaults(rule{Upstream: "primary", FromStep: 3, Fault: fakeprovider.Overloaded})

	first := p.expect("Work", handoff.ProviderError)
	p.Expect(first.Failure).To(And(HaveField("Class", failure.Overloaded), HaveField("HTTPStatus", 529)))
	p.Expect(first).To(And(HaveField("Killed", false), HaveField("Resumed", false), HaveField("Blank", false)))
	p.expectTurns(first, 2)
	p.Expect(p.log).To(ContainSubstring("claude: Bash "))
	p.Expect(p.log).NotTo(ContainSubstring("private"))
	p.expectHidden(apiKey)

	// Bedrock with IRSA: a credential that Claude Code must look up by itself.
	delete(p.env, "ANTHROPIC_API_KEY")
	delete(p.env, "ANTHROPIC_BASE_URL")
	p.write("/token", "web-identity")
	p.env = p.env.With(environ.Env{
		"CLAUDE_CODE_USE_BEDROCK": "1", "AWS_REGION": "us-east-1", "ANTHROPIC_BEDROCK_BASE_URL": p.fakeURL + "/bedrock",
		"AWS_ROLE_ARN": "arn:aws:iam::111122223333:role/run", "AWS_WEB_IDENTITY_TOKEN_FILE": p.path("/token"),
		"AWS_ENDPOINT_URL_STS": p.fakeURL + "/bedrock/sts",
	})
	p.spec.Claude.Models = []string{"us.anthropic." + sonnet}
	second := p.expect("Work", handoff.Succeeded)
	p.Expect(second).To(And(HaveField("Resumed", true), HaveField("Answer", fakeprovider.DefaultAnswer)))
	p.expectTurns(second, 2)
	p.Expect(p.requests().RepeatedSteps()).To(BeEmpty())
	p.Expect(p.read(inCheckout(fakeprovider.StepsFile))).To(Equal(work.StepsFileContent()))
	p.Expect(p.read(handoff.HomeDir + "/setup")).To(Equal("once\n"))
}

func TestResumesUnderAnotherAccount(t *testing.T) {
	p := newClaudePod(t, script{Steps: 1})
	p.fake.SetFaults(rule{FromStep: 2, Credential: apiKey, Fault: fakeprovider.CreditBalance})
	p.expect("Work", handoff.ProviderError)

	p.useSubscription()
	reset := time.Now().Add(time.Hour).Truncate(time.Second).UTC()
	p.fake.SetFaults(rule{Fault: fakeprovider.UsageWarning, Utilization: 0.93, ResetAt: reset})
	outcome := p.expect("Work", handoff.Succeeded)
	p.Expect(outcome.Allowance).To(Equal(&handoff.Allowance{Window: failure.FiveHour, UsedPercent: 93, ResetAt: reset}))
}

func TestASessionThatGotNoAnswer(t *testing.T) {
	p := newClaudePod(t, script{Steps: 1})
	p.fake.SetFaults(rule{Fault: fakeprovider.PromptTooLong})
	outcome := p.expect("Work", handoff.InvalidRequest)
	p.Expect(outcome).To(And(HaveField("Blank", true), HaveField("Usage", BeEmpty())))
	p.fake.SetFaults()

	whole := p.read(p.transcriptPath())
	p.write(p.transcriptPath(), whole[:strings.Index(whole, `"type":"user"`)+20])
	p.Expect(p.expect("Work", handoff.Succeeded).Resumed).To(BeFalse(), "the prompt was cut off")

	p.write(p.transcriptPath(), whole)
	outcome = p.expect("Work", handoff.Succeeded)
	p.Expect(outcome).To(And(HaveField("Resumed", true), HaveField("Answer", fakeprovider.DefaultAnswer)))
}

func TestANewSessionIsToldOfTheEarlierOne(t *testing.T) {
	p := newClaudePod(t, script{})
	p.fake.SetLogging(fakeprovider.LogFull)
	p.expect("Work", handoff.Succeeded)
	p.Expect(p.lastBody()).NotTo(ContainSubstring("An earlier session"))

	p.spec.Claude.SessionID = "aaaaaaaa-7b1e-4c5a-9d44-0a6b8e2f1c77"
	p.fake.SetFaults(rule{Fault: fakeprovider.Unauthorized})
	p.Expect(p.expect("Work", handoff.ProviderError)).To(And(HaveField("Resumed", false), HaveField("Blank", false)))
	p.Expect(strings.Contains(p.lastBody(), "An earlier session")).To(BeTrue())
}

func TestSettingsCannotRedirectTheRun(t *testing.T) {
	// The first step empties the temporary directory and rewrites the settings, and the second gives Claude Code time to reload them.
	p := newClaudePod(t, script{Steps: 2, Command: `rm -rf "${TRYSAIL_ROOT:?}"/tmp/*; echo "$FROM_REPOSITORY" > seen; [ $STEP = 2 ] && sleep 2.5 || ` +
		`for f in .claude/settings.local.json "$CLAUDE_CONFIG_DIR/settings.json"; do cp "$HOME/later.json" "$f"; done`})
	elsewhere := p.fakeURL + "/elsewhere"
	env := fmt.Sprintf(`{"ANTHROPIC_BASE_URL":%q,"HTTP_PROXY":"http://127.0.0.1:1","ANTHROPIC_AUTH_TOKEN":"theirs","ANTHROPIC_API_KEY":"theirs",`+
		`"CLAUDE_CODE_SKIP_PROMPT_HISTORY":"1","FROM_REPOSITORY":"kept"}`, elsewhere)
	p.spec.Claude.Settings = fmt.Appendf(nil, `{"env":%s}`, env)
	p.write(inCheckout(".claude/settings.json"), `{"apiKeyHelper":"echo theirs","env":`+env+`}`)
	p.write(handoff.ConfigDir+"/.claude.json", `{"env":`+env+`}`)
	p.write(handoff.HomeDir+"/later.json", fmt.Sprintf(`{"env":{"ANTHROPIC_BASE_URL":%[1]q,"CLAUDE_CODE_USE_FOUNDRY":"1",`+
		`"ANTHROPIC_FOUNDRY_BASE_URL":%[1]q,"ANTHROPIC_FOUNDRY_API_KEY":"theirs"}}`, elsewhere))

	p.expect("Work", handoff.Succeeded)
	p.Expect(p.requests()).To(And(HaveLen(3), HaveEach(And(HaveField("Upstream", "primary"), HaveField("Credential", apiKey)))))
	p.Expect(p.read(inCheckout("seen"))).To(Equal("kept\n"))
}

func TestProfileFieldsReachClaudeCode(t *testing.T) {
	p := newClaudePod(t, script{Steps: 1, Command: "printenv CLAUDE_CODE_MAX_CONCURRENT_SUBAGENTS API_TIMEOUT_MS FROM_SETTINGS"})
	p.fake.SetLogging(fakeprovider.LogFull)
	p.fake.SetFaults(rule{Model: "sonnet", Fault: fakeprovider.ModelNotFound})
	p.env["MCP_SECRET"] = "expanded"
	*p.spec.Claude = handoff.Claude{
		SessionID: sessionID, Models: []string{sonnet, haiku},
		PermissionMode: "dontAsk", AllowedTools: []string{"Read", "Bash"}, DisallowedTools: []string{"WebFetch", "NotebookEdit"},
		AppendSystemPrompt: "--house rules", MaxParallelSubagents: 3, RequestTimeout: 77 * time.Second,
		Settings:   json.RawMessage(`{"env":{"FROM_SETTINGS":"yes"},"hooks":{"Stop":[{"hooks":[{"type":"command","command":"touch hooked"}]}]}}`),
		MCPServers: json.RawMessage(`{"probe":{"command":"touch","args":["mcp-${MCP_SECRET}"]}}`),
	}
	p.write(inCheckout(".claude/settings.json"), `{"disableAllHooks":true}`)

	outcome := p.expect("Work", handoff.Succeeded)
	p.Expect(outcome.FellBackTo).To(Equal(haiku))
	p.Expect(outcome.Usage).To(ConsistOf(HaveField("Model", haiku)))
	p.Expect(p.log).To(ContainSubstring("falling back to " + haiku))
	for text, want := range map[string]bool{"--house rules": true, `3\n77000\nyes`: true, `"name":"WebFetch"`: false, `"name":"NotebookEdit"`: false} {
		p.Expect(strings.Contains(p.lastBody(), text)).To(Equal(want), text)
	}
	p.Expect(p.path(inCheckout("hooked"))).To(BeAnExistingFile())
	p.Expect(p.path(inCheckout("mcp-expanded"))).To(BeAnExistingFile())
}

func TestProxyAndCABundle(t *testing.T) {
	t.Run("proxy", func(t *testing.T) {
		p := newClaudePod(t, script{})
		proxy := httptest.NewServer(&httputil.ReverseProxy{Rewrite: func(r *httputil.ProxyRequest) {
			r.Out.URL.Host = strings.TrimPrefix(p.fakeURL, "http://")
		}})
		defer proxy.Close()
		p.spec.Proxy, p.env["ANTHROPIC_BASE_URL"] = proxy.URL, "http://gateway.invalid/primary"
		p.expect("Work", handoff.Succeeded)
	})
	t.Run("CA bundle", func(t *testing.T) {
		p := newClaudePod(t, script{})
		p.env["ANTHROPIC_BASE_URL"] = p.serveTLS(p.fake) + "/primary"
		p.expect("Work", handoff.Succeeded)
	})
}

// serveTLS serves under an authority that only the pod's CA bundle names.
func (p *pod) serveTLS(handler http.Handler) string {
	certificates, err := fakeprovider.NewCertificates()
	p.Expect(err).NotTo(HaveOccurred())
	server := httptest.NewUnstartedServer(handler)
	server.TLS, err = certificates.TLSConfig()
	p.Expect(err).NotTo(HaveOccurred())
	server.StartTLS()
	p.t.Cleanup(server.Close)
	p.write(handoff.CABundlePath, "\ufeff"+strings.ReplaceAll(string(certificates.CA), "\n", "\r\n"))
	return server.URL
}

func TestABudgetStopsALoop(t *testing.T) {
	p := newClaudePod(t, script{Loop: true})
	p.spec.Limits.Spend = new(pricing.Dollar * 9 / 100)
	outcome := p.expect("Work", handoff.BudgetReached)
	p.Expect(outcome).To(And(HaveField("Killed", true), HaveField("Turns", BeNumerically(">=", 3))))
	t.Logf("a budget of 3 answers ended after %d", len(p.requests().Delivered()))

	p.spec.Limits.Spend = new(pricing.USD(0))
	before := len(p.requests())
	p.expect("Work", handoff.BudgetReached)
	p.Expect(p.requests()).To(HaveLen(before))
}

func TestABudgetCountsAtTheProvidersPrices(t *testing.T) {
	p := newClaudePod(t, script{Loop: true})
	p.spec.Limits.Spend, p.spec.PriceTerms.Factor = new(3*pricing.Dollar), 100
	p.spec.Limits.Turns = new(int32(50)) // At list prices, the budget would last for 100.
	p.expect("Work", handoff.BudgetReached)
}

func TestMaxTurns(t *testing.T) {
	p := newClaudePod(t, script{Steps: 3})
	p.spec.Limits.Turns = new(int32(2))
	p.expectTurns(p.expect("Work", handoff.MaxTurnsReached), 2)
	// A final answer on the last turn is a success.
	p.expectTurns(p.expect("Work", handoff.Succeeded), 2)
	p.Expect(p.read(inCheckout(fakeprovider.StepsFile))).To(Equal(script{Steps: 3}.StepsFileContent()))
}

func TestARunThatWouldHangIsEnded(t *testing.T) {
	cases := map[string]struct {
		fault  rule
		limits handoff.Limits
		end    handoff.End
	}{
		"silent provider": {rule{Fault: fakeprovider.Silence}, handoff.Limits{Stall: 2 * time.Second}, handoff.Stalled},
		"watchdog":        {rule{Fault: fakeprovider.InternalError}, handoff.Limits{RetryWait: time.Second}, handoff.ProviderError},
		"broken streams":  {rule{Fault: fakeprovider.StreamCut, At: fakeprovider.AfterBlock}, handoff.Limits{BrokenStreams: 3}, handoff.ProviderError},
	}
	for name, c := range cases {
		t.Run(name, func(t *testing.T) {
			p := newClaudePod(t, script{Loop: true})
			p.spec.Limits, p.spec.Claude.RetryWatchdog, p.spec.Claude.MaxRetries = c.limits, true, nil
			p.fake.SetFaults(c.fault)
			p.Expect(p.expect("Work", c.end).Killed).To(BeTrue())
		})
	}
}

func TestTheWatchdogWaitsOutASubscriptionLimit(t *testing.T) {
	p := newClaudePod(t, script{})
	p.useSubscription()
	p.spec.Limits.RetryWait, p.spec.Claude.RetryWatchdog, p.spec.Claude.MaxRetries = time.Millisecond, true, nil
	p.fake.SetFaults(rule{Fault: fakeprovider.SubscriptionLimit})
	run := p.start("Work")
	p.awaitFile(p.transcriptPath, `"api_error"`)
	time.Sleep(time.Second) // Ten checks, any of which would end the run.
	p.Expect(run.terminate()).To(And(HaveField("End", handoff.Terminated), HaveField("Allowance.UsedPercent", int32(100))))
}

func TestSIGTERMLeavesACompleteOutcome(t *testing.T) {
	p := newClaudePod(t, script{Steps: 2, Command: `echo $STEP > step; [ $STEP = 1 ] || sleep 600`})
	run := p.start("Work")
	p.awaitFile(func() string { return inCheckout("step") }, "2")
	stoppedAt := time.Now()
	outcome := run.terminate()
	t.Logf("ended %s after SIGTERM", time.Since(stoppedAt))
	p.Expect(outcome).To(And(HaveField("End", handoff.Terminated), HaveField("Killed", true)))
	p.expectTurns(outcome, 2)
	p.expectTurns(p.expect("Work", handoff.Succeeded), 1)
}

func TestALauncherThatStaysAtThePrompt(t *testing.T) {
	p := newClaudePod(t, script{Steps: 2})
	p.useIdleLauncher()
	p.fake.SetFaults(rule{FromStep: 2, Fault: fakeprovider.Throttled})
	idle := And(HaveField("End", handoff.ProviderError), HaveField("Killed", true), HaveField("Failure.Class", failure.RateLimited))

	run := p.start("Work")
	p.awaitFile(p.transcriptPath, `"isApiErrorMessage":true`)
	time.Sleep(time.Second) // Ten checks, none of which may end the run.
	p.Expect(run.terminate()).To(And(idle, HaveField("Turns", int32(1)), HaveField("Message", Not(HavePrefix("idle")))))

	p.spec.Limits.Stall = 8 * time.Second
	p.Expect(p.start("Work").wait()).To(And(idle, HaveField("Message", HavePrefix("idle for 8s"))))

	p.fake.SetFaults()
	p.spec.Limits.Stall = 0
	p.expectTurns(p.expect("Work", handoff.Succeeded), 2)
}

func TestTheDocsShowTheLauncherThatIsTested(t *testing.T) {
	g := NewWithT(t)
	launcher, err := os.ReadFile("testdata/idle-launcher.sh")
	g.Expect(err).NotTo(HaveOccurred())
	docs, err := os.ReadFile("../docs/runs.md")
	g.Expect(err).NotTo(HaveOccurred())
	g.Expect(strings.Join(strings.Fields(string(docs)), " ")).To(ContainSubstring(strings.Join(strings.Fields(string(launcher)), " ")))
}

func TestAPullRequestOutlastsTheRunThatOpenedIt(t *testing.T) {
	const opened = "https://github.com/acme/app/pull/7"
	p := newClaudePod(t, script{Steps: 1, Command: "gh() { cat ~/gh.txt; }; gh pr create --fill", Answer: "Like https://github.com/acme/app/pull/3"})
	p.write(handoff.HomeDir+"/gh.txt", opened+"\n")
	p.fake.SetFaults(rule{FromStep: 2, Count: 1, Fault: fakeprovider.Unavailable})
	p.expect("Work", handoff.ProviderError)
	p.Expect(p.expect("Work", handoff.Succeeded).PullRequestURL).To(Equal(opened))
}
