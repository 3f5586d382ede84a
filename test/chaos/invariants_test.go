package main

import (
	"errors"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"trysail.dev/trysail/api/v1alpha1"
	"trysail.dev/trysail/internal/handoff"
	"trysail.dev/trysail/test/fakeprovider"
)

func TestInvariantsAllow(t *testing.T) {
	for name, mutate := range map[string]func(*fixture){
		"a Task that resumes after an outage": func(*fixture) {},
		"the latest answer being asked again": func(s *fixture) { s.requests = slices.Insert(s.requests, 3, answers("work-run-2", 2)...) },
		"a force-deleted pod":                 (*fixture).forceDeleteFirstPod,
		"a failure for lack of memory":        func(s *fixture) { s.crashFirstRun(); s.oomKilled.Insert("work-run-1") },
		"a pod that lingers on a dead node":   func(s *fixture) { s.overlapPods(); s.livedUntil["work-run-1"] = noon },
		"a deleted Task's claim and spend":    (*fixture).deleteInMidRun,
		"a failed step being retried": func(s *fixture) {
			s.requests = slices.Insert(s.requests, 3, answers("work-run-2", 1)...)
			s.requests[3].Retry = true
		},
		"a force-deleted pod that has a finalizer": func(s *fixture) { s.deleteFirstPod(0) },
		"a pod that was force-deleted before its node was lost": func(s *fixture) {
			s.deleteFirstPod(0)
			(&suite{exemptions: s.exemptions}).declareEnded(s.pods[0].written)
		},
		"two follow-ups": func(s *fixture) { s.followUp("a", "b") },
		"a follow-up that comes again with the prompt, after a gap": func(s *fixture) { s.repeatOnLimitedVolume("work", "a") },
		"a follow-up that the manager has yet to see": func(s *fixture) {
			answered := s.done.DeepCopy()
			s.followUp("a")
			s.done.Generation, s.done.Status.ObservedGeneration, s.done.Status.RunCount = 1, 1, 3
			s.done.Status.Runs = append(s.done.Status.Runs, v1alpha1.Run{Number: 3, Pod: "work-run-3", Verdict: &v1alpha1.Verdict{}})
			s.requests[7].Caller, s.requests[8].Caller = "work-run-3", "work-run-3"
			asked := answered.DeepCopy()
			asked.Generation, asked.Spec = 1, s.done.Spec
			s.tasks = written(s.waiting, answered, asked, s.done)
		},
		"a branch that moved":                            func(s *fixture) { s.mergeOthersCommit(); s.failFirstRunAs(handoff.BranchMoved) },
		"a push that was refused":                        func(s *fixture) { s.refusePushAt(noon) },
		"a clone in a partition":                         func(s *fixture) { s.failFirstRunAs(handoff.GitUnavailable); s.partitioned.Insert("work-run-1") },
		"a pass that is counted after its last run":      func(s *fixture) { s.failOver(1); s.tasks = written(s.uncounted(), s.waiting, s.done) },
		"a failover that counts nothing":                 func(s *fixture) { s.failOver(0) },
		"a backoff that a closing route ends":            func(s *fixture) { s.failOver(1); s.moveAtOnce(); s.route.Status.ClosedAt.Time = noon },
		"a second failure in a row":                      func(s *fixture) { s.failAgain(2) },
		"a fleet's test that counts nothing":             func(s *fixture) { s.failAgain(1); s.testWithLastFailure(v1alpha1.AllDevices) },
		"a device's test that counts":                    func(s *fixture) { s.failAgain(2); s.testWithLastFailure("node1") },
		"progress that counts as the first":              func(s *fixture) { s.failAgain(1); s.progressInLastFailure() },
		"a provider that is passed over":                 func(s *fixture) { s.lackModel(0) },
		"a key that has all its answers":                 (*fixture).behindGateway,
		"an estimate for a silent request":               func(s *fixture) { s.behindGateway(); s.requests[2].Fault = fakeprovider.Silence; s.spend("0.24", 7) },
		"an estimate for a request in a partition":       func(s *fixture) { s.cutOffFirstRun(); s.spend("0.252318", 7) },
		"spend that a replica had no time to save":       func(s *fixture) { s.behindGateway(); s.spend("0.12", 4); s.lapseFirstRun(replicaAddress) },
		"a gateway's own 502":                            func(s *fixture) { s.behindGateway(); s.failWithoutRefusal(http.StatusBadGateway) },
		"a late request from a replica that was cut off": func(s *fixture) { s.behindGateway(); s.sendLate(); s.partitioned.Insert("replica") },
		"a round for a requirement":                      func(s *fixture) { s.done.Status.Rounds, s.requirements["work"] = 1, 1 },
	} {
		t.Run(name, func(t *testing.T) {
			s := newFixture()
			mutate(s)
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
		want   string
		mutate func(*fixture)
	}{
		{"no fault deleted it", func(s *fixture) { s.deleteTask(); s.deletedTasks.Clear() }},
		{"stuck as Waiting", func(s *fixture) { s.tasks = s.tasks[:1] }},
		{"work was deleted and is still there", func(s *fixture) { s.deletedNamespaces.Insert("failover-1") }},
		{"went back to step 1", func(s *fixture) { s.requests = slices.Insert(s.requests, 3, answers("work-run-2", 1, 2)...) }},

		{"work-run-1 asked the provider again", func(s *fixture) { s.requests = slices.Insert(s.requests, 4, answers("work-run-1", 3)...) }},
		{"again after work-run-2 another-uid", func(s *fixture) { s.requests[4].Caller += " another-uid" }},
		{"work-run-1 asked the provider again", func(s *fixture) { s.behindGateway(); s.sendLate() }},
		{"live at once", func(s *fixture) { s.deleteFirstPod(30) }},
		{"live at once", (*fixture).overlapPods},
		{"live at once", func(s *fixture) { s.forceDeleteFirstPod(); s.livedUntil["work-run-1"] = noon.Add(time.Minute) }},

		{"only the steps [1 2 3 5 6]", func(s *fixture) { s.requests[4].Delivered = false }},
		{"did not get the final answer", func(s *fixture) { s.requests[6].Caller = "work-run-3" }},
		{"succeeded with the result", func(s *fixture) { s.done.Status.Result.Answer = "Overloaded" }},
		{"went on after", func(s *fixture) { s.tasks = written(s.done, s.waiting) }},

		{"ours lacks work/work.3", func(s *fixture) { delete(s.push.files, stepFile("work", 3)) }},
		{"ours lacks work/work.5", func(s *fixture) { s.push.files[stepFile("work", 5)] = "" }},
		{"ours lacks work/a.1", func(s *fixture) { s.followUp("a"); delete(s.push.files, stepFile("a", 1)) }},
		{"had not been pushed", func(s *fixture) { s.branches = nil }},
		{"had not been pushed", func(s *fixture) { s.push.at = noon.Add(time.Minute) }},
		{"undid colleague", func(s *fixture) { s.mergeOthersCommit(); delete(s.push.files, "colleague") }},
		{"forced from theirs to ours", func(s *fixture) { s.mergeOthersCommit(); s.push.history = []string{"ours", "base"} }},
		{"could not be read", func(s *fixture) { s.push.err = errors.New("no such branch") }},
		{"fails the verify command", func(s *fixture) { s.push.verifyFailure = "exit status 1" }},
		{"left in left-by-verify.txt", func(s *fixture) { s.push.files[verifyOutput+".txt"] = "" }},
		{"left in README.md", func(s *fixture) { s.push.files[readme] += verifyOutput }},

		{"had the follow-ups [a a]", func(s *fixture) { s.followUp("a"); s.lastRequest().Scripts = []string{"work", "a", "a"} }},
		{"had the follow-ups [a a]", func(s *fixture) { s.repeatOnLimitedVolume("a") }},
		{"had the follow-ups [b a]", func(s *fixture) { s.followUp("a", "b"); s.lastRequest().Scripts = []string{"work", "b", "a"} }},
		{"had the follow-ups [b]", func(s *fixture) { s.followUp("a", "b"); s.lastRequest().Scripts = []string{"work", "b"} }},
		{"in another session", func(s *fixture) { s.followUp("a"); s.lastRequest().Session = "new" }},
		{"its model got [a]", func(s *fixture) { s.followUp("a", "b"); s.requests = s.requests[:9] }},

		{"counted provider failure 2", func(s *fixture) { s.done.Status.ProviderFailures++ }},
		{"counted other failure 1", func(s *fixture) { s.done.Status.OtherFailures++ }},
		{"counted push failure 1", func(s *fixture) { s.done.Status.PushFailures++ }},
		{"counted git failure 1", func(s *fixture) { s.done.Status.GitFailures++ }},
		{"counted failure in all 1", func(s *fixture) { s.done.Status.OtherFailuresInAll++ }},
		{"counted other failure 1", func(s *fixture) { s.refusePushAt(noon); s.waiting.Status.OtherFailures = 1 }},
		{"counted push failure 1", func(s *fixture) { s.refusePushAt(noon); s.waiting.Status.PushFailures = 1 }},
		{"counted other failure 1", func(s *fixture) { s.lackModel(1) }},
		{"as ModelUnavailable", func(s *fixture) { s.lackModel(0); s.requests[2].Fault = fakeprovider.Overloaded }},
		{"provider failure 2, and its runs allow 1", func(s *fixture) { s.failAgain(2); s.testWithLastFailure(v1alpha1.AllDevices) }},
		{"provider failure 2, and its runs allow 1", func(s *fixture) { s.failAgain(2); s.progressInLastFailure() }},
		{"went on at once with second", func(s *fixture) { s.failOver(1); s.moveAtOnce() }},
		{"2 rounds for 1 requirements", func(s *fixture) { s.done.Status.Rounds, s.requirements["work"] = 2, 1 }},
		{"verdict of work-run-1 changed", func(s *fixture) { s.done.Status.Runs[0].Verdict.Reason = "Other" }},
		{"run 1 of Task work twice", func(s *fixture) { s.route.Status.Counted = slices.Repeat(s.route.Status.Counted, 2) }},
		{"run 1 of Task work twice", func(s *fixture) {
			s.routes = written(s.route, &v1alpha1.RouteHealth{ObjectMeta: s.route.ObjectMeta}, s.route)
		}},
		{"was no provider failure", func(s *fixture) { s.route.Status.Counted[0].Run = 2 }},
		{"2 failures for 1 runs", func(s *fixture) { s.route.Status.Failures++ }},
		{"1 failed tests, and there were 0", func(s *fixture) { s.route.Status.FailedTests++ }},
		{"refused none", func(s *fixture) { s.requests = s.requests.Delivered() }},
		{"cost its Task an attempt", (*fixture).crashFirstRun},
		{"as BranchMoved", func(s *fixture) { s.failFirstRunAs(handoff.BranchMoved) }},
		{"as GitUnavailable", func(s *fixture) { s.refusePushAt(noon.Add(time.Minute)) }},
		{"as CheckFailed", func(s *fixture) {
			s.failFirstRunAs(handoff.CheckFailed)
			s.waiting.Status.Runs[0].Verdict.Result = v1alpha1.RunBlocked
		}},

		{"work-run-2 cost 6.00 answers, and got 4", func(s *fixture) { s.done.Status.Runs[1].Verdict.Cost.USD = "0.18" }},
		{"work cost 8.00 answers", func(s *fixture) { s.done.Status.Cost.USD = "0.24" }},
		{"spent 7.00 answers, and its runs at most 6.00", func(s *fixture) { s.deleteInMidRun(); s.profile.Status.Spend.Total.USD = "0.21" }},
		{"spent 2.00 answers, and its runs at least 4.00", func(s *fixture) { s.deleteInMidRun(); s.profile.Status.Spend.Total.USD = "0.06" }},
		{"spent 4.00 answers, and its runs at least 6.00", func(s *fixture) { s.profile.Status.Spend.Total.USD = "0.12" }},
		{"spent 0.00 answers, and its runs at least 6.00", func(s *fixture) { s.profile.Status.Spend = v1alpha1.ProfileSpend{} }},
		{"spent 8.00 answers", func(s *fixture) { s.profile.Status.Spend.Total.USD = "0.24" }},

		{"the key spent 8.00 answers in 6 requests", func(s *fixture) { s.behindGateway(); s.spend("0.24", 6) }},
		{"the key spent 6.00 answers in 7 requests", func(s *fixture) { s.behindGateway(); s.spend("0.18", 7) }},
		{"the key spent 12.00 answers in 12 requests", func(s *fixture) { s.cutOffFirstRun(); s.spend("0.36", 12) }},
		{"time to save 6", func(s *fixture) { s.behindGateway(); s.spend("0.12", 4); s.lapseFirstRun("10.244.2.2") }},
		{"fell from 6.00 answers to 4.00", func(s *fixture) {
			s.behindGateway()
			earlier := s.keys
			s.spend("0.12", 4)
			s.keys = append(earlier, s.keys...)
		}},
		{"ended on HTTP 401", func(s *fixture) { s.behindGateway(); s.failWithoutRefusal(http.StatusUnauthorized) }},
		{"ended on HTTP 502", func(s *fixture) { s.failWithoutRefusal(http.StatusBadGateway) }},

		{"outlived its Task", (*fixture).deleteTask},
		{"work-run-2 is Running", func(s *fixture) { s.pods = s.pods[:3] }},
		{"work-run-3 is Failed", func(s *fixture) { s.pods = append(s.pods, written(podIn("work-run-3", corev1.PodFailed))...) }},
		{"not the one that its Task uses", func(s *fixture) { s.done.Status.Volume.ClaimName = "other" }},
		{"never expires", func(s *fixture) { s.deleteTask(); s.claim.Annotations = nil }},
		{"claim was deleted and is still there", func(s *fixture) { s.claim.DeletionTimestamp = &metav1.Time{Time: noon} }},
		{"has no claim", func(s *fixture) { s.claims = nil }},
	}
	proven := map[string]bool{}
	for _, c := range cases {
		s, found := newFixture(), false
		c.mutate(s)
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
