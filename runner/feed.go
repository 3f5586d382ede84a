package runner

import (
	"net"
	"os"
	"strconv"
	"time"

	"github.com/tidwall/gjson"

	"trysail.dev/trysail/internal/feed"
	"trysail.dev/trysail/runner/feedserver"
)

// PodIPVariable names the one address that the feed is served on, for a runner outside a container.
const PodIPVariable = "TRYSAIL_POD_IP"

func (p *pod) startFeed() *feedserver.Server {
	return feedserver.Start(feedserver.Options{
		Address: net.JoinHostPort(os.Getenv(PodIPVariable), strconv.Itoa(feed.Port)),
		Token:   p.spec.FeedToken, Redact: p.log.redact, Logf: p.log.printf,
	})
}

// requestAfter returns the request that is under way after an event on Claude Code's standard output.
func requestAfter(request feed.Request, event gjson.Result, now time.Time) feed.Request {
	switch kind, subtype := event.Get("type").Str, event.Get("subtype").Str; {
	case event.Get("parent_tool_use_id").Str != "":
	case isRequest(event):
		return feed.Request{SentAt: now}
	case kind == "system" && subtype == "api_retry":
		// The next attempt is not announced again.
		return feed.Request{SentAt: now.Add(time.Duration(event.Get("retry_delay_ms").Int()) * time.Millisecond)}
	case kind == "result", kind == "stream_event" && event.Get("event.type").Str == "message_stop",
		kind == "assistant" && request.FirstEventAt.IsZero(): // An error, or an answer that was not streamed.
		return feed.Request{}
	case kind == "stream_event" && !request.SentAt.IsZero():
		if request.LastEventAt = now; request.FirstEventAt.IsZero() {
			request.FirstEventAt = now
		}
	}
	return request
}
