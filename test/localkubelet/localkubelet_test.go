package localkubelet_test

import (
	"context"
	"os"
	"path/filepath"
	"testing"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"trysail.dev/trysail/test/localkubelet"
	"trysail.dev/trysail/test/testenv"
)

func TestLocalKubelet(t *testing.T) {
	RegisterFailHandler(Fail)
	SetDefaultEventuallyTimeout(time.Minute)
	SetDefaultEventuallyPollingInterval(50 * time.Millisecond)
	RunSpecs(t, "Local kubelet")
}

const (
	tell      = ` >"$TRYSAIL_ROOT/dev/termination-log"`
	untilTerm = `trap 'printf stopped` + tell + `; exit 1' TERM; echo up; sleep 600 & wait`
)

var (
	api     client.Client
	options localkubelet.Options
)

var _ = BeforeSuite(func() {
	env, err := testenv.Start()
	Expect(err).NotTo(HaveOccurred())
	DeferCleanup(env.Stop)
	api = client.NewNamespacedClient(env.Client, "default")
	options = localkubelet.Options{
		Nodes: []string{"a", "b"}, Dir: GinkgoT().TempDir(), LogDir: GinkgoT().TempDir(),
		Programs: map[string]string{"sh": "/bin/sh"}, Env: []string{"PATH=/usr/bin:/bin"},
	}
	ctx, cancel := context.WithCancel(context.Background())
	kubelet, err := localkubelet.New(ctx, kubernetes.NewForConfigOrDie(env.Config), options)
	Expect(err).NotTo(HaveOccurred())
	stopped := make(chan error)
	go func() { stopped <- kubelet.Run(ctx) }()
	DeferCleanup(func() error { cancel(); return <-stopped })
})

func shell(name, script string) *corev1.Pod {
	return &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Name: name}, Spec: corev1.PodSpec{
		RestartPolicy: corev1.RestartPolicyNever,
		Containers:    []corev1.Container{{Name: "main", Image: "none", Command: []string{"sh", "-c", script}}},
	}}
}

func current(ctx context.Context, pod *corev1.Pod) func() (*corev1.Pod, error) {
	return func() (*corev1.Pod, error) { return pod, api.Get(ctx, client.ObjectKeyFromObject(pod), pod) }
}

// message waits for a pod to end in phase, and returns its termination message.
func message(ctx context.Context, pod *corev1.Pod, phase corev1.PodPhase) string {
	GinkgoHelper()
	Eventually(current(ctx, pod)).Should(HaveField("Status.Phase", phase))
	return pod.Status.ContainerStatuses[0].State.Terminated.Message
}

func start(ctx context.Context, pod *corev1.Pod) {
	GinkgoHelper()
	Expect(api.Create(ctx, pod)).To(Succeed())
	Eventually(os.ReadFile).WithArguments(filepath.Join(options.LogDir, "default_"+pod.Name+".log")).Should(BeEquivalentTo("up\n"))
}

func secretEnv(name, secret string) corev1.EnvVar {
	return corev1.EnvVar{Name: name, ValueFrom: &corev1.EnvVarSource{SecretKeyRef: &corev1.SecretKeySelector{
		LocalObjectReference: corev1.LocalObjectReference{Name: secret}, Key: "key",
	}}}
}

var _ = It("gives a container the pod's environment and nothing of the caller's", func(ctx SpecContext) {
	GinkgoT().Setenv("CALLERS", "leaked")
	Expect(api.Create(ctx, &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Name: "s"}, StringData: map[string]string{"key": "made-up"}})).To(Succeed())
	pod := shell("env", `printf %s "$CALLERS|$TEXT|${HOME#"$TRYSAIL_ROOT"}"`+tell)
	pod.Spec.Containers[0].Env = []corev1.EnvVar{secretEnv("KEY", "s"), {Name: "TEXT", Value: "$(KEY) $$(KEY) $(UNSET)"}}
	Expect(api.Create(ctx, pod)).To(Succeed())
	Expect(message(ctx, pod, corev1.PodSucceeded)).To(Equal("|made-up $(KEY) $(UNSET)|/tmp"))
})

var _ = It("says which Secret is missing", func(ctx SpecContext) {
	pod := shell("no-secret", "true")
	pod.Spec.Containers[0].Env = []corev1.EnvVar{secretEnv("KEY", "absent")}
	Expect(api.Create(ctx, pod)).To(Succeed())
	Eventually(current(ctx, pod)).Should(HaveField("Status.ContainerStatuses", ConsistOf(HaveField("State.Waiting", Equal(
		&corev1.ContainerStateWaiting{Reason: "CreateContainerConfigError", Message: `secrets "absent" not found`})))))
})

var _ = It("keeps a claim's files for a pod on another node", func(ctx SpecContext) {
	claim := &corev1.PersistentVolumeClaim{ObjectMeta: metav1.ObjectMeta{Name: "work"}, Spec: corev1.PersistentVolumeClaimSpec{
		AccessModes: []corev1.PersistentVolumeAccessMode{corev1.ReadWriteOnce},
		Resources:   corev1.VolumeResourceRequirements{Requests: corev1.ResourceList{corev1.ResourceStorage: resource.MustParse("1Gi")}},
	}}
	Expect(api.Create(ctx, claim)).To(Succeed())
	on := func(node, script string) *corev1.Pod {
		pod := shell("on-"+node, script)
		pod.Spec.NodeSelector = map[string]string{corev1.LabelHostname: node}
		pod.Spec.Volumes = []corev1.Volume{{Name: "v", VolumeSource: corev1.VolumeSource{
			PersistentVolumeClaim: &corev1.PersistentVolumeClaimVolumeSource{ClaimName: claim.Name},
		}}}
		pod.Spec.Containers[0].VolumeMounts = []corev1.VolumeMount{{Name: "v", MountPath: "/data", SubPath: "part"}}
		return pod
	}
	writer, reader := on("a", "printf kept >data/file"), on("b", "cat data/file"+tell)
	Expect(api.Create(ctx, writer)).To(Succeed())
	message(ctx, writer, corev1.PodSucceeded)
	Expect(api.Create(ctx, reader)).To(Succeed())
	Expect(message(ctx, reader, corev1.PodSucceeded)).To(Equal("kept"))
})

var _ = It("goes no further than an init container that fails", func(ctx SpecContext) {
	pod := shell("init", "true")
	pod.Spec.InitContainers = []corev1.Container{{Name: "first", Image: "none", Command: []string{"sh", "-c", "exit 3"}}}
	Expect(api.Create(ctx, pod)).To(Succeed())
	Eventually(current(ctx, pod)).Should(HaveField("Status.Phase", corev1.PodFailed))
	Expect(pod.Status.InitContainerStatuses[0].State.Terminated.ExitCode).To(BeEquivalentTo(3))
	Expect(pod.Status.ContainerStatuses[0].State.Waiting).NotTo(BeNil())
})

var _ = It("stops a pod whose deadline is lowered, and keeps its message", func(ctx SpecContext) {
	pod := shell("deadline", untilTerm)
	start(ctx, pod)
	patch := client.MergeFrom(pod.DeepCopy())
	pod.Spec.ActiveDeadlineSeconds = new(int64(1))
	Expect(api.Patch(ctx, pod, patch)).To(Succeed())
	Expect(message(ctx, pod, corev1.PodFailed)).To(Equal("stopped"))
	Expect(pod.Status.Reason).To(Equal("DeadlineExceeded"))
})

var _ = It("stops and removes a deleted pod", func(ctx SpecContext) {
	pod := shell("deleted", untilTerm)
	start(ctx, pod)
	Expect(api.Delete(ctx, pod)).To(Succeed())
	Eventually(func() bool { _, err := current(ctx, pod)(); return apierrors.IsNotFound(err) }).Should(BeTrue())
})
