package policy_test

import (
	"testing"
	"time"

	. "github.com/onsi/gomega"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"trysail.dev/trysail/api/v1alpha1"
	"trysail.dev/trysail/internal/handoff"
	"trysail.dev/trysail/internal/policy"
	"trysail.dev/trysail/internal/pricing"
)

var (
	passed      = handoff.Outcome{End: handoff.Succeeded, Reported: handoff.Done, Turns: 1, Checked: "checked"}
	pushed      = handoff.Outcome{End: handoff.Succeeded, Commit: "checked"}
	unchanged   = handoff.Outcome{End: handoff.Succeeded, Reported: handoff.Done, Turns: 1, Checked: "base", NoChanges: true}
	asked       = handoff.Outcome{End: handoff.Succeeded, Reported: handoff.NeedsInput, Turns: 1, Answer: "Which database,\nv2 or v3?"}
	checkFailed = handoff.Outcome{End: handoff.CheckFailed, Turns: 4, Rounds: 3, Message: "verify exited with code 1", Findings: "FAIL"}
	branchMoved = handoff.Outcome{End: handoff.BranchMoved}
	crashed     = handoff.Outcome{End: handoff.Crashed}
)

// story is one Task with a branch, and the steps of its runs so far.
type story struct {
	*WithT
	task  *v1alpha1.Task
	in    policy.Inputs
	steps []v1alpha1.Step
}

func newStory(t *testing.T) *story {
	task := &v1alpha1.Task{ObjectMeta: metav1.ObjectMeta{Name: "task", UID: "uid"}, Spec: v1alpha1.TaskSpec{Git: &v1alpha1.Git{Branch: "fix"}}}
	return &story{WithT: NewWithT(t), task: task, in: at(now)}
}

// play gives each outcome to a run of its own, after whatever wait is due.
func (s *story) play(outcomes ...handoff.Outcome) *v1alpha1.TaskStatus {
	status := &s.task.Status
	policy.HandleRequests(s.task, s.in)
	for _, outcome := range outcomes {
		s.in.Now = s.in.Now.Add(time.Hour)
		s.Expect(status.Finished()).To(BeFalse())
		s.Expect(policy.FirstGate(s.task, s.in)).To(BeNil(), status.Message)
		policy.Grant(s.task, s.in.Profile, v1alpha1.Run{StartedAt: metav1.NewTime(s.in.Now)}, s.in.Now)
		status.StartedAt, s.steps = metav1.NewTime(now), append(s.steps, status.LiveRun().Step)
		policy.EndRun(s.task, &outcome, v1alpha1.Verdict{}, pricing.Default(), s.in)
	}
	return status
}

func (s *story) reply(name string) {
	s.task.Spec.FollowUps = append(s.task.Spec.FollowUps, v1alpha1.FollowUp{Name: name, Prompt: "More."})
}

func with(outcome handoff.Outcome, edit func(*handoff.Outcome)) handoff.Outcome {
	edit(&outcome)
	return outcome
}

func TestSteps(t *testing.T) {
	const work, check, publish = v1alpha1.StepWork, v1alpha1.StepCheck, v1alpha1.StepPublish
	type outcomes = []handoff.Outcome
	type steps = []v1alpha1.Step
	denied := func(o *handoff.Outcome) { o.DeniedTools = []string{"Bash"} }
	cutOffInCheck := handoff.Outcome{End: handoff.CheckError, Reported: handoff.Done, Turns: 1}
	cases := map[string]struct {
		ephemeral       bool
		outcomes        outcomes
		steps           steps
		phase           v1alpha1.Phase
		reason, message string
		rounds          int32
	}{
		"plain":                    {outcomes: outcomes{passed, pushed}, steps: steps{work, publish}, phase: "Succeeded", reason: "Succeeded", message: "fix is at checked"},
		"nothing changed":          {outcomes: outcomes{unchanged}, steps: steps{work}, phase: "Succeeded", reason: "NoChanges"},
		"denied, nothing changed":  {outcomes: outcomes{with(unchanged, denied)}, steps: steps{work}, phase: "Blocked", reason: "ToolsDenied", message: "denied Bash"},
		"denied, yet done":         {outcomes: outcomes{with(passed, denied), pushed}, steps: steps{work, publish}, phase: "Succeeded", reason: "Succeeded"},
		"denied, and checked late": {outcomes: outcomes{with(cutOffInCheck, denied), unchanged}, steps: steps{work, check}, phase: "Blocked", reason: "ToolsDenied"},
		"a question":               {outcomes: outcomes{asked}, steps: steps{work}, phase: "Blocked", reason: "NeedsInput", message: "Which database, v2 or v3? To answer: trysail task reply task"},
		"the check never passes":   {outcomes: outcomes{checkFailed}, steps: steps{work}, phase: "Blocked", reason: "CheckFailed", message: "code 1", rounds: 3},
		"the check cannot start": {outcomes: outcomes{cutOffInCheck, {End: handoff.CheckError}, {End: handoff.CheckError}}, steps: steps{work, check, check},
			phase: "Failed", reason: "CheckError"},
		"a check that names no commit": {outcomes: outcomes{cutOffInCheck, {End: handoff.Succeeded}}, steps: steps{work, check}, phase: "Waiting", reason: "RetryBackoff"},
		"the branch moved": {outcomes: outcomes{passed, branchMoved, passed, pushed}, steps: steps{work, publish, check, publish},
			phase: "Succeeded", reason: "Succeeded"},
		"the merge conflicts": {outcomes: outcomes{passed, branchMoved, {End: handoff.SentBack, Rounds: 1}, passed, pushed}, steps: steps{work, publish, check, work, publish},
			phase: "Succeeded", reason: "Succeeded", rounds: 1},
		"work that an earlier release finished": {outcomes: outcomes{{End: handoff.Succeeded}, passed, pushed}, steps: steps{work, check, publish},
			phase: "Succeeded", reason: "Succeeded"},
		"ephemeral": {ephemeral: true, outcomes: outcomes{cutOffInCheck, with(passed, func(o *handoff.Outcome) { o.Commit = "checked" })}, steps: steps{work, work},
			phase: "Succeeded", reason: "Succeeded", message: "fix is at checked"},
		"ephemeral, and not pushed": {ephemeral: true, outcomes: outcomes{passed}, steps: steps{work}, phase: "Pending", reason: "Queued"},
	}
	for name, c := range cases {
		t.Run(name, func(t *testing.T) {
			s := newStory(t)
			s.in.Profile.Spec.Storage.Ephemeral = c.ephemeral
			s.Expect(*s.play(c.outcomes...)).To(And(
				HaveField("Phase", c.phase), HaveField("Reason", c.reason), HaveField("Message", ContainSubstring(c.message)), HaveField("Rounds", c.rounds)))
			s.Expect(s.steps).To(Equal(c.steps))
		})
	}
}

func TestWorkThatWasLostWithTheVolumeIsAskedForAgain(t *testing.T) {
	for name, lose := range map[string]func(*story){
		"emptied": func(s *story) { s.play(handoff.Outcome{End: handoff.VolumeEmpty}) },
		"deleted": func(s *story) {
			policy.Grant(s.task, s.in.Profile, v1alpha1.Run{}, s.in.Now)
			s.task.Status.LiveRun().Stop = &v1alpha1.Stop{Reason: v1alpha1.ReasonVolumeLost}
			policy.EndRun(s.task, nil, v1alpha1.Verdict{}, pricing.Default(), s.in)
		},
	} {
		t.Run(name, func(t *testing.T) {
			s := newStory(t)
			s.reply("pushed")
			s.reply("lost")
			status := s.play(passed, pushed, passed, pushed, passed)
			session := status.SessionID
			lose(s)
			s.Expect(status.FollowUps).To(Equal([]v1alpha1.FollowUpStatus{
				{Name: "pushed", State: v1alpha1.FollowUpAnswered, Pushed: true}, {Name: "lost", State: v1alpha1.FollowUpQueued},
			}))
			s.Expect(status.Volume).To(Or(BeNil(), HaveField("HoldsWork", false)))
			s.Expect(status.SessionID).NotTo(Equal(session))
			s.Expect(status.PushFailures).To(BeZero())
			s.Expect(policy.NextStep(s.task)).To(Equal(v1alpha1.StepWork))
		})
	}
}

func TestABranchThatKeepsMovingFailsTheTaskAndKeepsTheWork(t *testing.T) {
	s := newStory(t)
	s.in.Profile.Spec.Policy.PushAttempts = 2
	status := s.play(passed, branchMoved)
	s.Expect(status.NextAttemptAt).To(BeZero())
	s.Expect(s.play(passed, branchMoved).Phase).To(Equal(v1alpha1.PhaseFailed))
	s.in.Profile.Spec.Storage = v1alpha1.Storage{KeepPushed: "1h", KeepUnpushed: "100h"}
	s.Expect(policy.ExpiresAt(s.task, s.in.Profile, 0)).To(Equal(s.in.Now.Add(100 * time.Hour)))
}

func TestTheBranchCanChangeUntilThePush(t *testing.T) {
	t.Run("set after success", func(t *testing.T) {
		s := newStory(t)
		s.task.Spec.Git.Branch = ""
		s.Expect(s.play(handoff.Outcome{End: handoff.Succeeded, Reported: handoff.Done}).Phase).To(Equal(v1alpha1.PhaseSucceeded))
		s.task.Spec.Git.Branch = "later"
		s.Expect(s.play(passed, pushed).Result.Branch).To(Equal("later"))
		s.Expect(s.steps).To(HaveExactElements(v1alpha1.StepWork, v1alpha1.StepCheck, v1alpha1.StepPublish))
	})
	t.Run("removed before the push", func(t *testing.T) {
		s := newStory(t)
		s.play(passed)
		s.task.Spec.Git.Branch = ""
		policy.UpdateState(s.task, s.in)
		s.Expect(s.task.Status.Phase).To(Equal(v1alpha1.PhaseSucceeded))
	})
}

func TestAFollowUpReopensATaskWithFreshCounts(t *testing.T) {
	for name, outcomes := range map[string][]handoff.Outcome{
		"succeeded": {passed, pushed}, "asked": {asked}, "check failed": {checkFailed}, "failed": {crashed, crashed, crashed},
	} {
		t.Run(name, func(t *testing.T) {
			s := newStory(t)
			session := s.play(outcomes...).SessionID
			s.reply("more")
			status := s.play()
			s.Expect(status.OtherFailures + status.Rounds + status.Turns).To(BeZero())
			s.Expect(status.FinishedAt).To(BeZero())
			s.Expect(s.play(passed, pushed).Phase).To(Equal(v1alpha1.PhaseSucceeded))
			s.Expect(status.SessionID).To(Equal(session))

			s.task.Spec.FollowUps = nil
			s.play()
			s.reply("more")
			s.Expect(s.play().Phase).To(Equal(v1alpha1.PhaseSucceeded), "a name is sent once")
		})
	}
}

func TestFollowUpsWaitTheirTurn(t *testing.T) {
	s := newStory(t)
	s.reply("first")
	s.reply("second")
	states := func(outcomes ...handoff.Outcome) (states []v1alpha1.FollowUpState) {
		for _, followUp := range s.play(outcomes...).FollowUps {
			states = append(states, followUp.State)
		}
		return states
	}
	s.Expect(states(crashed, passed)).To(BeEmpty())
	s.Expect(states(pushed)).To(HaveExactElements(v1alpha1.FollowUpQueued))
	s.Expect(s.task.Status.Phase).To(Equal(v1alpha1.PhasePending), "it never seems to have succeeded")
	s.Expect(states(crashed)).To(HaveExactElements(v1alpha1.FollowUpQueued))
	s.Expect(states(handoff.Outcome{End: handoff.Crashed, Turns: 1})).To(HaveExactElements(v1alpha1.FollowUpSent))
	s.Expect(states(passed, pushed)).To(HaveExactElements(v1alpha1.FollowUpAnswered, v1alpha1.FollowUpQueued))
	s.Expect(s.play(passed, pushed).Phase).To(Equal(v1alpha1.PhaseSucceeded))
}

func TestATaskThatAwaitsAnAnswerServesAsNoTest(t *testing.T) {
	s := newStory(t)
	s.play(asked)
	s.in.AsTest = true
	s.Expect(policy.FirstGate(s.task, s.in)).NotTo(BeNil())
}

func TestBudget(t *testing.T) {
	cases := map[string]struct {
		own, want v1alpha1.USD
		profile   v1alpha1.ProfileBudget
	}{
		"none":             {want: "100"},
		"the profile's":    {profile: v1alpha1.ProfileBudget{PerTask: "500"}, want: "500"},
		"its own":          {own: "7", profile: v1alpha1.ProfileBudget{PerTask: "5", MaxPerTask: "10"}, want: "7"},
		"above the cap":    {own: "70", profile: v1alpha1.ProfileBudget{MaxPerTask: "10"}, want: "10"},
		"a capped default": {profile: v1alpha1.ProfileBudget{MaxPerTask: "10"}, want: "10"},
	}
	for name, c := range cases {
		t.Run(name, func(t *testing.T) {
			task := &v1alpha1.Task{}
			if c.own != "" {
				task.Spec.Budget = &v1alpha1.TaskBudget{USD: c.own}
			}
			NewWithT(t).Expect(policy.Budget(task, &v1alpha1.AgentProfile{Spec: v1alpha1.AgentProfileSpec{Budget: c.profile}})).To(Equal(c.want))
		})
	}
}
