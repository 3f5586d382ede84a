package runner_test

import (
	"bytes"
	"context"
	"io/fs"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	. "github.com/onsi/gomega"

	"trysail.dev/trysail/internal/handoff"
	"trysail.dev/trysail/runner"
	"trysail.dev/trysail/runner/environ"
	"trysail.dev/trysail/test/claudecode"
	"trysail.dev/trysail/test/fakeprovider"
)

const (
	sessionID = "3f0c1d52-7b1e-4c5a-9d44-0a6b8e2f1c77"
	sonnet    = "claude-sonnet-4-6"
	haiku     = "claude-haiku-4-5"
	apiKey    = "plain-looking-credential"
	patience  = 2 * time.Minute
)

// pod is a Task's volume, and the pods that run on it one after another.
type pod struct {
	*WithT
	t      *testing.T
	root   string
	spec   handoff.Spec
	prompt string
	env    environ.Env
	// attributes are those of the runner's process.
	attributes *syscall.SysProcAttr
	// wrapper is a command that executes the runner.
	wrapper []string

	fake    *fakeprovider.Server
	fakeURL string
	starts  int
	// log is what the last container printed.
	log string
}

func newPod(t *testing.T) *pod {
	t.Helper()
	t.Parallel()
	p := &pod{WithT: NewWithT(t), t: t, root: t.TempDir()}
	p.spec = handoff.Spec{Task: "team/demo", Git: handoff.Git{AuthorName: "Trysail", AuthorEmail: "trysail@localhost"}}
	p.env = environ.Env{runner.RootVariable: p.root, "PATH": "/usr/local/bin:/usr/bin:/bin"}
	p.makeMounts()
	return p
}

func (p *pod) makeMounts() {
	p.t.Helper()
	for _, dir := range []string{handoff.WorkspaceDir, handoff.ConfigDir, handoff.HomeDir, handoff.TempDir, filepath.Dir(handoff.OutcomePath)} {
		p.Expect(os.MkdirAll(p.path(dir), 0o755)).To(Succeed())
	}
}

// newClaudePod runs the real Claude Code on a script, through a gateway that is a fake of its own.
func newClaudePod(t *testing.T, script fakeprovider.Script) *pod {
	t.Helper()
	claude := claudecode.Path(t)
	p := newPod(t)
	p.fake = fakeprovider.New()
	server := httptest.NewServer(p.fake)
	t.Cleanup(server.Close)
	t.Cleanup(func() { p.fake.SetFaults() }) // Releases requests that hang.
	p.fakeURL = server.URL
	for _, variable := range claudecode.Env(t) {
		name, value, _ := strings.Cut(variable, "=")
		p.env[name] = value
	}
	p.env["PATH"] = filepath.Dir(claude) + ":" + p.env["PATH"]
	p.env["ANTHROPIC_BASE_URL"], p.env["ANTHROPIC_API_KEY"] = server.URL+"/primary", apiKey
	script.ID = "script"
	p.prompt = "--help $(touch /x) \"private\\wording\"\r\n" + script.Prompt()
	p.spec.Claude = &handoff.Claude{SessionID: sessionID, Models: []string{sonnet}, PermissionMode: "bypassPermissions", MaxRetries: new(int32(0))}
	return p
}

func (p *pod) path(inPod string) string { return filepath.Join(p.root, inPod) }

func inCheckout(name string) string { return filepath.Join(handoff.WorkspaceDir, "repo", name) }

func (p *pod) write(inPod, content string) {
	p.t.Helper()
	p.Expect(os.MkdirAll(filepath.Dir(p.path(inPod)), 0o755)).To(Succeed())
	p.Expect(os.WriteFile(p.path(inPod), []byte(content), 0o755)).To(Succeed())
}

func (p *pod) read(inPod string) string {
	content, _ := os.ReadFile(p.path(inPod))
	return string(content)
}

// container is a started runner.
type container struct {
	pod    *pod
	cmd    *exec.Cmd
	output *bytes.Buffer
}

func (p *pod) start(args ...string) *container {
	p.t.Helper()
	p.starts++
	p.spec.RunID = strconv.Itoa(p.starts)
	spec, err := p.spec.Encode()
	p.Expect(err).NotTo(HaveOccurred())
	p.write(handoff.SpecPath, string(spec))
	p.write(handoff.PromptPath, p.prompt)

	ctx, cancel := context.WithTimeout(p.t.Context(), patience)
	p.t.Cleanup(cancel)
	argv := slices.Concat(p.wrapper, []string{filepath.Join(programDir, "runner")}, args)
	c := &container{pod: p, cmd: exec.CommandContext(ctx, argv[0], argv[1:]...), output: &bytes.Buffer{}}
	c.cmd.Env, c.cmd.Stdout, c.cmd.Stderr = p.env.List(), c.output, c.output
	c.cmd.SysProcAttr = p.attributes
	c.cmd.Cancel = func() error { return c.cmd.Process.Signal(syscall.SIGTERM) }
	p.Expect(c.cmd.Start()).To(Succeed())
	return c
}

// wait returns the outcome, which the exit code must agree with.
func (c *container) wait() *handoff.Outcome {
	p := c.pod
	p.t.Helper()
	err := c.cmd.Wait()
	p.log = c.output.String()
	p.t.Logf("runner %s:\n%s", c.cmd.Args[len(c.cmd.Args)-1], p.log)
	outcome, decodeErr := handoff.DecodeOutcome(p.read(handoff.OutcomePath))
	p.Expect(decodeErr).NotTo(HaveOccurred())
	p.Expect(err == nil).To(Equal(outcome.End == handoff.Succeeded), "exit: %v", err)
	p.Expect(os.Remove(p.path(handoff.OutcomePath))).To(Succeed())
	return outcome
}

func (c *container) terminate() *handoff.Outcome {
	c.pod.t.Helper()
	c.pod.Expect(c.cmd.Process.Signal(syscall.SIGTERM)).To(Succeed())
	return c.wait()
}

// expect does one step, and checks how it ends.
func (p *pod) expect(step string, end handoff.End) *handoff.Outcome {
	p.t.Helper()
	outcome := p.start(step).wait()
	p.Expect(outcome.End).To(Equal(end), outcome.Message)
	return outcome
}

func (p *pod) requests() fakeprovider.Log { return p.fake.Requests(fakeprovider.Filter{}) }

func (p *pod) transcriptPath() string {
	paths, _ := fs.Glob(os.DirFS(p.root), strings.TrimPrefix(handoff.ConfigDir, "/")+"/projects/*/"+p.spec.Claude.SessionID+".jsonl")
	return strings.Join(paths, "")
}

func (p *pod) awaitFile(path func() string, content string) {
	p.t.Helper()
	p.Eventually(func() bool { return strings.Contains(p.read(path()), content) }, patience, 50*time.Millisecond).Should(BeTrue())
}

// expectHidden checks that a secret is in neither the log nor any file of the pod.
func (p *pod) expectHidden(secret string) {
	p.t.Helper()
	p.Expect(p.log).NotTo(ContainSubstring(secret))
	p.Expect(fs.WalkDir(os.DirFS(p.root), ".", func(path string, entry fs.DirEntry, err error) error {
		if err == nil && entry.Type().IsRegular() && strings.Contains(p.read(path), secret) {
			p.t.Errorf("%s holds the secret", path)
		}
		return err
	})).To(Succeed())
}
