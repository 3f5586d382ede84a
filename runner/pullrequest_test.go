package runner_test

import (
	"crypto/rand"
	"crypto/rsa"
	"crypto/x509"
	"encoding/pem"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	. "github.com/onsi/gomega"

	"trysail.dev/trysail/internal/handoff"
	"trysail.dev/trysail/test/fakeforge"
	"trysail.dev/trysail/test/fakeprovider"
	"trysail.dev/trysail/test/gitserver"
)

// onGitHub moves the pod's repository to a host that also has GitHub's API, and whose git takes the tokens that it knows.
func (p *gitPod) onGitHub() *fakeforge.Server {
	p.t.Helper()
	api, mux := fakeforge.New(), http.NewServeMux()
	mux.Handle("/git/api/", http.StripPrefix("/git", api))
	mux.HandleFunc("/", func(w http.ResponseWriter, r *http.Request) {
		if _, token, _ := r.BasicAuth(); api.Allows(token, strings.Contains(r.URL.String(), "git-receive-pack")) {
			r.SetBasicAuth("ci", gitToken)
		}
		p.server.ServeHTTP(w, r)
	})
	server := httptest.NewServer(mux)
	p.t.Cleanup(server.Close)
	p.spec.Git.URL, p.spec.Git.ForPullRequest = gitserver.HTTPURL(server.URL, app), true
	p.spec.Git.Credentials[0].URLPrefix, p.spec.Git.Credentials[0].Forge = server.URL, "GitHub"
	p.spec.PullRequest = &handoff.PullRequest{Cost: "$0.06"}

	p.Expect(os.MkdirAll(p.path(filepath.Dir(handoff.ForgePath)), 0o755)).To(Succeed())
	p.Expect(os.Symlink(filepath.Join(programDir, "forge"), p.path(handoff.ForgePath))).To(Succeed())
	return api
}

func TestAPullRequestQuotesTheReportAsText(t *testing.T) {
	p := withRepository(newClaudePod(t, fakeprovider.Script{Steps: 1, Title: "Fix #1 for @team", Answer: "Closes #2.\n/merge\n```\nunclosed " + gitToken}))
	api := p.onGitHub()
	p.spec.Verify = handoff.Verify{Command: `test "$ITEM_FILE" = 'a; $(b)'`, Timeout: time.Minute}
	p.spec.Variables = map[string]string{"ITEM_FILE": "a; $(b)"}
	p.expect(handoff.CheckoutCommand, handoff.Succeeded)
	worked := p.expect("Work", handoff.Succeeded)
	p.spec.Git.Commit, p.spec.PullRequest.Verified = worked.Checked, worked.Verified

	for range 2 {
		p.Expect(p.expect("Publish", handoff.Succeeded).PullRequest).To(And(HaveField("State", handoff.Open), HaveField("URL", HaveSuffix("/pull/1"))))
	}

	shown := strings.NewReplacer("\u2060", "|", worked.Checked, "COMMIT", worked.Checked[:12], "SHORT").Replace
	p.Expect(api.Pulls()).To(HaveExactElements(And(HaveField("Head", branch), HaveField("Base", "main"))))
	p.Expect(shown(api.Pulls()[0].Title)).To(Equal("Fi|x #1 for @|team"))
	p.Expect(shown(api.Pulls()[0].Body)).To(Equal("> Clo|ses #2.\n> |/merge\n> ```\n> unclosed [redacted]\n\n" +
		"- **Check:** SHORT passed `" + p.spec.Verify.Command + "`\n- **Cost:** $0.06\n- **Task:** `team/demo`\n\n<!-- trysail commit=COMMIT -->"))
	p.Expect(shown(p.shell("git log -1 --format=%B"))).To(HavePrefix("Fi|x #1 for @|team\n\nClo|ses #2."))
}

func TestAPullRequestGoesToTheBranchThatTheTaskStartedFrom(t *testing.T) {
	for start, base := range map[string]string{"release": "release", "v1": "main", "deleted": "main", branch: "main"} {
		t.Run(start, func(t *testing.T) {
			p := newGitPod(t)
			api := p.onGitHub()
			p.commit(gitserver.Commit{Branch: "release", Files: files{"version": "3"}})
			p.spec.Git.Commit, p.spec.Git.IsPushed = p.commit(gitserver.Commit{Branch: branch, Files: files{"version": "4"}}), true
			p.spec.PullRequest.StartRef, p.spec.PullRequest.ReportTitle = start, "From status"
			p.Expect(p.expect("Publish", handoff.Succeeded).Blank).To(BeTrue(), "it needs no checkout")
			p.Expect(api.Pulls()).To(HaveExactElements(And(HaveField("Base", base), HaveField("Title", "From status"))))
		})
	}
}

func TestAPushStandsWhenItsPullRequestFails(t *testing.T) {
	p := newGitPod(t)
	api, status := p.onGitHub(), http.StatusTooManyRequests
	api.Intercept = func(_ int, w http.ResponseWriter, _ *http.Request, _ http.Handler) {
		fakeforge.Refuse(w, status, "No.")
	}
	p.expect(handoff.CheckoutCommand, handoff.Succeeded)
	commit := p.passChecks("echo work > new")
	p.Expect(*p.expect("Publish", handoff.GitUnavailable)).To(And(HaveField("Commit", commit), HaveField("RetryAt", BeTemporally(">", time.Now()))))
	status = http.StatusForbidden
	p.Expect(*p.expect("Publish", handoff.PullRequestFailed)).To(And(HaveField("Commit", commit), HaveField("Message", HavePrefix("the credential needs"))))
}

func TestAGitHubAppClonesPushesAndProposes(t *testing.T) {
	p := newGitPod(t)
	api := p.onGitHub()
	key, err := rsa.GenerateKey(rand.Reader, 2048)
	p.Expect(err).NotTo(HaveOccurred())
	pemKey := string(pem.EncodeToMemory(&pem.Block{Type: "RSA PRIVATE KEY", Bytes: x509.MarshalPKCS1PrivateKey(key)}))
	api.AppKey, p.env["TRYSAIL_GIT_SECRET_0"] = &key.PublicKey, "\ufeff"+strings.ReplaceAll(pemKey, "\n", "\r\n")

	p.spec.Git.Credentials[0].AppID = "another"
	p.Expect(p.expect(handoff.CheckoutCommand, handoff.CheckoutFailed).Message).To(ContainSubstring("getting a token for the GitHub App"))
	p.spec.Git.Credentials[0].AppID = fakeforge.AppID
	p.expect(handoff.CheckoutCommand, handoff.Succeeded)
	commit := p.passChecks("echo work > new")
	p.expect("Publish", handoff.Succeeded)

	p.Expect(p.head(branch)).To(Equal(commit))
	p.Expect(api.Pulls()).To(HaveLen(1))
	p.Expect(os.Remove(p.path(handoff.ForgePath))).To(Succeed())
	p.expectHidden("ghs_")
}
