package proxy

import (
	"errors"
	"io"
	"strings"

	"github.com/prometheus/client_golang/prometheus"
	"golang.org/x/sync/semaphore"
)

var errBufferLimit = errors.New("the gateway's buffer limit is reached")

// smallBufferBytes is the size up to which a buffer is not counted, so that a stream under way is never refused a write.
const smallBufferBytes = 16 << 10

// bufferLimit caps the bytes that requests and responses take up together.
type bufferLimit struct {
	bytes int64
	free  *semaphore.Weighted
	inUse prometheus.Gauge
}

// reservation is one buffer's share of the limit.
type reservation struct {
	limit *bufferLimit
	bytes int64
}

// growTo never waits: requests that each had a part of what they need would block one another.
func (r *reservation) growTo(size int) error {
	more := int64(size) - r.bytes
	if size <= smallBufferBytes || more <= 0 {
		return nil
	}
	if !r.limit.free.TryAcquire(more) {
		return errBufferLimit
	}
	r.bytes += more
	r.limit.inUse.Add(float64(more))
	return nil
}

func (r *reservation) release() {
	if r.bytes > 0 {
		r.limit.free.Release(r.bytes)
		r.limit.inUse.Sub(float64(r.bytes))
		r.bytes = 0
	}
}

// readAll reads a body within the reservation. The length is -1 if it is unknown.
func (r *reservation) readAll(body io.Reader, length int64) (string, error) {
	if err := r.growTo(int(length)); err != nil {
		return "", err
	}
	w := &reservingWriter{reservation: r}
	w.text.Grow(int(max(length, 0)))
	_, err := io.CopyBuffer(w, body, make([]byte, smallBufferBytes))
	return w.text.String(), err
}

type reservingWriter struct {
	reservation *reservation
	text        strings.Builder
}

func (w *reservingWriter) Write(data []byte) (int, error) {
	if err := w.reservation.growTo(w.text.Len() + len(data)); err != nil {
		return 0, err
	}
	return w.text.Write(data)
}
