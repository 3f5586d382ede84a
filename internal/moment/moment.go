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
