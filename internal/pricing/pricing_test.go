package pricing

import (
	"math"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
)

func TestUSD(t *testing.T) {
	for text, want := range map[string]USD{"0": 0, "50": 50 * Dollar, "0.0615": 61_500_000, "0.000000001": 1, "9223372036.854775807": math.MaxInt64} {
		if got, err := ParseUSD(text); got != want || err != nil || want.String() != text {
			t.Errorf("%s: parsed as %d (%v), printed as %s", text, got, err, want)
		}
	}
	for _, text := range []string{"", ".", "-1", "+1", "1e3", "$5", "1,5", "1.2.3", "0.0000000001", "9223372037"} {
		if got, err := ParseUSD(text); err == nil {
			t.Errorf("%q parsed as %s", text, got)
		}
	}
	if got := USD(math.MaxInt64 - 1).Add(Dollar).Add(-Dollar); got != math.MaxInt64 {
		t.Errorf("the sum wrapped or fell to %s", got)
	}
}

func TestModelNames(t *testing.T) {
	const profile = "arn:aws:bedrock:us-east-1:1:application-inference-profile/Ab1"
	for id, want := range map[string][2]string{
		"us.anthropic.claude-haiku-4-5-20251001-v1:0": {"claude-haiku-4-5", "haiku"},
		"global.anthropic.claude-opus-4-6-v1[1m]":     {"claude-opus-4-6", "opus"},
		"claude-sonnet-4-5@20250929":                  {"claude-sonnet-4-5", "sonnet"},
		"claude-3-5-sonnet-v2@20241022":               {"claude-3-5-sonnet", "sonnet"},
		"anthropic/claude-sonnet-4.6":                 {"claude-sonnet-4-6", "sonnet"},
		"claude-opus-4-0":                             {"claude-opus-4", "opus"},
		"claude-fable-5-2":                            {"claude-fable-5-2", "fable"},
		"opus[1m]":                                    {"opus", "opus"},
		"octopus":                                     {"octopus", ""},
		profile:                                       {profile, ""},
	} {
		if got := [2]string{Canonical(id), Family(id)}; got != want {
			t.Errorf("%s: got %q, want %q", id, got, want)
		}
	}
}

func TestPricesOfResponses(t *testing.T) {
	for name, c := range map[string]struct{ model, usage, want string }{
		"every kind of token": {"claude-sonnet-4-6", `{"input_tokens":1000,"output_tokens":500,"cache_read_input_tokens":20000,
			"cache_creation_input_tokens":3000,"cache_creation":{"ephemeral_5m_input_tokens":2000,"ephemeral_1h_input_tokens":1000}}`, "0.03"},
		"writes without a split": {"claude-sonnet-4-6", `{"cache_creation_input_tokens":1000}`, "0.00375"},
		"split without a total":  {"claude-sonnet-4-6", `{"cache_creation":{"ephemeral_1h_input_tokens":1000}}`, "0.006"},
		"fast mode":              {"claude-opus-5", `{"output_tokens":1000,"speed":"fast"}`, "0.05"},
		"at the long tier":       {"claude-haiku-5-5", `{"input_tokens":100000,"output_tokens":1000}`, "0.0105"},
		"over the long tier":     {"claude-haiku-5-5", `{"input_tokens":100000,"cache_read_input_tokens":1000}`, "0.05005"},
		"US only, with searches": {"claude-sonnet-4-6", `{"output_tokens":1000,"inference_geo":"us","server_tool_use":{"web_search_requests":2}}`, "0.0365"},
		"advisor and compaction": {"claude-haiku-4-5", `{"output_tokens":1000,"iterations":[{"type":"message","output_tokens":1000},
			{"type":"advisor_message","model":"claude-opus-5","output_tokens":1000},{"type":"compaction","output_tokens":1000}]}`, "0.035"},
		"declined midway": {"claude-opus-4-8", `{"output_tokens":1000,"iterations":[{"type":"message","model":"claude-fable-5","input_tokens":1000,"output_tokens":100},
			{"type":"fallback_message","model":"claude-opus-4-8","output_tokens":1000}]}`, "0.04"},
		"declined before any output": {"claude-opus-4-8", `{"output_tokens":1000,"iterations":[{"type":"message","model":"claude-fable-5","input_tokens":1000},
			{"type":"fallback_message","model":"claude-opus-4-8","output_tokens":1000}]}`, "0.025"},
		"declined twice, in a stream that names the first model": {"claude-fable-5", `{"output_tokens":1000,"iterations":[{"type":"message","output_tokens":100},
			{"type":"fallback_message","model":"claude-opus-5-5","output_tokens":100},{"type":"fallback_message","model":"claude-opus-4-8","output_tokens":1000}]}`, "0.032"},
		"sent straight to the fallback": {"claude-opus-4-8", `{"output_tokens":1000,"iterations":[{"type":"fallback_message","model":"claude-opus-4-8","output_tokens":1000}]}`, "0.025"},
		"nonsense":                      {"claude-sonnet-4-6", `{"input_tokens":-5,"output_tokens":"many","cache_creation":null,"cache_read_input_tokens":NaN}`, "0"},
		"quoted":                        {"claude-sonnet-4-6", `{"output_tokens":"1000"}`, "0.015"},
		"absurd":                        {"claude-sonnet-4-6", `{"output_tokens":1e300}`, "15000"},
	} {
		var got USD
		for _, row := range ParseUsage(c.model, []byte(c.usage)) {
			cost, _ := Default().Price(row)
			got += cost
		}
		if got.String() != c.want {
			t.Errorf("%s: got %s, want %s", name, got, c.want)
		}
	}
}

func TestSpellings(t *testing.T) {
	for id, want := range map[string]string{
		"anthropic/claude-4.6-sonnet-20260217":    "15",
		"openrouter/anthropic/claude-4.5-haiku":   "5",
		"anthropic/claude-3.7-sonnet:thinking":    "15",
		"claude-sonnet-3.7":                       "15",
		"claude-4-opus-20250514":                  "75",
		"databricks-claude-opus-4-5":              "25",
		"anthropic--claude-4.5-opus":              "25",
		"anthropic:claude-opus-4-5@20251101":      "25",
		"Claude_Sonnet_4_6":                       "15",
		"claude-sonnet-4-5-20250929-thinking":     "15",
		"claude-sonnet-4-2025-05-14":              "15",
		"anthropic/claude-5.5-opus-fast-20261001": "40",
		"claude-fable-5-2-fast":                   "80",
		"claude-mythos-5-2":                       "40",
		"claude-4.9-sonnet":                       "",
		"claude-sonnet-4-65":                      "",
		"claude-sonnet-4-6-distilled":             "",
		"claude-haiku-4-5-fast":                   "",
		"claude-sonnet":                           "",
	} {
		var got string
		if cost, priced := Default().Price(Usage{Model: ModelName(id), Tokens: Tokens{Output: 1_000_000}}); priced {
			got = cost.String()
		}
		if got != want {
			t.Errorf("%s: got %q, want %q", id, got, want)
		}
	}
}

func TestTerms(t *testing.T) {
	regional := Terms{Regional: true}
	for name, c := range map[string]struct {
		terms Terms
		usage Usage
		want  string
	}{
		"regional":                    {regional, Usage{Model: "claude-sonnet-4-5"}, "16.5"},
		"regional, an older model":    {regional, Usage{Model: "claude-opus-4-1"}, "75"},
		"regional, a far older model": {regional, Usage{Model: "claude-3-7-sonnet"}, "15"},
		"regional, an unpriced model": {regional, Usage{Model: "production"}, "88"},
		"regional, with searches":     {regional, Usage{Model: "claude-sonnet-4-6", WebSearches: 100}, "17.5"},
		"regional and US only":        {regional, Usage{Model: "claude-sonnet-4-6", USOnly: true}, "16.5"},
		"a factor, on any model":      {Terms{Factor: 1.2}, Usage{Model: "claude-opus-4-1"}, "90"},
		"a factor replaces regional":  {Terms{Factor: 1, Regional: true}, Usage{Model: "claude-sonnet-4-6"}, "15"},
		"a premium and US only":       {Terms{Factor: 1.1}, Usage{Model: "claude-sonnet-4-6", USOnly: true}, "16.5"},
		"a discount and US only":      {Terms{Factor: 0.8}, Usage{Model: "claude-sonnet-4-6", USOnly: true}, "13.2"},
	} {
		c.usage.Output = 1_000_000
		if got := Default().Under(regional).Under(c.terms).Charge(c.usage); got.String() != c.want {
			t.Errorf("%s: got %s, want %s", name, got, c.want)
		}
	}
}

func TestUnknownRatesAreUnpricedAndChargedInFull(t *testing.T) {
	for _, u := range []Usage{{Model: "claude-opus-9"}, {Model: "claude-haiku-4-5", Fast: true}} {
		u.Output = 1_000_000
		if _, priced := Default().Price(u); priced || Default().Charge(u) != 80*Dollar {
			t.Errorf("%+v: priced %v, charged %s", u, priced, Default().Charge(u))
		}
	}
	if got := Default().Charge(Usage{Tokens: Tokens{Input: -1, Output: math.MaxInt64}}); got != maxPrice {
		t.Errorf("absurd counts were charged %s", got)
	}
}

func TestSum(t *testing.T) {
	got := Sum(nil,
		Usage{Model: "b", Tokens: Tokens{Input: math.MaxInt64, Output: 5}},
		Usage{Model: "b", Fast: true, WebSearches: 1},
		Usage{Model: "a"},
		Usage{Model: "b", Tokens: Tokens{Input: math.MaxInt64, Output: -5}},
	)
	want := []Usage{{Model: "b", Tokens: Tokens{Input: MaxCount, Output: 5}}, {Model: "b", Fast: true, WebSearches: 1}}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Error(diff)
	}
}

func TestLoad(t *testing.T) {
	const rates = `{input: 1, output: "2.5", cacheRead: 0, cacheWrite5m: 1, cacheWrite1h: 1}`
	table, err := Load([]byte("\ufeff---\r\n# ours\r\n---\r\nmodels:\r\n  us.anthropic.claude-opus-5: " + rates))
	if err != nil {
		t.Fatal(err)
	}
	for model, want := range map[string]string{"claude-opus-5": "2.5", "claude-haiku-4-5": "5"} {
		if got := table.Charge(Usage{Model: model, Tokens: Tokens{Output: 1_000_000}}); got.String() != want {
			t.Errorf("%s: got %s, want %s", model, got, want)
		}
	}
	for text, want := range map[string]string{
		"model: {}":                "field model not found",
		"models: {m: {input: 1}}":  `model "m": output is missing`,
		"models: {m: {input: -1}}": `line 1: "-1" is not an amount`,
		"models: {m: {imput: 1}}":  "field imput not found",
		"models: {m: }":            "input is missing",
		"models: [":                "line 1",
		"models: {m: &r " + rates + ", 'm[1m]': *r}": "are the same model",
	} {
		if _, err := Load([]byte(text)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want an error with %q", text, err, want)
		}
	}
}
