package runner

import (
	"errors"
	"os"
	"path/filepath"

	"github.com/google/renameio/v2"
	"golang.org/x/sys/unix"

	"trysail.dev/trysail/internal/handoff"
)

// replaceFile writes a file whole or not at all, and on disk, whatever the model may have put in its place.
func replaceFile(path string, content []byte) error {
	dir := filepath.Dir(path)
	if err := os.MkdirAll(dir, 0o770); err != nil {
		return err
	}
	// A rename replaces anything but a directory.
	if info, err := os.Lstat(path); err == nil && info.IsDir() {
		if err := os.RemoveAll(path); err != nil {
			return err
		}
	}
	if err := renameio.WriteFile(path, content, 0o600, renameio.WithTempDir(dir), renameio.WithStaticPermissions(0o600)); err != nil {
		return err
	}
	return syncAt(dir, unix.Fsync)
}

func syncAt(dir string, sync func(fd int) error) error {
	file, err := os.Open(dir)
	if err != nil {
		return err
	}
	return errors.Join(os.NewSyscallError("syncing "+dir, sync(int(file.Fd()))), file.Close())
}

// syncVolume puts the whole volume on disk, with the transcript and the home. Ephemeral storage would not outlast a power cut anyway.
func (p *pod) syncVolume() error {
	if p.spec.Ephemeral {
		return nil
	}
	return syncAt(p.volume.dir, syncFileSystem)
}

// synced returns the outcome once the work that it speaks of is on disk.
func (p *pod) synced(outcome handoff.Outcome, failed handoff.End) handoff.Outcome {
	if err := p.syncVolume(); err != nil {
		p.log.printf("%v", err)
		if outcome.End == handoff.Succeeded {
			outcome.End, outcome.Message = failed, err.Error()
		}
	}
	return outcome
}
