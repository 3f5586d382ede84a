package transcript

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"math"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"trysail.dev/trysail/internal/failure"
	"trysail.dev/trysail/internal/pricing"
)

// maxScanWorkers bounds a scan's memory on a machine with many cores.
const maxScanWorkers = 8

// Report is the result of a Scan.
type Report struct {
	// Files is sorted by path.
	Files []File
	Turns int
	// Failures counts the files that end in one. An error that a fork copied counts once.
	Failures int
	Usage    []pricing.Usage
}

// File is one transcript. An answer that several files hold counts in the first of them.
type File struct {
	Path  string
	Turns int
	Usage []pricing.Usage
	// Failure is the file's last turn, if that is an error which Claude Code did not continue from.
	Failure  *failure.Failure
	FailedAt time.Time
	// DamagedLines counts lines that held anything but whole records, or a token count that is none.
	DamagedLines int
	// UnreadUsage says that the file has token counts, but none that is understood as an answer's.
	UnreadUsage bool
}

// Scan reads transcript files, and the .jsonl files under directories, in parallel.
// A reset time that names no zone is read in zone.
func Scan(paths []string, zone *time.Location) (Report, error) {
	files, err := findFiles(paths)
	if err != nil {
		return Report{}, err
	}
	s := scan{files: files, zone: zone}
	var workers sync.WaitGroup
	for range min(runtime.GOMAXPROCS(0), maxScanWorkers) {
		workers.Go(s.work)
	}
	workers.Wait()
	for _, file := range files {
		if file.err != nil {
			return Report{}, file.err
		}
	}
	return s.report(), nil
}

type scan struct {
	files []*scannedFile
	zone  *time.Location
	next  atomic.Int32
}

type scannedFile struct {
	File
	absolute string
	// named marks a file that was asked for by name.
	named bool
	err   error

	answers      ledger
	lastModel    string
	hasUsage     bool
	firstMessage answerID
	costState    costState
	failureID    answerID
}

func findFiles(paths []string) ([]*scannedFile, error) {
	var files []*scannedFile
	seen := map[string]bool{}
	add := func(path string, named bool) error {
		absolute, err := filepath.Abs(path)
		if err == nil && !seen[absolute] {
			seen[absolute] = true
			files = append(files, &scannedFile{File: File{Path: path}, absolute: absolute, named: named, answers: ledger{}})
		}
		return err
	}
	for _, path := range paths {
		info, err := os.Stat(path)
		switch {
		case err != nil:
		case info.Mode().IsRegular():
			err = add(path, true)
		case !info.IsDir():
			err = fmt.Errorf("%s is neither a regular file nor a directory", path)
		default:
			// The separator makes the walk enter a directory that was named through a link.
			err = filepath.WalkDir(path+string(filepath.Separator), func(path string, entry fs.DirEntry, err error) error {
				if err != nil || filepath.Ext(path) != extension || !isRegular(path, entry) {
					return err
				}
				return add(path, false)
			})
		}
		if err != nil {
			return nil, err
		}
	}
	slices.SortFunc(files, func(a, b *scannedFile) int { return cmp.Compare(a.Path, b.Path) })
	return files, nil
}

func isRegular(path string, entry fs.DirEntry) bool {
	if entry.Type() != fs.ModeSymlink {
		return entry.Type().IsRegular()
	}
	target, err := os.Stat(path)
	return err == nil && target.Mode().IsRegular()
}

func (s *scan) work() {
	for i := s.next.Add(1) - 1; int(i) < len(s.files); i = s.next.Add(1) - 1 {
		file := s.files[i]
		if err := file.read(s.zone); file.named || !errors.Is(err, fs.ErrNotExist) {
			file.err = err // Claude Code removes old transcripts while it runs.
		}
	}
}

func (f *scannedFile) read(zone *time.Location) error {
	file, err := os.Open(f.Path)
	if err != nil {
		return err
	}
	defer func() { _ = file.Close() }()
	info, err := file.Stat()
	if err != nil {
		return err
	}

	// A subagent's turns decide only in a file that has no others.
	var turns conversation
	var ids answerIDs
	var hasMainTurns, hasRecords bool
	in := reader{atRest: true, budget: math.MaxInt64}
	_, err = in.read(file, info.Size(), &position{}, func(r *rawRecord) {
		hasRecords = true
		turn := r.turn(&ids)
		k := turn.Kind
		f.observe(r, turn)
		if !hasMainTurns && !r.sidechain && (k == KindUser || k == KindAnswer || k == KindError) {
			hasMainTurns, turns = true, conversation{}
		}
		if !hasMainTurns || !r.sidechain {
			turns.add(turn)
			if k == KindError {
				f.failureID = hashOf(r.messageID())
			}
		}
	})
	if f.DamagedLines += in.damaged; err == nil && f.named && in.damaged > 0 && !hasRecords {
		return fmt.Errorf("%s is not a transcript: it holds no whole record (UTF-8 JSON, one object a line)", f.Path)
	}
	if turns.failed != nil {
		turns.failed.evidence.At = turns.failedAt.In(zone)
		f.Failure, f.FailedAt = turns.failed.Classify(), turns.failedAt
	}
	return err
}

func (f *scannedFile) observe(r *rawRecord, turn Record) {
	switch turn.Kind {
	case KindAnswer:
		if len(f.answers) == 0 {
			f.firstMessage = turn.Message
		}
		for i, row := range turn.Usage {
			if row.Model == f.lastModel {
				turn.Usage[i].Model = f.lastModel // One copy of the name serves all rows.
			}
			f.lastModel = turn.Usage[i].Model
		}
		f.answers.add(turn.Message, entry{usage: turn.Usage})
		if badCount.Match(r.usage) {
			f.DamagedLines++
		}
	case KindCostState:
		f.costState = parseCostState(r)
	}
	if turn.Kind == KindAnswer && len(turn.Usage) > 0 {
		f.hasUsage, f.UnreadUsage = true, false
	} else if !f.hasUsage && (turn.Kind == KindAnswer || turn.Kind == KindOther) && !r.unmetered && r.hasTokenCount() {
		f.UnreadUsage = true
	}
}

func (f *scannedFile) ownUsage() []pricing.Usage { return usageSum{}.with(f.answers).usage }

// dropCopies leaves each answer only in the first file that holds it, with the largest usage that any file gives it.
func (s *scan) dropCopies() {
	size := 0
	for _, file := range s.files {
		size += len(file.answers)
	}
	firstIn := make(map[answerID]*scannedFile, size)
	for _, file := range s.files {
		for id, e := range file.answers {
			if first, found := firstIn[id]; found {
				first.answers.add(id, e)
				delete(file.answers, id)
			} else {
				firstIn[id] = file
			}
		}
	}
}

func (s *scan) report() Report {
	type failureKey struct {
		id      answerID
		at      time.Time
		message string
	}
	failures := map[failureKey]bool{}
	extras := s.usageWithoutMessages() // A fork's totals include what it copied.
	s.dropCopies()
	report := Report{Files: make([]File, len(s.files))}
	for i, file := range s.files {
		file.Turns, file.Usage = len(file.answers), pricing.Sum(file.ownUsage(), extras[file]...)
		report.Files[i] = file.File
		report.Turns += file.Turns
		report.Usage = pricing.Sum(report.Usage, file.Usage...)
		if file.Failure != nil {
			failures[failureKey{file.failureID, file.FailedAt, file.Failure.Message}] = true
		}
	}
	report.Failures = len(failures)
	return report
}

// usageWithoutMessages returns what Claude Code's own totals add to the messages of each session.
// Those totals cover the session's subagents, and a fork or a copy repeats them, so a lineage counts only its largest.
func (s *scan) usageWithoutMessages() map[*scannedFile][]pricing.Usage {
	subagents := map[string][]pricing.Usage{}
	for _, file := range s.files {
		if i := strings.LastIndex(file.absolute, filepath.FromSlash("/subagents/")); i >= 0 {
			session := file.absolute[:i] + extension
			subagents[session] = pricing.Sum(subagents[session], file.ownUsage()...)
		}
	}
	type lineage struct {
		firstMessage answerID
		startTime    int64
	}
	lineages := map[lineage][]*scannedFile{}
	for _, file := range s.files {
		if len(file.costState.Usage) > 0 {
			key := lineage{file.firstMessage, file.costState.StartTime}
			lineages[key] = append(lineages[key], file)
		}
	}
	extras := map[*scannedFile][]pricing.Usage{}
	for _, files := range lineages {
		largest := slices.MaxFunc(files, func(a, b *scannedFile) int {
			return cmp.Compare(total(a.costState.Usage, "").Total(), total(b.costState.Usage, "").Total())
		})
		counted := largest.ownUsage()
		for _, file := range files {
			counted = pricing.Sum(counted, subagents[file.absolute]...)
		}
		extras[largest] = largest.costState.excessOver(counted)
	}
	return extras
}
