package feedserver

import (
	"slices"
	"sync/atomic"

	"github.com/fsnotify/fsnotify"
)

// watcher signals when a transcript may have changed. It only cuts the delay: what it misses, for lack
// of an inotify instance or watch, is read at the next heartbeat.
type watcher struct {
	inotify *fsnotify.Watcher
	changed chan struct{}
	// upToDate is false when directories may have been added since the last call to watch.
	upToDate atomic.Bool
}

func newWatcher() *watcher {
	w := &watcher{changed: make(chan struct{}, 1)}
	if inotify, err := fsnotify.NewWatcher(); err == nil {
		w.inotify = inotify
		go w.run()
	}
	return w
}

func (w *watcher) run() {
	for {
		select {
		case event, open := <-w.inotify.Events:
			if !open {
				return
			}
			w.signal(event.Has(fsnotify.Create))
		case <-w.inotify.Errors: // Events were lost.
			w.signal(true)
		}
	}
}

func (w *watcher) signal(mayHaveNewDirs bool) {
	if mayHaveNewDirs {
		w.upToDate.Store(false)
	}
	select {
	case w.changed <- struct{}{}:
	default:
	}
}

// watch watches the directories that list returns, if they may have changed.
func (w *watcher) watch(list func() []string) {
	if w.inotify == nil || w.upToDate.Swap(true) {
		return
	}
	dirs, watched := list(), w.inotify.WatchList()
	for _, dir := range watched {
		if !slices.Contains(dirs, dir) {
			_ = w.inotify.Remove(dir) // The watch of a deleted directory is already gone.
		}
	}
	for _, dir := range dirs {
		if !slices.Contains(watched, dir) && w.inotify.Add(dir) == nil {
			w.signal(true) // It may have gained a subdirectory before it was watched.
		}
	}
}

func (w *watcher) close() {
	if w.inotify != nil {
		_ = w.inotify.Close()
	}
}
