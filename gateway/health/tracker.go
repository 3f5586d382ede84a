// Package health keeps a breaker and recent results for each provider and model.
package health

import (
	"net/http"
	"sync"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"trysail.dev/trysail/api/v1alpha1"
	"trysail.dev/trysail/internal/breaker"
	"trysail.dev/trysail/internal/failure"
	"trysail.dev/trysail/internal/ledger"
)

const (
	// Callers choose model names, so a provider's further models share one breaker.
	maxModels   = 64
	otherModels = "(other)"
	// maxRetryAfter bounds the wait that a provider may ask for.
	maxRetryAfter = time.Hour
	// maxQuotaWait bounds the wait for an allowance, which can be topped up long before it resets.
	maxQuotaWait = 15 * time.Minute
)

// Route is a provider and a model.
type Route struct{ Provider, Model string }

// Policy says when a breaker opens, and for how long.
type Policy struct {
	Failures  int32
	Cooldowns []time.Duration
	// MaxBackoff is the longest retry-after that a request waits for. A longer one opens the breaker.
	MaxBackoff time.Duration
}

// AttemptError is a failed call to a provider.
type AttemptError struct {
	failure.Failure
	// Status and Body are the error as a client would get it. Header is the response's, if there was one.
	Status int
	Header http.Header
	Body   []byte
	// RetryAfter is the wait that the provider asked for, if any.
	RetryAfter time.Duration
	TimedOut   bool
	// ModelMissing marks an invalid request that another provider may find valid.
	ModelMissing bool
}

func (e *AttemptError) Error() string { return string(e.Class) + ": " + e.Message }

// IsPersistent reports whether trying the same provider again soon is of no use.
func (e *AttemptError) IsPersistent() bool {
	return e.Class == failure.QuotaExhausted || e.Class == failure.AuthenticationFailed
}

// ForbidsRetry reports whether the provider said not to send the request again.
func (e *AttemptError) ForbidsRetry() bool { return e.Header.Get("X-Should-Retry") == "false" }

// Tracker holds every route's state. It is safe for concurrent use.
type Tracker struct {
	mu        sync.Mutex
	providers map[string]map[string]*state
}

type state struct {
	v1alpha1.Breaker
	results
	// cause is what opened the breaker, unless that was a header that signals degradation.
	cause *AttemptError
	// hasRetryAfter is true if the provider itself named the time of the next test.
	hasRetryAfter bool
	testing       bool
}

// NewTracker returns a tracker in which every route is closed.
func NewTracker() *Tracker { return &Tracker{providers: map[string]map[string]*state{}} }

// find returns a route's state. A route gets one only with its first result.
func (t *Tracker) find(route Route, now time.Time, create bool) *state {
	models := t.providers[route.Provider]
	if models[route.Model] == nil && len(models) >= maxModels {
		route.Model = otherModels
	}
	s := models[route.Model]
	if s == nil {
		s = &state{Breaker: v1alpha1.Breaker{State: v1alpha1.Closed}}
		if create && models == nil {
			t.providers[route.Provider] = map[string]*state{route.Model: s}
		} else if create {
			models[route.Model] = s
		}
	}
	breaker.Tick(&s.Breaker, now)
	return s
}

// Rejection says why a route's breaker lets no request through.
type Rejection struct {
	// Cause is nil for a route that answers, but is degraded.
	Cause *AttemptError
	// Until is set if the provider named a time before which it must not be asked.
	Until time.Time
}

func (s *state) rejection() *Rejection {
	switch {
	case s.State == v1alpha1.Open && s.hasRetryAfter:
		return &Rejection{Cause: s.cause, Until: s.NextTestAt.Time}
	case s.State == v1alpha1.Open, s.testing:
		return &Rejection{Cause: s.cause}
	}
	return nil
}

// Check returns nil if the route takes requests.
func (t *Tracker) Check(route Route, now time.Time) *Rejection {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.find(route, now, false).rejection()
}

// Permit lets one attempt use a route. It must be released, after any result.
type Permit struct {
	route      Route
	acquiredAt time.Time
	// tests is the half-open route that this attempt tests, if any.
	tests *state
}

// Acquire gives a permit. With a Rejection, the permit is good only for a last resort.
func (t *Tracker) Acquire(route Route, now time.Time) (Permit, *Rejection) {
	t.mu.Lock()
	defer t.mu.Unlock()
	s := t.find(route, now, false)
	permit, rejection := Permit{route: route, acquiredAt: now}, s.rejection()
	if rejection == nil && s.State == v1alpha1.HalfOpen {
		s.testing, permit.tests = true, s
	}
	return permit, rejection
}

// Release ends an attempt. A test that had no result leaves the route to the next request.
func (t *Tracker) Release(permit Permit) {
	if permit.tests != nil {
		t.mu.Lock()
		defer t.mu.Unlock()
		permit.tests.testing = false
	}
}

// predates reports whether the attempt began before the breaker opened, and so says nothing new.
func (p Permit) predates(s *state) bool {
	return !breaker.IsClosed(&s.Breaker) && p.acquiredAt.Before(s.OpenedAt.Time)
}

// Succeed records a whole answer.
func (t *Tracker) Succeed(permit Permit, answer Answer, now time.Time) {
	t.mu.Lock()
	defer t.mu.Unlock()
	s := t.find(permit.route, now, true)
	s.addAnswer(answer, now)
	if !permit.predates(s) {
		breaker.Close(&s.Breaker, now)
	}
}

// Fail records a provider failure.
func (t *Tracker) Fail(permit Permit, err *AttemptError, policy Policy, now time.Time) {
	t.mu.Lock()
	defer t.mu.Unlock()
	s := t.find(permit.route, now, true)
	s.addFailure(now)
	if permit.predates(s) {
		return
	}
	breaker.Count(&s.Breaker, ledger.Failure(err.Failure, now))
	closed := breaker.IsClosed(&s.Breaker)
	if permit.tests == s && !closed || closed && (s.Failures >= policy.Failures || err.IsPersistent()) || err.RetryAfter > policy.MaxBackoff {
		s.trip(policy, err.RetryAfter, now)
		s.cause, s.hasRetryAfter = err, err.RetryAfter > 0
		if !s.hasRetryAfter && err.ResetAt.After(now) {
			s.NextTestAt = metav1.NewTime(now.Add(min(err.ResetAt.Sub(now), maxQuotaWait)))
		}
	}
}

// Degrade opens a route whose response signals degradation by a header.
func (t *Tracker) Degrade(permit Permit, header string, wait time.Duration, policy Policy, now time.Time) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if s := t.find(permit.route, now, true); permit.tests == s || breaker.IsClosed(&s.Breaker) {
		breaker.Count(&s.Breaker, ledger.Failure(failure.Failure{Class: failure.Overloaded, Message: "degraded, by the response header " + header}, now))
		s.trip(policy, wait, now)
		s.cause, s.hasRetryAfter = nil, false
	}
}

func (s *state) trip(policy Policy, wait time.Duration, now time.Time) {
	breaker.Trip(&s.Breaker, policy.Cooldowns, now)
	if wait > 0 {
		s.NextTestAt = metav1.NewTime(now.Add(min(wait, maxRetryAfter)))
	}
}

// TestNow makes an open route HalfOpen.
func (t *Tracker) TestNow(route Route, now time.Time) {
	t.mu.Lock()
	defer t.mu.Unlock()
	breaker.TestNow(&t.find(route, now, false).Breaker)
}

// Reset closes a provider's routes, for when its endpoint or credential has changed.
func (t *Tracker) Reset(provider string) {
	t.mu.Lock()
	defer t.mu.Unlock()
	for model := range t.providers[provider] {
		t.providers[provider][model] = &state{Breaker: v1alpha1.Breaker{State: v1alpha1.Closed}}
	}
}

// Forget drops a provider's routes.
func (t *Tracker) Forget(provider string) {
	t.mu.Lock()
	defer t.mu.Unlock()
	delete(t.providers, provider)
}

// Breakers returns the state of every route that has had a result.
func (t *Tracker) Breakers(now time.Time) map[Route]v1alpha1.Breaker {
	t.mu.Lock()
	defer t.mu.Unlock()
	breakers := map[Route]v1alpha1.Breaker{}
	for provider, models := range t.providers {
		for model, s := range models {
			breaker.Tick(&s.Breaker, now)
			breakers[Route{provider, model}] = s.Breaker
		}
	}
	return breakers
}
