package policy

import (
	"cmp"

	"trysail.dev/trysail/api/v1alpha1"
	"trysail.dev/trysail/internal/ledger"
	"trysail.dev/trysail/internal/pricing"
)

// defaultBudget bounds a Task that nobody gave a budget.
const defaultBudget v1alpha1.USD = "100"

// Budget is what the Task may spend over all its runs. The profile may be nil.
func Budget(task *v1alpha1.Task, profile *v1alpha1.AgentProfile) v1alpha1.USD {
	var limits v1alpha1.ProfileBudget
	if profile != nil {
		limits = profile.Spec.Budget
	}
	budget := cmp.Or(limits.PerTask, defaultBudget)
	if task.Spec.Budget != nil {
		budget = task.Spec.Budget.USD
	}
	if limits.MaxPerTask != "" && ledger.Amount(limits.MaxPerTask) <= ledger.Amount(budget) {
		return limits.MaxPerTask
	}
	return budget
}

// BudgetLeft is what the Task may still spend.
func BudgetLeft(task *v1alpha1.Task, profile *v1alpha1.AgentProfile) pricing.USD {
	return ledger.Amount(Budget(task, profile)) - ledger.Charged(ledger.TaskCost(task))
}
