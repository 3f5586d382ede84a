package proxy

import (
	"cmp"
	"errors"
	"net/http"
	"regexp"
	"strings"
	"sync"
	"time"

	"github.com/tidwall/gjson"

	"trysail.dev/trysail/gateway/health"
	"trysail.dev/trysail/gateway/upstream"
	"trysail.dev/trysail/gateway/wire"
	"trysail.dev/trysail/internal/failure"
	"trysail.dev/trysail/internal/safetext"
)

const maxErrorBytes = 64 << 10

var errSilent = errors.New("timed out waiting for it")

// fault is a failed attempt, classified and put into Anthropic's shape.
type fault struct {
	health.Fault
	timedOut bool
	// modelMissing is an invalid request that another provider may find valid.
	modelMissing bool
}

func (f *fault) forbidsRetry() bool { return f.Header.Get("X-Should-Retry") == "false" }

const hopeOfPassing = 3

// hope ranks failures by how likely they are to pass by themselves.
func (f *fault) hope() int {
	switch f.Class {
	case failure.NotAnOutage:
		return 0
	case failure.AuthenticationFailed:
		return 1
	case failure.QuotaExhausted:
		return 2
	default:
		return hopeOfPassing
	}
}

// responseFault is the fault of an error response, or with status 200 of an error event or an answer that is none.
func responseFault(status int, header http.Header, body []byte) *fault {
	now := time.Now()
	f := &fault{Fault: health.Fault{Failure: failure.FromResponse(status, header, body, now), Header: header, Body: body}}
	f.Status = clientStatus(f.Class, status)
	if status >= http.StatusBadRequest {
		f.Wait = health.StatedWait(header, now)
		f.modelMissing = f.Class == failure.NotAnOutage && upstream.IsModelMissing(status, body)
	}
	// A refusal of a credential may quote it, and the caller must not learn it.
	refused := f.Class == failure.AuthenticationFailed
	if isAnthropicError(body) && (!refused || safetext.Redact(string(body)) == string(body)) {
		return f
	}
	message, errorType := f.Message, wire.ErrorType(f.Status)
	if !refused {
		message = cmp.Or(wording(body), message)
	}
	switch {
	case f.Class == failure.QuotaExhausted:
		errorType = wire.ErrorType(http.StatusPaymentRequired)
	case strings.Contains(message, "Input is too long"):
		message += " (capability_rejected: prompt_too_long)" // what makes Claude Code compact
	}
	f.Body = wire.ErrorBody(errorType, cmp.Or(message, "The provider's response was not an answer."))
	return f
}

func isAnthropicError(body []byte) bool {
	return gjson.ValidBytes(body) && gjson.GetBytes(body, "type").Str == "error" && gjson.GetBytes(body, "error.message").Exists()
}

// wording is a cloud's message in full. Claude Code's recovery depends on it.
func wording(body []byte) string {
	for _, path := range [...]string{"error.message", "0.error.message", "message", "Message"} {
		if message := gjson.GetBytes(body, path).Str; message != "" {
			return message
		}
	}
	return ""
}

// clientStatus keeps the provider's status where Anthropic would use it for the same class.
func clientStatus(class failure.Class, status int) int {
	isClientError := status >= http.StatusBadRequest && status < http.StatusInternalServerError
	switch class {
	case failure.Overloaded:
		return wire.StatusOverloaded
	case failure.RateLimited:
		return http.StatusTooManyRequests
	case failure.QuotaExhausted:
		return keepIf(isClientError, status, http.StatusTooManyRequests)
	case failure.AuthenticationFailed:
		return keepIf(status == http.StatusForbidden, status, http.StatusUnauthorized)
	case failure.NotAnOutage:
		return keepIf(isClientError, status, http.StatusBadRequest)
	default:
		return keepIf(status >= http.StatusInternalServerError, status, http.StatusBadGateway)
	}
}

func keepIf(keep bool, status, otherwise int) int {
	if keep {
		return status
	}
	return otherwise
}

// ownFault is a failure that came with no response, in the gateway's words.
func ownFault(class failure.Class, status int, message string) *fault {
	message = safetext.LineExcerpt(message, failure.MaxMessageBytes)
	return &fault{Fault: health.Fault{
		Failure: failure.Failure{Class: class, Message: message},
		Status:  status, Body: wire.ErrorBody(wire.ErrorType(status), message),
	}}
}

func connectionFault(provider string, err error) *fault {
	timedOut := errors.Is(err, errSilent)
	f := ownFault(failure.ServerError, keepIf(timedOut, http.StatusGatewayTimeout, http.StatusBadGateway),
		"The connection to provider "+provider+" failed: "+err.Error())
	f.timedOut = timedOut
	return f
}

// The clouds' libraries flatten their errors into text.
var tokenEndpointDown = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`(?i)dial tcp|connection reset|timed? ?out|deadline exceeded|\bEOF\b|(token|StatusCode|RESPONSE):? (5\d\d|429)\b`)
})

// credentialFault tells a token endpoint that is down, which passes, from a credential that is no good.
func credentialFault(provider string, err error) *fault {
	if tokenEndpointDown().MatchString(err.Error()) {
		return connectionFault(provider, err)
	}
	return ownFault(failure.AuthenticationFailed, http.StatusUnauthorized, "The gateway has no credential for provider "+provider+": "+err.Error())
}
