package admission

import (
	"sync"
	"time"

	ctrl "sigs.k8s.io/controller-runtime"
)

const (
	minDelay     = 100 * time.Millisecond
	delayPerTask = 100 * time.Microsecond
)

// pace spaces out decisions. Each weighs all of a namespace's unfinished Tasks, so a larger namespace
// collects events for longer, and takes the same small share of a core however busy it is.
type pace struct {
	// longer holds a duration for each request that is delayed for more than the minimum.
	longer sync.Map
}

func (p *pace) record(req ctrl.Request, unfinishedTasks int) {
	if delay := time.Duration(unfinishedTasks) * delayPerTask; delay > minDelay {
		p.longer.Store(req, delay)
	} else {
		p.longer.Delete(req)
	}
}

// delay is how long events are collected for one decision.
func (p *pace) delay(req ctrl.Request) time.Duration {
	if delay, found := p.longer.Load(req); found {
		return delay.(time.Duration)
	}
	return minDelay
}
