package transcript

import "time"

// conversation tracks how one chain of turns is going: the main one, or a subagent's.
type conversation struct {
	// failed is the last turn, if that is an error which Claude Code did not continue from.
	failed   *RequestError
	failedAt time.Time
	// prompted says that a new prompt followed that error.
	prompted bool

	// retry is the latest of an unbroken series of retry notices.
	retry                     *RequestError
	firstRetryAt, lastRetryAt time.Time

	brokenStreams int
	lastBroken    *RequestError
	// lastAnswer is the latest answer, and unbroken says that no broken stream has followed it.
	lastAnswer answerID
	unbroken   bool
}

func (c *conversation) add(r Record) {
	switch {
	case r.Kind == KindUser:
		c.retry = nil
		c.prompted = c.prompted || c.failed != nil && r.IsPrompt
	case r.Kind == KindAnswer:
		c.addAnswer(r)
	case r.Kind == KindError && r.Error != nil:
		c.addError(r)
	case r.Kind == KindRetry && r.Error != nil:
		if c.retry == nil {
			c.firstRetryAt = r.At
		}
		c.failed, c.retry, c.lastRetryAt = nil, r.Error, r.At
	}
}

func (c *conversation) addAnswer(r Record) {
	c.failed, c.retry = nil, nil
	// The blocks before a break look like any answer. One is known whole when it ends the turn or another follows.
	if r.EndsTurn || c.unbroken && r.Message != c.lastAnswer {
		c.brokenStreams, c.lastBroken = 0, nil
	}
	c.lastAnswer, c.unbroken = r.Message, true
}

func (c *conversation) addError(r Record) {
	c.failed, c.failedAt, c.prompted, c.retry = r.Error, r.At, false, nil
	if r.Error.Continues {
		c.failed = nil
	}
	if r.Error.BrokenStream {
		c.brokenStreams++
		c.lastBroken, c.unbroken = r.Error, false
	}
}

func (c *conversation) retrying() *Retry {
	if c.retry == nil {
		return nil
	}
	return &Retry{
		Since:       c.firstRetryAt,
		Last:        c.lastRetryAt,
		Next:        c.lastRetryAt.Add(c.retry.Wait),
		Attempt:     c.retry.Attempt,
		MaxAttempts: c.retry.MaxAttempts,
		Failure:     *c.retry.Classify(),
	}
}
