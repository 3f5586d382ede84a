package policy

import (
	"iter"
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"

	"trysail.dev/trysail/api/v1alpha1"
	"trysail.dev/trysail/internal/ledger"
	"trysail.dev/trysail/internal/moment"
	"trysail.dev/trysail/internal/pricing"
)

// TrackedRun is a run whose pod still has the spend finalizer.
type TrackedRun struct {
	PodUID types.UID
	// Verdict is nil until the run has ended.
	Verdict *v1alpha1.Verdict
	// Orphaned says that its Task is gone, so that the verdict has only the cost that the pod shows.
	Orphaned bool
}

// IsIn reports whether nothing of the run is missing from a spend, so that its pod may go. A nil spend misses nothing.
func (run TrackedRun) IsIn(spend *v1alpha1.ProfileSpend) bool {
	if spend != nil && slices.Contains(spend.CountedPods, run.PodUID) {
		return true
	}
	return run.Verdict != nil && (spend == nil || isFree(run.Verdict))
}

func isFree(verdict *v1alpha1.Verdict) bool { return len(verdict.Cost.Models) == 0 }

// CountSpend adds to a profile's spend the Tasks' runs that ended before through, and the orphaned runs, each once.
// If there are none, the spend is returned as it was, apart from starting a new day.
func CountSpend(profile *v1alpha1.AgentProfile, tasks []*v1alpha1.Task, tracked []TrackedRun, through time.Time) v1alpha1.ProfileSpend {
	before := profile.Status.Spend
	through = moment.Latest(through, before.Through.Time)
	var added []v1alpha1.Spend
	for verdict := range Uncounted(profile, tasks) {
		if verdict.At.Time.Before(through) {
			added = append(added, spendOf(verdict.Progress, verdict.At.Time))
		}
	}

	// Every counted pod is listed in the same write. Its Task may be deleted before it is released, and it must not count again.
	var counted []types.UID
	wasCounted := sets.New(before.CountedPods...)
	for _, run := range tracked {
		switch {
		case wasCounted.Has(run.PodUID):
			counted = append(counted, run.PodUID)
		case run.Verdict == nil || isFree(run.Verdict):
		case run.Orphaned:
			counted, added = append(counted, run.PodUID), append(added, spendOf(run.Verdict.Progress, through))
		case run.Verdict.At.Time.Before(through):
			counted = append(counted, run.PodUID)
		}
	}

	isNewDay := before.Today != "" && before.In(v1alpha1.PeriodDay, through) == ""
	if len(added) == 0 && wasCounted.HasAll(counted...) && !isNewDay {
		return before
	}
	return v1alpha1.ProfileSpend{Spend: ledger.SumSpend(through, append(added, before.Spend)...), Through: metav1.NewTime(through), CountedPods: counted}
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
				uncounted := run.Profile == profile.Name && run.Verdict != nil && !isFree(run.Verdict) &&
					!run.Verdict.At.Before(&profile.Status.Spend.Through)
				if uncounted && !yield(run.Verdict) {
					return
				}
			}
		}
	}
}
