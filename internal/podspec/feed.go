package podspec

import (
	"slices"
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	"trysail.dev/trysail/api/v1alpha1"
	"trysail.dev/trysail/internal/feed"
	"trysail.dev/trysail/internal/handoff"
	"trysail.dev/trysail/internal/pricing"
)

// meshBypassAnnotations each list the inbound ports that a service mesh's proxy leaves alone.
var meshBypassAnnotations = []string{"traffic.sidecar.istio.io/excludeInboundPorts", "config.linkerd.io/skip-inbound-ports"}

// exposeFeed lets the agent reach the feed of a pod that has one.
func (b *builder) exposeFeed(pod *corev1.Pod) {
	if b.spec.FeedToken == "" {
		return
	}
	for _, name := range meshBypassAnnotations {
		ports := strings.Fields(strings.ReplaceAll(pod.Annotations[name], ",", " "))
		if port := strconv.Itoa(feed.Port); !slices.Contains(ports, port) {
			pod.Annotations[name] = strings.Join(append(ports, port), ",")
		}
	}
	// There a declared port is a host port, and the scheduler would allow one run on each node.
	if pod.Spec.HostNetwork {
		return
	}
	run := findContainer(pod.Spec.Containers, RunContainer)
	if run == nil {
		run = findContainer(pod.Spec.InitContainers, RunContainer)
	}
	run.Ports = slices.DeleteFunc(slices.Clone(run.Ports), func(port corev1.ContainerPort) bool {
		return port.Name == feed.PortName || port.ContainerPort == feed.Port
	})
	run.Ports = append(run.Ports, corev1.ContainerPort{Name: feed.PortName, ContainerPort: feed.Port, Protocol: corev1.ProtocolTCP})
}

// Feed is what the agent needs to follow a run.
type Feed struct {
	// Token is empty if the pod was made by a release that served no feed.
	Token string
	// Prices is YAML that overrides the built-in price table. It may be empty.
	Prices     []byte
	PriceTerms pricing.Terms

	TaskName string
	TaskUID  types.UID
}

// FeedOf reads a pod that runs Claude Code, and returns false for any other.
// It needs SpecAnnotation, but not PromptAnnotation.
func FeedOf(pod *corev1.Pod) (Feed, bool) {
	spec, err := handoff.DecodeSpec([]byte(pod.Annotations[SpecAnnotation]))
	if err != nil || spec.Claude == nil {
		return Feed{}, false
	}
	return Feed{
		Token:      spec.FeedToken,
		Prices:     []byte(spec.Prices),
		PriceTerms: spec.PriceTerms,
		TaskName:   pod.Annotations[v1alpha1.TaskAnnotation],
		TaskUID:    types.UID(pod.Labels[v1alpha1.TaskUIDLabel]),
	}, true
}
