package cli_test

import (
	"context"
	"regexp"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	networkingv1 "k8s.io/api/networking/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"trysail.dev/trysail/api/v1alpha1"
)

var _ = Describe("a feed that the agent cannot reach", func() {
	unreachable := func() v1alpha1.TaskStatus {
		status := withLiveReport(v1alpha1.Cost{})
		status.Conditions = []metav1.Condition{{
			Type: "Active", Status: metav1.ConditionFalse, Reason: "FeedUnreachable", Message: "The connection timed out.", LastTransitionTime: fromNow(0),
		}}
		return status
	}
	// applyRule applies the rule that doctor printed, and returns it as the API server stored it.
	applyRule := func(out string) networkingv1.NetworkPolicy {
		GinkgoHelper()
		rule := regexp.MustCompile(`(?s)\nkubectl apply -f - -n ` + namespace + ` <<'EOF'\n(.*?\n)EOF\n`).FindStringSubmatch(out)
		Expect(rule).NotTo(BeNil())
		Expect(env.KubectlWithInput(rule[1], "apply", "-f", "-", "-n", namespace)).To(ContainSubstring("created"))
		var policies networkingv1.NetworkPolicyList
		Expect(env.Client.List(context.Background(), &policies, client.InNamespace(namespace))).To(Succeed())
		return policies.Items[0]
	}

	It("is a problem for doctor, with a rule for the agent's namespace", func() {
		agent := newAgent(newNamespace())
		newTask("a", unreachable())
		newTask("b", unreachable())
		newTask("fine", withLiveReport(v1alpha1.Cost{}))

		r := trysail("doctor")
		Expect(r.code).To(Equal(4))
		Expect(r.out).To(And(
			haveRow("problem", "Feeds", "the agent cannot reach the feed of a, b in namespace "+namespace+"*"),
			ContainSubstring("service mesh"), Not(ContainSubstring("assumes"))))
		ingress := applyRule(r.out).Spec.Ingress[0]
		Expect(ingress.Ports[0].Port.IntValue()).To(Equal(7117))
		Expect(ingress.From).To(Equal([]networkingv1.NetworkPolicyPeer{{
			NamespaceSelector: &metav1.LabelSelector{MatchLabels: map[string]string{"kubernetes.io/metadata.name": agent.Namespace}},
			PodSelector:       agent.Spec.Selector,
		}}))
	})

	It("gets the shipped rule when the agent's namespace has to be assumed", func() {
		newTask("a", unreachable())
		out := trysail("doctor").out
		Expect(out).To(ContainSubstring("assumes that the agent runs in trysail-system"))
		applyRule(out)
		Expect(env.Kubectl("apply", "-f", "../config/network-policy/feed.yaml", "-n", namespace)).To(ContainSubstring("unchanged"))
	})

	It("shows in task show", func() {
		newTask("a", unreachable())
		Expect(output("task", "show", "a")).To(And(
			haveRow("Live status", "None (FeedUnreachable) The connection timed out."), suggest("trysail doctor")))
	})

	It("is forgotten with its run", func() {
		ended, replaced := unreachable(), unreachable()
		ended.Runs[0].Verdict = endedRun(1, "Succeeded").Verdict
		replaced.Runs = []v1alpha1.Run{ended.Runs[0], liveRun(2)}
		newTask("ended", ended)
		newTask("replaced", replaced)

		Expect(trysail("doctor").out).To(haveRow("ok", "Feeds"))
		Expect(output("task", "show", "replaced")).NotTo(ContainSubstring("FeedUnreachable"))
	})
})
