package transcript

import (
	"cmp"
	"strings"
	"time"

	"github.com/tidwall/gjson"

	"trysail.dev/trysail/internal/failure"
	"trysail.dev/trysail/internal/pricing"
	"trysail.dev/trysail/internal/safetext"
)

const maxCodeBytes = 128

func parseErrorLine(r *rawRecord) *RequestError {
	line := gjson.ParseBytes(r.raw)
	cut := line.Get("streamCutCause").Str != ""
	continues := (cut || string(r.stopReason) == "tool_use") &&
		!line.Get("truncatedAfterOutput").Bool() && !line.Get("failedResponseHadNoToolCall").Bool()
	e := failure.Evidence{
		At:           r.time(),
		Status:       int(line.Get("apiErrorStatus").Int()),
		Codes:        []string{code(line.Get("apiErrorCode")), code(line.Get("apiError")), code(line.Get("apiErrorType"))},
		Kind:         code(line.Get("error")),
		Text:         clippedCopy(contentText(r.content), failure.MaxEvidenceBytes),
		Body:         firstText(line, "streamCutError.message", "apiErrorParams.server_message", "errorDetails"),
		BrokenStream: cut || continues,
	}
	for _, path := range []string{"quotaLimits", "apiErrorParams.rate_limit_info"} {
		if limit := line.Get(path); cmp.Or(limit.Get("status").Str, "rejected") == "rejected" {
			addPlanLimit(&e, limit)
		}
	}
	return &RequestError{evidence: e, BrokenStream: e.BrokenStream, Continues: continues}
}

func parseRetryNotice(r *rawRecord) *RequestError {
	line := gjson.ParseBytes(r.raw)
	cause := line.Get("error")
	e := failure.Evidence{
		At:         r.time(),
		Status:     int(cause.Get("status").Int()),
		Text:       firstText(cause, "formatted"),
		Body:       cmp.Or(firstText(cause, "message"), clippedCopy(cause.Get("error").Raw, failure.MaxEvidenceBytes)),
		ResetEpoch: cause.Get("usageLimitResetsAt").Int(),
	}
	if e.Status == 0 {
		e.Kind = "server_error" // Claude Code retries no other error that lacks a status.
	}
	addPlanLimit(&e, cause.Get("rateLimits"))
	if cause.Get("usageLimitResetsAt").Int() > 0 {
		e.PlanLimit = cmp.Or(e.PlanLimit, "unknown")
	}
	const maxAttempts, maxWaitMillis = 1_000_000, 31 * 24 * 3600 * 1000
	return &RequestError{
		evidence:    e,
		Attempt:     int(pricing.Count(line.Get("retryAttempt"), maxAttempts)),
		MaxAttempts: int(pricing.Count(line.Get("maxRetries"), maxAttempts)),
		Wait:        time.Duration(pricing.Count(line.Get("retryInMs"), maxWaitMillis)) * time.Millisecond,
	}
}

func addPlanLimit(e *failure.Evidence, limit gjson.Result) {
	e.PlanLimit = cmp.Or(e.PlanLimit, code(limit.Get("rateLimitType")))
	e.ResetEpoch = cmp.Or(e.ResetEpoch, limit.Get("resetsAt").Int())
}

// firstText returns the first of the strings at paths that is not empty.
func firstText(object gjson.Result, paths ...string) string {
	for _, path := range paths {
		if text := object.Get(path).Str; text != "" {
			return clippedCopy(text, failure.MaxEvidenceBytes)
		}
	}
	return ""
}

func code(value gjson.Result) string { return clippedCopy(value.Str, maxCodeBytes) }

// clippedCopy returns a bounded copy of s, which may be a slice of a very long line.
func clippedCopy(s string, maxBytes int) string { return strings.Clone(safetext.Clip(s, maxBytes)) }
