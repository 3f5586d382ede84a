package runner

import (
	"bytes"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"
)

const (
	// unsyncedNote is there while the model's edits may be only in memory. It holds the id of the kernel's boot.
	unsyncedNote note = "unsynced"

	maxEmptiedFiles = 20
)

func bootID() string {
	id, _ := os.ReadFile("/proc/sys/kernel/random/boot_id") // Without one, only emptied files show a power cut.
	return "boot " + strings.TrimSpace(string(id))
}

// lostEdits tells the model what a power cut may have taken from the last run, which its transcript could still show as done.
// It is empty if that run ended in good order, or if nothing suggests a cut.
func (v volume) lostEdits() string {
	info, err := os.Lstat(v.state(string(unsyncedNote)))
	if err != nil {
		return ""
	}
	emptied := emptiedFiles(v.checkout(), info.ModTime())
	if len(emptied) == 0 && v.read(unsyncedNote) == bootID() {
		return ""
	}
	warning := "The last run ended abruptly, perhaps in a power cut. What was written in its last minute may be lost, " +
		"so look at your latest edits and make again any that are missing."
	if len(emptied) > 0 {
		warning += " These files were written then, and are now empty or hold only zeros: " + strings.Join(emptied, ", ") + "."
	}
	return warning
}

// emptiedFiles names the files in dir that were written since a time and have no content, newest first.
func emptiedFiles(dir string, since time.Time) []string {
	type file struct {
		name string
		at   time.Time
	}
	var files []file
	_ = fs.WalkDir(os.DirFS(dir), ".", func(name string, entry fs.DirEntry, err error) error { // What cannot be read cannot be named.
		if err != nil || entry.Name() == ".git" && entry.IsDir() {
			return fs.SkipDir
		}
		if info, err := entry.Info(); err == nil && info.Mode().IsRegular() && !info.ModTime().Before(since) && isBlank(filepath.Join(dir, name)) {
			files = append(files, file{name, info.ModTime()})
		}
		return nil
	})
	slices.SortStableFunc(files, func(a, b file) int { return b.at.Compare(a.at) })
	var names []string
	for _, f := range files[:min(len(files), maxEmptiedFiles)] {
		names = append(names, strconv.Quote(f.name))
	}
	return names
}

// isBlank reports whether a file is empty, or its first block holds only zeros.
func isBlank(path string) bool {
	file, err := os.Open(path)
	if err != nil {
		return false
	}
	defer func() { _ = file.Close() }()
	start, err := io.ReadAll(io.LimitReader(file, int64(os.Getpagesize())))
	return err == nil && len(bytes.Trim(start, "\x00")) == 0
}

// markSynced takes the note away once all that the run wrote is on disk.
func (p *pod) markSynced() {
	if p.syncVolume() == nil {
		_ = p.volume.remove(unsyncedNote) // A note that stays costs the next run only a look.
	}
}
