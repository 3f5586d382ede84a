package proxy

import (
	"errors"
	"fmt"
	"net/http"
	"time"

	"trysail.dev/trysail/api/v1alpha1"
	"trysail.dev/trysail/gateway/health"
	"trysail.dev/trysail/gateway/upstream"
)

// forward follows the request's plan until the client has a response or has left.
func (r *request) forward() error {
	pools, hold := r.route()
	if len(pools) == 0 {
		return refuse(http.StatusNotFound, fmt.Sprintf("No rule of the gateway matches this request for the model %s.", r.model))
	}
	plan, clock := newPlan(pools, &r.config.Gateway.Spec.Retry), r.proxy.Clock
	for {
		c, wait := plan.next(clock.Now(), r.checkBreaker)
		if c == nil {
			r.giveUp(plan)
			return nil
		}
		if !r.sleep(wait) {
			return nil
		}
		// The breaker may have opened during the wait.
		permit, rejection := r.proxy.Health.Acquire(health.Route{Provider: c.provider, Model: r.model}, clock.Now())
		if !plan.allows(c, rejection) {
			r.proxy.Health.Release(permit)
			continue
		}
		err := r.try(c.provider, permit, hold)
		failed, ok := errors.AsType[*health.AttemptError](err)
		if !ok {
			return err
		}
		if r.client.hasEvents || !failed.Class.IsProviderFailure() && !failed.ModelMissing {
			r.client.sendError(failed.Status, failed.Header, failed.Body)
			return nil
		}
		plan.recordFailure(c, failed, clock.Now())
	}
}

func (r *request) checkBreaker(provider string) *health.Rejection {
	return r.proxy.Health.Check(health.Route{Provider: provider, Model: r.model}, r.proxy.Clock.Now())
}

// sleep reports false if the client leaves meanwhile.
func (r *request) sleep(wait time.Duration) bool {
	if wait > 0 {
		select {
		case <-r.proxy.Clock.After(wait):
		case <-r.http.Context().Done():
		}
	}
	return r.http.Context().Err() == nil
}

func (r *request) giveUp(plan *plan) {
	c, wait, retry := plan.finalError(r.proxy.Clock.Now())
	r.provider = c.provider
	r.client.sendError(c.err.Status, retryHeaders(c.err.Header, wait, retry), c.err.Body)
}

// try makes one attempt and records its result. It returns nil if the client has its answer or has left.
func (r *request) try(provider string, permit health.Permit, hold v1alpha1.Hold) error {
	defer r.proxy.Health.Release(permit)
	r.provider = provider
	r.attempts++
	a := newAttempt(r.http.Context(), r.config.Upstreams[provider], r.config, r.proxy.Clock)
	defer a.close()

	err := r.relay(a, permit, hold)
	if failed, ok := errors.AsType[*health.AttemptError](err); ok {
		r.recordFailure(a, permit, failed)
	} else if errors.Is(err, errClientLeft) {
		r.proxy.metrics.attempts.WithLabelValues(provider, "Cancelled").Inc()
		r.charge(a) // The provider bills what it had begun.
		return nil
	}
	return err
}

// relay sends the call, and its answer to the client. Success is recorded before the last write,
// so that the client's next request meets the new totals.
func (r *request) relay(a *attempt, permit health.Permit, hold v1alpha1.Hold) error {
	if err := a.send(r.proxy.transport, r.call); err != nil {
		return err
	}
	header, now := a.response.Header, r.proxy.Clock.Now()
	if a.degradedBy != "" {
		r.proxy.Health.Degrade(permit, a.degradedBy, health.RetryAfter(header, now), r.config.policy, now)
	}
	if a.response.StatusCode != http.StatusOK {
		return a.readError()
	}
	if !r.call.Stream {
		message, err := a.readMessage(r.call.Operation)
		if err != nil {
			return err
		}
		r.recordSuccess(a, permit)
		r.client.sendJSON(http.StatusOK, header, message)
		return nil
	}

	stream, err := a.openStream()
	if err != nil {
		return err
	}
	defer stream.close()
	r.client.allowPings(header, r.config.pingInterval)
	defer r.client.postponeFirstPing()
	if err := stream.buffer(hold); err != nil {
		return err
	}
	r.releaseBody() // No other provider will need it.
	return stream.copyTo(r.client, func() { r.recordSuccess(a, permit) })
}

func (r *request) recordSuccess(a *attempt, permit health.Permit) {
	p, provider, now := r.proxy, a.provider.Name, r.proxy.Clock.Now()
	r.charge(a)
	p.sessions.Remember(r.session(), r.model, provider, now)
	p.metrics.attempts.WithLabelValues(provider, "Answered").Inc()
	p.metrics.latency.WithLabelValues(provider).Observe(a.latency.Seconds())
	if a.degradedBy == "" {
		p.Health.Succeed(permit, health.Answer{Streamed: r.call.Stream, Latency: a.latency, Headroom: health.Headroom(a.response.Header)}, now)
	}
}

func (r *request) recordFailure(a *attempt, permit health.Permit, err *health.AttemptError) {
	r.proxy.metrics.attempts.WithLabelValues(a.provider.Name, string(err.Class)).Inc()
	r.failures = append(r.failures, fmt.Sprintf("%s: %s %d", a.provider.Name, err.Class, err.Status))
	// Counting tokens has limits and permissions of its own, so it says nothing about answers.
	if err.Class.IsProviderFailure() && r.call.Operation == upstream.Messages {
		r.proxy.Health.Fail(permit, err, r.config.policy, r.proxy.Clock.Now())
	}
}
