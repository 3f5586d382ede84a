//go:build !linux

package runner

import "golang.org/x/sys/unix"

// syncFileSystem syncs them all: only Linux can sync one.
func syncFileSystem(int) error { return unix.Sync() }
