//go:build e2e

package upgrade_test

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/yaml"

	"trysail.dev/trysail/test/stage"
)

const partOfTrysail = "app.kubernetes.io/part-of=trysail"

// installWithHelm installs or upgrades as docs/install.md says. The chart holds no namespace, so this gives it
// the Pod Security level of config/default: last, once the pods that needed the old level are replaced.
func installWithHelm(v version) {
	GinkgoHelper()
	namespace := &corev1.Namespace{}
	Expect(yaml.Unmarshal(must(os.ReadFile(v.path("config/default/namespace.yaml"))), namespace)).To(Succeed())
	const enforce = "pod-security.kubernetes.io/enforce"
	level := namespace.Labels[enforce]
	namespace.Labels, namespace.Annotations = map[string]string{enforce: level}, nil
	Expect(client.IgnoreAlreadyExists(env.Client.Create(ctx, namespace))).To(Succeed())

	must(env.Helm("upgrade", "--install", stage.Release, v.path("config/chart"), "--wait", "--set-string", "image.tag="+v.tag))
	must(env.Kubectl("label", "namespace", namespace.Name, "--overwrite", enforce+"="+level))
}

// installWithKustomize installs or upgrades as docs/install.md says.
func installWithKustomize(v version) {
	GinkgoHelper()
	overlay := GinkgoT().TempDir()
	kustomization := fmt.Sprintf("resources: [%q]\nimages: [{name: localhost/trysail, newTag: %q}]\n",
		must(filepath.Rel(overlay, v.path("config/default"))), v.tag)
	Expect(os.WriteFile(filepath.Join(overlay, "kustomization.yaml"), []byte(kustomization), 0o600)).To(Succeed())
	must(env.Kubectl("apply", "-k", overlay))
}

// awaitRollout waits until the manager and the agents are ready, and no pod of another version is left beside them.
func awaitRollout(v version) {
	GinkgoHelper()
	for _, workload := range []string{"deployment/" + stage.Manager, "daemonset/" + stage.Agent} {
		must(env.Kubectl("rollout", "status", workload, "-n", stage.SystemNamespace, "--timeout", "3m"))
	}
	awaitImage(v, client.InNamespace(stage.SystemNamespace))
}

// awaitImage waits until the selected pods all run this version.
func awaitImage(v version, selection ...client.ListOption) {
	GinkgoHelper()
	Eventually(func() (images []string, err error) {
		pods := &corev1.PodList{}
		err = env.Client.List(ctx, pods, selection...)
		for _, pod := range pods.Items {
			images = append(images, pod.Spec.Containers[0].Image)
		}
		return images, err
	}).Should(HaveEach(v.image()))
}

// uninstall removes all that either installer made, so that the next one starts on a bare cluster.
func uninstall() {
	GinkgoHelper()
	must(env.Kubectl("delete", "deployments,daemonsets,pods", "--all", "-n", stage.SystemNamespace, "--now"))
	clusterWide := []string{"crds", "clusterroles", "clusterrolebindings", "validatingadmissionpolicies", "validatingadmissionpolicybindings"}
	must(env.Kubectl("delete", strings.Join(clusterWide, ","), "-l", partOfTrysail, "--timeout", "3m"))
	must(env.Kubectl("delete", "namespace", stage.SystemNamespace, "--timeout", "3m"))
}
