package pricing

import (
	"cmp"
	"slices"
	"strings"

	"github.com/tidwall/gjson"

	"trysail.dev/trysail/internal/safetext"
)

const (
	// MaxCount is where a total of tokens stops growing.
	MaxCount = 10_000_000_000_000
	// MaxResponseCount bounds each count of one response. It is far above any context window.
	MaxResponseCount = 1_000_000_000
	// LongPromptTokens is the prompt size above which a model's longPrompt rates apply.
	LongPromptTokens = 100_000

	maxModelBytes      = 128
	maxRowsPerResponse = 64
)

// Tokens counts tokens by the rate they are billed at.
type Tokens struct {
	Input, Output, CacheRead, CacheWrite5m, CacheWrite1h int64
}

// Add returns the sum. Negative counts are taken as zero and each total stops at MaxCount.
func (t Tokens) Add(other Tokens) Tokens {
	return Tokens{
		Input:        addCounts(t.Input, other.Input),
		Output:       addCounts(t.Output, other.Output),
		CacheRead:    addCounts(t.CacheRead, other.CacheRead),
		CacheWrite5m: addCounts(t.CacheWrite5m, other.CacheWrite5m),
		CacheWrite1h: addCounts(t.CacheWrite1h, other.CacheWrite1h),
	}
}

// CacheWrite returns the cache writes of both lifetimes.
func (t Tokens) CacheWrite() int64 { return addCounts(t.CacheWrite5m, t.CacheWrite1h) }

// Prompt returns the tokens that were sent, cached or not.
func (t Tokens) Prompt() int64 { return t.Total() - clamp(t.Output) }

// Total returns the tokens of all kinds.
func (t Tokens) Total() int64 {
	return addCounts(addCounts(t.Input, t.Output), addCounts(t.CacheRead, t.CacheWrite()))
}

func addCounts(a, b int64) int64 { return clamp(clamp(a) + clamp(b)) }

func clamp(count int64) int64 { return min(max(count, 0), MaxCount) }

// Usage is what was consumed at one set of rates.
type Usage struct {
	Model string
	// Fast is fast mode.
	Fast bool
	// LongPrompt marks requests whose prompt was over LongPromptTokens.
	LongPrompt bool
	// USOnly is inference kept in the United States.
	USOnly bool

	Tokens
	WebSearches int64
}

// Key returns u without its counts. Rows with equal keys can be summed.
func (u Usage) Key() Usage {
	u.Tokens, u.WebSearches = Tokens{}, 0
	return u
}

// IsZero reports whether nothing was consumed.
func (u Usage) IsZero() bool { return u.Total() == 0 && u.WebSearches <= 0 }

// Sum adds rows to totals, which it keeps sorted with one row for each key and none that is zero.
// Like append, it may reuse the memory of totals.
func Sum(totals []Usage, rows ...Usage) []Usage {
	for _, row := range rows {
		if row.IsZero() {
			continue
		}
		i, found := slices.BinarySearchFunc(totals, row, compareKeys)
		if !found {
			totals = slices.Insert(totals, i, row.Key())
		}
		totals[i].Tokens = totals[i].Add(row.Tokens)
		totals[i].WebSearches = addCounts(totals[i].WebSearches, row.WebSearches)
	}
	return totals
}

func compareKeys(a, b Usage) int {
	return cmp.Or(strings.Compare(a.Model, b.Model),
		compareFlags(a.Fast, b.Fast), compareFlags(a.LongPrompt, b.LongPrompt), compareFlags(a.USOnly, b.USOnly))
}

func compareFlags(a, b bool) int {
	switch {
	case a == b:
		return 0
	case a:
		return 1
	}
	return -1
}

// ModelName returns the name that usage of an untrusted model id is kept under: canonical, short and printable.
func ModelName(id string) string {
	name := Canonical(id)
	if len(name) > maxModelBytes || strings.ContainsFunc(name, func(r rune) bool { return r <= ' ' || r > '~' }) {
		name = safetext.Clip(safetext.Line(safetext.Clip(name, maxModelBytes)), maxModelBytes)
	}
	return cmp.Or(name, "unknown")
}

// ParseUsage reads the usage object of one Anthropic response. What its top-level counts leave out gives further rows:
// advisors, compaction, and attempts that a model declined midway. Rows that consumed nothing are dropped.
func ParseUsage(model string, usageJSON []byte) []Usage {
	response, iterations := parseRow(model, gjson.ParseBytes(usageJSON))
	// A stream names its model before it is known that another will take over.
	fallback := iterations.Get(`#(type=="fallback_message")#|@reverse|0`)
	if served := fallback.Get("model").Str; served != "" {
		response.Model = strings.Clone(ModelName(served))
	}

	var rows []Usage
	if !response.IsZero() {
		rows = append(rows, response)
	}
	iterations.ForEach(func(_, iteration gjson.Result) bool {
		row, _ := parseRow(cmp.Or(iteration.Get("model").Str, model), iteration)
		kind := iteration.Get("type").Str
		row.USOnly, row.Fast = response.USOnly, row.Fast || response.Fast && kind != "advisor_message"
		// An attempt that was declined before any output is mostly free, and its usage does not say when it is not.
		declined := fallback.Exists() && row.Model != response.Model && row.Output > 0
		if (declined || kind == "advisor_message" || kind == "compaction") && !row.IsZero() {
			rows = append(rows, row)
		}
		return len(rows) < maxRowsPerResponse
	})
	return rows
}

func parseRow(model string, usage gjson.Result) (row Usage, iterations gjson.Result) {
	row.Model = strings.Clone(ModelName(model))
	var cacheWrites int64
	usage.ForEach(func(key, value gjson.Result) bool {
		switch key.Str {
		case "input_tokens":
			row.Input = responseCount(value)
		case "output_tokens":
			row.Output = responseCount(value)
		case "cache_read_input_tokens":
			row.CacheRead = responseCount(value)
		case "cache_creation_input_tokens":
			cacheWrites = responseCount(value)
		case "cache_creation":
			row.CacheWrite5m = responseCount(value.Get("ephemeral_5m_input_tokens"))
			row.CacheWrite1h = responseCount(value.Get("ephemeral_1h_input_tokens"))
		case "server_tool_use":
			row.WebSearches = responseCount(value.Get("web_search_requests"))
		case "speed":
			row.Fast = value.Str == "fast"
		case "inference_geo":
			row.USOnly = value.Str == "us"
		case "iterations":
			iterations = value
		}
		return true
	})
	// Either the total or its split can fall short. Writes of no stated lifetime have the default one.
	row.CacheWrite5m = max(row.CacheWrite5m, cacheWrites-row.CacheWrite1h)
	row.LongPrompt = row.Prompt() > LongPromptTokens
	return row, iterations
}

func responseCount(value gjson.Result) int64 { return Count(value, MaxResponseCount) }

// Count returns an untrusted JSON number, quoted or not, held between 0 and limit. Anything else is 0.
func Count(value gjson.Result, limit int64) int64 {
	if n := value.Float(); n > 0 && value.Type != gjson.True {
		return int64(min(n, float64(limit)))
	}
	return 0
}
