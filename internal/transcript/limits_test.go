//go:build unix

package transcript

import (
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"syscall"
	"testing"

	"trysail.dev/trysail/internal/pricing"
)

func TestOnlyRegularFilesAreRead(t *testing.T) {
	outside := newLiveSession(t)
	outside.write(answer(1, "secret", 5))
	appendFile(t, outside.subagentPath("agent-1"), answer(1, "secret", 5))
	link := func(target string) func(string) error {
		return func(path string) error { return os.Symlink(target, path) }
	}
	fifo := func(path string) error { return syscall.Mkfifo(path, 0o600) }
	const main, subagents = "projects/-workspace/session.jsonl", "projects/-workspace/session/subagents"
	for name, c := range map[string]struct {
		path   string
		create func(path string) error
	}{
		"transcript links outside": {main, link(outside.mainPath())},
		"transcript links inside":  {main, link("../../other.jsonl")},
		"transcript is a FIFO":     {main, fifo},
		"subagent links outside":   {subagents + "/a.jsonl", link(outside.mainPath())},
		"subagent is a FIFO":       {subagents + "/a.jsonl", fifo},
		"subagents links outside":  {subagents, link(filepath.Dir(outside.subagentPath("agent-1")))},
		"project links outside":    {"projects/-workspace", link(filepath.Dir(outside.mainPath()))},
		"projects links outside":   {"projects", link(filepath.Join(outside.Dir, "projects"))},
		"projects is a FIFO":       {"projects", fifo},
	} {
		t.Run(name, func(t *testing.T) {
			session := newLiveSession(t)
			follower := session.begin()
			appendFile(t, filepath.Join(session.Dir, "other.jsonl"), answer(1, "secret", 5))
			path := filepath.Join(session.Dir, c.path)
			must(t, os.MkdirAll(filepath.Dir(path), 0o700))
			must(t, c.create(path))
			if got := drain(t, follower); got.Turns != 0 || got.Bytes != 0 {
				t.Errorf("got %+v", got)
			}
			for _, dir := range follower.tail.Dirs() {
				if info, err := os.Lstat(dir); err != nil || !info.IsDir() {
					t.Errorf("%s is not a real directory", dir)
				}
			}
		})
	}
}

func TestEndlessFileDoesNotStallPoll(t *testing.T) {
	session := newLiveSession(t)
	follower := session.begin()
	session.write(overloaded(1))
	must(t, os.Truncate(session.mainPath(), 1<<36))
	got, err := follower.Poll()
	must(t, err)
	if read := follower.tail.files["projects/-workspace/session.jsonl"].searched; !got.More || got.Failure != nil || read > MaxReadBytes {
		t.Errorf("searched %d bytes, got %+v", read, got)
	}
}

func TestFloodsAreBounded(t *testing.T) {
	session := newLiveSession(t)
	follower := session.begin()
	session.write(overloaded(1))
	for i := range MaxFiles + 10 {
		id := fmt.Sprint(i)
		appendFile(t, session.subagentPath(id), strings.Replace(answer(1, id, 1), sonnet, "model-"+id, 1))
	}
	got := drain(t, follower)
	if !got.Limited || got.Failure == nil || got.Turns != MaxFiles-1 || outputOf(got.Usage) != MaxFiles-1 || len(got.Usage) != MaxModels+1 {
		t.Errorf("got %+v", got)
	}
}

func TestLongLines(t *testing.T) {
	long := strings.Replace(answer(1, "long", 5), "I am", strings.Repeat("x", 15<<20), 1)
	tooLong := strings.Replace(answer(2, "too long", 100), "I am", strings.Repeat("x", MaxLineBytes), 1)
	session := newLiveSession(t)
	follower := session.begin()
	session.write(long[:len(long)/2])
	drain(t, follower)
	session.write(long[len(long)/2:] + tooLong + overloaded(3))
	if got := drain(t, follower); outputOf(got.Usage) != 5 || got.Failure == nil || len(got.Answer) > MaxAnswerBytes {
		t.Errorf("follower: %+v", got)
	}
	if got := mustScan(t, session.mainPath()).Files[0]; outputOf(got.Usage) != 5 || got.Failure == nil || got.DamagedLines != 1 {
		t.Errorf("scan: %+v", got)
	}
}

func TestFollowersKeepLittleMemory(t *testing.T) {
	session := newLiveSession(t)
	mark := session.begin().tail.mark
	var text strings.Builder
	for i := range 500 {
		text.WriteString(answer(i, fmt.Sprint(i), 1))
	}
	session.write(text.String() + strings.Replace(overloaded(1), "API Error", strings.Repeat("x", 300<<10), 1))
	heap := func() int64 {
		runtime.GC()
		var stats runtime.MemStats
		runtime.ReadMemStats(&stats)
		return int64(stats.HeapAlloc)
	}
	before := heap()
	followers := make([]*Follower, 100)
	for i := range followers {
		followers[i] = mark.Follow()
		drain(t, followers[i])
	}
	kept := heap() - before
	if t.Logf("100 followers keep %d bytes", kept); kept > 4<<20 {
		t.Error("that is over 4 MiB")
	}
	runtime.KeepAlive(followers)
}

func TestForgedRecordsAreBounded(t *testing.T) {
	rows := slices.Repeat([]pricing.Usage{{Model: strings.Repeat("m", 1000), Tokens: pricing.Tokens{Input: -1, Output: 1 << 60}}}, 2*maxUsageRows)
	var s Summary
	for i := range 5 * ledgerPage {
		s.Add(Record{Kind: KindAnswer, Message: answerID(i), Usage: rows})
	}
	for _, kind := range []Kind{KindError, KindRetry, KindFallback, "unknown"} {
		s.Add(Record{Kind: kind})
	}
	got := s.Snapshot(Progress{})
	if kept := len(s.older) * len(s.older[4*ledgerPage].usage); kept != ledgerPage*maxUsageRows || len(got.Usage) != 1 || got.Usage[0].Input != 0 || len(got.Usage[0].Model) > 128 {
		t.Errorf("kept %d rows, got %+v", kept, got)
	}
}
