package source

import (
	"context"
	"slices"
	"time"

	"sluice/queue"
	"sluice/webhooks/provider"
)

// Awaited names the message whose result is the reply to a request. For a duplicate, that is the first one's.
type Awaited struct {
	queue.Receipt
	Queue       string
	Longest     time.Duration
	Fingerprint string // of this request. The result has that of the first as its Publisher.
}

// storeAwaited stores the one message of a request whose reply is a result.
func (s *Service) storeAwaited(ctx context.Context, rc *receiver, r *provider.Request, m []member) (Result, error) {
	batches, fingerprint := rc.batchesOf(m, ""), fingerprintOf(rc.Name, r)
	only, draft := &batches[0], &batches[0].drafts[0]
	draft.KeepResult, draft.SkipDebounce, draft.Publisher = true, true, fingerprint
	result, err := s.publish(ctx, batches)
	if err == nil {
		result.Awaited = &Awaited{
			Receipt: only.results[0].Receipt, Queue: only.queue, Longest: rc.longestWait(), Fingerprint: fingerprint,
		}
	}
	return result, err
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
