package transcript

import (
	"errors"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
)

// MaxReadBytes is how much one Read takes in, apart from finishing a line of up to MaxLineBytes.
const MaxReadBytes = 8 << 20

// errRewritten says that a file no longer holds what was read from it.
var errRewritten = errors.New("the transcript was rewritten")

// Sink takes what a Tail reads.
type Sink interface {
	// Reset comes before the first record, and again when a file was rewritten and all records follow anew.
	Reset(History)
	Add(Record)
}

// Tail reads the records that are added to a session's files. It holds no file open between calls,
// and is not safe for concurrent use.
type Tail struct {
	mark *Mark
	// files is nil before the first read.
	files map[string]*followedFile
}

type followedFile struct {
	position
	ids answerIDs
	// readAt is the state in which the file was last read to its end.
	readAt stamp
	// rewritten says that the file no longer ends where the mark says, so it is read from its start.
	rewritten bool
}

// stamp tells whether a file has changed.
type stamp struct {
	size, modified int64
}

func stampOf(info fs.FileInfo) stamp { return stamp{info.Size(), info.ModTime().UnixNano()} }

// Tail returns a Tail that starts at the mark.
func (m *Mark) Tail() *Tail { return &Tail{mark: m} }

// Read passes the new records to sink.
func (t *Tail) Read(sink Sink) (Progress, error) {
	if t.files == nil {
		t.restart(sink)
	}
	root, err := t.mark.session.open()
	if err != nil {
		return Progress{}, err
	}
	defer func() { _ = root.Close() }()
	found := t.mark.session.list(root)
	if found.err != nil {
		return Progress{}, found.err
	}
	in := reader{budget: MaxReadBytes}
	progress, err := t.readFiles(root, found, &in, sink)
	if errors.Is(err, errRewritten) {
		t.restart(sink)
		return t.readFiles(root, found, &in, sink)
	}
	return progress, err
}

// Dirs returns the existing directories in which a change can matter to Read. They grow with the session.
func (t *Tail) Dirs() []string {
	session := t.mark.session
	root, err := session.open()
	if err != nil {
		return nil
	}
	defer func() { _ = root.Close() }()
	dirs := []string{session.Dir}
	for _, dir := range session.list(root).dirs {
		dirs = append(dirs, filepath.Join(session.Dir, dir))
	}
	return dirs
}

func (t *Tail) restart(sink Sink) {
	t.files = map[string]*followedFile{}
	sink.Reset(History{Answered: len(t.mark.messages) > 0, Totals: t.mark.totals})
}

func (t *Tail) readFiles(root *os.Root, found listing, in *reader, sink Sink) (Progress, error) {
	if len(t.files) > MaxFiles {
		maps.DeleteFunc(t.files, func(name string, _ *followedFile) bool { return !slices.Contains(found.files, name) })
	}
	progress := Progress{Limited: found.limited}
	for _, name := range found.files {
		isMain := name == found.main
		size, done, err := t.readFile(root, name, isMain, in, sink)
		switch {
		case errors.Is(err, errRewritten), err != nil && isMain && !errors.Is(err, fs.ErrNotExist):
			return Progress{}, err
		case err != nil: // One subagent's file must not hide the rest.
		default:
			progress.Bytes += min(size, 1<<50)
			progress.More, progress.MainUnread = progress.More || !done, progress.MainUnread || !done && isMain
		}
	}
	return progress, nil
}

func (t *Tail) readFile(root *os.Root, name string, isMain bool, in *reader, sink Sink) (size int64, done bool, err error) {
	followed := t.files[name]
	// The main transcript is always opened: a rewrite within one tick of the clock may leave its stamp as it was.
	if followed != nil && !isMain {
		if info, err := root.Lstat(name); err == nil && stampOf(info) == followed.readAt {
			return info.Size(), true, nil
		}
	}
	file, info, err := openAs(root, name, 0)
	if err != nil {
		return 0, false, err
	}
	defer func() { _ = file.Close() }()
	if followed == nil {
		followed = &followedFile{position: t.mark.ends[name]}
		if !followed.isIntact(file, info.Size()) {
			followed = &followedFile{rewritten: true}
		}
		t.files[name] = followed
	} else if !followed.isIntact(file, info.Size()) {
		return 0, false, errRewritten
	}
	done, err = in.read(file, info.Size(), &followed.position, func(raw *rawRecord) {
		record := raw.cutDown(&followed.ids, isMain)
		record.Repeated = record.Kind == KindAnswer && slices.Contains(t.mark.messages, record.Message)
		if !followed.rewritten || record.Kind == KindCostState || record.At.After(t.mark.through) {
			sink.Add(record)
		}
	})
	if done {
		followed.readAt = stampOf(info)
	}
	return info.Size(), done, err
}
