package agent

import (
	"bufio"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"strconv"
	"syscall"
	"time"

	"golang.org/x/time/rate"

	"trysail.dev/trysail/internal/feed"
)

const (
	// feedTimeout is how long a connection may give no line. Like the rate limit, it goes by real time.
	feedTimeout    = 10 * feed.Heartbeat
	maxHeaderBytes = 4 << 10

	// Each feed may cost this many bytes. Short lines and checkpoints are charged for the work that they cause.
	feedBytesPerSecond = 1 << 20
	feedBurstBytes     = 2 << 20
	minLineCost        = 256
	checkpointCost     = 16 << 10
)

var (
	errNoAnswer = errors.New("no answer")
	errRefused  = errors.New("connection refused")
	errClosed   = errors.New("connection closed")
)

// feedTransport uses no proxy, and is called directly so that a run cannot redirect the agent elsewhere.
var feedTransport = &http.Transport{
	DisableKeepAlives: true, DisableCompression: true, MaxResponseHeaderBytes: maxHeaderBytes,
	ReadBufferSize: 1 << 10, WriteBufferSize: 1 << 9,
}

// feedClient reads one run's feed.
type feedClient struct {
	token string
	// limiter outlasts connections, so that hanging up earns a feed no new burst.
	limiter *rate.Limiter
}

func newFeedClient(token string) feedClient {
	return feedClient{token: token, limiter: rate.NewLimiter(feedBytesPerSecond, feedBurstBytes)}
}

// read passes on the state at each checkpoint, from the start of the run. It returns nil after the last one.
// Its errors hold no text that the run chose.
func (c feedClient) read(ctx context.Context, podIP string, visit func(*feed.State)) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	timeout := time.AfterFunc(feedTimeout, cancel)
	defer timeout.Stop()

	url := "http://" + net.JoinHostPort(podIP, strconv.Itoa(feed.Port)) + feed.Path
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, url, http.NoBody)
	if err != nil {
		return err
	}
	request.Header.Set("Authorization", "Bearer "+c.token)
	response, err := feedTransport.RoundTrip(request)
	if err != nil {
		return plainError(err)
	}
	defer func() { _ = response.Body.Close() }()
	if response.StatusCode != http.StatusOK {
		return fmt.Errorf("HTTP status %d", response.StatusCode)
	}

	var decoder feed.Decoder
	lines := bufio.NewScanner(response.Body)
	lines.Buffer(make([]byte, 1<<10), feed.MaxLineBytes)
	for lines.Scan() {
		timeout.Reset(feedTimeout)
		state, err := decoder.Decode(lines.Bytes())
		if err != nil {
			return err
		}
		cost := max(len(lines.Bytes()), minLineCost)
		if state != nil {
			if visit(state); state.Last {
				return nil
			}
			cost = max(cost, checkpointCost)
		}
		if err := c.limiter.WaitN(ctx, cost); err != nil {
			return plainError(err)
		}
	}
	return plainError(cmp.Or(lines.Err(), io.EOF))
}

// plainError replaces an error of net/http, which may quote the response.
func plainError(err error) error {
	_, isNetwork := errors.AsType[*net.OpError](err)
	switch {
	case errors.Is(err, syscall.ECONNREFUSED):
		return errRefused
	case errors.Is(err, io.EOF), errors.Is(err, io.ErrUnexpectedEOF), errors.Is(err, syscall.ECONNRESET):
		return errClosed
	case errors.Is(err, context.Canceled), isNetwork:
		return errNoAnswer
	}
	return feed.ErrMalformed
}
