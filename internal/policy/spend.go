package policy

import (
	"cmp"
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
	// GrantedAt is needed only if it is orphaned.
	GrantedAt time.Time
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
	for run := range Uncounted(profile, tasks) {
		if run.Verdict.At.Time.Before(through) {
			added = append(added, spendOf(run.Verdict.Progress, run.GrantedAt.Time, run.Verdict.At.Time))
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
			counted, added = append(counted, run.PodUID), append(added, spendOf(run.Verdict.Progress, run.GrantedAt, through))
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
func SpentToday(profile *v1alpha1.AgentProfile, tasks []*v1alpha1.Task, now time.Time) pricing.USD {
	var spent pricing.USD
	add := func(spend v1alpha1.Spend) { spent = spent.Add(ledger.Amount(spend.In(v1alpha1.PeriodDay, now))) }
	add(profile.Status.Spend.Spend)
	for run := range Uncounted(profile, tasks) {
		add(spendOf(run.Verdict.Progress, run.GrantedAt.Time, run.Verdict.At.Time))
	}
	for _, task := range tasks {
		if report := task.Status.LiveReport(); report != nil && task.Status.LiveRun().Profile == profile.Name {
			add(spendOf(report.Progress, task.Status.LiveRun().GrantedAt.Time, now))
		}
	}
	return spent
}

// spendOf dates a run's cost: its earlier days' part on the day before its last answer, and the rest on that day.
// The run chooses those dates, so they count only between its grant and until.
func spendOf(progress v1alpha1.Progress, grantedAt, until time.Time) v1alpha1.Spend {
	claimed := cmp.Or(progress.LastAnswerAt.Time, until)
	lastAnswerAt := moment.Earliest(moment.Latest(claimed, grantedAt), until)
	charged, midnight := ledger.Charged(progress.Cost), moment.Day(lastAnswerAt)
	var earlier pricing.USD
	if grantedAt.Before(midnight) && moment.SameDay(progress.LastAnswerAt.Time, lastAnswerAt) {
		earlier = min(ledger.Amount(progress.EarlierDaysUSD), charged)
	}
	spend := ledger.SumSpend(lastAnswerAt, ledger.ChargeAt(earlier, midnight.AddDate(0, 0, -1)), ledger.ChargeAt(charged-earlier, lastAnswerAt))
	spend.Requests, spend.Total = int64(progress.Turns), progress.Cost
	return spend
}

// Uncounted yields the ended runs that cost something and are not yet in the profile's spend.
func Uncounted(profile *v1alpha1.AgentProfile, tasks []*v1alpha1.Task) iter.Seq[*v1alpha1.Run] {
	return func(yield func(*v1alpha1.Run) bool) {
		for _, task := range tasks {
			for i := range task.Status.Runs {
				run := &task.Status.Runs[i]
				uncounted := run.Profile == profile.Name && run.Verdict != nil && !isFree(run.Verdict) &&
					!run.Verdict.At.Before(&profile.Status.Spend.Through)
				if uncounted && !yield(run) {
					return
				}
			}
		}
	}
}
