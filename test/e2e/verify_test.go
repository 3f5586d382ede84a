//go:build e2e

package e2e_test

import (
	"fmt"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"trysail.dev/trysail/api/v1alpha1"
	"trysail.dev/trysail/test/fakeprovider"
	"trysail.dev/trysail/test/gitserver"
)

// writes is a script of one step, which creates a file that holds its own name.
func writes(file string) fakeprovider.Script {
	return fakeprovider.Script{ID: file, Steps: 1, Command: fmt.Sprintf("echo %s >> %[1]s", file)}
}

// needsMending is a verify command that leaves a file behind, and whose complaint makes the fake model satisfy it.
var needsMending = fmt.Sprintf("touch leftover.txt; test -e mended.txt || { echo mended.txt is missing %s; exit 1; }", writes("mended.txt").Prompt())

// expectFiles checks that the branch has what each script of writes wrote, once.
func (r repository) expectFiles(branch string, files ...string) {
	GinkgoHelper()
	for _, file := range files {
		Expect(r.file(branch, file)).To(Equal(file + "\n"))
	}
}

// expectTurns checks that the model took so many turns of one step and a report, all in the Task's session.
func (t *tenant) expectTurns(task *v1alpha1.Task, turns int) {
	GinkgoHelper()
	var want []int
	for _, step := range upTo(turns) {
		want = append(want, step, step+1)
	}
	Expect(t.steps(task.Name)).To(Equal(want))
	Expect(t.requests(task.Name)).To(HaveEach(HaveField("Session", task.Status.SessionID)))
	Expect(task.Status.Cost.USD).To(cost(len(want), sonnetAnswer))
}

var _ = Describe("The check of a Task's work", func() {
	var t *tenant
	var profile *v1alpha1.AgentProfile
	var app repository

	BeforeEach(func() {
		t = newTenant("verify")
		profile = t.Profile()
		app = t.privateRepository(profile)
	})

	DescribeTable("sends a failure back to the model, and only what passed is pushed",
		func(ephemeral bool, steps ...v1alpha1.Step) {
			profile.Spec.Storage.Ephemeral, profile.Spec.Verify.Command = ephemeral, needsMending
			t.createDirect(profile)
			t.create(app.assign(t.Task("work", writes("work.txt"))))

			task := t.awaitSuccess("work")

			t.expectTurns(task, 2)
			Expect(runs(task)).To(takeSteps(steps...))
			Expect(task.Status).To(And(HaveField("Rounds", BeEquivalentTo(1)), HaveField("Findings", "")))
			Expect(t.log(runs(task)[0])).To(ContainSubstring("mended.txt is missing"))
			app.expectPushed(task)
			app.expectFiles("work", "work.txt", "mended.txt")
			Expect(task.Status.Result.Changes).To(Equal(&v1alpha1.Changes{Files: 2, Insertions: 2}))
			Expect(env.Git.File(ctx, app.name, "work", "leftover.txt")).Error().To(HaveOccurred())
		},
		Entry("on a volume", false, v1alpha1.StepWork, v1alpha1.StepPublish),
		Entry("on ephemeral storage", true, v1alpha1.StepWork),
	)

	It("is repeated on the merge with a branch that moved", func() {
		profile.Spec.Verify.Command = "test -e theirs.txt || exit 0; " + needsMending
		t.createDirect(profile)
		script := writes("work.txt")
		script.Command += "; " + t.gated(1).Command
		t.create(app.assign(t.Task("work", script)))
		t.awaitFirstStep("work")
		theirs := app.push("work", "theirs.txt")

		t.openGate()

		task := t.awaitSuccess("work")
		Expect(runs(task)).To(takeSteps(v1alpha1.StepWork, v1alpha1.StepPublish, v1alpha1.StepCheck, v1alpha1.StepWork, v1alpha1.StepPublish))
		Expect(runs(task)[1].Verdict.Reason).To(Equal(v1alpha1.ReasonBranchMoved))
		Expect(runs(task)[2].Verdict.Reason).To(Equal(v1alpha1.ReasonSentBack))
		t.expectTurns(task, 2)
		Expect(task).To(haveSpentNoAttempt())
		app.expectPushed(task)
		app.expectFiles("work", "work.txt", "theirs.txt", "mended.txt")
		Expect(env.Git.Log(ctx, app.name, "work")).To(ContainElement(HaveField("Hash", theirs)))
	})

	It("comes before the push to a branch that is set after success, with no call to the model", func() {
		t.createDirect(profile)
		task := t.Task("work", writes("work.txt"))
		task.Spec.Git = &v1alpha1.Git{URL: app.url}
		t.create(task)
		task = t.awaitSuccess("work")

		edit(task, func() { task.Spec.Git.Branch = "work" })

		task = t.awaitSuccess("work")
		Expect(runs(task)).To(takeSteps(v1alpha1.StepWork, v1alpha1.StepCheck, v1alpha1.StepPublish))
		t.expectTurns(task, 1)
		app.expectPushed(task)
		app.expectFiles("work", "work.txt")
	})

	It("finds no changes, pushes nothing, and lets a Task that starts from it go on", func() {
		t.createDirect(profile)
		next := app.assign(t.Task("next", writes("next.txt")))
		next.Spec.DependsOn, next.Spec.Git.FromTask = []string{"idle"}, "idle"
		t.create(app.assign(t.Task("idle", fakeprovider.Script{})), next)

		idle := t.await("idle", v1alpha1.PhaseSucceeded, v1alpha1.ReasonNoChanges)

		Expect(runs(idle)).To(takeSteps(v1alpha1.StepWork))
		app.expectPushed(t.awaitSuccess("next"))
		app.expectFiles("next", "next.txt")
		Expect(env.Git.Log(ctx, app.name, "next")).To(HaveExactElements(
			HaveField("Subject", fakeprovider.DefaultTitle), HaveField("Hash", must(env.Git.Head(ctx, app.name, gitserver.DefaultBranch)))))
		Expect(env.Git.Head(ctx, app.name, "idle")).Error().To(HaveOccurred())
	})
})
