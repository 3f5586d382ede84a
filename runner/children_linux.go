package runner

import (
	"os"
	"slices"

	"github.com/prometheus/procfs"
	"golang.org/x/sys/unix"
)

// adoptOrphans makes the runner the parent of all that its programs leave behind, as process 1 is anyway.
func adoptOrphans() { _ = unix.Prctl(unix.PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0) }

// children returns the ids of the runner's child processes.
func children() (pids []int) {
	processes, _ := procfs.AllProcs() // Without /proc, a program's group is all that ends with it.
	for _, process := range processes {
		if stat, err := process.Stat(); err == nil && stat.PPID == os.Getpid() {
			pids = append(pids, process.PID)
		}
	}
	return pids
}

// endChildren kills all children but the spared ones, and then theirs, which their deaths make the runner's.
func endChildren(spared []int) {
	for isDone := false; !isDone; {
		isDone = true
		for _, pid := range children() {
			if !slices.Contains(spared, pid) && unix.Kill(pid, unix.SIGKILL) == nil {
				_, _ = unix.Wait4(pid, nil, 0, nil) // If that fails, it is found again.
				isDone = false
			}
		}
	}
}
