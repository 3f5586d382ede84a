package admission

import (
	"cmp"
	"slices"
	"time"

	"trysail.dev/trysail/api/v1alpha1"
	"trysail.dev/trysail/internal/moment"
	"trysail.dev/trysail/internal/pricing"
)

// updateUsageLimits records the subscription limits that runs have met, and drops those that have reset.
func (c *cycle) updateUsageLimits() {
	c.usageLimits = map[string][]v1alpha1.UsageLimit{}
	for fleet := range c.fleets() {
		status := &fleet.Status
		limits := status.UsageLimits
		for _, run := range fleet.limited {
			if met := run.ProviderError; status.TestRequestedAt.Before(&met.At) {
				limits = append(limits, v1alpha1.UsageLimit{Subscription: run.Subscription, Window: met.Window, Family: met.Family, ResetAt: met.ResetAt})
			}
		}
		status.UsageLimits = slices.DeleteFunc(latestOfEach(limits), func(l v1alpha1.UsageLimit) bool { return c.reached(l.ResetAt.Time) })
		for _, limit := range status.UsageLimits {
			c.usageLimits[limit.Subscription] = append(c.usageLimits[limit.Subscription], limit)
		}

		if fleet.allowance != nil {
			status.Allowance = fleet.allowance.Allowance
		}
		if a := status.Allowance; a != nil && !a.ResetAt.IsZero() && c.reached(a.ResetAt.Time) {
			status.Allowance = nil
		}
	}
}

// latestOfEach keeps one limit for each subscription and family, soonest reset first.
func latestOfEach(limits []v1alpha1.UsageLimit) []v1alpha1.UsageLimit {
	scope := func(a, b v1alpha1.UsageLimit) int {
		return cmp.Or(cmp.Compare(a.Subscription, b.Subscription), cmp.Compare(a.Family, b.Family))
	}
	slices.SortStableFunc(limits, func(a, b v1alpha1.UsageLimit) int { return cmp.Or(scope(a, b), b.ResetAt.Compare(a.ResetAt.Time)) })
	limits = slices.CompactFunc(limits, func(a, b v1alpha1.UsageLimit) bool { return scope(a, b) == 0 })
	slices.SortStableFunc(limits, func(a, b v1alpha1.UsageLimit) int { return a.ResetAt.Compare(b.ResetAt.Time) })
	return limits
}

// usableModels drops the models whose allowance on a subscription is spent. If none is left, it says when one returns.
func (c *cycle) usableModels(subscription string, models []string) (usable []string, resetAt time.Time) {
	for _, model := range models {
		var spentUntil time.Time
		for _, limit := range c.usageLimits[subscription] {
			if limit.Family == "" || limit.Family == pricing.Family(model) {
				spentUntil = moment.Latest(spentUntil, limit.ResetAt.Time)
			}
		}
		if spentUntil.IsZero() {
			usable = append(usable, model)
		} else if resetAt.IsZero() || spentUntil.Before(resetAt) {
			resetAt = spentUntil
		}
	}
	return usable, resetAt
}
