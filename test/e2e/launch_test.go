//go:build e2e

package e2e_test

import (
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/validation"

	"trysail.dev/trysail/api/v1alpha1"
	"trysail.dev/trysail/test/fakeprovider"
)

var _ = Describe("A Task", func() {
	It("with another program than Claude Code is judged by its exit code", func() {
		t := newTenant("other")
		profile := t.Profile()
		profile.Spec.Harness = v1alpha1.HarnessOther
		profile.Spec.Command = []string{"bash", "-c", `echo "asked to $(cat)"; [ -e tried ] || { touch tried; echo "API Error: 529 overloaded"; exit 7; }`}
		t.create(profile, &v1alpha1.Task{ObjectMeta: t.Meta("work"), Spec: v1alpha1.TaskSpec{Prompt: "tidy up"}})

		task := t.awaitSuccess("work")

		Expect(runs(task)).To(endIn(v1alpha1.RunFailed, v1alpha1.RunSucceeded))
		Expect(task.Status.OtherFailures).To(BeEquivalentTo(1))
		Expect(task.Status.ProviderFailures).To(BeZero())
		Expect(task.Status.Cost).To(BeZero())
		Expect(t.log(runs(task)[1])).To(ContainSubstring("asked to tidy up"))
		Expect(t.routes()).To(BeEmpty())
	})

	It("on ephemeral storage starts over after a failure, says so, and still pushes", func() {
		t := newTenant("ephemeral")
		profile := t.Profile()
		profile.Spec.Storage.Ephemeral = true
		app := t.privateRepository(profile)
		t.fail(failOnce(fakeprovider.Overloaded))
		t.createDirect(profile)
		t.create(app.assign(t.Task("work", twoStepsScript)))

		task := t.awaitSuccess("work")

		Expect(runs(task)).To(endIn(v1alpha1.RunProviderFailure, v1alpha1.RunSucceeded))
		Expect(t.steps("work")).To(Equal([]int{1, 1, 2, 3}))
		Expect(task.Status.Cost.USD).To(cost(4, sonnetAnswer))
		Expect(app.file("work", fakeprovider.StepsFile)).To(Equal(twoStepsScript.StepsFileContent()))
		Expect(t.statuses("work")).To(ContainElement(HaveField("Message", ContainSubstring("each run starts over"))))
		claims := &corev1.PersistentVolumeClaimList{}
		Expect(t.Client.List(ctx, claims)).To(Succeed())
		Expect(claims.Items).To(BeEmpty())
	})

	It("with a 200 KB prompt and the longest name runs, and resumes", func() {
		t := newTenant("large")
		name := strings.Repeat("n", validation.DNS1123SubdomainMaxLength)
		filler := strings.Repeat("0123456789 $(HOME) ", 200*1024/19+1)
		task := t.Task(name, twoStepsScript)
		task.Spec.Prompt = filler + task.Spec.Prompt
		t.fail(failOnce(fakeprovider.Overloaded))
		t.createDirect(t.Profile())
		t.create(task)

		task = t.finish(name, 2)

		Expect(runs(task)).To(endIn(v1alpha1.RunProviderFailure, v1alpha1.RunSucceeded))
		Eventually(t.providerErrorEvents).WithArguments(name).Should(HaveLen(1))
		Expect(strings.Contains(t.trysail("task", "transcript", name, "-o", "json"), filler)).To(BeTrue(), "the transcript holds the whole prompt")
	})
})
