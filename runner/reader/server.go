// Package reader serves a Task's transcript and checkout from its volume. It writes nothing there, and runs nothing from there.
package reader

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net/http"
	"os"
	"path"
	"strings"
	"syscall"

	"trysail.dev/trysail/internal/handoff"
	"trysail.dev/trysail/internal/safetext"
)

const maxErrorBytes = 1 << 10

// Volume says where the parts of a Task's volume are mounted.
type Volume struct {
	Checkout string
	// Config is Claude Code's directory.
	Config string
	// Home may hold the model's own rules for what git ignores.
	Home string
	// Temp is scratch space off the volume.
	Temp string
}

// Handler serves the paths that package handoff names.
func (v Volume) Handler() http.Handler {
	mux := http.NewServeMux()
	mux.HandleFunc("GET "+handoff.TranscriptPath+"{session}", v.serveTranscript)
	mux.Handle("GET "+handoff.DiffPath, v.serveCheckout((*repository).writeDiff))
	mux.Handle("GET "+handoff.FilesPath, v.serveCheckout((*repository).writeFiles))
	mux.Handle("GET "+handoff.HistoryPath, v.serveCheckout((*repository).writeHistory))
	return mux
}

// stream sends what write produces. An error may come when part of it has been sent.
func stream(w http.ResponseWriter, write func(io.Writer) error) {
	w.Header().Set("Trailer", handoff.ErrorTrailer)
	w.WriteHeader(http.StatusOK)
	if err := write(w); err != nil {
		w.Header().Set(handoff.ErrorTrailer, safetext.LineExcerpt(err.Error(), maxErrorBytes))
	}
}

func (v Volume) serveCheckout(write func(*repository, context.Context, io.Writer) error) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		stream(w, func(out io.Writer) error {
			if info, err := os.Lstat(v.Checkout); err != nil || !info.IsDir() {
				return errors.New("the volume holds no checkout")
			}
			scratch, err := os.MkdirTemp(v.Temp, "reader")
			if err != nil {
				return err
			}
			defer func() { _ = os.RemoveAll(scratch) }()
			checkout, err := openRepository(r.Context(), v.Checkout, v.Home, scratch)
			if err != nil {
				return err
			}
			return write(checkout, r.Context(), out)
		})
	}
}

func (v Volume) serveTranscript(w http.ResponseWriter, r *http.Request) {
	file, err := v.openTranscript(r.PathValue("session"))
	if errors.Is(err, fs.ErrNotExist) {
		http.NotFound(w, r)
		return
	}
	stream(w, func(out io.Writer) error {
		if err != nil {
			return err
		}
		_, err := io.Copy(out, file)
		return errors.Join(err, file.Close())
	})
}

func (v Volume) openTranscript(session string) (*os.File, error) {
	root, err := os.OpenRoot(v.Config)
	if err != nil {
		return nil, err
	}
	defer func() { _ = root.Close() }()
	projects, err := fs.ReadDir(root.FS(), "projects")
	if err != nil {
		return nil, err
	}
	for _, project := range projects {
		if !project.IsDir() || strings.Contains(session, "/") {
			continue
		}
		if file, _, err := openRegular(root, path.Join("projects", project.Name(), session+".jsonl")); !errors.Is(err, fs.ErrNotExist) {
			return file, err
		}
	}
	return nil, fs.ErrNotExist
}

// openRegular follows no link out of root, and waits for no pipe.
func openRegular(root *os.Root, name string) (*os.File, fs.FileInfo, error) {
	file, err := root.OpenFile(name, os.O_RDONLY|syscall.O_NONBLOCK, 0)
	if err != nil {
		return nil, nil, err
	}
	info, err := file.Stat()
	if err != nil || !info.Mode().IsRegular() {
		return nil, nil, errors.Join(fmt.Errorf("%s is not a regular file", name), err, file.Close())
	}
	return file, info, nil
}
