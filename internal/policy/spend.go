package policy

import (
	"iter"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"trysail.dev/trysail/api/v1alpha1"
	"trysail.dev/trysail/internal/ledger"
	"trysail.dev/trysail/internal/pricing"
)

// BudgetLeft is what the Task may still spend. It returns false if the Task has no budget.
func BudgetLeft(task *v1alpha1.Task, profile *v1alpha1.AgentProfile) (pricing.USD, bool) {
	limit := budget(task, profile)
	if limit == "" {
		return 0, false
	}
	return ledger.Amount(limit) - ledger.Charged(ledger.TaskCost(task)), true
}

func budget(task *v1alpha1.Task, profile *v1alpha1.AgentProfile) v1alpha1.USD {
	switch {
	case task.Spec.Budget != nil:
		return task.Spec.Budget.USD
	case profile != nil:
		return profile.Spec.Budget.PerTask
	default:
		return ""
	}
}

// CountSpend adds to a profile's spend the runs that ended before through and are not in it yet.
// If there are none, the spend is returned as it was, apart from starting a new day.
func CountSpend(profile *v1alpha1.AgentProfile, tasks []*v1alpha1.Task, through time.Time) v1alpha1.ProfileSpend {
	spend := profile.Status.Spend
	if !spend.Through.Time.Before(through) {
		return spend
	}
	if spend.Today != "" && spend.In(v1alpha1.PeriodDay, through) == "" {
		spend.Spend, spend.Through = ledger.SumSpend(through, spend.Spend), metav1.NewTime(through)
	}
	for verdict := range Uncounted(profile, tasks) {
		if verdict.At.Time.Before(through) {
			spend.Spend, spend.Through = ledger.SumSpend(through, spend.Spend, spendOf(verdict.Progress, verdict.At.Time)), metav1.NewTime(through)
		}
	}
	return spend
}

// SpentToday is what a profile's daily budget has counted by now, live runs included.
// A run counts on the day that it ends.
func SpentToday(profile *v1alpha1.AgentProfile, tasks []*v1alpha1.Task, now time.Time) pricing.USD {
	var spent pricing.USD
	add := func(spend v1alpha1.Spend) { spent = spent.Add(ledger.Amount(spend.In(v1alpha1.PeriodDay, now))) }
	add(profile.Status.Spend.Spend)
	for verdict := range Uncounted(profile, tasks) {
		add(spendOf(verdict.Progress, verdict.At.Time))
	}
	for _, task := range tasks {
		if report := task.Status.LiveReport(); report != nil && task.Status.LiveRun().Profile == profile.Name {
			add(spendOf(report.Progress, now))
		}
	}
	return spent
}

func spendOf(progress v1alpha1.Progress, at time.Time) v1alpha1.Spend {
	return ledger.SpendOf(progress.Cost, int64(progress.Turns), at)
}

// Uncounted yields the verdicts that cost something and are not yet in the profile's spend.
func Uncounted(profile *v1alpha1.AgentProfile, tasks []*v1alpha1.Task) iter.Seq[*v1alpha1.Verdict] {
	return func(yield func(*v1alpha1.Verdict) bool) {
		for _, task := range tasks {
			for i := range task.Status.Runs {
				run := &task.Status.Runs[i]
				uncounted := run.Profile == profile.Name && run.Verdict != nil && len(run.Verdict.Cost.Models) > 0 &&
					!run.Verdict.At.Before(&profile.Status.Spend.Through)
				if uncounted && !yield(run.Verdict) {
					return
				}
			}
		}
	}
}

// Deleted is a Task as it counts towards spend once it is gone: its live run ends with what was last reported.
func Deleted(task *v1alpha1.Task, now time.Time) *v1alpha1.Task {
	report := task.Status.LiveReport()
	if report == nil {
		return task
	}
	task = task.DeepCopy()
	task.Status.LiveRun().Verdict = &v1alpha1.Verdict{At: metav1.NewTime(now), Progress: report.Progress}
	return task
}
