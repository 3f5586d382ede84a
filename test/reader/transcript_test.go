package reader_test

import (
	"crypto/rand"
	"encoding/base64"
	"encoding/json"
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"github.com/onsi/gomega/types"
	"github.com/tidwall/gjson"
)

const hostile = "\x1b]0;owned\a\u009b2J\u202eevil\rtext"

func beSafeOnATerminal() types.GomegaMatcher {
	return And(ContainSubstring("owned"), Not(MatchRegexp(`[\x1b\a\x{9b}\x{202e}]|\r[^\n]`)))
}

var _ = Describe("task transcript", func() {
	It("shows the conversation without the bookkeeping", func() {
		writeTranscript(
			`{"type":"queue-operation","content":"Fix it"}`,
			`{"type":"user","message":{"content":"Fix it"}}`,
			`{"type":"assistant","message":{"content":[{"type":"text","text":"Looking.\nNow."},{"type":"tool_use","name":"Bash","input":{"command":"ls"}}]}}`,
			`{"type":"user","message":{"content":[{"type":"tool_result","content":[{"type":"text","text":"go.mod"}]}]}}`,
			`not JSON`,
			`{"type":"assistant","isApiErrorMessage":true,"message":{"content":[{"type":"text","text":"API Error: 529"}]}}`,
		)
		Expect(output("transcript", "a")).To(Equal("User\n  Fix it\nClaude\n  Looking.\n  Now.\nBash {\"command\":\"ls\"}\n  go.mod\nError\n  API Error: 529\n"))
	})

	It("is safe on a terminal, and as JSON loses nothing, however long it is", func() {
		noise := make([]byte, 12<<20) // more than a kubelet keeps of a log
		must(rand.Read(noise))
		long := `"` + base64.StdEncoding.EncodeToString(noise) + `"`
		writeTranscript(`{"type":"user","message":{"content":`+string(must(json.Marshal(hostile)))+`}}`, hostile, long)
		Expect(output("transcript", "a")).To(beSafeOnATerminal())
		printed, whole := strings.CutSuffix(output("transcript", "a", "-o", "json"), long+"\n")
		Expect(whole).To(BeTrue())
		Expect(printed).To(beSafeOnATerminal())
		Expect(gjson.Get(printed, "message.content").Str).To(Equal(hostile))
	})

	It("reads only a regular file of the volume", func() {
		Expect(trysail("transcript", "a")).To(failWith("holds no transcript"))
		shell(volume.Config, `mkdir -p projects/p; mkfifo projects/p/`+sessionID+`.jsonl`)
		Expect(trysail("transcript", "a")).To(failWith("not a regular file"))
		shell(volume.Config, `echo secret >$LAPTOP/outside; ln -sf $LAPTOP/outside projects/p/`+sessionID+`.jsonl`)
		Expect(trysail("transcript", "a")).To(failWith("escapes"))
	})
})
