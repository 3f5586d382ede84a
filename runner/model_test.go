package runner_test

import (
	"strings"
	"sync"
	"testing"

	"trysail.dev/trysail/test/fakeprovider"
)

type reply = fakeprovider.Reply

const (
	theJob   = "THE-JOB"
	childJob = "CHILD-JOB"
)

var (
	saysDone    = reply{Text: "Done."}
	reportsDone = reports("Done", "It is fixed.")
	delegates   = reply{Tool: "Agent", Input: map[string]any{"description": "part", "prompt": childJob, "subagent_type": "general-purpose"}}
)

func reports(outcome, summary string) reply {
	return reply{Tool: "StructuredOutput", Input: map[string]any{"outcome": outcome, "title": "Fix the cache", "summary": summary}}
}

func runs(command string) reply {
	return reply{Tool: "Bash", Input: map[string]any{"command": command}}
}

func runsInBackground(command string) reply {
	return reply{Tool: "Bash", Input: map[string]any{"command": command, "run_in_background": true}}
}

// playedPod is a pod whose model gives its replies in order, and repeats the last.
type playedPod struct {
	*pod
	mu           sync.Mutex
	main, child  []reply
	conversation string
}

func newPlayedPod(t *testing.T, replies ...reply) *playedPod {
	t.Helper()
	p := &playedPod{pod: newClaudePod(t, script{}), main: replies}
	p.prompt = "Do " + theJob + "."
	p.fake.Play(p.next)
	return p
}

func (p *playedPod) next(messages string) reply {
	p.mu.Lock()
	defer p.mu.Unlock()
	replies := &p.main
	if strings.Contains(messages, childJob) && !strings.Contains(messages, theJob) {
		replies = &p.child
	} else {
		p.conversation = messages
	}
	next := (*replies)[0]
	if len(*replies) > 1 {
		*replies = (*replies)[1:]
	}
	return next
}

func (p *playedPod) play(replies ...reply) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.main = replies
}

// expectTold checks that the model's latest request had each text once, in this order.
func (p *playedPod) expectTold(texts ...string) {
	p.t.Helper()
	p.mu.Lock()
	defer p.mu.Unlock()
	previous := -1
	for _, text := range texts {
		count, at := strings.Count(p.conversation, text), strings.Index(p.conversation, text)
		if count != 1 || at < previous {
			p.t.Fatalf("the model was told %q %d times, first at %d; want once, after %d", text, count, at, previous)
		}
		previous = at
	}
}
