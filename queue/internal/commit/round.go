package commit

import (
	"cmp"
	"slices"
)

// A round takes the queues that have urgent requests, and then publishes for as long as it has room.
// So however many publishes wait, a settle or a renewal waits for one round of them at most.
var (
	maxCall           = load{operations: 1000, bytes: 4 << 20} // of each of the two kinds
	maxRoundUrgent    = load{operations: 4000, bytes: 16 << 20}
	maxRoundPublishes = load{operations: 2000, bytes: 16 << 20}
)

const (
	maxRoundQueues = 128 // for each of the two kinds
	// minShare is the fewest publishes that are worth a call of their own when more wait.
	minShare = 16

	maxCallLeasedBytes  = 4 << 20
	maxRoundLeasedBytes = 16 << 20
)

// A round is the calls that go to the store together.
type round struct{ calls []*call }

// nextRound frees the queues of the round that has ended, and gathers the next.
func (c *Committer) nextRound(ended []*call) []*call {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, call := range ended {
		call.queue.inFlight = nil
		if call.queue.lastCall == call {
			call.queue.lastCall = nil
		}
		c.forgetIfUnused(call.queue)
	}

	r := &round{}
	leftUrgent := c.takeUrgent(r)
	leftPublishes := c.takePublishes(r)
	if leftUrgent || leftPublishes {
		c.signal()
	}
	for _, call := range r.calls {
		call.round = nil
	}
	r.shareLeasedBytes()
	return r.calls
}

// shareLeasedBytes bounds the payloads that a round brings back. Each call gets an equal share. Queues
// whose next message did not fit in theirs get more, as far as the round has room, and take turns at that.
func (r *round) shareLeasedBytes() {
	var needy []*call
	for _, call := range r.calls {
		call.maxLeasedBytes = min(maxCallLeasedBytes, maxRoundLeasedBytes/len(r.calls))
		if call.queue.neededBytes > call.maxLeasedBytes {
			needy = append(needy, call)
		}
	}
	slices.SortFunc(needy, func(a, b *call) int { return cmp.Compare(a.queue.lastLargeCall, b.queue.lastLargeCall) })
	given := 0
	for _, call := range needy {
		if given >= maxRoundLeasedBytes {
			break
		}
		call.maxLeasedBytes = call.queue.neededBytes
		call.queue.lastLargeCall = call.sequence
		given += call.maxLeasedBytes
	}
}

// takeUrgent gives the dirty queues their calls. It reports whether the round ran out of room.
func (c *Committer) takeUrgent(r *round) (full bool) {
	var taken load
	var again []*queueState
	c.dirty = slices.DeleteFunc(c.dirty, func(q *queueState) bool {
		full = len(r.calls) >= maxRoundQueues || taken.reaches(maxRoundUrgent)
		if full || q.isBusy() {
			return false
		}
		taken = taken.plus(c.newCall(r, q).take(&q.urgent, len(q.urgent)))
		q.dirty = len(q.urgent) > 0
		if q.dirty {
			again = append(again, q)
		}
		return true
	})
	c.dirty = append(c.dirty, again...)
	return full
}

// takePublishes adds publishes to the round, for queues in turn. It reports whether it ran out of room.
func (c *Committer) takePublishes(r *round) (full bool) {
	var taken load
	var again []*queueState
	queues := 0
	c.publishing = slices.DeleteFunc(c.publishing, func(q *queueState) bool {
		full = queues >= maxRoundQueues || taken.reaches(maxRoundPublishes)
		if full {
			return false
		}
		if !q.isBusy() {
			c.newCall(r, q)
		}
		if q.inFlight == nil || q.inFlight.round != r {
			return false
		}
		before := len(q.publishes)
		added := q.inFlight.take(&q.publishes, q.share())
		q.lastShare = before - len(q.publishes)
		if added.operations == 0 {
			return false
		}
		queues++
		taken = taken.plus(added)
		q.waiting = q.waiting.minus(added)
		c.waiting = c.waiting.minus(added)
		q.publishing = len(q.publishes) > 0
		if q.publishing {
			again = append(again, q)
		}
		return true
	})
	c.publishing = append(c.publishing, again...)
	return full
}

func (c *Committer) newCall(r *round, q *queueState) *call {
	c.sequence++
	q.inFlight = &call{
		queue: q, round: r, consumers: q.consumers, done: make(chan struct{}),
		sequence: c.sequence, unheard: q.unheard,
		// After a failure no leases are asked for until a call succeeds, so at most one call is unheard.
		mayLease: !q.failing,
	}
	q.lastCall = q.inFlight
	r.calls = append(r.calls, q.inFlight)
	return q.inFlight
}

// share is how many of the waiting publishes the next call takes. Left alone, publishers fall into
// step: one goes by itself and all the others follow, so that the gateway and the store wait for
// each other. Calls of even size let each of the two work on one half.
func (q *queueState) share() int {
	return max(minShare, (len(q.publishes)+q.lastShare+1)/2)
}

// take moves up to that many requests from the front of a list into the call, and gives their load.
func (call *call) take(waiting *[]*Request, most int) load {
	var taken load
	count := 0
	for _, r := range *waiting {
		if call.ended || count == most || !taken.takes(r.load, maxCall) {
			break
		}
		call.requests = append(call.requests, r)
		call.ended = r.EndsCall
		taken = taken.plus(r.load)
		count++
	}
	*waiting = slices.Delete(*waiting, 0, count)
	return taken
}
