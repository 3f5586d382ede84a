package cli

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/tidwall/gjson"
	"k8s.io/cli-runtime/pkg/genericiooptions"
)

// scanFixture enters a Claude Code config directory with one priced, failed session and one unpriced one.
func scanFixture(t *testing.T) {
	t.Chdir(t.TempDir())
	if err := os.Mkdir("projects", 0o700); err != nil {
		t.Fatal(err)
	}
	for name, text := range map[string]string{
		"projects/a.jsonl": `{"type":"assistant","message":{"id":"1","model":"claude-sonnet-4-6","usage":{"input_tokens":5000,"output_tokens":3000}}}
{"type":"assistant","isApiErrorMessage":true,"apiErrorStatus":429,"timestamp":"2027-01-04T10:00:00Z","message":{"content":"You've hit your session limit · resets 1pm (UTC)"}}`,
		"projects/b\x1b[2J.jsonl": `{"type":"assistant","message":{"id":"2","model":"in-house","usage":{"output_tokens":1000}}}` + "\n{cut",
		"prices.yaml":             "models:\n  in-house: {input: 1, output: 10, cacheRead: 1, cacheWrite5m: 1, cacheWrite1h: 1}",
	} {
		if err := os.WriteFile(filepath.FromSlash(name), []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	t.Setenv("CLAUDE_CONFIG_DIR", ".")
}

func scanRun(args ...string) (string, error) {
	streams, _, out, _ := genericiooptions.NewTestIOStreams()
	cmd := newScanCommand(&app{IOStreams: streams})
	cmd.SilenceErrors, cmd.SilenceUsage = true, true
	cmd.SetArgs(append([]string{}, args...))
	err := cmd.Execute()
	return out.String(), err
}

func TestScanTable(t *testing.T) {
	scanFixture(t)
	got, err := scanRun()
	if err != nil {
		t.Fatal(err)
	}
	want := `FILE                      TURNS   COST       FAILURE                RESETS
projects/a.jsonl          1       $0.06      QuotaExhausted (429)   2027-01-04T13:00:00Z
projects/b\x1b[2J.jsonl   1       unpriced   -                      -

MODEL               INPUT   OUTPUT   CACHE READ   CACHE WRITE   COST
claude-sonnet-4-6   5000    3000     0            0             $0.06
in-house            0       1000     0            0             unpriced

2 files, 2 turns, 1 failure, $0.06 + unpriced
No price for in-house: add one with --prices.
1 line could not be read in full; -o json shows where.
`
	if diff := cmp.Diff(want, got); diff != "" {
		t.Error(diff)
	}
}

func TestScanJSON(t *testing.T) {
	scanFixture(t)
	for _, c := range []struct{ args, path, want string }{
		{"", "files.0.{path,turns,costUSD}", `{"path":"projects/a.jsonl","turns":1,"costUSD":0.06}`},
		{"", "files.0.failure.{class,httpStatus,resetAt}", `{"class":"QuotaExhausted","httpStatus":429,"resetAt":"2027-01-04T13:00:00Z"}`},
		{"", "files.1.[costUSD,failure,unpricedModels]", `[null,null,["in-house"]]`},
		{"projects/a.jsonl", "totals", `{"turns":1,"failures":1,"inputTokens":5000,"outputTokens":3000,"cacheReadTokens":0,"cacheWriteTokens":0,"costUSD":0.06}`},
		{"--prices prices.yaml", "totals.costUSD", `0.07`},
	} {
		out, err := scanRun(strings.Fields("-o json " + c.args)...)
		if got := gjson.Get(out, c.path+"|@ugly").Raw; err != nil || got != c.want {
			t.Errorf("scan %s: %s is %s (%v), want %s", c.args, c.path, got, err, c.want)
		}
	}
}

func TestScanNamesAFileWhoseUsageItCannotRead(t *testing.T) {
	scanFixture(t)
	if err := os.WriteFile("new.jsonl", []byte(`{"type":"response","usage":{"input_tokens":5}}`), 0o600); err != nil {
		t.Fatal(err)
	}
	for args, want := range map[string]string{"new.jsonl": "new.jsonl has usage in a form", "new.jsonl -o json": `"unreadUsage": true`} {
		if out, err := scanRun(strings.Fields(args)...); err != nil || !strings.Contains(out, want) {
			t.Errorf("scan %s: got %q, %v", args, out, err)
		}
	}
}

func TestScanJSONIsSafeOnATerminal(t *testing.T) {
	scanFixture(t)
	const name = "x\u009b2J\u202ey"
	if err := os.Rename("projects/a.jsonl", name); err != nil {
		t.Fatal(err)
	}
	out, err := scanRun("-o", "json", name)
	if err != nil || strings.ContainsAny(out, "\u009b\u202e") || gjson.Get(out, "files.0.path").Str != name {
		t.Errorf("got %q, %v", out, err)
	}
}

func TestScanRefusesBadInput(t *testing.T) {
	scanFixture(t)
	t.Setenv("CLAUDE_CONFIG_DIR", "elsewhere")
	for args, want := range map[string]string{
		"":                          "set CLAUDE_CONFIG_DIR",
		"missing.jsonl":             "missing.jsonl: no such file",
		"prices.yaml":               "prices.yaml is not a transcript",
		"--prices projects/a.jsonl": "invalid prices",
	} {
		if _, err := scanRun(strings.Fields(args)...); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("scan %s: got %v, want an error with %q", args, err, want)
		}
	}
}
