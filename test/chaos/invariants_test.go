package main

import (
	"slices"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"trysail.dev/trysail/api/v1alpha1"
	"trysail.dev/trysail/test/fakeprovider"
)

var noon = time.Date(2027, time.January, 4, 12, 0, 0, 0, time.UTC)

// story is a Task whose first run gets two steps and meets an outage, and whose second finishes.
type story struct {
	*evidence
	waiting, done *v1alpha1.Task
	route         *v1alpha1.RouteHealth
	profile       *v1alpha1.AgentProfile
	claim         *corev1.PersistentVolumeClaim
}

func object(name string) metav1.ObjectMeta {
	return metav1.ObjectMeta{Namespace: "steady-1", Name: name, UID: types.UID(name), Labels: map[string]string{v1alpha1.TaskUIDLabel: "work"}}
}

func written[T client.Object](objects ...T) history[T] {
	var h history[T]
	for i, object := range objects {
		h = append(h, change[T]{at: noon.Add(time.Duration(i) * time.Second), written: []T{object}})
	}
	return h
}

func deleted[T client.Object](uids ...types.UID) change[T] { return change[T]{at: noon, deleted: uids} }

func podIn(name string, phase corev1.PodPhase) *corev1.Pod {
	return &corev1.Pod{ObjectMeta: object(name), Status: corev1.PodStatus{Phase: phase}}
}

func answers(pod string, steps ...int) (log fakeprovider.Log) {
	for _, step := range steps {
		log = append(log, fakeprovider.Request{Script: "work", Credential: pod, Step: step, Delivered: true})
	}
	return log
}

func newStory() *story {
	s := &story{evidence: &evidence{deeds: newDeeds()}}
	refusal := fakeprovider.Log{{Script: "work", Credential: "work-run-1", Step: 3, Fault: fakeprovider.Overloaded}}
	s.requests = slices.Concat(answers("work-run-1", 1, 2), refusal, answers("work-run-2", 3, 4, 5, 6))

	verdict := func(result v1alpha1.RunResult, usd v1alpha1.USD) *v1alpha1.Verdict {
		return &v1alpha1.Verdict{Result: result, At: metav1.NewTime(noon), Progress: v1alpha1.Progress{Cost: v1alpha1.Cost{USD: usd}}}
	}
	s.waiting = &v1alpha1.Task{ObjectMeta: object("work"), Status: v1alpha1.TaskStatus{
		Phase: v1alpha1.PhaseWaiting, RunCount: 1, ProviderFailures: 1, Volume: &v1alpha1.Volume{ClaimName: "claim"},
		Runs: []v1alpha1.Run{{
			Number: 1, Pod: "work-run-1", Verdict: verdict(v1alpha1.RunProviderFailure, "0.06"),
			ProviderError: &v1alpha1.ProviderError{Failure: v1alpha1.Failure{HTTPStatus: 529}},
		}},
	}}
	s.done = s.waiting.DeepCopy()
	status := &s.done.Status
	status.Phase, status.RunCount, status.Cost.USD = v1alpha1.PhaseSucceeded, 2, "0.18"
	status.Runs = append(status.Runs, v1alpha1.Run{Number: 2, Pod: "work-run-2", Verdict: verdict(v1alpha1.RunSucceeded, "0.12")})
	status.Result = &v1alpha1.Result{Answer: scriptOf("work").Answer}

	s.route = &v1alpha1.RouteHealth{ObjectMeta: object("route")}
	s.route.Status.Failures, s.route.Status.Counted = 1, []v1alpha1.CountedRun{{TaskUID: "work", Run: 1}}
	s.profile = &v1alpha1.AgentProfile{ObjectMeta: object("profile")}
	s.profile.Status.Spend = v1alpha1.ProfileSpend{Through: metav1.NewTime(noon.Add(time.Minute)), Spend: v1alpha1.Spend{Total: status.Cost}}
	s.claim = &corev1.PersistentVolumeClaim{ObjectMeta: object("claim")}
	s.claim.Annotations = map[string]string{v1alpha1.ExpiresAnnotation: "2027-01-11T12:00:00Z"}

	s.tasks, s.routes, s.profiles, s.claims = written(s.waiting, s.done), written(s.route, s.route), written(s.profile), written(s.claim)
	s.volumes = written(&corev1.PersistentVolume{ObjectMeta: object("pv"), Spec: corev1.PersistentVolumeSpec{ClaimRef: &corev1.ObjectReference{UID: "claim"}}})
	s.pods = written(podIn("work-run-1", corev1.PodRunning), podIn("work-run-1", corev1.PodFailed),
		podIn("work-run-2", corev1.PodRunning), podIn("work-run-2", corev1.PodSucceeded))
	return s
}

func (s *story) deleteTask() {
	s.deletedTasks.Insert("work")
	s.tasks = append(s.tasks, deleted[*v1alpha1.Task]("work"))
}

func (s *story) overlapPods() {
	s.pods[1].written, s.pods[2].written = s.pods[2].written, s.pods[1].written
}

func (s *story) forceDeleteFirstPod() { s.pods[1] = deleted[*corev1.Pod]("work-run-1") }

// deleteInMidRun deletes the Task when the agent has reported this cost of its second run.
func (s *story) deleteInMidRun(usd v1alpha1.USD) {
	status := &s.done.Status
	status.Phase, status.Cost.USD, status.Runs[1].Verdict = v1alpha1.PhaseRunning, "0.06", nil
	status.Report = &v1alpha1.Report{Progress: v1alpha1.Progress{LastAnswerAt: metav1.NewTime(noon), Cost: v1alpha1.Cost{USD: usd}}}
	s.deleteTask()
	s.pods = append(s.pods, deleted[*corev1.Pod]("work-run-1", "work-run-2"))
}

func (s *story) crashFirstRun() {
	for _, task := range []*v1alpha1.Task{s.waiting, s.done} {
		task.Status.Runs[0].Verdict.Result, task.Status.ProviderFailures, task.Status.OtherFailures = v1alpha1.RunFailed, 0, 1
	}
	s.routes = nil
}

func TestInvariantsAllow(t *testing.T) {
	for name, twist := range map[string]func(*story){
		"a Task that resumes after an outage": func(*story) {},
		"the latest answer being asked again": func(s *story) { s.requests = slices.Insert(s.requests, 3, answers("work-run-2", 2)...) },
		"a force-deleted pod":                 (*story).forceDeleteFirstPod,
		"a failure for lack of memory":        func(s *story) { s.crashFirstRun(); s.starved.Insert("work-run-1") },
		"a pod that lingers on a dead node":   func(s *story) { s.overlapPods(); s.livedUntil["work-run-1"] = noon },
		"a deleted Task's claim and spend":    func(s *story) { s.deleteInMidRun("0.12") },
	} {
		t.Run(name, func(t *testing.T) {
			s := newStory()
			twist(s)
			for _, invariant := range invariants {
				if found := invariant.check(s.evidence); len(found) > 0 {
					t.Errorf("%s: %q", invariant.measure, found)
				}
			}
		})
	}
}

func TestInvariantsFind(t *testing.T) {
	cases := []struct {
		want  string
		twist func(*story)
	}{
		{"no fault deleted it", func(s *story) { s.deleteTask(); s.deletedTasks.Clear() }},
		{"stuck as Waiting", func(s *story) { s.tasks = s.tasks[:1] }},
		{"work was deleted and is still there", func(s *story) { s.deletedNamespaces.Insert("steady-1") }},
		{"went back to step 1", func(s *story) { s.requests = slices.Insert(s.requests, 3, answers("work-run-2", 1, 2)...) }},

		{"work-run-1 at  asked the provider again", func(s *story) { s.requests = slices.Insert(s.requests, 4, answers("work-run-1", 3)...) }},
		{"again after work-run-2 at 10.244.1.9", func(s *story) { s.requests[4].Source = "10.244.1.9" }},
		{"live at once", (*story).overlapPods},
		{"live at once", func(s *story) { s.forceDeleteFirstPod(); s.livedUntil["work-run-1"] = noon.Add(time.Minute) }},

		{"only the steps [1 2 3 5 6]", func(s *story) { s.requests[4].Delivered = false }},
		{"did not get the final answer", func(s *story) { s.requests[6].Credential = "work-run-3" }},
		{"succeeded with the result", func(s *story) { s.done.Status.Result.Answer = "Overloaded" }},
		{"went on after", func(s *story) { s.tasks = written(s.done, s.waiting) }},

		{"counted provider failure 2", func(s *story) { s.done.Status.ProviderFailures++ }},
		{"counted other failure 1", func(s *story) { s.done.Status.OtherFailures++ }},
		{"verdict of work-run-1 changed", func(s *story) { s.done.Status.Runs[0].Verdict.Reason = "Other" }},
		{"run 1 of Task work twice", func(s *story) { s.route.Status.Counted = slices.Repeat(s.route.Status.Counted, 2) }},
		{"run 1 of Task work twice", func(s *story) {
			s.routes = written(s.route, &v1alpha1.RouteHealth{ObjectMeta: s.route.ObjectMeta}, s.route)
		}},
		{"was no provider failure", func(s *story) { s.route.Status.Counted[0].Run = 2 }},
		{"2 failures for 1 runs", func(s *story) { s.route.Status.Failures++ }},
		{"1 failed tests, and there were 0", func(s *story) { s.route.Status.FailedTests++ }},
		{"refused none", func(s *story) { s.requests = s.requests.Delivered() }},
		{"cost its Task an attempt", (*story).crashFirstRun},

		{"work-run-2 cost 6.00 answers, and got 4", func(s *story) { s.done.Status.Runs[1].Verdict.Cost.USD = "0.18" }},
		{"work cost 8.00 answers", func(s *story) { s.done.Status.Cost.USD = "0.24" }},
		{"work-run-2 cost 5.00 answers, and got 4", func(s *story) { s.deleteInMidRun("0.15") }},
		{"spent 6.00 answers, and its runs 5.00", func(s *story) { s.deleteInMidRun("0.09") }},
		{"spent 8.00 answers", func(s *story) { s.profile.Status.Spend.Total.USD = "0.24" }},

		{"outlived its Task", (*story).deleteTask},
		{"work-run-2 is Running", func(s *story) { s.pods = s.pods[:3] }},
		{"work-run-3 is Failed", func(s *story) { s.pods = append(s.pods, written(podIn("work-run-3", corev1.PodFailed))...) }},
		{"not the one that its Task uses", func(s *story) { s.done.Status.Volume.ClaimName = "other" }},
		{"never expires", func(s *story) { s.deleteTask(); s.claim.Annotations = nil }},
		{"claim was deleted and is still there", func(s *story) { s.claim.DeletionTimestamp = &metav1.Time{Time: noon} }},
		{"has no claim", func(s *story) { s.claims = nil }},
	}
	proven := map[string]bool{}
	for _, c := range cases {
		s, found := newStory(), false
		c.twist(s)
		for _, invariant := range invariants {
			if strings.Contains(strings.Join(invariant.check(s.evidence), "\n"), c.want) {
				proven[invariant.measure], found = true, true
			}
		}
		if !found {
			t.Errorf("no invariant found %q", c.want)
		}
	}
	for _, invariant := range invariants {
		if !proven[invariant.measure] {
			t.Errorf("nothing shows that %q can be found", invariant.measure)
		}
	}
}
