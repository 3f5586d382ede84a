package ledger

import (
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"trysail.dev/trysail/api/v1alpha1"
	"trysail.dev/trysail/internal/pricing"
)

// SpendOf is the cost of some requests as spend at one time.
func SpendOf(cost v1alpha1.Cost, requests int64, at time.Time) v1alpha1.Spend {
	spend := ChargeAt(Charged(cost), at)
	spend.Requests, spend.Total = requests, cost
	return spend
}

// ChargeAt is an amount that budgets count at one time, without the requests and the cost behind it.
func ChargeAt(amount pricing.USD, at time.Time) v1alpha1.Spend {
	charged := Format(amount)
	return v1alpha1.Spend{AsOf: metav1.NewTime(at), Today: charged, ThisWeek: charged, ThisMonth: charged}
}

// SumSpend adds spends up, in the day, week and month of now.
func SumSpend(now time.Time, spends ...v1alpha1.Spend) v1alpha1.Spend {
	day, _ := v1alpha1.PeriodDay.Bounds(now)
	sum := v1alpha1.Spend{AsOf: metav1.NewTime(day)}
	for _, spend := range spends {
		sum.Today = addAmounts(sum.Today, spend.In(v1alpha1.PeriodDay, now))
		sum.ThisWeek = addAmounts(sum.ThisWeek, spend.In(v1alpha1.PeriodWeek, now))
		sum.ThisMonth = addAmounts(sum.ThisMonth, spend.In(v1alpha1.PeriodMonth, now))
		sum.Requests += spend.Requests
		sum.Total = Add(sum.Total, spend.Total)
	}
	return sum
}
