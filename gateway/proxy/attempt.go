package proxy

import (
	"cmp"
	"context"
	"errors"
	"io"
	"net/http"
	"strings"
	"time"

	"github.com/tidwall/gjson"
	"k8s.io/utils/clock"

	"trysail.dev/trysail/gateway/health"
	"trysail.dev/trysail/gateway/upstream"
	"trysail.dev/trysail/gateway/wire"
	"trysail.dev/trysail/internal/failure"
)

const providerHeader = "X-Trysail-Provider"

var (
	errTimedOut   = errors.New("timed out waiting for it")
	errClientLeft = errors.New("the client has left")
)

// attempt is one call to one provider. It knows nothing of the client, the breakers or other attempts.
// Its errors are a *health.AttemptError, errClientLeft or errBufferLimit.
type attempt struct {
	provider *upstream.Upstream
	config   *Config
	clock    Clock

	ctx    context.Context
	cancel context.CancelCauseFunc
	// timeout cancels ctx when the provider is silent for too long.
	timeout clock.Timer
	// memory covers the answer while it is buffered.
	memory reservation

	sentAt time.Time
	// sentHeader includes the credential.
	sentHeader http.Header
	response   *http.Response
	// degradedBy names the response header that says that the provider is degraded, if one does.
	degradedBy string
	// latency is the time to the first content.
	latency time.Duration
	meter   wire.Meter
}

// newAttempt returns an attempt that must be closed.
func newAttempt(ctx context.Context, provider *upstream.Upstream, config *Config, clock Clock) *attempt {
	a := &attempt{provider: provider, config: config, clock: clock, memory: reservation{limit: config.buffers}}
	a.ctx, a.cancel = context.WithCancelCause(ctx)
	return a
}

func (a *attempt) close() {
	if a.response != nil {
		_ = a.response.Body.Close()
	}
	a.stopTimeout()
	a.cancel(nil)
	a.memory.release()
}

func (a *attempt) setTimeout(limit time.Duration) {
	a.stopTimeout()
	a.timeout = a.clock.AfterFunc(limit, func() { a.cancel(errTimedOut) })
}

func (a *attempt) stopTimeout() {
	if a.timeout != nil {
		a.timeout.Stop()
	}
}

// send returns once the response's headers have come, whatever its status.
func (a *attempt) send(transport http.RoundTripper, call upstream.Call) error {
	a.sentAt = a.clock.Now()
	if call.Operation == upstream.Messages && !call.Stream {
		a.setTimeout(a.config.responseTimeout)
	} else {
		a.setTimeout(a.config.firstByteTimeout)
	}
	request, body, err := a.provider.Request(a.ctx, call)
	if err != nil {
		return gatewayError(failure.NotAnOutage, http.StatusBadRequest, "The request cannot be sent to the provider: "+err.Error())
	}
	if err := a.provider.Sign(request, body); err != nil && a.ctx.Err() == nil {
		return credentialError(a.provider.Name, err)
	}
	if a.response, err = roundTrip(transport, request, body); err != nil { //nolint:bodyclose // by close
		return a.classify(err)
	}
	a.sentHeader = request.Header
	a.response.Header.Set(providerHeader, a.provider.Name)
	a.degradedBy = health.DegradedBy(a.config.Gateway.Spec.Breaker.DegradedHeaders, a.response.Header)
	return nil
}

// classify finds out whose doing an I/O error is: the client's, the gateway's or the provider's.
func (a *attempt) classify(err error) error {
	switch cause := context.Cause(a.ctx); {
	case errors.Is(err, errClientLeft), cause != nil && !errors.Is(cause, errTimedOut):
		return errClientLeft
	case errors.Is(err, errBufferLimit):
		return errBufferLimit
	default:
		return connectionError(a.provider.Name, cmp.Or(cause, err))
	}
}

func (a *attempt) readError() error {
	body, _ := io.ReadAll(io.LimitReader(a.response.Body, maxErrorBytes)) // The status says enough without the rest.
	return a.errorFrom(a.response.Header, string(body))
}

// errorFrom takes a response, or an event, that is not the answer that was asked for.
func (a *attempt) errorFrom(header http.Header, body string) error {
	status := a.response.StatusCode
	// An answer's text must not be taken for an error's wording, which decides its class and which others get to see.
	if status == http.StatusOK && (gjson.Get(body, "type").Str == "message" || strings.Contains(body, `"message_start"`)) {
		return gatewayError(failure.ServerError, http.StatusBadGateway, "The answer of provider "+a.provider.Name+" was cut short, or not in the form that was asked for.")
	}
	return responseError(status, header, a.provider.Redact(body[:min(len(body), maxErrorBytes)], a.sentHeader), a.clock.Now())
}

// readMessage reads an answer that is not streamed.
func (a *attempt) readMessage(operation upstream.Operation) ([]byte, error) {
	text, err := a.memory.readAll(io.LimitReader(a.response.Body, maxBodyBytes), min(a.response.ContentLength, maxBodyBytes))
	if err != nil {
		return nil, a.classify(err)
	}
	a.latency = a.clock.Since(a.sentAt)
	message, err := wire.ParseBody(text)
	switch count := upstream.TokenCount(message); {
	case err == nil && operation == upstream.CountTokens && count != nil:
		return count, nil
	case err == nil && message.Get("type").Str == "message":
		a.meter.ReadMessage(message)
		return []byte(text), nil
	}
	return nil, a.errorFrom(a.response.Header, text)
}
