package runner_test

import (
	"net/http/httptest"
	"os/exec"
	"strings"
	"testing"

	. "github.com/onsi/gomega"

	"trysail.dev/trysail/internal/handoff"
	"trysail.dev/trysail/runner/environ"
	"trysail.dev/trysail/test/gitserver"
)

const (
	gitToken = "plain-looking-password"
	app      = "team/app"
	branch   = "work"
)

type files = map[string]string

// gitPod works on a private repository with two commits, of which the first has the tag v1.
type gitPod struct {
	*pod
	server *gitserver.Server
	url    string
}

func newGitPod(t *testing.T) *gitPod {
	t.Helper()
	return withRepository(newPod(t))
}

func withRepository(pod *pod) *gitPod {
	p, t := &gitPod{pod: pod}, pod.t
	t.Helper()
	var err error
	p.server, err = gitserver.New(t.TempDir())
	p.Expect(err).NotTo(HaveOccurred())
	server := httptest.NewServer(p.server)
	t.Cleanup(server.Close)
	p.url = server.URL
	p.create(app,
		gitserver.Commit{Files: files{"version": "1", ".gitignore": "*.log\n", "dir/file": "a", "becomes-dir": "a"}, Tag: "v1"},
		gitserver.Commit{Files: files{"version": "2"}})
	p.spec.Git.URL, p.spec.Git.Branch = gitserver.HTTPURL(p.url, app), branch
	p.spec.Git.Credentials = []handoff.GitCredential{{URLPrefix: p.url + "/git/team/", Username: "ci", SecretEnv: "TRYSAIL_GIT_SECRET_0"}}
	p.env["TRYSAIL_GIT_SECRET_0"] = gitToken + "\r\n"
	return p
}

func (p *gitPod) create(name string, commits ...gitserver.Commit) {
	p.t.Helper()
	repository := gitserver.Repository{Name: name, Private: true, Username: "ci", Password: gitToken, Commits: commits}
	p.Expect(p.server.Create(p.t.Context(), repository)).To(Succeed())
}

func (p *gitPod) commit(commit gitserver.Commit) string {
	p.t.Helper()
	hash, err := p.server.Commit(p.t.Context(), app, commit)
	p.Expect(err).NotTo(HaveOccurred())
	return hash
}

func (p *gitPod) head(ref string) string {
	hash, _ := p.server.Head(p.t.Context(), app, ref)
	return hash
}

// pushed is a file on the Task's branch, or "".
func (p *gitPod) pushed(path string) string {
	content, _ := p.server.File(p.t.Context(), app, branch, path)
	return content
}

// model runs a script where the model would.
func (p *gitPod) model(script string) {
	p.t.Helper()
	p.work(script, handoff.Succeeded)
}

// work also checks how the step ends, and hands the commit that passed, if any, to Publish.
func (p *gitPod) work(script string, end handoff.End) *handoff.Outcome {
	p.t.Helper()
	p.spec.Command = bash("set -e; " + script)
	outcome := p.expect("Work", end)
	p.spec.Git.Commit = outcome.Checked
	return outcome
}

// shell runs a script in the checkout, past the runner and its checks, and returns its output.
func (p *gitPod) shell(script string) string {
	p.t.Helper()
	var stderr strings.Builder
	cmd := exec.CommandContext(p.t.Context(), "bash", "-ec", script)
	cmd.Dir, cmd.Stderr = p.path(inCheckout("")), &stderr
	cmd.Env = p.env.With(environ.Env{
		"HOME": p.path(handoff.HomeDir), "GIT_CONFIG_NOSYSTEM": "1", "GIT_TERMINAL_PROMPT": "0",
		"GIT_AUTHOR_NAME": "Model", "GIT_COMMITTER_NAME": "Model", "EMAIL": "model@example.org",
	}).List()
	output, err := cmd.Output()
	p.Expect(err).NotTo(HaveOccurred(), stderr.String())
	return strings.TrimSpace(string(output))
}

// passChecks commits what a script does, and hands that commit to Publish.
func (p *gitPod) passChecks(script string) string {
	p.t.Helper()
	p.spec.Git.Commit = p.shell("{\n" + script + "\n} >&2; git add -A; git commit -q --allow-empty -m Work; git rev-parse HEAD")
	return p.spec.Git.Commit
}

func (p *gitPod) expectNoCredentialAt(repository string) {
	p.t.Helper()
	accesses, err := p.server.Accesses(p.t.Context(), repository)
	p.Expect(err).NotTo(HaveOccurred())
	p.Expect(accesses).NotTo(ContainElement(HaveField("Password", gitToken)))
}

func TestPushTakesAllTheWork(t *testing.T) {
	p := newGitPod(t)
	p.expect(handoff.CheckoutCommand, handoff.Succeeded)
	p.model(`echo own > own; git add own; git commit -qm "The model's own"
		printf 3 > version; rm -r dir becomes-dir; ln -s own dir; mkdir becomes-dir; printf b > becomes-dir/file
		printf ignored > a.log; printf wanted > b.log; git add -f b.log; printf odd > $'-odd *\nname'
		git init -q nested; printf inner > nested/file; printf ignored > nested/c.log`)
	p.expect("Publish", handoff.Succeeded)

	for path, content := range (files{
		"own": "own\n", "version": "3", "dir": "own", "becomes-dir/file": "b", "a.log": "", "b.log": "wanted",
		"-odd *\nname": "odd", "nested/file": "inner", "nested/c.log": "",
	}) {
		p.Expect(p.pushed(path)).To(Equal(content), path)
	}
	p.Expect(p.server.File(t.Context(), app, branch, "nested/.trysail-placeholder")).Error().To(HaveOccurred())
	log, err := p.server.Log(t.Context(), app, branch)
	p.Expect(err).NotTo(HaveOccurred())
	p.Expect(log[:2]).To(And(
		HaveExactElements(HaveField("Subject", "Complete the Task demo"), HaveField("Subject", "The model's own")),
		HaveEach(HaveField("AuthorEmail", "trysail@localhost"))))
}
