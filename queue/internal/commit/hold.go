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
func (c *Committer) hold(ctx context.Context, call *call, damage string) error {
	q := call.queue
	canWait := c.putBack(call)
	c.repairs.Go(func() {
		defer c.release(q)
		pause := holdPause
		if damage != "" && c.Repair(ctx, q.name, damage) != nil {
			pause = RetryEvery
		}
		select {
		case <-ctx.Done():
		case <-time.After(pause):
		}
	})
	if canWait {
		return nil
	}
	return fmt.Errorf("%w: queue %q: %s", scripts.ErrUnavailable, q.name, cmp.Or(damage, "it is being repaired"))
}

// putBack puts the queue on hold. It returns the call's requests to the front, unless the hold has lasted too long.
func (c *Committer) putBack(call *call) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	q := call.queue
	q.onHold = true
	call.asking = nil // it has granted nothing
	if q.heldSince.IsZero() {
		q.heldSince = time.Now()
	}
	if time.Since(q.heldSince) > maxHold {
		return false
	}
	for _, r := range slices.Backward(call.requests) {
		if r.IsPublish {
			q.publishes = slices.Insert(q.publishes, 0, r)
			c.addWaiting(q, r.load)
		} else {
			q.urgent = slices.Insert(q.urgent, 0, r)
		}
	}
	return true
}

func (c *Committer) release(q *queueState) {
	c.mu.Lock()
	defer c.mu.Unlock()
	q.onHold = false
	c.markDirty(q)
}
