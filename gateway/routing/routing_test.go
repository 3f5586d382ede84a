package routing

import (
	"slices"
	"strconv"
	"testing"
	"time"

	"trysail.dev/trysail/api/v1alpha1"
)

var targets = []v1alpha1.Target{{Provider: "a", Weight: 1}, {Provider: "b", Weight: 3}, {Provider: "c", Weight: 4}}

func TestOrderFollowsWeightAndFactor(t *testing.T) {
	first := map[string]int{}
	for i := range 6000 {
		first[Order(targets, []float64{1, 1, 0.5}, strconv.Itoa(i))[0]]++
	}
	for provider, want := range map[string]int{"a": 1000, "b": 3000, "c": 2000} {
		if got := first[provider]; got < want-150 || got > want+150 {
			t.Errorf("%s got %d sessions, want about %d", provider, got, want)
		}
	}
}

func TestLosingATargetMovesOnlyItsSessions(t *testing.T) {
	for i := range 200 {
		session, fit := strconv.Itoa(i), []float64{1, 1, 1}
		want := slices.DeleteFunc(Order(targets, fit, session), func(provider string) bool { return provider == "a" })
		if got := Order(targets[1:], fit, session); !slices.Equal(got, want) {
			t.Fatalf("session %s: got %v, want %v", session, got, want)
		}
	}
}

func TestSessionsAreRememberedWhileTheirCacheLasts(t *testing.T) {
	sessions, now := NewSessions(), time.Unix(1e9, 0)
	sessions.Remember("s", "m", "b", now)
	sessions.Remember("", "m", "b", now)
	got := []string{sessions.Provider("s", "m", now), sessions.Provider("s", "other", now), sessions.Provider("s", "m", now.Add(time.Hour)), sessions.Provider("", "m", now)}
	if !slices.Equal(got, []string{"b", "", "", ""}) {
		t.Errorf("got %q", got)
	}
}
