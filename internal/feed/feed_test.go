package feed_test

import (
	"bytes"
	"encoding/json"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	. "github.com/onsi/gomega"

	"trysail.dev/trysail/internal/feed"
	"trysail.dev/trysail/internal/transcript"
)

const mainFile = "projects/-workspace/session.jsonl"

// corpus returns each session of the transcript corpora, as its files' contents by path in a config directory.
func corpus(t *testing.T) map[string]map[string][]byte {
	g, root, sessions := NewWithT(t), os.DirFS("../transcript/testdata"), map[string]map[string][]byte{}
	subagents := 0
	g.Expect(fs.WalkDir(root, ".", func(path string, _ fs.DirEntry, err error) error {
		if err != nil || filepath.Ext(path) != ".jsonl" {
			return err
		}
		name, file := strings.TrimSuffix(path, ".jsonl"), mainFile
		if parent, rest, found := strings.Cut(path, "/subagents/"); found {
			name, file = parent, "projects/-workspace/session/subagents/"+rest
			subagents++
		}
		if sessions[name] == nil {
			sessions[name] = map[string][]byte{}
		}
		sessions[name][file], err = fs.ReadFile(root, path)
		return err
	})).To(Succeed())
	g.Expect(len(sessions)).To(BeNumerically(">", 200))
	g.Expect(subagents).To(BeNumerically(">", 0))
	return sessions
}

// pipe is a run whose files are read both directly and through a feed.
type pipe struct {
	*WithT
	session  transcript.Session
	follower *transcript.Follower
	tail     *transcript.Tail
	wire     bytes.Buffer
	encoder  *feed.Encoder
	decoder  feed.Decoder
}

func newPipe(t *testing.T) *pipe {
	p := &pipe{WithT: NewWithT(t), session: transcript.Session{Dir: t.TempDir(), ID: "session"}}
	p.encoder = feed.NewEncoder(&p.wire, func(text string) string { return text })
	p.begin()
	return p
}

func (p *pipe) begin() {
	mark, err := p.session.Begin()
	p.Expect(err).NotTo(HaveOccurred())
	p.follower, p.tail = mark.Follow(), mark.Tail()
}

func (p *pipe) write(file string, content []byte) {
	path := filepath.Join(p.session.Dir, file)
	p.Expect(os.MkdirAll(filepath.Dir(path), 0o700)).To(Succeed())
	p.Expect(os.WriteFile(path, content, 0o600)).To(Succeed())
}

// send returns the feed's next batch.
func (p *pipe) send() []byte {
	p.wire.Reset()
	progress, err := p.tail.Read(p.encoder)
	p.Expect(err).NotTo(HaveOccurred())
	p.Expect(p.encoder.Checkpoint(feed.Checkpoint{Progress: progress})).To(Succeed())
	return p.wire.Bytes()
}

func (p *pipe) expectSameSnapshot() {
	var state *feed.State
	for line := range bytes.Lines(p.send()) {
		var err error
		state, err = p.decoder.Decode(line)
		p.Expect(err).NotTo(HaveOccurred())
	}
	want, err := p.follower.Poll()
	p.Expect(err).NotTo(HaveOccurred())
	want.Answer = ""
	p.Expect(cmp.Diff(want, state.Snapshot)).To(BeEmpty(), "-files +feed")
}

func TestAFeedGivesTheSameSnapshotAsTheFiles(t *testing.T) {
	for name, files := range corpus(t) {
		t.Run(name, func(t *testing.T) {
			p := newPipe(t)
			growTo := func(quarters ...int) {
				for _, n := range quarters {
					for file, content := range files {
						p.write(file, content[:len(content)*n/4])
					}
					p.expectSameSnapshot()
				}
			}
			growTo(1, 2, 3, 4)
			growTo(2) // The files are cut short.
			p.begin() // A later run writes the rest.
			growTo(3, 4)
		})
	}
}

func TestAFeedHoldsNoText(t *testing.T) {
	const canary = "CANARY"
	structural := []string{"type", "subtype", "timestamp", "stop_reason", "model", "originalModel", "fallbackModel"}
	var plant func(key string, value any) any
	plant = func(key string, value any) any {
		switch v := value.(type) {
		case string:
			if !slices.Contains(structural, key) {
				return canary + v
			}
		case []any:
			for i := range v {
				v[i] = plant(key, v[i])
			}
		case map[string]any:
			for key := range v {
				v[key] = plant(key, v[key])
			}
		}
		return value
	}
	planted, answers := 0, 0
	for name, files := range corpus(t) {
		p := newPipe(t)
		for file, content := range files {
			var out bytes.Buffer
			for line := range bytes.Lines(content) {
				var record map[string]any
				p.Expect(json.Unmarshal(line, &record)).To(Succeed())
				if record["isApiErrorMessage"] != true && record["subtype"] != "api_error" {
					plant("", record)
				}
				p.Expect(json.NewEncoder(&out).Encode(record)).To(Succeed())
			}
			p.write(file, out.Bytes())
			planted += strings.Count(out.String(), canary)
		}
		sent := string(p.send())
		p.Expect(sent).NotTo(ContainSubstring(canary), name)
		answers += strings.Count(sent, `"kind":"answer"`)
	}
	NewWithT(t).Expect([]int{planted, answers}).To(HaveEach(BeNumerically(">", 50)))
}

func TestDecodingForeignLines(t *testing.T) {
	g := NewWithT(t)
	var decoder feed.Decoder
	for _, line := range []string{`{"fromALaterRelease":1}`, `{"record":{"kind":"new","extra":1}}`, `{"record":{"kind":"retry","error":{}}}`, `null`} {
		g.Expect(decoder.Decode([]byte(line))).To(BeNil(), line)
	}
	g.Expect(decoder.Decode([]byte(`{"checkpoint":{"last":true,"extra":1}}`))).To(HaveField("Last", true))
	for _, line := range []string{``, `<html>`, `{"record":{"at":"soon"}}`, `{"checkpoint":`} {
		g.Expect(decoder.Decode([]byte(line))).Error().To(MatchError(feed.ErrMalformed), line)
	}
}
