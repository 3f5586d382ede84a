package agent

import (
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"trysail.dev/trysail/api/v1alpha1"
	"trysail.dev/trysail/internal/failure"
	"trysail.dev/trysail/internal/podspec"
	"trysail.dev/trysail/internal/pricing"
	"trysail.dev/trysail/internal/transcript"
)

// at is a number of seconds after the pod started.
func at(seconds float64) time.Time {
	return time.Date(2027, 1, 1, 0, 0, 0, 0, time.UTC).Add(time.Duration(seconds * float64(time.Second)))
}

func failedAt(when time.Time) transcript.Snapshot {
	return transcript.Snapshot{Failure: &failure.Failure{Class: failure.Overloaded}, FailedAt: when, LastErrorAt: when}
}

func TestForgedTimesAreBoundedOnce(t *testing.T) {
	for name, test := range map[string]struct{ claimed, want time.Time }{
		"honest": {at(5), at(5)},
		"past":   {at(-1e6), at(0)},
		"future": {at(1e6), at(10)},
		"absent": {time.Time{}, at(0)},
	} {
		t.Run(name, func(t *testing.T) {
			builder := newReportBuilder("pod", at(0), pricing.Default())
			for _, now := range []time.Time{at(10), at(20)} {
				builder.add(failedAt(test.claimed), now)
				if got := builder.report.Failure.At.Time; !got.Equal(test.want) {
					t.Errorf("at %v the failure is dated %v, want %v", now, got, test.want)
				}
			}
		})
	}
}

func TestIdleCountsFromWhenEachErrorIsSeen(t *testing.T) {
	builder := newReportBuilder("pod", at(0), pricing.Default())
	for _, step := range []struct {
		now      float64
		snapshot transcript.Snapshot
		idle     bool
	}{
		{10, failedAt(at(1)), false},
		{13.9, failedAt(at(1)), false},
		{14, failedAt(at(1)), true},
		{15, transcript.Snapshot{Progress: transcript.Progress{More: true}}, true},
		{16, failedAt(at(16)), false},
		{20, failedAt(at(16)), true},
		{21, transcript.Snapshot{}, false},
	} {
		builder.add(step.snapshot, at(step.now))
		if report := builder.live(at(step.now)); report.Idle != step.idle {
			t.Errorf("after %v s idle is %v", step.now, report.Idle)
		}
	}
}

func TestAHalfReadTranscriptIsNotReported(t *testing.T) {
	builder := newReportBuilder("pod", at(0), pricing.Default())
	builder.add(transcript.Snapshot{Turns: 1, Progress: transcript.Progress{More: true}}, at(1))
	if builder.caughtUp {
		t.Error("a restarted agent would clear the failure that its predecessor wrote")
	}
}

func TestAnUnchangedReportIsNeverDue(t *testing.T) {
	sent := update{report: v1alpha1.Report{PodUID: "pod", LastActivityAt: metav1.NewTime(at(1))}}
	r := reporter{sent: &sent, sentAt: at(1)}
	if _, needed := r.due(new(sent), at(3600)); needed {
		t.Error("an idle run would be reported on again and again")
	}
}

func TestWhatIsUrgent(t *testing.T) {
	answered := func(turns int, answer, lastError float64) transcript.Snapshot {
		s := transcript.Snapshot{Turns: turns, LastAnswerAt: at(answer)}
		if lastError > 0 {
			s.LastErrorAt = at(lastError)
		}
		return s
	}
	retrying := func(attempt int, class failure.Class) transcript.Snapshot {
		return transcript.Snapshot{Retrying: &transcript.Retry{Since: at(1), Last: at(float64(attempt)), Attempt: attempt, Failure: failure.Failure{Class: class}}}
	}
	for name, test := range map[string]struct {
		sent, next transcript.Snapshot
		want       bool
	}{
		"first answer":                      {transcript.Snapshot{}, answered(1, 1, 0), true},
		"second answer":                     {answered(1, 1, 0), answered(2, 2, 0), false},
		"a subagent's error":                {answered(1, 1, 0), answered(1, 1, 2), false},
		"answer after an error":             {answered(1, 1, 2), answered(2, 2.1, 2), true},
		"error and answer since last write": {answered(1, 1, 0), answered(2, 3, 2), true},
		"second answer after an error":      {answered(2, 3, 2), answered(3, 4, 2), false},
		"final error":                       {answered(1, 1, 0), failedAt(at(2)), true},
		"the same final error":              {failedAt(at(2)), failedAt(at(2)), false},
		"first retry":                       {transcript.Snapshot{}, retrying(1, failure.Overloaded), true},
		"second retry":                      {retrying(1, failure.Overloaded), retrying(2, failure.Overloaded), false},
		"retry after a long wait": {retrying(1, failure.Overloaded), transcript.Snapshot{Retrying: &transcript.Retry{
			Since: at(1), Last: at(2), Next: at(18), Attempt: 2, Failure: failure.Failure{Class: failure.Overloaded},
		}}, true},
		"retry for another cause": {retrying(1, failure.Overloaded), retrying(2, failure.RateLimited), true},
		"end of retries":          {retrying(1, failure.Overloaded), transcript.Snapshot{}, true},
	} {
		t.Run(name, func(t *testing.T) {
			builder := newReportBuilder("pod", at(0), pricing.Default())
			builder.add(test.sent, at(10))
			sent := builder.live(at(10))
			builder.add(test.next, at(11))
			next := builder.live(at(11))
			if got := isUrgent(&sent, &next); got != test.want {
				t.Errorf("isUrgent = %v", got)
			}
		})
	}
}

func TestUnpricedUsageIsNotShownAsFree(t *testing.T) {
	for want, models := range map[string][]string{
		"$0":                     nil,
		"$3":                     {"claude-sonnet-4-6"},
		"unpriced usage":         {"claude-next"},
		"$3 plus unpriced usage": {"claude-next", "claude-sonnet-4-6"},
	} {
		var snapshot transcript.Snapshot
		for _, model := range models {
			snapshot.Usage = append(snapshot.Usage, pricing.Usage{Model: model, Tokens: pricing.Tokens{Input: 1e6}})
		}
		builder := newReportBuilder("pod", at(0), pricing.Default())
		builder.add(snapshot, at(1))
		if got := describeCost(builder.report.Cost); got != want {
			t.Errorf("%v costs %q, want %q", models, got, want)
		}
	}
}

func TestTheCacheKeepsNoPrompt(t *testing.T) {
	pod := &corev1.Pod{ObjectMeta: metav1.ObjectMeta{
		Annotations:   map[string]string{podspec.PromptAnnotation: "Secret.", v1alpha1.TaskAnnotation: "task"},
		ManagedFields: []metav1.ManagedFieldsEntry{{}},
	}}
	if _, err := stripPod(pod); err != nil || len(pod.Annotations) != 1 || pod.Annotations[v1alpha1.TaskAnnotation] == "" || pod.ManagedFields != nil {
		t.Errorf("stripPod left %+v, %v", pod.ObjectMeta, err)
	}
}

func TestEarlierDaysStayInStepWithTheLastAnswer(t *testing.T) {
	dollars := func(n int64) []pricing.Usage {
		return []pricing.Usage{{Model: "claude-haiku-4-5", Tokens: pricing.Tokens{Input: n * 1_000_000}}}
	}
	builder := newReportBuilder("pod", at(-100), pricing.Default())
	for _, step := range []struct {
		name          string
		snapshot      transcript.Snapshot
		cost, earlier v1alpha1.USD
		lastAnswer    time.Time
	}{
		{"before midnight", transcript.Snapshot{Usage: dollars(3), LastAnswerAt: at(-5)}, "3", "", at(-5)},
		{"after it", transcript.Snapshot{Usage: dollars(5), EarlierDays: dollars(3), LastAnswerAt: at(5)}, "5", "3", at(5)},
		{"the feed starts over", transcript.Snapshot{Usage: dollars(3), LastAnswerAt: at(-5)}, "5", "3", at(5)},
		{"an answer from tomorrow", transcript.Snapshot{Usage: dollars(6), EarlierDays: dollars(5), LastAnswerAt: at(1e5)}, "6", "", at(10)},
	} {
		builder.add(step.snapshot, at(10))
		if r := builder.report; r.Cost.USD != step.cost || r.EarlierDaysUSD != step.earlier || !r.LastAnswerAt.Time.Equal(step.lastAnswer) {
			t.Errorf("%s: got %+v", step.name, r.Progress)
		}
	}
}
