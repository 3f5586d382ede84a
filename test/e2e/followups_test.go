//go:build e2e

package e2e_test

import (
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"trysail.dev/trysail/api/v1alpha1"
)

var _ = Describe("A follow-up", func() {
	var t *tenant
	var app repository

	BeforeEach(func() {
		t = newTenant("follow-up")
		profile := t.Profile()
		app = t.privateRepository(profile)
		t.createDirect(profile)
	})

	It("answers the model's question, before which nothing is pushed", func() {
		asking := writes("work.txt")
		asking.Outcome, asking.Answer = "NeedsInput", "Which clock should the cache use?"
		t.create(app.assign(t.Task("work", asking)))
		t.await("work", v1alpha1.PhaseBlocked, v1alpha1.ReasonNeedsInput)
		Expect(t.trysail("status")).To(MatchRegexp(`(?s)Needs you.*Which clock should the cache use\?.*trysail task reply work`))
		Expect(env.Git.Head(ctx, app.name, "work")).Error().To(HaveOccurred())

		followed := t.trysail("task", "reply", "work", "The fake one. "+writes("answer.txt").Prompt(), "--follow")

		Expect(followed).To(And(ContainSubstring("answer.txt"), Not(ContainSubstring("work.txt"))))
		task := t.task("work")
		Expect(task.Status.Phase).To(Equal(v1alpha1.PhaseSucceeded))
		Expect(task.Status.FollowUps).To(ConsistOf(HaveField("State", v1alpha1.FollowUpAnswered)))
		Expect(runs(task)).To(endIn(v1alpha1.RunBlocked, v1alpha1.RunSucceeded, v1alpha1.RunSucceeded))
		t.expectTurns(task, 2)
		app.expectPushed(task)
		app.expectFiles("work", "work.txt", "answer.txt")
	})

	It("reopens a Task that has succeeded, on top of what someone has pushed since", func() {
		t.create(app.assign(t.Task("work", writes("work.txt"))))
		task := t.awaitSuccess("work")
		ours, theirs := task.Status.Result.Commit, app.push("work", "theirs.txt")
		more := writes("more.txt")
		more.Command = "test -e theirs.txt && " + more.Command

		edit(task, func() { task.Spec.FollowUps = []v1alpha1.FollowUp{{Name: "review", Prompt: more.Prompt()}} })

		task = t.awaitSuccess("work")
		Expect(runs(task)).To(takeSteps(v1alpha1.StepWork, v1alpha1.StepPublish, v1alpha1.StepWork, v1alpha1.StepPublish))
		t.expectTurns(task, 2)
		app.expectPushed(task)
		app.expectFiles("work", "work.txt", "theirs.txt", "more.txt")
		Expect(must(env.Git.Log(ctx, app.name, "work"))[1:3]).To(HaveExactElements(HaveField("Hash", theirs), HaveField("Hash", ours)))
	})
})
