package commit

import (
	"strings"
	"time"

	"sluice/queue/internal/record"
)

// A queueState is what the committer keeps for one queue. Committer.mu guards it.
type queueState struct {
	name string
	keys []string // as many as its last reply asked for; only its call in flight uses them

	urgent    []*Request // settles, renewals and all else but publishes
	publishes []*Request
	waiting   load          // of the publishes
	consumers []*attachment // replaced, never changed in place

	dirty      bool  // it is in Committer.dirty
	publishing bool  // it is in Committer.publishing
	inFlight   *call // a queue has one call at a time
	lastCall   *call // the last that may have answered its consumers
	onHold     bool  // it is being repaired
	heldSince  time.Time

	lastShare     int   // how many publishes it last sent
	failing       bool  // its last call failed
	unheard       int64 // the sequence of a failed call that may have granted leases
	revision      int64 // of its targets; 0 while it is not known to exist
	neededBytes   int   // the size of a message that its last call had no room to lease
	lastLargeCall int64 // the sequence of its last call that got room for such a message
	turns         int64 // counts grants; only its call in flight uses this

	timer  *time.Timer
	wakeAt time.Time // zero while the timer is not set
}

func (q *queueState) isBusy() bool { return q.inFlight != nil || q.onHold }

func (c *Committer) stateOf(queue string) *queueState {
	q := c.queues[queue]
	if q == nil {
		q = &queueState{name: queue, keys: record.Keys(c.Prefix, queue, c.Sender, record.PlainKeyCount)}
		c.queues[queue] = q
	}
	return q
}

// forgetIfUnused keeps requests for queues that do not exist from filling memory.
func (c *Committer) forgetIfUnused(q *queueState) {
	inUse := q.revision != 0 || q.dirty || q.publishing || q.isBusy() || len(q.consumers) > 0
	if !inUse && c.queues[q.name] == q {
		delete(c.queues, q.name)
	}
}

// markDirty gives a queue a call in the next round, even if only to sweep and to lease.
func (c *Committer) markDirty(q *queueState) {
	if !q.dirty {
		q.dirty = true
		c.dirty = append(c.dirty, q)
	}
	if !q.isBusy() {
		c.signal()
	}
}

// addWaiting counts publishes that have joined a queue's, and gives it a place in line for them.
func (c *Committer) addWaiting(q *queueState, added load) {
	q.waiting = q.waiting.plus(added)
	c.waiting = c.waiting.plus(added)
	if !q.publishing {
		q.publishing = true
		c.publishing = append(c.publishing, q)
	}
	if !q.isBusy() {
		c.signal()
	}
}

// markDirtyIn is markDirty after a wait, unless that is already planned for sooner.
func (c *Committer) markDirtyIn(q *queueState, wait time.Duration) {
	if wait <= 0 {
		c.markDirty(q)
		return
	}
	at := time.Now().Add(wait)
	plannedSooner := !q.wakeAt.IsZero() && q.wakeAt.Before(at.Add(time.Millisecond))
	if plannedSooner || c.stopped {
		return
	}
	q.wakeAt = at
	if q.timer == nil {
		q.timer = time.AfterFunc(wait, func() { c.onTimer(q) })
	} else {
		q.timer.Reset(wait)
	}
}

// markDirtyInMs is markDirtyIn for a wait that a script gave, which may be for ever.
func (c *Committer) markDirtyInMs(q *queueState, ms int64) {
	if ms <= c.MaxTimer.Milliseconds() {
		c.markDirtyIn(q, time.Duration(ms)*time.Millisecond)
	}
}

func (c *Committer) onTimer(q *queueState) {
	c.mu.Lock()
	defer c.mu.Unlock()
	q.wakeAt = time.Time{}
	if c.queues[q.name] == q {
		c.markDirty(q)
	}
}

// Wake gives a queue a call, which asks for leases on behalf of its consumers.
func (c *Committer) Wake(queue string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.markDirty(c.stateOf(queue))
}

// WakeAll wakes the named queues, and every other that the committer knows.
func (c *Committer) WakeAll(queues []string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, name := range queues {
		c.stateOf(name)
	}
	for _, q := range c.queues {
		c.markDirty(q)
	}
}

// Hear takes the wake-up that another gateway's call has published.
func (c *Committer) Hear(wakeUp record.WakeUp) {
	c.mu.Lock()
	defer c.mu.Unlock()
	q := c.stateOf(wakeUp.Queue)
	changed := wakeUp.Revision != q.revision || wakeUp.Revision == 0
	if changed || (wakeUp.HasWork && len(q.consumers) > 0) {
		c.markDirty(q)
	} else {
		c.markDirtyInMs(q, wakeUp.SweepInMs)
	}
}

// HearNews takes the news of a call, whether this gateway's or another's.
func (c *Committer) HearNews(news record.News) {
	for _, queue := range news.Woken {
		c.Wake(strings.Clone(queue)) // it would otherwise keep a whole reply in memory
	}
	if len(news.Answered) > 0 {
		c.Answered(news.Queue, news.Answered)
	}
}

// Queues names the queues that the committer knows.
func (c *Committer) Queues() []string {
	c.mu.Lock()
	defer c.mu.Unlock()
	names := make([]string, 0, len(c.queues))
	for name := range c.queues {
		names = append(names, name)
	}
	return names
}

// Waiting counts the requests that wait for a queue's next call.
func (c *Committer) Waiting(queue string) int {
	c.mu.Lock()
	defer c.mu.Unlock()
	q := c.queues[queue]
	if q == nil {
		return 0
	}
	return len(q.urgent) + len(q.publishes)
}
