// Package export writes what came from a Task's volume to this machine. It trusts none of it, and overwrites nothing.
package export

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
)

// Checkout is a Task's work, as a reader serves it.
type Checkout struct {
	Files, History io.Reader
	// Origin is the URL in the Task's spec, if it has one.
	Origin string
}

// Omission is a file or directory that was not exported.
type Omission struct {
	Path, Reason string
}

// CheckTarget fails if a Checkout could not be written to dir.
func CheckTarget(dir string) error {
	if _, err := exec.LookPath("git"); err != nil {
		return fmt.Errorf("exporting needs git: %w", err)
	}
	switch entries, err := os.ReadDir(dir); {
	case len(entries) > 0:
		return fmt.Errorf("%s is not empty: export to a new directory", dir)
	case errors.Is(err, fs.ErrNotExist) && dir != "":
		return nil
	default:
		return err
	}
}

// Write makes dir a repository with the work in it. Nothing appears there until all of it has been checked.
func (c Checkout) Write(ctx context.Context, dir string) ([]Omission, error) {
	if err := errors.Join(CheckTarget(dir), os.MkdirAll(dir, 0o777)); err != nil {
		return nil, err
	}
	staging, err := os.MkdirTemp(dir, ".trysail-export-")
	if err != nil {
		return nil, err
	}
	defer func() { _ = os.RemoveAll(staging) }()
	omissions, err := unpack(c.Files, staging)
	if err != nil {
		return nil, err
	}
	if err := c.restoreHistory(ctx, staging, omissions); err != nil {
		return nil, err
	}
	return omissions, moveEntries(staging, dir)
}

func moveEntries(from, to string) error {
	entries, err := os.ReadDir(from)
	if err != nil {
		return err
	}
	for _, entry := range entries {
		target := filepath.Join(to, entry.Name())
		if _, err := os.Lstat(target); !errors.Is(err, fs.ErrNotExist) {
			return fmt.Errorf("%s has appeared meanwhile", target)
		}
		if err := os.Rename(filepath.Join(from, entry.Name()), target); err != nil {
			return err
		}
	}
	return nil
}
