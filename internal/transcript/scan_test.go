package transcript

import (
	"encoding/json"
	"fmt"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
)

func TestRecordsSurviveAnyCutInFrontOfThem(t *testing.T) {
	// The cut records hold look-alikes of an error line, quoted and nested.
	nested := line(1, `"type":"user","toolUseResult":[`+strings.TrimSpace(overloaded(1))+`,1]`)
	for _, cut := range []string{answer(1, "cut", 100), toolResult(1, overloaded(1)), nested} {
		for end := range len(cut) - len("}\n") {
			if strings.HasSuffix(cut[:end], `Z"}`) {
				continue // Cut just here, a nested object cannot be told from a record.
			}
			for _, gap := range []string{"", "\x00\x00\x00"} {
				var got []string
				eachRecord([]byte(cut[:end]+gap+answer(2, "whole", 5)), new(rawRecord), func(r *rawRecord) {
					if r.kind() != KindOther {
						got = append(got, string(r.id))
					}
				})
				if !cmp.Equal(got, []string{"whole"}) {
					t.Fatalf("after %q: read %q", cut[:end]+gap, got)
				}
			}
		}
	}
}

func TestScanFinalFailure(t *testing.T) {
	for name, c := range map[string]struct {
		text string
		want bool
	}{
		"unanswered prompt after it":   {overloaded(1) + prompt(2, "Continue."), true},
		"half-written line after it":   {overloaded(1) + answer(2, "a", 1)[:90], true},
		"subagent's answer after it":   {overloaded(1) + sidechain(answer(2, "a", 1)), true},
		"a subagent's file":            {sidechain(prompt(1, "Look.")) + sidechain(overloaded(2)), true},
		"a subagent inside the parent": {prompt(1, "Go.") + sidechain(overloaded(2)), false},
		"carried on from":              {answer(1, "a", 1) + brokenStream(2), false},
		"being retried":                {overloaded(1) + retry(2, 1), false},
	} {
		if got := scanText(t, c.text).Failure; (got != nil) != c.want {
			t.Errorf("%s: got %+v", name, got)
		}
	}
}

func TestScanCountsAForkOnce(t *testing.T) {
	dir := t.TempDir()
	history := answer(1, "a", 10) + overloaded(2) + totals(sonnet, 1110) // with 100 of a subagent and 1000 of compaction
	appendFile(t, filepath.Join(dir, "a.jsonl"), history)
	appendFile(t, filepath.Join(dir, "a", "subagents", "agent-1.jsonl"), sidechain(answer(1, "sub", 100)))
	appendFile(t, filepath.Join(dir, "copy.jsonl"), history)
	appendFile(t, filepath.Join(dir, "fork.jsonl"), history+answer(3, "b", 1)+totals(sonnet, 1111))
	appendFile(t, filepath.Join(dir, "notes.txt"), answer(1, "ignored", 5))

	report := mustScan(t, dir, filepath.Join(dir, "a.jsonl"))
	if len(report.Files) != 4 || report.Turns != 3 || report.Failures != 1 || outputOf(report.Usage) != 1111 {
		t.Errorf("got %+v", report)
	}
}

func TestScanNoticesUsageThatItCannotRead(t *testing.T) {
	renamed := strings.Replace(answer(1, "a", 5), `"assistant"`, `"response"`, 1)
	for name, c := range map[string]struct {
		text string
		want bool
	}{
		"another record type":       {prompt(0, "Go.") + renamed, true},
		"other names for counts":    {strings.Replace(answer(1, "a", 5), "output_tokens", "completionTokens", 1), true},
		"no model":                  {strings.Replace(answer(1, "a", 5), `"model"`, `"engine"`, 1), true},
		"beside an answer":          {renamed + answer(2, "b", 5) + renamed, false},
		"quoted":                    {line(1, fmt.Sprintf(`"type":"attachment","text":%q`, renamed)), false},
		"a limit, which is no cost": {line(1, `"type":"request","maxOutputTokens":32000`) + overloaded(2), false},
	} {
		if got := scanText(t, c.text).UnreadUsage; got != c.want {
			t.Errorf("%s: got %v", name, got)
		}
	}
}

func TestScanNoticesACountThatIsNone(t *testing.T) {
	for count, want := range map[string]int{`"n/a"`: 1, `"1,000"`: 1, `-5`: 1, `"1000"`: 0, `null`: 0} {
		text := strings.Replace(answer(1, "a", 5), `"output_tokens":5`, `"output_tokens":5,"input_tokens": `+count, 1)
		if got := scanText(t, text); got.DamagedLines != want || outputOf(got.Usage) != 5 {
			t.Errorf("%s: got %+v", count, got)
		}
	}
}

func TestScanIsDeterministic(t *testing.T) {
	// The captured files reuse message ids with different usage.
	first := mustScan(t, "testdata/captured")
	for range 3 {
		if diff := cmp.Diff(first, mustScan(t, "testdata/captured")); diff != "" {
			t.Fatal(diff)
		}
	}
}

func TestScanReadsAResetWithoutAZoneLocally(t *testing.T) {
	report, err := Scan([]string{"testdata/field/limit-nozone-five-hour.jsonl"}, time.FixedZone("east", 2*3600))
	must(t, err)
	if got := label(report.Files[0].Failure)[2]; got != "2027-01-05T00:00:00Z" {
		t.Errorf("2am at +02:00 read as %s", got)
	}
}

func FuzzReader(f *testing.F) {
	for _, seed := range []string{
		answer(1, "a", 5) + overloaded(2) + totals(sonnet, 9),
		retry(1, 1) + brokenStream(2) + prompt(3, "x"),
		answer(1, "a", 5)[:60] + "\x00\x00" + answer(2, "b", -1),
		strings.Repeat(`{"a":[`, 600),
		`{"type":"assistant","message":{"model":"m","usage":{"input_tokens":1e999,"iterations":[{"type":"compaction","output_tokens":2}]}}}`,
	} {
		f.Add([]byte(seed))
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		if object := len(data) > 0 && data[0] == '{'; object && len(data) < maxDepth && json.Valid(data) && !isWhole(data) {
			t.Error("valid JSON was refused")
		}
		var summary Summary
		var ids answerIDs
		text := string(data) + "\n" + answer(1, "last", 5)
		in := reader{budget: MaxReadBytes}
		_, err := in.read(strings.NewReader(text), int64(len(text)), &position{}, func(r *rawRecord) { summary.Add(r.cutDown(&ids, true)) })
		must(t, err)
		if got := summary.Snapshot(Progress{}); got.Turns < 1 || outputOf(got.Usage) < 5 || got.Failure != nil || got.Answer != "I am last." {
			t.Errorf("the input hid the answer after it: %+v", got)
		}
	})
}
