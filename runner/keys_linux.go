package runner

import "golang.org/x/sys/unix"

// hideProcess closes the runner's /proc entry, with its first environment and its memory, to other processes of its user.
func hideProcess() error { return unix.Prctl(unix.PR_SET_DUMPABLE, 0, 0, 0, 0) }
