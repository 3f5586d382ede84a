//go:build e2e

package e2e_test

import (
	"fmt"
	"io"
	"net"
	"net/http"
	"strconv"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"
	corev1apply "k8s.io/client-go/applyconfigurations/core/v1"
	securityapi "k8s.io/pod-security-admission/api"
	security "k8s.io/pod-security-admission/policy"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"trysail.dev/trysail/api/v1alpha1"
	"trysail.dev/trysail/internal/feed"
	"trysail.dev/trysail/internal/podspec"
	"trysail.dev/trysail/test/cluster"
	"trysail.dev/trysail/test/fakeprovider"
	"trysail.dev/trysail/test/stage"
)

// awaitCondition waits for a condition of the Task named work to have a status and a reason.
func (t *tenant) awaitCondition(conditionType string, status metav1.ConditionStatus, reason string) *v1alpha1.Task {
	GinkgoHelper()
	var task *v1alpha1.Task
	Eventually(func() *metav1.Condition {
		task = t.task("work")
		return meta.FindStatusCondition(task.Status.Conditions, conditionType)
	}).Should(And(Not(BeNil()), HaveField("Status", status), HaveField("Reason", reason)))
	return task
}

func (t *tenant) awaitLiveCost(answers int) *v1alpha1.Task {
	GinkgoHelper()
	Eventually(t.task).WithArguments("work").Should(HaveField("Status.Report", And(Not(BeNil()), HaveField("Cost.USD", cost(answers, sonnetAnswer)))))
	return t.task("work")
}

var _ = Describe("The agent", func() {
	It("shows a run's cost and retries as they happen, and its last figures, with no privileged pod", func() {
		t := newTenant("live")
		profile := t.Profile()
		profile.Spec.Claude.MaxRetries = new(int32(10))
		t.createDirect(profile)
		t.fail(fakeprovider.Rule{FromStep: 2, Fault: fakeprovider.InternalError})
		t.create(t.Task("work", t.gated(1)))

		t.awaitLiveCost(1)
		t.awaitCondition(v1alpha1.ConditionActive, metav1.ConditionTrue, "Following")
		expectRestricted(stage.SystemNamespace, t.Namespace)
		t.openGate()
		t.awaitCondition(v1alpha1.ConditionRetrying, metav1.ConditionTrue, "ServerError")
		t.endOutage()

		t.finish("work", 1)
		task := t.awaitCondition(v1alpha1.ConditionActive, metav1.ConditionFalse, "RunEnded")
		Expect(task.Status.Report.Cost.USD).To(cost(2, sonnetAnswer))
	})

	It("follows a run that is an init container", func() {
		t := newTenant("live-init")
		profile := t.Profile()
		profile.Spec.Storage.Ephemeral = true
		app := t.privateRepository(profile)
		t.createDirect(profile)
		t.create(app.assign(t.Task("work", t.gated(1))))

		pod := t.pod(t.awaitLiveCost(1).Status.Runs[0])

		Expect(pod.Spec.InitContainers).To(ContainElement(HaveField("Name", podspec.RunContainer)))
	})

	It("says that a feed cannot be reached, and the Task still finishes", func() {
		t := newTenant("unreachable")
		profile := t.Profile()
		// The test cluster enforces no NetworkPolicy, so a sidecar takes the port.
		profile.Spec.PodTemplate = stage.PodTemplate(stage.PodSpec().WithContainers(corev1apply.Container().
			WithName("other-server").WithImage(cluster.FakeProviderImage).WithCommand("/fakeprovider", fmt.Sprint("-listen=:", feed.Port)).
			WithStartupProbe(corev1apply.Probe().WithPeriodSeconds(1).WithFailureThreshold(120).
				WithTCPSocket(corev1apply.TCPSocketAction().WithPort(intstr.FromInt(feed.Port)))).
			WithSecurityContext(corev1apply.SecurityContext().
				WithAllowPrivilegeEscalation(false).WithCapabilities(corev1apply.Capabilities().WithDrop("ALL")))))
		t.createDirect(profile)
		t.create(t.Task("work", t.gated(1)))

		task := t.awaitCondition(v1alpha1.ConditionActive, metav1.ConditionFalse, v1alpha1.ReasonFeedUnreachable)
		Expect(meta.FindStatusCondition(task.Status.Conditions, v1alpha1.ConditionActive).Message).
			To(And(ContainSubstring("7117"), ContainSubstring("config/network-policy/feed.yaml")))
		t.openGate()

		task = t.finish("work", 1)
		Expect(task.Status.Runs).To(HaveLen(1))
		Expect(task.Status.Cost.USD).To(cost(2, sonnetAnswer))
	})

	It("needs a token, without which a feed gives nothing", testClusterOnly, func() {
		t := newTenant("no-token")
		t.createDirect(t.Profile())
		t.create(t.Task("work", t.gated(1)))
		pod := t.pod(t.awaitLiveCost(1).Status.Runs[0])

		response, err := new(http.Transport).RoundTrip(must(http.NewRequestWithContext(ctx, http.MethodGet,
			"http://"+net.JoinHostPort(pod.Status.PodIP, strconv.Itoa(feed.Port))+feed.Path, http.NoBody)))

		Expect(err).NotTo(HaveOccurred())
		defer func() { _ = response.Body.Close() }()
		Expect(response).To(HaveHTTPStatus(http.StatusUnauthorized))
		Expect(io.ReadAll(response.Body)).To(BeEmpty())
	})

	It("catches up on what happened while it was away", Serial, func() {
		t := newTenant("agent-restart")
		t.createDirect(t.Profile())
		t.fail(fakeprovider.Rule{FromStep: 4, Fault: fakeprovider.Silence})
		t.create(t.Task("work", t.gated(3)))
		t.awaitLiveCost(1)

		must(env.Kubectl("delete", "daemonset", stage.Agent, "-n", stage.SystemNamespace))
		DeferCleanup(installChart)
		awaitNoPods("app.kubernetes.io/name=" + stage.Agent)
		t.openGate()
		Eventually(t.requests).WithArguments("work").Should(ContainElement(HaveField("Step", 4)))
		Expect(t.task("work").Status.Report.Turns).To(BeEquivalentTo(1))
		installChart()

		task := t.awaitLiveCost(3)
		Expect(task.Status.Report.Turns).To(BeEquivalentTo(3))
		Expect(task.Status.Runs).To(HaveLen(1))
	})
})

// expectRestricted checks every pod of these namespaces, each of which must have some.
func expectRestricted(namespaces ...string) {
	GinkgoHelper()
	evaluator := must(security.NewEvaluator(security.DefaultChecks(), nil))
	level := securityapi.LevelVersion{Level: securityapi.LevelRestricted, Version: securityapi.LatestVersion()}
	for _, namespace := range namespaces {
		pods := &corev1.PodList{}
		Expect(env.Client.List(ctx, pods, client.InNamespace(namespace))).To(Succeed())
		Expect(pods.Items).NotTo(BeEmpty())
		for _, pod := range pods.Items {
			Expect(security.AggregateCheckResults(evaluator.EvaluatePod(level, &pod.ObjectMeta, &pod.Spec)).ForbiddenDetails).To(BeEmpty(), pod.Name)
		}
	}
}
