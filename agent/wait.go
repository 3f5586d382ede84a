package agent

import (
	"context"
	"time"
)

// signal wakes one goroutine. Sending never blocks.
type signal chan struct{}

func newSignal() signal { return make(signal, 1) }

func (s signal) send() {
	select {
	case s <- struct{}{}:
	default:
	}
}

// wait returns at the given time, when wake yields, or when ctx ends. The zero time never comes.
func (a *Agent) wait(ctx context.Context, until time.Time, wake <-chan struct{}) {
	var due <-chan time.Time
	if !until.IsZero() {
		left := until.Sub(a.clock.Now())
		if left <= 0 {
			return
		}
		timer := a.clock.NewTimer(left)
		defer timer.Stop()
		due = timer.C()
	}
	select {
	case <-ctx.Done():
	case <-wake:
	case <-due:
	}
}
