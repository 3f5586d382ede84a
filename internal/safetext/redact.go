package safetext

import (
	"regexp"
	"strings"
)

const redacted = "[redacted]"

// credentialPatterns match secrets. The first group of each is context that stays.
var credentialPatterns = func() []*regexp.Regexp {
	knownFormats := strings.Join([]string{
		`sk-[\w-]{8,}`,                     // Anthropic keys and OAuth tokens, most gateways' keys
		`(?:AKIA|ASIA)[A-Z0-9]{16}`,        // AWS access key ids
		`ABSK[\w+/=]{20,}`,                 // Bedrock long-term API keys
		`bedrock-api-key-[\w+/=-]{8,}`,     // Bedrock short-term API keys
		`AIza[\w-]{30,}`,                   // Google API keys
		`ya29\.[\w.-]{10,}`,                // Google access tokens
		`(?:gh[pousr]|github_pat)_\w{20,}`, // GitHub tokens
		`glpat-[\w.-]{16,}`,                // GitLab tokens
		`xox[abeprs]-[\w-]{10,}`,           // Slack tokens
		`eyJ[\w-]{5,}\.[\w-]{5,}\.[\w-]*`,  // JWTs
	}, "|")
	const (
		secretName = `(?:api[_ -]?key|(?:access|private|subscription)[_-]?key|token|secret|password|passwd|signature|credential|\bsig)`
		assigned   = `\\?["']?\s*[:=]\s*\\?["']?`
		value      = `[^\s"'\\,;&]`
	)
	return []*regexp.Regexp{
		regexp.MustCompile(`(?s)()-----BEGIN [A-Z ]*PRIVATE KEY-----.*?(?:-----END [A-Z ]*PRIVATE KEY-----|$)`),
		regexp.MustCompile(`(\b|\\[nt]|%[0-9A-F]{2})(?:` + knownFormats + `)`),
		regexp.MustCompile(`(?i)(authorization` + assigned + `(?:bearer|basic|token)\s+)` + value + `+`),
		// In prose, as in "bearer authentication", a word follows; a token is longer or holds more than letters.
		regexp.MustCompile(`(?i)(\bbearer\s+)(?:[a-z]{20,}|[a-z]*[0-9_~+/=-][\w.~+/=-]{3,}|[a-z]{4,}[0-9])[\w.~+/=-]*`),
		regexp.MustCompile(`(?i)(` + secretName + `=|` + secretName + `\\?["']\s*:\s*\\?["']|x-api-key:\s*)` + value + `+`),
		regexp.MustCompile(`(?i)(` + secretName + assigned + `)(?:[a-z]{20,}|[a-z]*[0-9_+/-]` + value + `{5,}|[a-z]{5,}[0-9])` + value + `*`),
	}
}()

var userinfo = regexp.MustCompile(`://[^\s/?#"]+@`)

// Redact replaces whatever looks like a credential: API keys, bearer tokens, cloud keys, JWTs,
// private keys, a URL's user and password, and values assigned to names such as "password".
func Redact(s string) string {
	s = userinfo.ReplaceAllLiteralString(s, "://"+redacted+"@")
	for _, pattern := range credentialPatterns {
		s = pattern.ReplaceAllString(s, "${1}"+redacted)
	}
	return s
}
