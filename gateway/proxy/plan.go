package proxy

import (
	"cmp"
	"math/rand/v2"
	"slices"
	"time"

	"trysail.dev/trysail/api/v1alpha1"
	"trysail.dev/trysail/gateway/health"
	"trysail.dev/trysail/internal/failure"
	"trysail.dev/trysail/internal/moment"
)

// tier orders a request's candidates: the next attempt goes to the first in the best tier. A candidate only moves down.
type tier int

const (
	preferred tier = iota
	// spare has had no attempt, because the others in its pool used up the retries.
	spare
	// lastResort has an open breaker, or was silent. A breaker exists to prefer other providers,
	// so with none left it must not make an outage longer than it is.
	lastResort
	excluded
)

// candidate is a provider that may answer one request, and how it has fared with it.
type candidate struct {
	provider string
	tier     tier
	// retries is shared by the preferred members of a pool.
	retries             *retryBudget
	attempts, throttles int
	// err is its latest failure, with this request or with the one that opened its breaker.
	err *health.AttemptError
	// notBefore is the end of the wait that it asked for.
	notBefore time.Time
}

type retryBudget struct {
	failures int
	// backoff is the wait before the next attempt.
	backoff time.Duration
}

// plan decides which provider a request tries next, and when. It does no I/O.
type plan struct {
	maxRetries                 int
	initialBackoff, maxBackoff time.Duration
	candidates                 []*candidate
}

func newPlan(pools [][]string, retry *v1alpha1.GatewayRetry) *plan {
	p := &plan{maxRetries: int(*retry.MaxRetries), initialBackoff: retry.InitialBackoff.Value(), maxBackoff: retry.MaxBackoff.Value()}
	for _, pool := range pools {
		retries := &retryBudget{}
		for _, name := range pool {
			if !slices.ContainsFunc(p.candidates, func(c *candidate) bool { return c.provider == name }) {
				p.candidates = append(p.candidates, &candidate{provider: name, tier: preferred, retries: retries})
			}
		}
	}
	return p
}

// next returns the candidate to try and the wait before it, or nil if none is left.
func (p *plan) next(now time.Time, check func(provider string) *health.Rejection) (*candidate, time.Duration) {
	for c := p.best(); c.tier != excluded; c = p.best() {
		if !p.allows(c, check(c.provider)) {
			continue
		}
		if wait := c.notBefore.Sub(now); wait <= p.maxBackoff {
			return c, max(wait, c.retries.backoff)
		}
		p.demote(c, max(c.tier+1, lastResort))
	}
	return nil, 0
}

// best is the first candidate of the best tier, except that a pool's members take turns when they are throttled.
func (p *plan) best() *candidate {
	best := p.candidates[0]
	for _, c := range p.candidates {
		if c.tier < best.tier || c.retries == best.retries && c.throttles < best.throttles {
			best = c
		}
	}
	return best
}

// allows reports whether to try a candidate, given its breaker's rejection, if any. If not, it demotes the candidate.
func (p *plan) allows(c *candidate, rejection *health.Rejection) bool {
	if rejection != nil {
		c.notBefore = moment.Latest(c.notBefore, rejection.Until)
		c.err = cmp.Or(c.err, rejection.Cause)
	}
	switch {
	case rejection != nil && c.tier < lastResort:
		p.demote(c, lastResort)
	// A bad credential or a spent quota is worth a try only if the request would otherwise get none.
	case c.tier == lastResort && c.err != nil && c.err.IsPersistent() && p.hasAttempted():
		p.demote(c, excluded)
	default:
		return true
	}
	return false
}

func (p *plan) hasAttempted() bool {
	return slices.ContainsFunc(p.candidates, func(c *candidate) bool { return c.attempts > 0 })
}

// recordFailure takes the failure of an attempt that another may make up for.
func (p *plan) recordFailure(c *candidate, err *health.AttemptError, now time.Time) {
	c.attempts++
	c.err, c.notBefore = err, now.Add(err.RetryAfter)
	switch {
	case err.IsPersistent() || err.ModelMissing || err.ForbidsRetry():
		p.demote(c, excluded)
	case err.TimedOut && c.tier < lastResort:
		p.demote(c, lastResort)
	default:
		if err.Class == failure.RateLimited {
			c.throttles++
		}
		p.spendRetry(c.retries)
	}
}

func (p *plan) spendRetry(retries *retryBudget) {
	retries.backoff = p.backoff(retries.failures)
	if retries.failures++; retries.failures <= p.maxRetries {
		return
	}
	for _, c := range p.candidates {
		switch {
		case c.retries != retries:
		case c.attempts == 0:
			p.demote(c, spare)
		default:
			p.demote(c, excluded)
		}
	}
}

// demote takes a candidate out of its pool, whose next member then need not wait. Its own retries are what it has not used.
func (p *plan) demote(c *candidate, to tier) {
	c.retries.backoff = 0
	c.tier, c.retries = to, &retryBudget{failures: c.attempts}
	if c.attempts > p.maxRetries {
		c.tier = excluded
	}
}

// backoff doubles with each retry. Jitter only adds, up to a quarter.
func (p *plan) backoff(retry int) time.Duration {
	wait := min(float64(p.initialBackoff)*float64(int64(1)<<retry)*(1+rand.Float64()/4), float64(p.maxBackoff)*(1-rand.Float64()/4))
	return min(max(time.Duration(wait), p.initialBackoff), p.maxBackoff)
}

// finalError picks the failure that is likeliest to pass, since one provider that recovers is enough.
// The wait is that of the soonest such provider.
func (p *plan) finalError(now time.Time) (chosen *candidate, wait time.Duration, retry bool) {
	failed := slices.DeleteFunc(slices.Clone(p.candidates), func(c *candidate) bool { return c.err == nil })
	chosen = failed[0]
	for _, c := range failed {
		if retryabilityRank(c.err) >= retryabilityRank(chosen.err) {
			chosen = c
		}
	}
	rank, wait := retryabilityRank(chosen.err), chosen.notBefore.Sub(now)
	for _, c := range failed {
		if retryabilityRank(c.err) == rank {
			wait = min(wait, c.notBefore.Sub(now))
			retry = retry || rank == rankTransient && !c.err.ForbidsRetry()
		}
	}
	return chosen, wait, retry
}

const rankTransient = 3

// retryabilityRank is higher for a failure that is likelier to pass by itself.
func retryabilityRank(err *health.AttemptError) int {
	switch err.Class {
	case failure.NotAnOutage:
		return 0
	case failure.AuthenticationFailed:
		return 1
	case failure.QuotaExhausted:
		return 2
	default:
		return rankTransient
	}
}
