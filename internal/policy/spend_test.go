package policy_test

import (
	"testing"
	"time"

	. "github.com/onsi/gomega"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"trysail.dev/trysail/api/v1alpha1"
	"trysail.dev/trysail/internal/handoff"
	"trysail.dev/trysail/internal/ledger"
	"trysail.dev/trysail/internal/policy"
	"trysail.dev/trysail/internal/pricing"
)

// fiveDollars is at list prices.
var fiveDollars = []pricing.Usage{{Model: "claude-haiku-4-5", Tokens: pricing.Tokens{Output: 1_000_000}}}

func TestSpendCountsOnTheDayThatItWasSpent(t *testing.T) {
	const hour = time.Hour
	day := func(month time.Month, n int) time.Time { return time.Date(2027, month, n, 0, 0, 0, 0, time.UTC) }
	tuesday := day(time.January, 5)
	// Each run has spent $5, and is looked at two hours after the midnight that its times count from.
	for name, c := range map[string]struct {
		midnight            time.Time
		granted, lastAnswer time.Duration
		earlier             pricing.USD
		today, week, month  pricing.USD
	}{
		"within the day":              {tuesday, 0, hour, 0, 5, 5, 5},
		"across midnight":             {tuesday, -hour, hour, 3, 2, 5, 5},
		"into a new week":             {day(time.January, 4), -hour, hour, 3, 2, 2, 5},
		"into a new month":            {day(time.April, 1), -hour, hour, 3, 2, 5, 2},
		"silent since yesterday":      {tuesday, -2 * hour, -hour, 0, 0, 5, 5},
		"two days, and silent since":  {tuesday, -26 * hour, -hour, 3, 0, 2, 5},
		"answers before its grant":    {tuesday, 0, -100 * hour, 3, 5, 5, 5},
		"days before its grant":       {tuesday, 0, hour, 3, 5, 5, 5},
		"a week before its grant":     {tuesday, -hour, -200 * hour, 3, 0, 5, 5},
		"answers tomorrow":            {tuesday, -hour, 30 * hour, 5, 5, 5, 5},
		"more earlier than it has in": {day(time.January, 4), -hour, hour, 50, 0, 0, 5},
	} {
		t.Run(name, func(t *testing.T) {
			g, task, now := NewWithT(t), running(), c.midnight.Add(2*hour)
			run := task.Status.LiveRun()
			run.GrantedAt = metav1.NewTime(c.midnight.Add(c.granted))
			profile := &v1alpha1.AgentProfile{ObjectMeta: metav1.ObjectMeta{Name: run.Profile}}
			tasks := []*v1alpha1.Task{task}
			outcome := &handoff.Outcome{End: handoff.Stalled, Turns: 2, Usage: fiveDollars, LastAnswerAt: c.midnight.Add(c.lastAnswer), EarlierDays: c.earlier * pricing.Dollar}
			expectCounted := func(spend v1alpha1.ProfileSpend) {
				t.Helper()
				in := func(period v1alpha1.Period) pricing.USD { return ledger.Amount(spend.In(period, now)) / pricing.Dollar }
				g.Expect([]pricing.USD{in(v1alpha1.PeriodDay), in(v1alpha1.PeriodWeek), in(v1alpha1.PeriodMonth)}).To(HaveExactElements(c.today, c.week, c.month))
				g.Expect(spend.Total.USD).To(BeEquivalentTo("5"))
				g.Expect(spend.Requests).To(BeEquivalentTo(2))
			}

			task.Status.Report = &v1alpha1.Report{PodUID: run.PodUID, Progress: v1alpha1.Progress{
				Turns: 2, Cost: ledger.Price(pricing.Default(), fiveDollars), LastAnswerAt: metav1.NewTime(outcome.LastAnswerAt), EarlierDaysUSD: ledger.Format(outcome.EarlierDays),
			}}
			g.Expect(policy.SpentToday(profile, tasks, now)).To(Equal(c.today*pricing.Dollar), "live")

			policy.EndRun(task, outcome, v1alpha1.Verdict{}, pricing.Default(), at(now))
			g.Expect(policy.SpentToday(profile, tasks, now)).To(Equal(c.today*pricing.Dollar), "ended")

			orphan := policy.TrackedRun{PodUID: run.PodUID, GrantedAt: run.GrantedAt.Time, Verdict: run.Verdict, Orphaned: true}
			expectCounted(policy.CountSpend(profile, nil, []policy.TrackedRun{orphan}, now))

			for _, through := range []time.Duration{time.Minute, hour} {
				profile.Status.Spend = policy.CountSpend(profile, tasks, nil, now.Add(through))
				expectCounted(profile.Status.Spend)
				g.Expect(policy.SpentToday(profile, tasks, now.Add(through))).To(Equal(c.today*pricing.Dollar), "counted")
			}
		})
	}
}

func TestAVerdictIsPricedOnTheTermsOfItsGrant(t *testing.T) {
	g, task := NewWithT(t), running()
	task.Status.LiveRun().PriceTerms.Regional = true
	task.Status.Report = &v1alpha1.Report{PodUID: "pod", Progress: v1alpha1.Progress{Cost: v1alpha1.Cost{USD: "5.4"}}}
	policy.EndRun(task, &handoff.Outcome{End: handoff.Stalled, Usage: fiveDollars}, v1alpha1.Verdict{}, pricing.Default(), at(now))
	g.Expect(task.Status.Cost.USD).To(BeEquivalentTo("5.5"))
}
