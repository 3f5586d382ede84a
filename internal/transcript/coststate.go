package transcript

import (
	"strings"

	"github.com/tidwall/gjson"

	"trysail.dev/trysail/internal/pricing"
)

// costState is the totals that Claude Code writes when it exits. They run on across resumes, and include
// requests that leave no message: compaction, discarded streams and side requests. Its dollars are not used.
type costState struct {
	StartTime int64
	Usage     []pricing.Usage
}

func parseCostState(r *rawRecord) costState {
	line := gjson.ParseBytes(r.raw)
	state := costState{StartTime: line.Get("startTime").Int()}
	line.Get("modelUsage").ForEach(func(model, totals gjson.Result) bool {
		get := func(field string) int64 { return pricing.Count(totals.Get(field), pricing.MaxCount) }
		writes1h := get("cacheCreationEphemeral1hInputTokens")
		state.Usage = pricing.Sum(state.Usage, pricing.Usage{
			Model: strings.Clone(pricing.ModelName(model.Str)),
			Tokens: pricing.Tokens{
				Input:        get("inputTokens"),
				Output:       get("outputTokens"),
				CacheRead:    get("cacheReadInputTokens"),
				CacheWrite5m: max(get("cacheCreationEphemeral5mInputTokens"), get("cacheCreationInputTokens")-writes1h),
				CacheWrite1h: writes1h,
			},
			WebSearches: get("webSearchRequests"),
		})
		return len(state.Usage) < MaxModels
	})
	return state
}

// excessOver returns the usage in s that the counted rows do not already hold.
func (s costState) excessOver(counted []pricing.Usage) []pricing.Usage {
	// A gateway or a deployment name can file the same tokens under two models, so the gap in the totals caps the rest.
	left := subtract(total(s.Usage, ""), total(counted, ""))
	var extra []pricing.Usage
	for _, row := range s.Usage {
		gap := subtract(row, total(counted, row.Model))
		gap = subtract(gap, subtract(gap, left))
		left = subtract(left, gap)
		extra = pricing.Sum(extra, gap)
	}
	return extra
}

// total sums the rows of one model, or of all if model is empty.
func total(rows []pricing.Usage, model string) pricing.Usage {
	var sum pricing.Usage
	for _, row := range rows {
		if model == "" || row.Model == model {
			sum.Tokens = sum.Add(row.Tokens)
			sum.WebSearches += row.WebSearches
		}
	}
	return sum
}

// subtract returns a without b, and no count below zero. Cache writes cancel whatever their lifetime.
func subtract(a, b pricing.Usage) pricing.Usage {
	writes := max(a.CacheWrite()-b.CacheWrite(), 0)
	a.Input = max(a.Input-b.Input, 0)
	a.Output = max(a.Output-b.Output, 0)
	a.CacheRead = max(a.CacheRead-b.CacheRead, 0)
	a.CacheWrite1h = min(max(a.CacheWrite1h-b.CacheWrite1h, 0), writes)
	a.CacheWrite5m = writes - a.CacheWrite1h
	a.WebSearches = max(a.WebSearches-b.WebSearches, 0)
	return a
}
