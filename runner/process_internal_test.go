package runner

import (
	"testing"
	"time"

	. "github.com/onsi/gomega"

	"trysail.dev/trysail/internal/handoff"
)

// It must not be parallel, for supervise reaps every child of this process.
func TestASlowRunnerStillReadsTheEndOfTheOutput(t *testing.T) {
	g := NewWithT(t)
	var last string
	slowly := func(line string) {
		last = line
		time.Sleep((termGrace + killGrace) / 20)
	}
	counting := program{argv: []string{"seq", "30"}, stdout: slowly, stderr: slowly, check: func(time.Time) *handoff.Outcome { return nil }}
	g.Expect(counting.supervise(t.Context())).To(Satisfy(exit.isClean))
	g.Expect(last).To(Equal("30"))
}
