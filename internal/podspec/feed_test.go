package podspec_test

import (
	"slices"
	"testing"

	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"

	"trysail.dev/trysail/api/v1alpha1"
	"trysail.dev/trysail/internal/podspec"
)

const istioPorts, linkerdPorts = "traffic.sidecar.istio.io/excludeInboundPorts", "config.linkerd.io/skip-inbound-ports"

func portsOf(pod *corev1.Pod) (ports []corev1.ContainerPort) {
	for _, container := range slices.Concat(pod.Spec.InitContainers, pod.Spec.Containers) {
		ports = append(ports, container.Ports...)
	}
	return ports
}

func TestFeedOf(t *testing.T) {
	g, in := NewWithT(t), input()
	in.Prices = []byte("models: {}")
	pod := build(g, in)
	delete(pod.Annotations, podspec.PromptAnnotation)
	feed, found := podspec.FeedOf(pod)
	g.Expect(found).To(BeTrue())
	g.Expect(feed).To(Equal(podspec.Feed{Token: specOf(g, pod).FeedToken, Prices: in.Prices, TaskName: "fix", TaskUID: "uid-1"}))
	g.Expect(feed.Token).To(And(HaveLen(26), Not(Equal(specOf(g, build(g, in)).FeedToken))))

	push, other := input(), input()
	push.Run.Step, other.Profile.Spec.Harness = v1alpha1.StepPublish, v1alpha1.HarnessOther
	for _, pod := range []*corev1.Pod{build(g, push), build(g, other), {}} {
		_, found := podspec.FeedOf(pod)
		g.Expect(found).To(BeFalse())
		g.Expect(portsOf(pod)).To(BeEmpty())
		g.Expect(pod.Annotations).NotTo(HaveKey(istioPorts))
	}
}

func TestTheFeedsPort(t *testing.T) {
	feedPort := corev1.ContainerPort{Name: "trysail-feed", ContainerPort: 7117, Protocol: corev1.ProtocolTCP}
	ephemeral := input()
	ephemeral.Task.Status.Volume = nil
	for name, c := range map[string]struct {
		in             podspec.Input
		ports          []corev1.ContainerPort
		istio, linkerd string
	}{
		"by default":            {input(), []corev1.ContainerPort{feedPort}, "7117", "7117"},
		"in an init container":  {ephemeral, []corev1.ContainerPort{feedPort}, "7117", "7117"},
		"on the host's network": {withTemplate(input(), `spec: {hostNetwork: true}`), nil, "7117", "7117"},
		"beside the template's": {
			withTemplate(input(), `
				metadata: {annotations: {`+istioPorts+`: "80, 17117,", `+linkerdPorts+`: "7117,9000-9100"}}
				spec: {containers: [{name: run, ports: [{containerPort: 80}, {containerPort: 81, name: trysail-feed}, {containerPort: 7117}]}]}`),
			[]corev1.ContainerPort{{ContainerPort: 80}, feedPort}, "80,17117,7117", "7117,9000-9100",
		},
	} {
		t.Run(name, func(t *testing.T) {
			g := NewWithT(t)
			pod, err := podspec.Pod(c.in)
			g.Expect(err).NotTo(HaveOccurred())
			g.Expect(portsOf(pod)).To(Equal(c.ports))
			g.Expect(pod.Annotations).To(And(HaveKeyWithValue(istioPorts, c.istio), HaveKeyWithValue(linkerdPorts, c.linkerd)))
		})
	}
}
