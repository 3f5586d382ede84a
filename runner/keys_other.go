//go:build !linux

package runner

// hideProcess has no /proc entry to close.
func hideProcess() error { return nil }
