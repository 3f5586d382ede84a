package runner_test

import (
	"errors"
	"flag"
	"fmt"
	"os"
	"os/exec"
	"runtime"
	"strconv"
	"testing"

	// Go would otherwise keep these tests' results after a change to the forge program.
	_ "trysail.dev/trysail/forge"
	"trysail.dev/trysail/test/claudecode"
	"trysail.dev/trysail/test/fakeprovider"
)

// programDir is a folder with the runner and its forge program. The tests start them, so that signals, exit codes and reaping are real.
var programDir string

func TestMain(m *testing.M) { claudecode.Main(suite{m}, fakeprovider.Hosts()...) }

type suite struct{ *testing.M }

func (s suite) Run() int {
	var err error
	if programDir, err = os.MkdirTemp("", "trysail-runner-"); err != nil {
		panic(err)
	}
	defer func() { _ = os.RemoveAll(programDir) }()
	build := exec.Command("go", "build", "-buildvcs=false", "-ldflags=-s", "-o", programDir, "../cmd/runner", "../cmd/forge")
	build.Stderr = os.Stderr
	// A test waits for about as long as it computes, so the default of one for each core leaves them half idle.
	if err := errors.Join(build.Run(), flag.Set("test.parallel", strconv.Itoa(2*runtime.GOMAXPROCS(0)))); err != nil {
		fmt.Fprintln(os.Stderr, err)
		return 1
	}
	return s.M.Run()
}
