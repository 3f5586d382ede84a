package cluster

import (
	"context"
	"errors"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"trysail.dev/trysail/api/v1alpha1"
	"trysail.dev/trysail/gateway/keys"
	"trysail.dev/trysail/internal/ledger"
)

func (s *Store) syncSpend(ctx context.Context, accounts *keys.Accounts, now time.Time) error {
	var list v1alpha1.VirtualKeyList
	if err := s.client.List(ctx, &list); err != nil {
		return err
	}
	var errs []error
	spent := make(map[types.UID]v1alpha1.Spend, len(list.Items))
	for i := range list.Items {
		key := &list.Items[i]
		own, err := s.syncKey(ctx, key, accounts.Get(key.Name), now)
		spent[key.UID], errs = own, append(errs, err)
	}
	s.spent = spent
	return errors.Join(errs...)
}

// syncKey returns this replica's entry. The entry is a running total, so a write that is repeated counts once.
func (s *Store) syncKey(ctx context.Context, key *v1alpha1.VirtualKey, account *keys.Account, now time.Time) (v1alpha1.Spend, error) {
	own, known := s.spent[key.UID]
	others := key.Status.Retired
	for _, entry := range key.Status.Replicas {
		if entry.Name != s.replica {
			others = ledger.SumSpend(now, others, entry.Spend)
		} else if !known {
			own = entry.Spend // from before the container restarted
		}
	}
	if unsaved := account.Unsaved(now); unsaved.Requests > 0 {
		entry := &v1alpha1.ReplicaSpend{Name: s.replica, Spend: ledger.SumSpend(now, own, unsaved)}
		if err := s.applyEntry(ctx, "VirtualKey", key, entry); err != nil {
			return own, err
		}
		own = entry.Spend
	}
	account.Saved(ledger.SumSpend(now, others, own))
	return own, nil
}
