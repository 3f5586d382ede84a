package modelgateway

import (
	"context"
	"fmt"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"trysail.dev/trysail/api/v1alpha1"
	"trysail.dev/trysail/internal/conditions"
	"trysail.dev/trysail/internal/ledger"
	"trysail.dev/trysail/internal/safetext"
)

// conditionBudgetReached is present while a key is refused for its budget. The key stays Ready: nothing is wrong with it.
const conditionBudgetReached = "BudgetReached"

// keyReconciler sums up a VirtualKey's spend.
type keyReconciler struct{ *Reconciler }

func (r keyReconciler) Reconcile(ctx context.Context, key *v1alpha1.VirtualKey) (ctrl.Result, error) {
	problem, err := r.check(ctx, key)
	if err != nil {
		return ctrl.Result{}, err
	}
	before, now := key.DeepCopy(), r.Clock.Now()
	setKeyStatus(key, problem, now)
	if err := r.patchStatus(ctx, before, key); err != nil {
		return ctrl.Result{}, err
	}
	_, midnight := v1alpha1.PeriodDay.Bounds(now)
	return ctrl.Result{RequeueAfter: midnight.Sub(now)}, nil
}

func (r keyReconciler) check(ctx context.Context, key *v1alpha1.VirtualKey) (*stall, error) {
	err := r.Client.Get(ctx, client.ObjectKey{Namespace: key.Namespace, Name: key.Spec.Gateway}, &v1alpha1.ModelGateway{})
	if apierrors.IsNotFound(err) {
		return &stall{reasonGatewayNotFound, fmt.Sprintf("ModelGateway %q does not exist.", key.Spec.Gateway)}, nil
	} else if err != nil {
		return nil, err
	}
	for _, target := range key.Spec.Providers {
		err := r.Client.Get(ctx, client.ObjectKey{Namespace: key.Namespace, Name: target.Provider}, &v1alpha1.Provider{})
		if apierrors.IsNotFound(err) {
			return missingProvider(target.Provider), nil
		} else if err != nil {
			return nil, err
		}
	}
	return nil, nil
}

func setKeyStatus(key *v1alpha1.VirtualKey, problem *stall, now time.Time) {
	status := &key.Status
	status.ObservedGeneration = key.Generation
	status.Spend = ledger.SumSpend(now, status.Retired)
	for _, entry := range status.Replicas {
		status.Spend = ledger.SumSpend(now, status.Spend, entry.Spend)
	}

	c := conditions.Of(&status.Conditions, key.Generation, now)
	if problem != nil {
		c.Summarize(conditions.Stalled, problem.reason, safetext.LineExcerpt(problem.message, maxMessageBytes))
	} else {
		c.Summarize(conditions.Ready, reasonAccepted, fmt.Sprintf("ModelGateway %q takes the key.", key.Spec.Gateway))
	}

	status.BudgetLeft = ""
	reached := ""
	if budget := key.Spec.Budget; budget != nil {
		left := max(0, ledger.Amount(budget.USD)-ledger.Amount(status.Spend.In(budget.Per, now)))
		if status.BudgetLeft = ledger.Format(left); left == 0 {
			_, end := budget.Per.Bounds(now)
			reached = fmt.Sprintf("The budget of $%s is spent. Requests are refused until %s.", budget.USD, end.Format(time.RFC3339))
		}
	}
	c.SetWhile(conditionBudgetReached, reached != "", v1alpha1.ReasonBudgetReached, reached)
}
