package failure

import (
	"cmp"
	"html"
	"net/http"
	"strconv"
	"strings"
	"time"

	"github.com/tidwall/gjson"
)

// FromResponse classifies a provider's response. For an error inside a stream, pass status 200 and the
// event or its data; for a Bedrock exception frame, also its exception type as the X-Amzn-Errortype header.
func FromResponse(status int, header http.Header, body []byte, now time.Time) Failure {
	e := Evidence{
		At:     now,
		Status: status,
		Codes:  []string{header.Get("X-Amzn-Errortype")},
		Body:   string(body[:min(len(body), MaxEvidenceBytes)]),
		// A response that claims success, or redirects, and is no answer is the route's fault.
		BrokenStream: status < http.StatusBadRequest,
	}
	const unified = "Anthropic-Ratelimit-Unified-"
	if header.Get(unified+"Status") == "rejected" {
		e.PlanLimit = cmp.Or(header.Get(unified+"Representative-Claim"), "unknown")
		e.ResetEpoch, _ = strconv.ParseInt(header.Get(unified+"Reset"), 10, 64) // An invalid value gives 0, which means unknown.
	}
	return Classify(e)
}

// body is a parsed error response.
type body struct {
	before  string // text in front of the JSON or HTML, such as "API Error: 500 "
	message string
	codes   []string // the most specific first
}

var (
	htmlStart = anyOf(`(?i)<(!doctype|html)`)
	htmlTitle = anyOf(`(?is)<title[^>]*>(.*?)</title>`)
	jsonStart = anyOf(`(\[\s*)?\{\s*"`)
)

// maxWrapping is how many times proxies may have wrapped one error in another.
const maxWrapping = 4

// parseBody reads the JSON or HTML in text. Any other text is its own message.
func parseBody(text string) body {
	if at := htmlStart.FindStringIndex(text); at != nil && !strings.Contains(text[:at[0]], "{") {
		page := body{before: text[:at[0]], message: "an HTML page"}
		if title := htmlTitle.FindStringSubmatch(text); title != nil {
			page.message = html.UnescapeString(title[1])
		}
		return page
	}
	b := body{message: text}
	for range maxWrapping {
		at := jsonStart.FindStringIndex(b.message)
		if at == nil {
			break
		}
		message, codes := parseJSONError(gjson.Parse(b.message[at[0]:]))
		b.codes = append(codes, b.codes...)
		if message == "" {
			break
		}
		if before := b.message[:at[0]]; !strings.HasSuffix(strings.TrimSpace(before), "data:") { // an event's framing
			b.before += before
		}
		b.message = message
	}
	return b
}

func parseJSONError(value gjson.Result) (message string, codes []string) {
	if value.IsArray() {
		value = value.Get("0")
	}
	for _, path := range []string{"error.message", "message", "Message", "error_description", "detail", "error"} {
		message = cmp.Or(message, value.Get(path).Str)
	}
	for _, path := range []string{"error.details.error_code", "error.code", "error.type", "error.status", "__type", "code", "type", "error"} {
		if code := value.Get(path).Str; code != "" {
			codes = append(codes, code)
		}
	}
	return message, codes
}
