package transcript

import (
	"bytes"
	"errors"
	"hash/crc32"
	"io"
	"sync"
)

const (
	// MaxLineBytes is the longest line that is read whole. Of a longer one, only a record at its very end is seen.
	MaxLineBytes = 20 << 20

	chunkBytes       = 256 << 10
	fingerprintBytes = 1 << 10
)

// position is how far a file has been read.
type position struct {
	// Offset is where the next line starts.
	Offset int64
	// Last identifies bytes read shortly before it. Claude Code may truncate a file and write on,
	// so a size alone does not show that Offset still holds.
	Last fingerprint
	// searched counts bytes after Offset that are known to hold no newline.
	searched int64
}

type fingerprint struct {
	Offset int64
	Length uint16
	Sum    uint32
}

// advance moves past length bytes, which end in tail.
func (p *position) advance(length int64, tail []byte) {
	p.Offset, p.searched = p.Offset+length, 0
	if len(tail) > len("\r\n") {
		tail = tail[max(0, len(tail)-fingerprintBytes):]
		p.Last = fingerprint{Offset: p.Offset - int64(len(tail)), Length: uint16(len(tail)), Sum: crc32.ChecksumIEEE(tail)}
	}
}

// isIntact reports whether the file still has what was read from it.
func (p *position) isIntact(file io.ReaderAt, size int64) bool {
	if p.Offset < 0 || size < p.Offset+p.searched {
		return false
	}
	last := make([]byte, p.Last.Length)
	n, _ := file.ReadAt(last, p.Last.Offset) // Bytes that cannot be read do not match.
	return n == len(last) && crc32.ChecksumIEEE(last) == p.Last.Sum
}

// reader turns a file's bytes into records.
type reader struct {
	// atRest says that no more will be written, so a last line without a newline is complete.
	atRest bool
	// budget is how many more bytes may be read. One long line can overdraw it.
	budget int64
	// damaged counts lines that held anything but whole records.
	damaged int

	chunk  *[chunkBytes]byte
	record rawRecord
}

var chunks = sync.Pool{New: func() any { return new([chunkBytes]byte) }}

// read visits the records between pos and size, and reports whether it got there within the budget.
func (r *reader) read(file io.ReaderAt, size int64, pos *position, visit func(*rawRecord)) (done bool, err error) {
	r.chunk = chunks.Get().(*[chunkBytes]byte)
	defer func() {
		chunks.Put(r.chunk)
		r.chunk, r.record = nil, rawRecord{}
	}()
	for start := pos.Offset + pos.searched; start < size; start = pos.Offset + pos.searched {
		if r.budget <= 0 {
			return false, nil
		}
		n, err := file.ReadAt(r.chunk[:min(chunkBytes, size-start)], start)
		if errors.Is(err, io.EOF) {
			size = start + int64(n) // The file shrank.
		} else if err != nil {
			return false, err
		}
		r.budget -= int64(n)
		chunk, last := r.chunk[:n], start+int64(n) == size
		if pos.searched == 0 {
			if r.readLines(chunk, last, pos, visit); last {
				break
			}
		} else if err := r.continueLongLine(file, chunk, last, pos, visit); err != nil {
			return false, err
		}
	}
	return true, nil
}

func (r *reader) readLines(chunk []byte, last bool, pos *position, visit func(*rawRecord)) {
	used := 0
	for line := range bytes.Lines(chunk) {
		if complete := line[len(line)-1] == '\n' || last && (r.atRest || isWhole(line)); complete {
			r.line(line, visit)
			used += len(line)
		}
	}
	pos.advance(int64(used), chunk[:used])
	if used == 0 && !last {
		pos.searched = int64(len(chunk))
	}
}

func (r *reader) line(line []byte, visit func(*rawRecord)) {
	if !eachRecord(line, &r.record, visit) {
		r.damaged++
	}
}

// continueLongLine looks in chunk for the end of the line at pos, and reads the line once it has one.
func (r *reader) continueLongLine(file io.ReaderAt, chunk []byte, last bool, pos *position, visit func(*rawRecord)) error {
	end := bytes.IndexByte(chunk, '\n') + 1
	if end == 0 {
		if end = len(chunk); !last || !r.atRest {
			pos.searched += int64(end)
			return nil
		}
	}
	length := pos.searched + int64(end)
	keep := length
	if length > MaxLineBytes {
		keep = chunkBytes
	}

	line := make([]byte, keep)
	n, err := file.ReadAt(line, pos.Offset+length-keep)
	if err != nil && !errors.Is(err, io.EOF) {
		return err
	}
	r.budget -= keep
	r.line(line[:n], visit)
	pos.advance(length, line[:n])
	return nil
}
