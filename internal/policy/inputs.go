package policy

import (
	"time"

	"trysail.dev/trysail/api/v1alpha1"
)

// Inputs is what a decision about one Task needs besides the Task.
type Inputs struct {
	// Profile is nil if it does not exist.
	Profile *v1alpha1.AgentProfile
	// Lookup finds a Task of the same namespace by name, or returns nil.
	Lookup func(name string) *v1alpha1.Task
	// AsTest asks about a run that would test a route, which a parked Task may start.
	AsTest bool
	Now    time.Time
	Alarm  *Alarm
}

// Policy is the profile's policy, or the default one for a run that has outlived its profile.
func (in Inputs) Policy() v1alpha1.Policy {
	if in.Profile == nil {
		return v1alpha1.DefaultPolicy()
	}
	return in.Profile.Spec.Policy
}

func (in Inputs) reached(t time.Time) bool { return in.Alarm.Reached(t, in.Now) }

// Alarm is the earliest time at which a decision may change with nothing else changing.
type Alarm struct{ At time.Time }

// Set makes the alarm go off at t at the latest.
func (a *Alarm) Set(t time.Time) {
	if a.At.IsZero() || t.Before(a.At) {
		a.At = t
	}
}

// Reached reports whether t has come, and sets the alarm for it if not.
func (a *Alarm) Reached(t, now time.Time) bool {
	if now.Before(t) {
		a.Set(t)
		return false
	}
	return true
}

// In is how long until the alarm goes off, or zero if it is not set.
func (a *Alarm) In(now time.Time) time.Duration {
	if a.At.IsZero() {
		return 0
	}
	return max(a.At.Sub(now), time.Millisecond)
}
