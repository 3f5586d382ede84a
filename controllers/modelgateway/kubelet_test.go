package modelgateway_test

import (
	"context"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"github.com/onsi/gomega/gbytes"
	"github.com/onsi/gomega/gexec"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// runPod stands in for the kubelet. It runs a gateway's pod as a process, and returns its URL.
// The key KEY of any Secret holds value-of-KEY.
func runPod(ctx context.Context, namespace, name string) string {
	var pod corev1.Pod
	Expect(env.Client.Get(ctx, client.ObjectKey{Namespace: namespace, Name: name}, &pod)).To(Succeed())
	volume := GinkgoT().TempDir()
	for path, content := range projectedFiles(ctx, &pod) {
		Expect(os.MkdirAll(filepath.Dir(filepath.Join(volume, path)), 0o700)).To(Succeed())
		Expect(os.WriteFile(filepath.Join(volume, path), []byte(content), 0o600)).To(Succeed())
	}
	program := filepath.Join(GinkgoT().TempDir(), "gateway")
	Expect(exec.CommandContext(ctx, "go", "build", "-buildvcs=false", "-ldflags=-s", "-o", program, "../../cmd/gateway").CombinedOutput()).Error().NotTo(HaveOccurred())

	container := pod.Spec.Containers[0]
	local := strings.NewReplacer(container.VolumeMounts[0].MountPath, volume,
		"$(POD_NAMESPACE)", namespace, "$(POD_NAME)", name, ":8080", "127.0.0.1:0", ":9090", "127.0.0.1:0")
	command := exec.Command(program, strings.Split(local.Replace(strings.Join(container.Args, "\n")), "\n")...)
	command.Env = []string{"KUBECONFIG=" + env.Kubeconfig}
	process, err := gexec.Start(command, GinkgoWriter, GinkgoWriter)
	Expect(err).NotTo(HaveOccurred())
	DeferCleanup(func() { Eventually(process.Terminate(), time.Minute).Should(gexec.Exit(0)) })
	Eventually(process.Err).Should(gbytes.Say(`"listening".*\n`))
	return string(regexp.MustCompile(`"url":"(.*?)"`).FindSubmatch(process.Err.Contents())[1])
}

func projectedFiles(ctx context.Context, pod *corev1.Pod) map[string]string {
	sources := pod.Spec.Volumes[0].Projected.Sources
	var config corev1.ConfigMap
	Expect(env.Client.Get(ctx, client.ObjectKey{Namespace: pod.Namespace, Name: sources[0].ConfigMap.Name}, &config)).To(Succeed())
	for _, source := range sources[1:] {
		for _, item := range source.Secret.Items {
			config.Data[item.Path] = "value-of-" + item.Key
		}
	}
	return config.Data
}
