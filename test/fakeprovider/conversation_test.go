package fakeprovider_test

import (
	"fmt"
	"strings"
	"testing"

	. "github.com/onsi/gomega"

	"trysail.dev/trysail/test/fakeprovider"
)

func TestScriptsOfAConversationAreFollowedInTurn(t *testing.T) {
	says := func(script fakeprovider.Script) string {
		return fmt.Sprintf(`{"role":"user","content":%q}`, "Please:\n"+script.Prompt())
	}
	ran := func(step int, failed bool, output string) string {
		return fmt.Sprintf(`{"role":"assistant","content":[{"type":"tool_use","id":"toolu_step%[1]d_x"}]},`+
			`{"role":"user","content":[{"type":"tool_result","tool_use_id":"toolu_step%[1]d_x","is_error":%t,"content":%q}]}`, step, failed, output)
	}
	task := fakeprovider.Script{ID: "task", Steps: 1, Command: "work", Answer: "Worked.", RetryFailed: true}
	more := fakeprovider.Script{ID: "more", Steps: 1, Command: "mend", Answer: "Mended."}
	for name, c := range map[string]struct {
		messages     []string
		scripts      string
		step         int
		final, retry bool
		answer       string
	}{
		"the first script comes first":   {[]string{says(task), says(more)}, "task more", 1, false, false, "STEP=1; work"},
		"a later one counts on":          {[]string{says(task), ran(1, false, ""), says(more)}, "task more", 2, false, false, "STEP=1; mend"},
		"the last gives the answer":      {[]string{says(task), ran(1, false, ""), says(more), ran(2, true, "")}, "task more", 3, true, false, "Mended."},
		"a failed call is retried":       {[]string{says(task), ran(1, true, ""), says(more)}, "task more", 1, false, true, "STEP=1; work"},
		"a repeated script adds no step": {[]string{says(task), ran(1, true, ""), ran(1, false, ""), says(task)}, "task task", 2, true, false, "Worked."},
		"a tool's output is no script":   {[]string{says(task), ran(1, false, more.Prompt())}, "task", 2, true, false, "Worked."},
	} {
		t.Run(name, func(t *testing.T) {
			f := start(t)
			got := f.send(request{"/a/v1/messages", `{"model":"m","messages":[` + strings.Join(c.messages, ",") + `]}`})
			f.Expect(got.body).To(ContainSubstring(c.answer))
			f.Expect(f.log()).To(ConsistOf(And(HaveField("Script", "task"), HaveField("Scripts", strings.Fields(c.scripts)),
				HaveField("Step", c.step), HaveField("Final", c.final), HaveField("Retry", c.retry))))
		})
	}
}
