//go:build e2e

package upgrade_test

import (
	"net/http"
	"slices"
	"strconv"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"trysail.dev/trysail/test/fakeprovider"
	"trysail.dev/trysail/test/stage"
)

func (t *tenant) tasks(scenarios ...[]scenario) []task {
	var tasks []task
	for _, s := range slices.Concat(scenarios...) {
		tasks = append(tasks, task{t, s})
	}
	return tasks
}

// bringToState runs the Tasks side by side.
func (t *tenant) bringToState(tasks []task) {
	GinkgoHelper()
	var manifests []string
	for _, task := range tasks {
		manifests = append(manifests, task.setUp())
	}
	t.apply(manifests...)
	for _, task := range tasks {
		if task.interrupt != nil {
			task.interrupt(task)
		}
		task.awaitState(task.phase, task.reason)
	}
}

// awaitProfileSpend waits until a profile's total is the price of what the provider delivered to its Tasks.
func (t *tenant) awaitProfileSpend(profile string) {
	GinkgoHelper()
	answers := 0
	for _, task := range t.tasks(finished, unfinished, []scenario{deleted}) {
		if task.profile == profile {
			answers += len(task.requests().Delivered())
		}
	}
	t.await("AgentProfile", profile, "status.spend.total.usd", priceOf(answers))
}

// priceOf gives the price of so many of the fake's answers.
func priceOf(answers int) string {
	const centsEach = 3
	return strconv.FormatFloat(float64(answers*centsEach)/100, 'f', -1, 64)
}

// awaitReconcile changes a field that decides nothing, and waits until the manager has observed that on every Task.
// What the manager has left alone by then, it chose to leave alone.
func (t *tenant) awaitReconcile() {
	GinkgoHelper()
	tasks := t.tasks(finished, unfinished)
	for _, task := range tasks {
		task.patch(`{"spec": {"priority": 1}}`)
	}
	for _, task := range tasks {
		t.await("Task", task.name, "status.observedGeneration", t.get("Task", task.name).Get("metadata.generation").String())
	}
}

func describeUpgrade(installer string, install func(version), release version) {
	Describe("an upgrade by "+installer, Ordered, func() {
		var t *tenant
		var before snapshot

		BeforeAll(func() {
			By("installing the release")
			Expect(env.LoadImages(release.path("bin/images/trysail.tar"))).To(Succeed())
			DeferCleanup(uninstall)
			install(release)
			awaitRollout(release)
			t = newTenant()
			DeferCleanup(func() error { return t.Delete(ctx) })
			t.apply(render("platform", map[string]any{"Policies": policies, "FakeIP": fakeprovider.ClusterIP}), gatewayManifests())

			By("bringing Tasks to each state")
			t.bringToState(t.tasks(finished, []scenario{deleted}))
			t.bringToState(t.tasks(unfinished))

			By("spending")
			spendThrough(t.gatewayURL(), 2)
			t.await("VirtualKey", "ci", "status.spend.total.usd", priceOf(2))
			t.awaitProfileSpend(summedProfile)
			t.kubectl("delete", "task", deleted.name)
			before = t.snapshot()
			before.expectComplete()

			By("upgrading")
			install(workingTree)
			awaitRollout(workingTree)
			Expect(env.AwaitTrysail(ctx)).To(Succeed())
			awaitImage(workingTree, client.InNamespace(t.Namespace), client.HasLabels{gatewayLabel})
			t.awaitReconcile()
		})

		JustAfterEach(func() {
			if t != nil && CurrentSpecReport().Failed() {
				t.dump()
			}
		})

		It("moves no Task, breaker or total, and starts nothing", func() {
			after := t.snapshot()
			for _, task := range t.tasks(finished, unfinished) {
				expectTaskKept(task.name, before, after)
			}
			expectKept("the open breakers", before.openBreakers, after.openBreakers)
			expectKept("the profile's spend", before.profileSpend, after.profileSpend)
			expectKept("the key's spend", before.keySpend, after.keySpend)
			Expect(after.pods).To(Equal(before.pods))
			Expect(after.requests).To(Equal(before.requests))
		})

		It("keeps the live cost of a run that serves no feed, in a restricted namespace", func() {
			t.await("Task", "running", `status.conditions.#(type=="Active").reason`, "NoFeed")
			Expect(t.get("Task", "running").Get("status.report.cost.usd").String()).To(Equal(priceOf(1)))
			// The API server warns of each existing pod that a new level would refuse.
			must(env.Kubectl("label", "namespace", stage.SystemNamespace, "--overwrite", "--dry-run=server", "--warnings-as-errors",
				"pod-security.kubernetes.io/enforce=restricted", "pod-security.kubernetes.io/enforce-version=v1.32"))
		})

		It("finishes each unfinished Task in its old session, with no step repeated", func() {
			Expect(t.Recover(ctx)).To(Succeed())
			for _, task := range t.tasks(unfinished) {
				task.letGo(task)
			}
			for _, task := range t.tasks(unfinished) {
				task.awaitState("Succeeded", "Succeeded")
				task.expectDoneOnce()
				Expect(task.status().Get("cost.usd").Str).To(Equal(priceOf(steps+1)), task.name)
			}
		})

		It("lets the runs that were live end in their own pods", func() {
			for _, task := range t.tasks(unfinished) {
				if task.phase == "Running" {
					live := before.tasks[task.name].Get("status.runs|@reverse|0.podUID").Str
					Expect(task.status().Get(`runs.#(podUID=="`+live+`").verdict.result`).Str).To(Equal("Succeeded"), task.name)
				}
			}
		})

		It("checks the work that the release finished but did not push", func() {
			for _, name := range []string{"running", "push-failed"} {
				status := t.get("Task", name).Get("status")
				Expect(status.Get("runs.#.step").String()).To(HaveSuffix(`"Check","Publish"]`), name)
				Expect(status.Get("result.checkedCommit").Str).To(Equal(status.Get("result.commit").Str), name)
			}
		})

		It("holds a key to what it had spent", func() {
			spendThrough(t.gatewayURL(), 1)
			t.await("VirtualKey", "ci", "status.spend.total.usd", priceOf(3))
			Expect(ask(t.gatewayURL())).To(Equal(http.StatusTooManyRequests))
		})

		It("accepts the release's samples", func() { expectSamplesAccepted(release) })

		It("counts each answer once in its profile's total", func() {
			for profile := range policies {
				t.awaitProfileSpend(profile)
			}
		})

		It("has run no finished Task again", func() {
			after := t.snapshot()
			for _, task := range t.tasks(finished) {
				expectTaskKept(task.name, before, after)
				Expect(after.pods).To(HaveKeyWithValue(task.name, before.pods[task.name]))
				Expect(before.requests).To(ContainElements(task.requests()))
			}
		})

		It("takes a follow-up to a Task that the release pushed, in its old session", func() {
			task := t.tasks(finished)[0]
			old := task.status()
			more := fakeprovider.Script{ID: "more", Steps: 1, Command: "echo more >> " + fakeprovider.StepsFile}

			task.patch(`{"spec": {"followUps": [{"name": "more", "prompt": "` + more.Prompt() + `"}]}}`)

			t.await("Task", task.name, "status.followUps.0.state", "Answered")
			task.awaitState("Succeeded", "Succeeded")
			Expect(task.requests().Steps()).To(HaveKeyWithValue(t.ScriptID(task.name), []int{1, 2, 3, 3, 4}))
			Expect(task.requests()).To(HaveEach(HaveField("Session", old.Get("sessionID").Str)))
			Expect(env.Git.File(ctx, task.repository(), branch, fakeprovider.StepsFile)).To(Equal(task.script().StepsFileContent() + "more\n"))
			Expect(env.Git.Log(ctx, task.repository(), branch)).To(HaveExactElements(
				HaveField("Hash", task.status().Get("result.commit").Str), HaveField("Hash", old.Get("result.commit").Str), HaveField("Subject", "Add a README")))
		})
	})
}
