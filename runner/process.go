package runner

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"os/signal"
	"sync"
	"syscall"
	"time"

	"trysail.dev/trysail/internal/handoff"
	"trysail.dev/trysail/internal/transcript"
	"trysail.dev/trysail/runner/environ"
)

const (
	// checkInterval is short against a model's answer, so a run passes its budget by little more than one.
	checkInterval = 100 * time.Millisecond
	// termGrace is how long a process has after SIGTERM. Claude Code needs about a quarter of a second.
	termGrace = 2 * time.Second
	// killGrace is how long output is still read after SIGKILL, from a process that has left the group.
	killGrace = 500 * time.Millisecond
	// drainLimit bounds the reading of what is left, in case that process never stops printing.
	// A pod that is being stopped must still have time to write its outcome.
	drainLimit = 4 * time.Second
)

// program is something to run, and who watches it.
type program struct {
	argv  []string
	dir   string
	env   environ.Env
	stdin string
	// key, if any, can be read once from keyDescriptor.
	key string

	// stdout and stderr get each line. They and check are all called from one goroutine.
	stdout, stderr func(line string)
	// check returns an outcome to end the program with, or nil to let it go on.
	check func(now time.Time) *handoff.Outcome
}

// exit is how a program ended.
type exit struct {
	status syscall.WaitStatus
	// stopped is set if the runner ended the program, and says why.
	stopped *handoff.Outcome
}

func (e exit) isClean() bool { return e.status.Exited() && e.status.ExitStatus() == 0 }

func (e exit) String() string {
	if e.status.Signaled() {
		return fmt.Sprintf("was ended by signal %d (%s)", e.status.Signal(), e.status.Signal())
	}
	return fmt.Sprintf("exited with code %d", e.status.ExitStatus())
}

// process is a started program, which leads a process group of its own.
type process struct {
	pid int
	// exited yields the status once. output yields a call for each line, and closes when no writer is left.
	exited chan syscall.WaitStatus
	output chan func()
	exit   exit
}

// supervise runs the program until it exits, its check ends it, or ctx does. Its group does not outlive it.
func (p program) supervise(ctx context.Context) (exit, error) {
	forwarded := make(chan os.Signal, 4)
	signal.Notify(forwarded, syscall.SIGQUIT, syscall.SIGUSR1, syscall.SIGUSR2)
	defer signal.Stop(forwarded)
	child, err := p.start()
	if err != nil {
		return exit{}, err
	}
	ticker := time.NewTicker(checkInterval)
	defer ticker.Stop()
	for child.exited != nil && child.exit.stopped == nil {
		select {
		case handle, open := <-child.output:
			child.handle(handle, open)
		case child.exit.status = <-child.exited:
			child.exited = nil
		case received := <-forwarded:
			child.signal(received.(syscall.Signal))
		case now := <-ticker.C:
			child.exit.stopped = p.check(now)
		case <-ctx.Done():
			child.exit.stopped = new(terminated)
		}
	}
	// Always SIGTERM: on SIGINT Claude Code exits 0, as if it had finished.
	child.end(syscall.SIGTERM, termGrace, termGrace)
	child.end(syscall.SIGKILL, killGrace, drainLimit)
	if child.exited != nil {
		child.exit.status = syscall.WaitStatus(syscall.SIGKILL)
	}
	return child.exit, nil
}

func (p program) start() (*process, error) {
	cmd := exec.Command(p.argv[0], p.argv[1:]...)
	cmd.Dir, cmd.Env = p.dir, p.env.With(environ.Env{"PWD": p.dir}).List()
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	stdin, inErr := cmd.StdinPipe()
	stdout, outErr := cmd.StdoutPipe()
	stderr, errErr := cmd.StderrPipe()
	if err := errors.Join(inErr, outErr, errErr); err != nil {
		return nil, err
	}
	if p.key != "" {
		pipe, err := pipeOf(p.key)
		if err != nil {
			return nil, err
		}
		defer func() { _ = pipe.Close() }()
		cmd.ExtraFiles = append(make([]*os.File, keyDescriptor-3), pipe) // They are numbered from 3.
	}
	if err := cmd.Start(); err != nil {
		return nil, err
	}
	child := &process{pid: cmd.Process.Pid, exited: make(chan syscall.WaitStatus, 1), output: make(chan func())}
	exited, output := child.exited, child.output
	go func() { exited <- reapUntil(child.pid) }()
	go func() {
		_, _ = io.WriteString(stdin, p.stdin) // A program need not read it.
		_ = stdin.Close()
	}()
	go func() {
		var readers sync.WaitGroup
		readers.Go(func() { readLines(stdout, p.stdout, output) })
		readers.Go(func() { readLines(stderr, p.stderr, output) })
		readers.Wait()
		close(output)
	}()
	return child, nil
}

// pipeOf returns a pipe that yields text.
func pipeOf(text string) (*os.File, error) {
	reader, writer, err := os.Pipe()
	if err != nil {
		return nil, err
	}
	go func() {
		_, _ = io.WriteString(writer, text) // A program need not read it.
		_ = writer.Close()
	}()
	return reader, nil
}

// reapUntil collects every child that ends, for process 1 inherits all orphans, until pid is one of them.
func reapUntil(pid int) syscall.WaitStatus {
	for {
		var status syscall.WaitStatus
		reaped, err := syscall.Wait4(-1, &status, 0, nil)
		if reaped == pid {
			return status
		}
		if err != nil && !errors.Is(err, syscall.EINTR) {
			return syscall.WaitStatus(syscall.SIGKILL) // Its status is lost, and must not read as success.
		}
	}
}

// readLines passes on a line that is too long in pieces, so that the program is never blocked.
func readLines(from io.Reader, handle func(string), output chan<- func()) {
	scanner := bufio.NewScanner(from)
	scanner.Buffer(nil, transcript.MaxLineBytes)
	scanner.Split(func(data []byte, atEOF bool) (int, []byte, error) {
		return bufio.ScanLines(data, atEOF || len(data) >= transcript.MaxLineBytes)
	})
	for scanner.Scan() {
		line := scanner.Text()
		output <- func() { handle(line) }
	}
}

func (c *process) handle(line func(), open bool) {
	if !open {
		c.output = nil
		return
	}
	line()
}

func (c *process) signal(signal syscall.Signal) { _ = syscall.Kill(-c.pid, signal) } // The group may be empty.

// end signals the group, and waits for the program to exit and for its output to close. Under a
// launcher, the output is what shows that Claude Code has finished writing its transcript.
// Time spent on lines lengthens the grace, up to limit, so that a slow runner does not lose the last of them.
func (c *process) end(signal syscall.Signal, grace, limit time.Duration) {
	c.signal(signal)
	signalled, timeout := time.Now(), time.NewTimer(grace)
	for c.exited != nil || c.output != nil {
		select {
		case handle, open := <-c.output:
			received := time.Now()
			c.handle(handle, open)
			grace = min(grace+time.Since(received), limit)
			timeout.Reset(grace - time.Since(signalled))
		case c.exit.status = <-c.exited:
			c.exited = nil
		case <-timeout.C:
			return
		}
	}
}
