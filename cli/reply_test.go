package cli_test

import (
	"fmt"
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"trysail.dev/trysail/api/v1alpha1"
)

func awaitingReply(reason, note string) v1alpha1.TaskStatus {
	return v1alpha1.TaskStatus{
		Phase: v1alpha1.PhaseBlocked, Reason: reason, Message: note, Runs: []v1alpha1.Run{endedRun(1, v1alpha1.RunBlocked)},
		Blockers: []v1alpha1.Blocker{{ID: "b-" + reason, Reason: reason, Note: note, CreatedAt: fromNow(0)}},
	}
}

var _ = Describe("task reply", func() {
	It("loses none of several replies that are sent at once", func() {
		task := newTask("a", awaitingReply("NeedsInput", "Which clock?"))
		commands := []*process{start("\ufeffFrom\r\na file", argvIn(namespace, "task", "reply", "a", "--timeout=0")...)}
		for range 5 {
			commands = append(commands, background("task", "reply", "a", "The fake one.", "--timeout=0"))
		}
		for _, command := range commands {
			Expect(command.wait().code).To(BeZero())
		}
		Expect(reload(task).Spec.FollowUps).To(And(HaveLen(6), ContainElement(HaveField("Prompt", "From\na file"))))
	})

	It("sends a named reply once, and refuses what would never be sent", func() {
		task := newTask("a", v1alpha1.TaskStatus{FollowUps: []v1alpha1.FollowUpStatus{{Name: "removed", State: v1alpha1.FollowUpAnswered}}})
		for range 2 {
			output("task", "reply", "a", "Yes", "--name", "review", "--timeout=0")
		}
		Expect(trysail("task", "reply", "a", "No", "--name", "review")).To(exitWith(1, "each name is sent only once"))
		Expect(trysail("task", "reply", "a", "No", "--name", "removed")).To(exitWith(1, "each name is sent only once"))
		Expect(trysail("task", "reply", "a", " ")).To(exitWith(2, "the reply is empty"))
		Expect(trysail("task", "reply", "a", strings.Repeat("x", 32<<10+1))).To(exitWith(1, "larger than 32 KiB"))
		Expect(reload(task).Spec.FollowUps).To(Equal([]v1alpha1.FollowUp{{Name: "review", Prompt: "Yes"}}))
	})

	It("makes room in a full list, but only by an answered follow-up", func() {
		task := newTask("a", v1alpha1.TaskStatus{FollowUps: []v1alpha1.FollowUpStatus{{Name: "0", State: v1alpha1.FollowUpAnswered}}}, func(task *v1alpha1.Task) {
			for i := range 32 {
				task.Spec.FollowUps = append(task.Spec.FollowUps, v1alpha1.FollowUp{Name: fmt.Sprint(i), Prompt: "More"})
			}
		})
		output("task", "reply", "a", "Yes", "--timeout=0")
		Expect(reload(task).Spec.FollowUps).To(And(HaveLen(32), Not(ContainElement(HaveField("Name", "0")))))
		Expect(trysail("task", "reply", "a", "Yes")).To(exitWith(1, "32 follow-ups that it has not answered"))
	})

	It("follows past the old result and that of an earlier follow-up", func() {
		node := startKubelet()
		done := inPhase("Succeeded", "Succeeded")
		done.Runs = []v1alpha1.Run{endedRun(1, "Succeeded")}
		task := newTask("a", done)
		command := background("task", "reply", "a", "More", "--name", "more", "--follow")
		command.awaitOutput(command.errOut, "is in spec.followUps")
		endRun := func(number int32, change func(*v1alpha1.TaskStatus)) {
			pod := fmt.Sprint("run-", number)
			node.runPod(pod, exited(0), exited(0))
			node.log(pod, "run", pod)
			setStatus(task, func(task *v1alpha1.Task) {
				task.Status.ObservedGeneration, task.Status.Runs = task.Generation, append(task.Status.Runs, endedRun(number, "Succeeded"))
				change(&task.Status)
			})
			command.awaitOutput(command.out, pod)
		}
		endRun(2, func(*v1alpha1.TaskStatus) {})
		endRun(3, func(status *v1alpha1.TaskStatus) {
			status.Phase, status.Reason = v1alpha1.PhaseBlocked, v1alpha1.ReasonGaveUp
			status.FollowUps = []v1alpha1.FollowUpStatus{{Name: "more", State: v1alpha1.FollowUpAnswered}}
		})
		r := command.wait()
		Expect(r).To(exitWith(4, "trysail task reply a TEXT"))
		Expect(r.out).To(Equal("run-2\nrun-3\n"))
		Expect(r.errOut).NotTo(ContainSubstring("run 1"))
	})
})

var _ = Describe("A Task that waits for a reply", func() {
	It("is listed with its question and the command to answer it", func() {
		reasons := []string{"NeedsInput", "GaveUp", "ToolsDenied", "CheckFailed"}
		for _, reason := range reasons {
			newTask(strings.ToLower(reason), awaitingReply(reason, "About "+reason+"?"))
		}
		newTask("second", awaitingReply("NeedsInput", "Which clock?"))
		_, needsYou, _ := strings.Cut(output("status"), "Needs you")
		for _, screen := range []string{needsYou, output("task", "blockers", "--active")} {
			for _, reason := range reasons {
				Expect(screen).To(And(ContainSubstring("About "+reason+"?"), suggest("trysail task reply %s TEXT", strings.ToLower(reason))))
			}
			Expect(screen).To(And(suggest("trysail task reply second TEXT"), Not(ContainSubstring("unblock"))))
		}
	})

	It("is unblocked only if it is singled out", func() {
		question, check := newTask("question", awaitingReply("NeedsInput", "?")), newTask("check", awaitingReply("CheckFailed", "!"))
		newTask("parked", parked("b"))
		Expect(output("task", "unblock", "--all", "--timeout=0")).To(Equal("parked: requested\n"))
		output("task", "unblock", "question", "--timeout=0")
		output("task", "unblock", "--reason", "CheckFailed", "--timeout=0")
		Expect([]*v1alpha1.Task{reload(question), reload(check)}).To(HaveEach(HaveField("Annotations", HaveKey(v1alpha1.UnblockAnnotation))))
	})

	It("shows its work, its check and its follow-ups", func() {
		status := awaitingReply("CheckFailed", "The check still fails.")
		status.Rounds, status.Findings = 3, "--- FAIL: TestCache\n\x1b[2J"
		status.FollowUps = []v1alpha1.FollowUpStatus{{Name: "removed", State: v1alpha1.FollowUpAnswered}}
		status.Result = &v1alpha1.Result{Title: "Fix the cache", DeniedTools: []string{"Bash", "Edit"}, Changes: &v1alpha1.Changes{Files: 2, Insertions: 10, Deletions: 3}}
		newTask("a", status, func(task *v1alpha1.Task) { task.Spec.FollowUps = []v1alpha1.FollowUp{{Name: "next", Prompt: "Go on."}} })
		Expect(output("task", "show", "a")).To(And(
			haveRow("Title", "Fix the cache"), haveRow("Changes", "2 files, +10 -3"), haveRow("Denied tools", "Bash, Edit"), haveRow("Rounds", "3"),
			haveRow("Spent", "$0.00 of $100.00"), ContainSubstring("Last check\n  --- FAIL: TestCache\n  \\x1b[2J\n"),
			haveRow("removed", "Answered"), haveRow("next", "Queued", "Go on."),
			suggest("trysail task diff a"), suggest("trysail task reply a TEXT")))
	})
})

var _ = Describe("A Task at its profile's cap", func() {
	It("shows that budget, and is sent to the profile for more", func() {
		newProfile("default", v1alpha1.AgentProfileSpec{Budget: v1alpha1.ProfileBudget{MaxPerTask: "5"}})
		newTask("a", inPhase("Blocked", v1alpha1.ReasonBudgetReached), func(task *v1alpha1.Task) { task.Spec.Budget = &v1alpha1.TaskBudget{USD: "50"} })
		Expect(output("task", "show", "a")).To(And(haveRow("Spent", "* of $5.00"), suggest("kubectl edit agentprofile default")))
	})
})
