package transcript

import (
	"fmt"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"trysail.dev/trysail/internal/pricing"
)

const sonnet = "claude-sonnet-4-6"

func second(n int) time.Time { return time.Date(2027, 1, 4, 10, 0, n, 0, time.UTC) }

func line(at int, fields string) string {
	return fmt.Sprintf(`{%s,"timestamp":%q}`+"\n", fields, second(at).Format(time.RFC3339))
}

func prompt(at int, text string) string {
	return line(at, fmt.Sprintf(`"type":"user","message":{"role":"user","content":%q}`, text))
}

func toolResult(at int, text string) string {
	return line(at, fmt.Sprintf(`"type":"user","message":{"role":"user","content":[{"type":"tool_result","content":%q}]}`, text))
}

func answer(at int, id string, output int) string {
	return line(at, fmt.Sprintf(`"type":"assistant","message":{"id":%q,"model":%q,"stop_reason":"tool_use",`+
		`"content":[{"type":"text","text":"I am %s."}],"usage":{"output_tokens":%d}}`, id, sonnet, id, output))
}

func errorWith(at int, fields string) string {
	return line(at, `"type":"assistant","isApiErrorMessage":true,"message":{"model":"<synthetic>","content":[{"type":"text","text":"API Error"}]},`+fields)
}

func overloaded(at int) string { return errorWith(at, `"apiErrorStatus":529`) }

func brokenStream(at int) string { return errorWith(at, `"streamCutCause":"stale_connection"`) }

func retry(at, attempt int) string {
	return line(at, fmt.Sprintf(`"type":"system","subtype":"api_error","error":{"status":529},"retryAttempt":%d,"maxRetries":10,"retryInMs":2000`, attempt))
}

func totals(model string, output int) string {
	return fmt.Sprintf(`{"type":"cost-state","modelUsage":{%q:{"outputTokens":%d}}}`+"\n", model, output)
}

func sidechain(record string) string { return `{"isSidechain":true,` + record[1:] }

func outputOf(rows []pricing.Usage) int { return int(total(rows, "").Output) }

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func readFile(t testing.TB, path string) []byte {
	t.Helper()
	data, err := os.ReadFile(path)
	must(t, err)
	return data
}

func appendFile(t testing.TB, path, text string) {
	t.Helper()
	must(t, os.MkdirAll(filepath.Dir(path), 0o700))
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600)
	must(t, err)
	_, err = file.WriteString(text)
	must(t, err)
	must(t, file.Close())
}

func mustScan(t testing.TB, paths ...string) Report {
	t.Helper()
	report, err := Scan(paths, time.UTC)
	must(t, err)
	return report
}

func scanText(t testing.TB, text string) File {
	t.Helper()
	dir := t.TempDir()
	appendFile(t, filepath.Join(dir, "a.jsonl"), text)
	return mustScan(t, dir).Files[0]
}

// liveSession writes a session's files as Claude Code would.
type liveSession struct {
	Session
	t testing.TB
}

func newLiveSession(t testing.TB) liveSession {
	return liveSession{Session{Dir: t.TempDir(), ID: "session"}, t}
}

func (s liveSession) mainPath() string {
	return filepath.Join(s.Dir, "projects", "-workspace", s.ID+extension)
}

func (s liveSession) subagentPath(name string) string {
	return filepath.Join(s.Dir, "projects", "-workspace", s.ID, "subagents", name+extension)
}

func (s liveSession) write(text string) { appendFile(s.t, s.mainPath(), text) }

func (s liveSession) begin() *Follower {
	mark, err := s.Begin()
	must(s.t, err)
	return mark.Follow()
}

// checkRestart checks that a new Follower from the same mark reaches want.
func checkRestart(t testing.TB, first *Follower, want Snapshot) {
	t.Helper()
	if diff := cmp.Diff(want, drain(t, first.tail.mark.Follow())); diff != "" {
		t.Errorf("-first follower +new follower:\n%s", diff)
	}
}

func drain(t testing.TB, f *Follower) Snapshot {
	t.Helper()
	for {
		snapshot, err := f.Poll()
		must(t, err)
		if !snapshot.More {
			return snapshot
		}
	}
}
