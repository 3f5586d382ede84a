// Package moment has min and max for time.Time, which the built-in ones do not take.
package moment

import (
	"slices"
	"time"
)

// Earliest returns the earliest of one or more times.
func Earliest(times ...time.Time) time.Time { return slices.MinFunc(times, time.Time.Compare) }

// Latest returns the latest of one or more times.
func Latest(times ...time.Time) time.Time { return slices.MaxFunc(times, time.Time.Compare) }

// Day returns the start of t's day in UTC.
func Day(t time.Time) time.Time { return t.UTC().Truncate(24 * time.Hour) }

// SameDay reports whether two times are on one day in UTC.
func SameDay(a, b time.Time) bool { return Day(a).Equal(Day(b)) }
