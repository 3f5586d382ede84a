package health

import (
	"net/http"
	"strconv"
	"strings"
	"time"

	"trysail.dev/trysail/api/v1alpha1"
	"trysail.dev/trysail/gateway/internal/glob"
)

// rateLimits starts the names of the headers of each of Anthropic's limits.
var rateLimits = [...]string{
	"Anthropic-Ratelimit-Requests-", "Anthropic-Ratelimit-Tokens-",
	"Anthropic-Ratelimit-Input-Tokens-", "Anthropic-Ratelimit-Output-Tokens-",
}

// RetryAfter is how long a response asks the caller to wait: by retry-after-ms, by retry-after,
// or until the last of its spent rate limits resets. It is zero if the response does not say.
func RetryAfter(header http.Header, now time.Time) time.Duration {
	const longest = 366 * 24 * time.Hour
	if ms, ok := number(header.Get("Retry-After-Ms")); ok {
		return time.Duration(min(ms*float64(time.Millisecond), float64(longest)))
	}
	if seconds, ok := number(header.Get("Retry-After")); ok {
		return time.Duration(min(seconds*float64(time.Second), float64(longest)))
	}
	if at, err := http.ParseTime(header.Get("Retry-After")); err == nil {
		return min(max(at.Sub(now), 0), longest)
	}
	var wait time.Duration
	for _, limit := range rateLimits {
		if reset, err := time.Parse(time.RFC3339, header.Get(limit+"Reset")); err == nil && header.Get(limit+"Remaining") == "0" {
			wait = max(wait, reset.Sub(now))
		}
	}
	return min(wait, longest)
}

// Headroom is the share of a response's tightest rate limit that is left, or 1 if it states none.
func Headroom(header http.Header) float64 {
	headroom := 1.0
	for _, name := range rateLimits {
		limit, _ := number(header.Get(name + "Limit"))
		if remaining, ok := number(header.Get(name + "Remaining")); ok && remaining < limit {
			headroom = min(headroom, remaining/limit)
		}
	}
	return headroom
}

func number(text string) (float64, bool) {
	if text == "" {
		return 0, false
	}
	value, err := strconv.ParseFloat(text, 64)
	return value, err == nil && value >= 0
}

// DegradedBy names the first of the signals that a response carries, or is "".
func DegradedBy(signals []v1alpha1.HeaderSignal, header http.Header) string {
	for _, signal := range signals {
		for _, value := range header.Values(signal.Name) {
			if signal.Value == "" || glob.Match(strings.ToLower(signal.Value), strings.ToLower(value)) {
				return signal.Name
			}
		}
	}
	return ""
}
