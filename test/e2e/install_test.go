//go:build e2e

package e2e_test

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"github.com/onsi/gomega/gexec"

	"trysail.dev/trysail/test/cluster"
	"trysail.dev/trysail/test/fakeprovider"
	"trysail.dev/trysail/test/stage"
)

// release is the version that `make test-e2e` builds into dist/.
const release = "v0.0.0-e2e"

// runIn runs a program in a folder, and returns its standard output.
func runIn(dir, program string, args ...string) string {
	GinkgoHelper()
	cmd := exec.Command(program, args...)
	cmd.Dir = dir
	return output(must(gexec.Start(cmd, nil, GinkgoWriter)), 0)
}

func awaitNoPods(selector string) {
	GinkgoHelper()
	Eventually(env.Kubectl).WithArguments("get", "pods", "-o", "name", "-l", selector, "-n", stage.SystemNamespace).Should(BeEmpty())
}

func awaitUninstall() {
	GinkgoHelper()
	awaitNoPods("app.kubernetes.io/part-of=trysail")
}

var _ = Describe("With the agent's DaemonSet deleted", Serial, func() {
	It("a Task still retries and finishes", func() {
		must(env.Kubectl("delete", "daemonset", stage.Agent, "-n", stage.SystemNamespace))
		DeferCleanup(installChart)
		awaitNoPods("app.kubernetes.io/name=" + stage.Agent)
		t := newTenant("no-agent")
		profile := t.Profile()
		profile.Spec.Env = directByEnv.env
		t.fail(failOnce(overloaded.fault))
		t.create(profile, t.Task("work", twoStepsScript))

		task := t.expectResumeAfter("work", directByEnv, overloaded)

		Expect(task.Status.Report).To(BeNil())
	})
})

var _ = Describe("Trysail installs", Serial, Ordered, ContinueOnFailure, Label("install"), testClusterOnly, func() {
	var dist string

	BeforeAll(func() {
		dist = GinkgoT().TempDir()
		Expect(os.CopyFS(dist, os.DirFS(inRepo("dist")))).To(Succeed(), "run make dist VERSION="+release)
		runIn(dist, "sha256sum", "--check", "SHA256SUMS")
		runIn(dist, "tar", "-xzf", fmt.Sprintf("trysail-%s-linux-%s.tar.gz", release, runtime.GOARCH))
		Expect(env.LoadImages(filepath.Join(dist, "trysail-image-"+release+".tar"), filepath.Join(dist, "claude-code-image-"+release+".tar"))).To(Succeed())

		must(env.Helm("uninstall", stage.Release))
		DeferCleanup(installChart)
		awaitUninstall()
	})

	// apply installs with kubectl until the spec ends.
	apply := func(source ...string) {
		GinkgoHelper()
		runIn(dist, "kubectl", append([]string{"apply"}, source...)...)
		DeferCleanup(func() {
			runIn(dist, "kubectl", append([]string{"delete", "-l", "!trysail.dev/keep"}, source...)...)
			awaitUninstall()
		})
		Expect(env.AwaitTrysail(ctx)).To(Succeed())
	}

	expectRunnerImage := func(t *tenant, image string) {
		GinkgoHelper()
		Expect(t.pod(runs(t.finish("work", 1))[0]).Spec.InitContainers).To(ContainElement(HaveField("Image", image)))
	}

	It("from a release's files alone, and its plugin runs a Task", func() {
		apply("-f", "install.yaml")
		t := newTenant("release")
		profile := t.Profile()
		profile.Spec.Image = "localhost/claude-code:" + release
		t.createDirect(profile)
		GinkgoT().Setenv("PATH", dist+string(filepath.ListSeparator)+os.Getenv("PATH"))

		Expect(runIn(dist, "kubectl", "trysail", "version")).To(ContainSubstring(release))
		runIn(dist, "kubectl", "trysail", "run", t.Prompt("work", fakeprovider.Script{Steps: 1}), "--name", "work", "--follow", "-n", t.Namespace)

		expectRunnerImage(t, "localhost/trysail:"+release)
	})

	It("from a git URL, and runs a Task that has waited for it", func() {
		repo := GinkgoT().TempDir()
		Expect(os.CopyFS(filepath.Join(repo, "config"), os.DirFS(inRepo("config")))).To(Succeed())
		runIn(repo, "git", "init", "--quiet", "--initial-branch", "main")
		runIn(repo, "git", "add", ".")
		runIn(repo, "git", "-c", "user.name=Test", "-c", "user.email=test@example.org", "-c", "commit.gpgsign=false", "commit", "--message", "Add Trysail")
		t := newTenant("git-url")
		t.createDirect(t.Profile())
		t.create(t.Task("work", fakeprovider.Script{Steps: 1}))

		apply("-k", "file://"+repo+"//config/default?ref=main")

		expectRunnerImage(t, cluster.TrysailImage)
	})
})
