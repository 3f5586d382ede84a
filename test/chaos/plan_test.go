package main

import (
	"slices"
	"testing"
)

func TestPlanHasEveryKindAndEnoughFaults(t *testing.T) {
	for _, asked := range []int{0, len(kinds), len(kinds) + 1, 50, fullForm, 1000} {
		plan := newPlan(asked, 1)
		for i := range kinds {
			if !slices.ContainsFunc(plan, func(f fault) bool { return f.kind == &kinds[i] }) {
				t.Errorf("a plan of %d faults does not %s", asked, kinds[i].name)
			}
		}
		if len(plan) < asked || len(plan) > asked+len(kinds) || (asked <= len(kinds) && len(plan) != len(kinds)) {
			t.Errorf("asked for %d faults, got %d", asked, len(plan))
		}
	}
}

func TestSeedDecidesThePlan(t *testing.T) {
	same := func(a, b fault) bool {
		return a.kind == b.kind && a.notBefore == b.notBefore && a.variant == b.variant && a.prefers == b.prefers && a.random.Uint64() == b.random.Uint64()
	}
	if !slices.EqualFunc(newPlan(fullForm, 7), newPlan(fullForm, 7), same) {
		t.Error("one seed gave two plans")
	}
	if slices.EqualFunc(newPlan(fullForm, 7), newPlan(fullForm, 8), same) {
		t.Error("two seeds gave one plan")
	}
}
