// Package reader_test follows a Task's volume to the user: the command, a real API server, the controller,
// the reader with real git, and real Claude Code. Only the kubelet is a stand-in.
package reader_test

import (
	"context"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"github.com/onsi/gomega/types"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/cli-runtime/pkg/genericiooptions"
	"k8s.io/client-go/util/retry"
	clocktesting "k8s.io/utils/clock/testing"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/log/zap"
	metricsserver "sigs.k8s.io/controller-runtime/pkg/metrics/server"

	"trysail.dev/trysail/api/v1alpha1"
	"trysail.dev/trysail/cli"
	controller "trysail.dev/trysail/controllers/reader"
	"trysail.dev/trysail/controllers/store"
	"trysail.dev/trysail/runner/reader"
	"trysail.dev/trysail/test/claudecode"
	"trysail.dev/trysail/test/testenv"
)

const (
	// user has only the shipped role trysail-edit.
	user      = "editor"
	sessionID = "3f0c1d52-7b1e-4c5a-9d44-0a6b8e2f1c77"
	origin    = "https://example.org/app.git"
)

var (
	ctx   = context.Background()
	suite *testing.T
	env   *testenv.Env
	node  *kubelet
	// clock is the controller's. The kubelet moves it on, and specs jump it.
	clock = clocktesting.NewFakeClock(time.Now())

	// These are new for each spec.
	task   *v1alpha1.Task
	claim  *corev1.PersistentVolumeClaim
	volume reader.Volume
	// laptop is the user's directory, and holds their Claude Code sessions.
	laptop string
)

func TestMain(m *testing.M) { claudecode.Main(m) }

func TestReader(t *testing.T) {
	suite = t
	RegisterFailHandler(Fail)
	SetDefaultEventuallyTimeout(time.Minute)
	SetDefaultEventuallyPollingInterval(20 * time.Millisecond)
	RunSpecs(t, "Readers")
}

var _ = BeforeSuite(func() {
	ctrl.SetLogger(zap.New(zap.WriteTo(GinkgoWriter)))
	env = must(testenv.Start())
	DeferCleanup(env.Stop)
	GinkgoT().Setenv("KUBECONFIG", env.Kubeconfig)
	must(env.Kubectl("apply", "-f", "../../config/rbac/user_roles.yaml", "-f", "../../config/rbac/role.yaml"))
	must(env.Kubectl("create", "clusterrolebinding", user, "--clusterrole=trysail-edit", "--user="+user))
	must(env.Kubectl("create", "clusterrolebinding", "viewer", "--clusterrole=trysail-view", "--user=viewer"))
	must(env.Kubectl("create", "clusterrolebinding", "manager", "--clusterrole=trysail-manager", "--user=manager"))

	running, stop := context.WithCancel(ctx)
	DeferCleanup(stop)
	mgr := must(ctrl.NewManager(must(env.ConfigFor("manager")), ctrl.Options{Scheme: env.Scheme, Metrics: metricsserver.Options{BindAddress: "0"}}))
	Expect((&controller.Reconciler{
		Client: mgr.GetClient(), APIReader: mgr.GetAPIReader(), Tasks: store.NewTasks(mgr.GetClient()), Clock: clock, RunnerImage: "trysail",
	}).SetupWithManager(mgr)).To(Succeed())
	go func() {
		defer GinkgoRecover()
		Expect(mgr.Start(running)).To(Succeed())
	}()
	node = startKubelet(running)
})

var _ = BeforeEach(func() {
	mounts := must(filepath.EvalSymlinks(GinkgoT().TempDir()))
	volume = reader.Volume{Checkout: mounts + "/repo", Config: mounts + "/claude", Home: mounts + "/home", Temp: GinkgoT().TempDir()}
	for _, dir := range []string{volume.Checkout, volume.Config, volume.Home} {
		Expect(os.Mkdir(dir, 0o755)).To(Succeed())
	}
	node.serve(volume.Handler())
	laptop = GinkgoT().TempDir()
	GinkgoT().Setenv("CLAUDE_CONFIG_DIR", laptop+"/claude")

	namespace := create(&corev1.Namespace{ObjectMeta: metav1.ObjectMeta{GenerateName: "team-"}}).Name
	claim = create(&corev1.PersistentVolumeClaim{ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: "work"}, Spec: corev1.PersistentVolumeClaimSpec{
		AccessModes: []corev1.PersistentVolumeAccessMode{corev1.ReadWriteOnce}, VolumeName: "disk",
		Resources: corev1.VolumeResourceRequirements{Requests: corev1.ResourceList{"storage": resource.MustParse("1Gi")}},
	}})
	task = create(&v1alpha1.Task{ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: "a"}, Spec: v1alpha1.TaskSpec{Prompt: "Fix it", Git: &v1alpha1.Git{URL: origin}}})
	setStatus(func(status *v1alpha1.TaskStatus) {
		*status = v1alpha1.TaskStatus{RunCount: 1, SessionID: sessionID, Volume: &v1alpha1.Volume{ClaimName: claim.Name}}
	})
	// Ends the polling of this spec's reader.
	DeferCleanup(func() error { return env.Client.Delete(ctx, task) })
})

func must[T any](value T, err error) T {
	GinkgoHelper()
	Expect(err).NotTo(HaveOccurred())
	return value
}

func create[T client.Object](object T) T {
	GinkgoHelper()
	Expect(env.Client.Create(ctx, object)).To(Succeed())
	return object
}

func status() v1alpha1.TaskStatus {
	GinkgoHelper()
	latest := &v1alpha1.Task{}
	Expect(env.Client.Get(ctx, client.ObjectKeyFromObject(task), latest)).To(Succeed())
	*task = *latest
	return task.Status
}

func setStatus(change func(*v1alpha1.TaskStatus)) {
	GinkgoHelper()
	Expect(retry.RetryOnConflict(retry.DefaultBackoff, func() error {
		status()
		change(&task.Status)
		return env.Client.Status().Update(ctx, task)
	})).To(Succeed())
}

type result struct {
	Code        int
	Out, ErrOut string
}

func runCommand(out io.Writer, args ...string) (r result) {
	var errOut strings.Builder
	argv := append([]string{"trysail", "--as=" + user, "--namespace=" + task.Namespace, "task"}, args...)
	r.Code = cli.Main(ctx, argv, genericiooptions.IOStreams{In: strings.NewReader(""), Out: out, ErrOut: &errOut})
	r.ErrOut = errOut.String()
	return r
}

// trysail runs a subcommand of trysail task.
func trysail(args ...string) result {
	var out strings.Builder
	r := runCommand(&out, args...)
	r.Out = out.String()
	return r
}

func output(args ...string) string {
	GinkgoHelper()
	r := trysail(args...)
	Expect(r.Code).To(BeZero(), r.ErrOut)
	return r.Out
}

func failWith(message string) types.GomegaMatcher {
	return And(HaveField("Code", 1), HaveField("ErrOut", ContainSubstring(message)), HaveField("Out", BeEmpty()))
}

// shell runs a script with the model's home, and returns what it prints.
func shell(dir, script string) string {
	GinkgoHelper()
	cmd := exec.Command("bash", "-euc", script)
	cmd.Dir, cmd.Stderr = dir, GinkgoWriter
	cmd.Env = []string{
		"PATH=" + os.Getenv("PATH"), "HOME=" + volume.Home, "LAPTOP=" + laptop, "GIT_CONFIG_NOSYSTEM=1",
		"GIT_AUTHOR_NAME=A", "GIT_AUTHOR_EMAIL=a@example.org", "GIT_COMMITTER_NAME=A", "GIT_COMMITTER_EMAIL=a@example.org",
	}
	return string(must(cmd.Output()))
}

// model runs a script in the checkout.
func model(script string) string {
	GinkgoHelper()
	return shell(volume.Checkout, script)
}

// clone makes the checkout a clone of a repository with two commits, in ../origin.
func clone(options string) {
	GinkgoHelper()
	model(`git init -q -b main ../origin; cd ../origin
		echo '*.log' >.gitignore; echo one >edited; echo gone >deleted; seq 20 >moved; git add .; git commit -qm first
		echo kept >kept; git add .; git commit -qm second
		git clone -q ` + options + ` "file://$PWD" ../repo; cd ../repo; git update-ref refs/trysail/base HEAD`)
}

func writeTranscript(lines ...string) {
	GinkgoHelper()
	project := filepath.Join(volume.Config, "projects", "-workspace-repo")
	Expect(os.MkdirAll(project, 0o700)).To(Succeed())
	Expect(os.WriteFile(filepath.Join(project, sessionID+".jsonl"), []byte(strings.Join(lines, "\n")), 0o600)).To(Succeed())
}
