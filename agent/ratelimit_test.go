package agent

import (
	"context"
	"io"
	"net"
	"net/http"
	"strconv"
	"testing"
	"time"

	"golang.org/x/time/rate"

	"trysail.dev/trysail/internal/feed"
	"trysail.dev/trysail/test/localkubelet"
)

func TestAnEndlessFeedIsRateLimited(t *testing.T) {
	ip := localkubelet.NewPodIP()
	listener, err := net.Listen("tcp", net.JoinHostPort(ip, strconv.Itoa(feed.Port)))
	if err != nil {
		t.Fatal(err)
	}
	server := &http.Server{ReadHeaderTimeout: time.Minute, Handler: http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		for err := error(nil); err == nil; {
			_, err = io.WriteString(w, `{"checkpoint":{}}`+"\n")
		}
	})}
	go func() { _ = server.Serve(listener) }()
	defer func() { _ = server.Close() }()

	// A limiter that never refills ends the read once the burst is spent.
	client, checkpoints := newFeedClient("token"), 0
	client.limiter.SetLimit(rate.Every(24 * time.Hour))
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	if err := client.read(ctx, ip, func(*feed.State) { checkpoints++ }); err == nil || checkpoints != feedBurstBytes/checkpointCost+1 {
		t.Errorf("read %d checkpoints, then %v", checkpoints, err)
	}
}
