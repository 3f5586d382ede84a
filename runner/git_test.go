package runner_test

import (
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"strings"
	"testing"
	"time"

	. "github.com/onsi/gomega"

	"trysail.dev/trysail/internal/handoff"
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
	p := &gitPod{pod: newPod(t)}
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
	p.spec.Command = bash("set -e; " + script)
	p.expect("Work", handoff.Succeeded)
}

func (p *gitPod) expectNoCredentialAt(repository string) {
	p.t.Helper()
	accesses, err := p.server.Accesses(p.t.Context(), repository)
	p.Expect(err).NotTo(HaveOccurred())
	p.Expect(accesses).NotTo(ContainElement(HaveField("Password", gitToken)))
}

func TestCheckoutStartsAtTheRef(t *testing.T) {
	cases := map[string]struct {
		ref     func(*gitPod) string
		depth   int32
		version string
	}{
		"default branch":     {func(*gitPod) string { return "" }, 0, "2"},
		"shallow":            {func(*gitPod) string { return "" }, 1, "2"},
		"tag":                {func(*gitPod) string { return "v1" }, 1, "1"},
		"commit":             {func(p *gitPod) string { return p.head("v1") }, 1, "1"},
		"abbreviated commit": {func(p *gitPod) string { return p.head("v1")[:9] }, 0, "1"},
		"branch with shell syntax": {func(p *gitPod) string {
			p.commit(gitserver.Commit{Branch: "$(false);'x", Files: files{"version": "3"}})
			return "$(false);'x"
		}, 0, "3"},
		"the Task's own branch": {func(p *gitPod) string {
			p.commit(gitserver.Commit{Branch: branch, Files: files{"version": "4"}})
			return ""
		}, 1, "4"},
	}
	for name, c := range cases {
		t.Run(name, func(t *testing.T) {
			p := newGitPod(t)
			p.spec.Git.Ref, p.spec.Git.Depth = c.ref(p), c.depth
			p.expect(handoff.CheckoutCommand, handoff.Succeeded)
			p.expectHidden(gitToken)
			p.Expect(p.read(inCheckout(".git/HEAD"))).To(Equal("ref: refs/heads/work\n"))
			isShallow := p.read(inCheckout(".git/shallow")) != ""
			p.Expect(isShallow).To(Equal(c.depth > 0))
			p.write(inCheckout("new"), "work")
			p.expect(handoff.CheckoutCommand, handoff.Succeeded) // Never over existing work.

			p.Expect(p.expect("Publish", handoff.Succeeded).Commit).To(Equal(p.head(branch)))
			p.expectHidden(gitToken)
			p.Expect([]string{p.pushed("version"), p.pushed("new")}).To(Equal([]string{c.version, "work"}))
		})
	}
}

func TestCheckoutSaysWhyItFails(t *testing.T) {
	cases := map[string]struct {
		change  func(*gitPod)
		message string
	}{
		"unknown ref":    {func(p *gitPod) { p.spec.Git.Ref = "nope" }, `no branch, tag or commit "nope"`},
		"option as ref":  {func(p *gitPod) { p.spec.Git.Ref = "--upload-pack=true" }, "no branch, tag or commit"},
		"option as URL":  {func(p *gitPod) { p.spec.Git.URL = "--upload-pack=true" }, "not an HTTP URL"},
		"invalid branch": {func(p *gitPod) { p.spec.Git.Branch = "a..b" }, "not a valid branch name"},
		"wrong token":    {func(p *gitPod) { p.env["TRYSAIL_GIT_SECRET_0"] = "wrong" }, "Authentication failed"},
		"no credential":  {func(p *gitPod) { p.spec.Git.Credentials = nil }, "needs a credential"},
		"the branch could only be forced": {func(p *gitPod) {
			p.commit(gitserver.Commit{Branch: branch, Files: files{"theirs": "x"}})
			p.spec.Git.Ref = "main"
		}, "never force-pushed"},
	}
	for name, c := range cases {
		t.Run(name, func(t *testing.T) {
			p := newGitPod(t)
			c.change(p)
			p.Expect(p.expect(handoff.CheckoutCommand, handoff.CheckoutFailed)).To(And(HaveField("Message", ContainSubstring(c.message)), HaveField("Blank", true)))
			p.Expect(p.path(inCheckout(""))).NotTo(BeAnExistingFile())
		})
	}
}

func TestACredentialStaysBelowItsPrefix(t *testing.T) {
	const outside = "team-b/app"
	cases := map[string]func(*gitPod){
		"a longer name": func(p *gitPod) { p.spec.Git.URL = gitserver.HTTPURL(p.url, outside) },
		"dot segments":  func(p *gitPod) { p.spec.Git.URL = gitserver.HTTPURL(p.url, "team/../"+outside) },
		"a submodule": func(p *gitPod) {
			p.commit(gitserver.Commit{Submodules: files{"lib": outside}})
			p.spec.Git.Submodules = true
		},
		"a redirect": func(p *gitPod) {
			redirector := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
				if _, _, ok := r.BasicAuth(); !ok {
					w.Header().Set("WWW-Authenticate", "Basic realm=git")
					w.WriteHeader(http.StatusUnauthorized)
				} else if moved := strings.Replace(r.RequestURI, app, outside, 1); moved != r.RequestURI {
					http.Redirect(w, r, moved, http.StatusFound)
				} else {
					p.server.ServeHTTP(w, r)
				}
			}))
			p.t.Cleanup(redirector.Close)
			p.spec.Git.URL, p.spec.Git.Credentials[0].URLPrefix = gitserver.HTTPURL(redirector.URL, app), redirector.URL+"/git/team"
		},
	}
	for name, aim := range cases {
		t.Run(name, func(t *testing.T) {
			p := newGitPod(t)
			p.create(outside)
			aim(p)
			p.expect(handoff.CheckoutCommand, handoff.CheckoutFailed)
			p.expectNoCredentialAt(outside)
		})
	}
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

func TestPushIgnoresWhatTheModelConfigured(t *testing.T) {
	p := newGitPod(t)
	p.create("team/deep")
	p.create("team/lib", gitserver.Commit{Files: files{"file": "lib"}, Submodules: files{"deep": "team/deep"}})
	p.create("elsewhere")
	p.commit(gitserver.Commit{Submodules: files{"lib": "team/lib"}})
	p.spec.Git.Submodules = true
	p.expect(handoff.CheckoutCommand, handoff.Succeeded)
	p.Expect(p.path(inCheckout("lib/deep/README.md"))).To(BeAnExistingFile())

	p.write(handoff.HomeDir+"/trap", "#!/bin/sh\ntouch "+p.path("/trapped")+"\n")
	p.env["ELSEWHERE"], p.env["URL"] = gitserver.HTTPURL(p.url, "elsewhere"), p.spec.Git.URL
	p.model(`echo '* filter=trap' | tee .gitattributes > lib/.gitattributes; echo changed | tee version > lib/file
		mkdir -p .git/hooks bin; cp ~/trap bin/git
		for hook in pre-commit pre-push reference-transaction post-index-change; do cp ~/trap .git/hooks/$hook; done
		for config in "git config" "git config --global" "git -C lib config"; do
			$config url.$ELSEWHERE.insteadOf $URL
			for key in filter.trap.clean credential.helper core.fsmonitor; do $config $key ~/trap; done
		done`)
	p.env["HOME"], p.env["PATH"] = p.path(handoff.HomeDir), p.path(inCheckout("bin"))+":"+p.env["PATH"]
	p.expect("Publish", handoff.Succeeded)
	p.Expect(p.pushed("version")).To(Equal("changed\n"))
	p.Expect(p.path("/trapped")).NotTo(BeAnExistingFile())
	p.Expect(p.server.Accesses(t.Context(), "elsewhere")).To(BeEmpty())
}

func TestPushIsSafeToRepeat(t *testing.T) {
	p := newGitPod(t)
	p.expect(handoff.CheckoutCommand, handoff.Succeeded)
	p.write(inCheckout("new"), "work")
	p.Expect(p.server.FailPushes(t.Context(), app, true)).To(Succeed())
	p.Expect(p.expect("Publish", handoff.PushFailed).Commit).To(BeEmpty())
	p.Expect(p.server.FailPushes(t.Context(), app, false)).To(Succeed())

	commit := p.expect("Publish", handoff.Succeeded).Commit
	time.Sleep(time.Second) // A new commit would have a new date.
	p.Expect(p.expect("Publish", handoff.Succeeded).Commit).To(Equal(commit))

	theirs := p.commit(gitserver.Commit{Branch: branch, Files: files{"theirs": "x"}})
	p.Expect(p.expect("Publish", handoff.Succeeded).Commit).To(Equal(commit), "the branch holds the commit")

	p.write(inCheckout("new"), "more work")
	p.Expect(p.expect("Publish", handoff.PushFailed).Message).To(ContainSubstring("never force-pushed"))
	p.Expect(p.head(branch)).To(Equal(theirs))
}

func TestPushWithNothingNewMakesNoCommit(t *testing.T) {
	p := newGitPod(t)
	p.spec.Git.URL = gitserver.HTTPURL(p.serveTLS(p.server), app)
	p.spec.Git.Credentials[0].URLPrefix = p.spec.Git.URL
	p.expect(handoff.CheckoutCommand, handoff.Succeeded)
	p.Expect(p.expect("Publish", handoff.Succeeded).Commit).To(And(Equal(p.head("main")), Equal(p.head(branch))))
}

func TestPushRefusesALinkInPlaceOfTheCheckout(t *testing.T) {
	p := newGitPod(t)
	p.expect(handoff.CheckoutCommand, handoff.Succeeded)
	p.Expect(os.Rename(p.path(inCheckout("")), p.path("/moved"))).To(Succeed())
	p.Expect(os.Symlink(p.path("/moved"), p.path(inCheckout("")))).To(Succeed())
	p.Expect(p.expect("Publish", handoff.PushFailed).Message).To(ContainSubstring("not a directory"))
}

func TestAnEphemeralPushTriesAgain(t *testing.T) {
	p := newGitPod(t)
	p.spec.Ephemeral = true
	p.expect(handoff.CheckoutCommand, handoff.Succeeded)
	p.Expect(p.server.FailPushes(t.Context(), app, true)).To(Succeed())
	push := p.start("Publish")
	p.Eventually(func() ([]gitserver.Access, error) { return p.server.Accesses(t.Context(), app) }, patience).
		Should(ContainElement(HaveField("Status", http.StatusServiceUnavailable)))
	p.Expect(p.server.FailPushes(t.Context(), app, false)).To(Succeed())
	p.Expect(push.wait().End).To(Equal(handoff.Succeeded))
}

func TestOnlyASharedCredentialReachesTheModel(t *testing.T) {
	p := newGitPod(t)
	p.expect(handoff.CheckoutCommand, handoff.Succeeded)
	p.model(`[ -z "$(env | grep ` + gitToken + `)" ]; ! GIT_TERMINAL_PROMPT=0 git fetch`)
	p.spec.Git.Credentials[0].Shared = true
	p.model(`[ "$GH_TOKEN" = ` + gitToken + ` ]; git push origin HEAD`)
	p.Expect(p.head(branch)).To(Equal(p.head("main")))
}

func TestSSH(t *testing.T) {
	if _, err := exec.LookPath("ssh"); err != nil {
		t.Skip("ssh is not installed")
	}
	p := newGitPod(t)
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	p.Expect(err).NotTo(HaveOccurred())
	defer func() { _ = listener.Close() }()
	go func() { _ = p.server.ServeSSH(listener) }()
	address := listener.Addr().String()
	key, err := gitserver.NewKey()
	p.Expect(err).NotTo(HaveOccurred())
	p.Expect(p.server.Create(t.Context(), gitserver.Repository{Name: app, Private: true, AuthorizedKey: key.Public})).To(Succeed())

	p.spec.Git.URL = gitserver.SSHURL(address, app)
	p.spec.Git.Credentials = []handoff.GitCredential{{URLPrefix: "ssh://" + address, SecretEnv: "SECRET", KnownHostsEnv: "HOSTS", Shared: true}}
	p.env["SECRET"] = strings.TrimSpace(strings.ReplaceAll(key.Private, "\n", "\r\n"))
	p.env["HOSTS"] = "other.example " + key.Public
	p.Expect(p.expect(handoff.CheckoutCommand, handoff.CheckoutFailed).Message).To(ContainSubstring("Host key verification failed"))

	p.env["HOSTS"], err = p.server.KnownHosts(t.Context(), address)
	p.Expect(err).NotTo(HaveOccurred())
	p.expect(handoff.CheckoutCommand, handoff.Succeeded)
	p.model("git fetch; printf work > new")
	p.expect("Publish", handoff.Succeeded)
	p.Expect(p.pushed("new")).To(Equal("work"))
	p.expectHidden(strings.Split(key.Private, "\n")[3])
}
