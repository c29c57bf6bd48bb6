package commit

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	"sluice/queue/scripts"
)

const (
	// holdPause is the wait before a queue that is locked, or has been repaired, is tried again.
	holdPause = 50 * time.Millisecond
	// maxHold is how long requests wait for a repair before they fail.
	maxHold = 5 * time.Second
)

// hold deals with a call that did nothing, because its queue is damaged or is locked for a repair.
// Its requests go back, and wait until the queue can be tried again.
func (c *Committer) hold(ctx context.Context, call *call, damage string) {
	q := call.queue
	giveUpAt := c.putOnHold(call).Add(maxHold)
	repaired := make(chan struct{})
	c.repairs.Go(func() {
		defer close(repaired)
		pause := holdPause
		if damage != "" && c.Repair(ctx, q.name, damage) != nil {
			pause = RetryEvery
		}
		select {
		case <-ctx.Done():
		case <-time.After(pause):
		}
	})
	c.repairs.Go(func() {
		defer c.release(q)
		<-call.done
		reason := cmp.Or(damage, "it is locked")
		for wait := time.Until(giveUpAt); ; wait = RetryEvery {
			select {
			case <-repaired:
				return
			case <-time.After(wait):
				c.failWaiting(q, fmt.Errorf("%w: queue %q awaits a repair: %s", scripts.ErrUnavailable, q.name, reason))
			}
		}
	})
}

// putOnHold keeps a call's queue out of the rounds, and says since when that has been so.
func (c *Committer) putOnHold(call *call) time.Time {
	c.mu.Lock()
	defer c.mu.Unlock()
	q := call.queue
	q.onHold = true
	if q.heldSince.IsZero() {
		q.heldSince = time.Now()
	}
	c.putBack(call)
	return q.heldSince
}

// repeat has a call that did nothing made again in the next round.
func (c *Committer) repeat(call *call) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.putBack(call)
	c.markDirty(call.queue)
}

// putBack returns a call's requests to the front.
func (c *Committer) putBack(call *call) {
	q := call.queue
	for _, r := range slices.Backward(call.requests) {
		if r.IsPublish {
			q.publishes = slices.Insert(q.publishes, 0, r)
			c.addWaiting(q, r.load)
		} else {
			q.urgent = slices.Insert(q.urgent, 0, r)
		}
	}
}

func (c *Committer) release(q *queueState) {
	c.mu.Lock()
	defer c.mu.Unlock()
	q.onHold = false
	c.markDirty(q)
}

// failWaiting gives an error to all that waits for a queue which can have no call in flight.
func (c *Committer) failWaiting(q *queueState, err error) {
	unsent := c.takeWaiting(q)
	c.refuse(unsent, err)
	close(unsent.done)
}

// takeWaiting gives all that waits for a queue as a call that will never be made.
func (c *Committer) takeWaiting(q *queueState) *call {
	c.mu.Lock()
	defer c.mu.Unlock()
	q.lastCall = &call{
		queue: q, requests: slices.Concat(q.urgent, q.publishes), consumers: q.consumers, done: make(chan struct{}),
	}
	c.waiting = c.waiting.minus(q.waiting)
	c.publishing = slices.DeleteFunc(c.publishing, func(other *queueState) bool { return other == q })
	q.urgent, q.publishes, q.waiting, q.publishing = nil, nil, load{}, false
	return q.lastCall
}
