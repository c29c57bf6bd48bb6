package source

import (
	"slices"
	"time"

	"sluice/queue"
)

// Awaited names the message whose result is the reply to a request. For a duplicate, that is the first one's.
type Awaited struct {
	Queue, ID string
	Longest   time.Duration
}

func (s Settings) longestWait() time.Duration {
	if s.WaitMs == nil {
		return DefaultWaitMs * time.Millisecond
	}
	return time.Duration(*s.WaitMs) * time.Millisecond
}

func (s Settings) checkWait() error {
	switch {
	case s.WaitMs == nil:
		return nil
	case !s.Reply.IsResult():
		return queue.Invalid("waitMs", `A caller waits only for the reply "result". Set that, or remove waitMs.`)
	}
	return queue.CheckRange("waitMs", *s.WaitMs, 1, queue.MaxResultWaitMs)
}

// checkResultReply refuses the settings under which one request could have several results.
func (rc *receiver) checkResultReply() error {
	const why = `The reply "result" needs one message for each request, `
	isElsewhere := func(route Route) bool { return route.Queue != rc.Routes[0].Queue }
	switch {
	case !rc.Reply.IsResult():
		return nil
	case rc.split != nil:
		return queue.Invalid("split", why+"so it cannot be combined with split.")
	case rc.provider.IsMeta():
		return queue.Invalid("reply", why+"and the scheme meta splits requests.")
	case slices.ContainsFunc(rc.Routes, isElsewhere):
		return queue.Invalid("routes", why+"so all routes must name one queue. Give each queue a source of its own.")
	}
	return nil
}
