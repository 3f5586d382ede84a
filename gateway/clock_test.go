package gateway_test

import (
	"slices"
	"sync"
	"time"

	"k8s.io/utils/clock"
	clocktesting "k8s.io/utils/clock/testing"
)

// testClock moves only when a test steps it, or when the gateway backs off, which then takes no real time.
type testClock struct {
	*clocktesting.FakeClock

	mu     sync.Mutex
	timers []*testTimer
}

type testTimer struct {
	clock.Timer
	clock  *testClock
	length time.Duration
	due    time.Time
}

// newTestClock starts at the real time, in which the fake provider states its resets.
func newTestClock() *testClock { return &testClock{FakeClock: clocktesting.NewFakeClock(time.Now())} }

func (c *testClock) After(wait time.Duration) <-chan time.Time {
	defer c.Step(wait)
	return c.FakeClock.After(wait)
}

func (c *testClock) AfterFunc(length time.Duration, do func()) clock.Timer {
	c.mu.Lock()
	defer c.mu.Unlock()
	timer := &testTimer{c.FakeClock.AfterFunc(length, do), c, length, c.Now().Add(length)}
	c.timers = append(c.timers, timer)
	return timer
}

func (t *testTimer) Stop() bool {
	t.clock.mu.Lock()
	defer t.clock.mu.Unlock()
	t.clock.timers = slices.DeleteFunc(t.clock.timers, func(other *testTimer) bool { return other == t })
	return t.Timer.Stop()
}

// expire moves to the end of a running timer of this length, and reports whether there was one.
func (c *testClock) expire(length time.Duration) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, timer := range c.timers {
		if timer.length == length && timer.due.After(c.Now()) {
			c.SetTime(timer.due)
			return true
		}
	}
	return false
}
