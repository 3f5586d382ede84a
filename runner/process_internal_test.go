package runner

import (
	"strconv"
	"syscall"
	"testing"
	"time"

	. "github.com/onsi/gomega"

	"trysail.dev/trysail/internal/handoff"
)

// These tests must not be parallel, for supervise reaps every child of this process.

func letItRun(time.Time) *handoff.Outcome { return nil }

func TestASlowRunnerStillReadsTheEndOfTheOutput(t *testing.T) {
	g := NewWithT(t)
	var last string
	slowly := func(line string) {
		last = line
		time.Sleep((termGrace + killGrace) / 20)
	}
	counting := program{argv: []string{"seq", "30"}, stdout: slowly, stderr: slowly, check: letItRun}
	g.Expect(counting.supervise(t.Context())).To(Satisfy(exit.isClean))
	g.Expect(last).To(Equal("30"))
}

func TestAProcessThatLeftTheGroupCannotHoldTheRunnerByPrinting(t *testing.T) {
	g := NewWithT(t)
	var printer int
	slowly := func(line string) {
		printer, _ = strconv.Atoi(line)
		time.Sleep(killGrace / 10)
	}
	// It prints its own id without end, and the program exits once it has left the group.
	const script = `setsid bash -c 'touch left; exec yes $$' & until [ -e left ]; do sleep .01; done`
	leaving := program{argv: []string{"bash", "-c", script}, dir: t.TempDir(), stdout: slowly, stderr: slowly, check: letItRun}
	g.Expect(leaving.supervise(t.Context())).To(Satisfy(exit.isClean))
	g.Expect(printer).To(BeNumerically(">", 1))
	g.Expect(syscall.Kill(printer, syscall.SIGKILL)).To(Succeed(), "it should have outlived the program")
}
