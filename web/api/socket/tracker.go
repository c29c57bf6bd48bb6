package socket

import (
	"sync"
	"time"

	"sluice/queue"
	"sluice/queue/budget"
)

const (
	// noLease is the token of no lease, so that the store refuses it and says why.
	noLease = "-"
	// timerStep lets waits that end close together share one pass.
	timerStep = 10 * time.Millisecond
	// minPruneAt is how many messages are tracked before those that ended elsewhere are forgotten.
	minPruneAt = 4 * queue.MaxBatch
)

// A tracker decides which lease a settle is for, since a frame names only the message.
//
// The doubt arises when a message returns to a client that has not settled its last delivery, as
// after a requeue over REST. TheMQ's n8n trigger will still send that settle; other clients never
// do. Three steps keep the older delivery's ack from ending the newer one:
//
//  1. The new delivery is withheld until the settle has come, or a wait runs out (withhold.go).
//  2. The next ack is then deferred until both are settled, or a wait runs out (match.go).
//  3. If a failure follows that ack, the message is put back (undo.go, copies.go).
//
// A wait that runs out shows a client that sends no such settles, and is not repeated on this socket.
// A settle of an older delivery shows one that does, and makes both waits long.
//
// The older delivery may also have been sent on an earlier socket (reconnection.go).
type tracker struct {
	// timer fires when [tracker.expire] has work.
	timer *time.Timer

	initialWaits, longWaits waits

	mu            sync.Mutex
	waits         waits
	messages      map[string]*message // by id
	waiting       map[string]*message // those that have a deadline
	copies        *copies
	reconnection  reconnection
	timerAt       time.Time
	withheldBytes int
	pruneAt       int
}

// waits say how long to expect the settle of an older delivery.
type waits struct {
	redelivery time.Duration // before the message is sent again
	ack        time.Duration // before an ack that may be for either delivery is applied
}

// A message is what the client has been sent under one id.
type message struct {
	// These are of the newest delivery that was sent.
	token      string
	deliveries int
	sentAt     time.Time
	settled    bool // a settle has come since

	unsettled int  // deliveries for which no settle has come
	presumed  bool // one of those is only presumed, from an earlier socket

	// At the deadline a withheld lease is sent, a deferred ack is applied, or the pause after a requeue ends.
	deadline    time.Time
	withheld    *queue.Lease
	ackDeferred bool
	answer      *queue.Answer // of the deferred ack

	ackInDoubt bool // an ack was applied while a delivery was unsettled
}

// newTracker measures its waits by the length of a renewed lease, which is 10 s by default.
func newTracker(lease time.Duration, memory *budget.FairShare) *tracker {
	t := &tracker{
		timer:        time.NewTimer(time.Hour),
		initialWaits: waits{redelivery: lease / 5, ack: lease},
		longWaits:    waits{redelivery: 30 * lease, ack: 30 * lease},
		messages:     map[string]*message{},
		waiting:      map[string]*message{},
		copies:       newCopies(memory),
		pruneAt:      minPruneAt,
	}
	t.timer.Stop()
	t.waits = t.initialWaits
	return t
}

// close stops the timer and gives back the memory of the copies.
func (t *tracker) close() {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.timer.Stop()
	t.copies.close()
}

// track gives the message of an id, and begins to track it if need be.
func (t *tracker) track(id string) *message {
	if t.messages[id] == nil {
		t.messages[id] = &message{token: noLease}
	}
	return t.messages[id]
}

func (t *tracker) forget(id string) {
	delete(t.messages, id)
	delete(t.waiting, id)
	t.copies.remove(id)
}

func (t *tracker) waitsFor(m *message) waits {
	if m.presumed {
		return t.initialWaits
	}
	return t.waits
}

func (t *tracker) setDeadline(id string, m *message, deadline time.Time) {
	m.deadline = deadline
	t.waiting[id] = m
	t.setTimer(deadline)
}

// setTimer makes the timer fire no later than that.
func (t *tracker) setTimer(at time.Time) {
	if t.timerAt.IsZero() || at.Before(t.timerAt) {
		t.timerAt = at
		t.timer.Reset(max(time.Until(at), timerStep))
	}
}

// expire ends the waits that are over. It gives the leases to send and the acks to apply.
func (t *tracker) expire(now time.Time) (send []*queue.Lease, acks []queue.Settling) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.timerAt = time.Time{}
	t.expireReconnection(now)
	for id, m := range t.waiting {
		if m.deadline.After(now) {
			t.setTimer(m.deadline)
			continue
		}
		delete(t.waiting, id)
		switch {
		case m.withheld != nil:
			if m.unsettled > 0 && !m.presumed {
				t.waits.redelivery = 0
			}
			send = append(send, t.markSent(m, t.takeWithheld(m), now))
		case m.ackDeferred:
			if !m.presumed {
				t.waits.ack = 0
			}
			acks = append(acks, m.takeAck(id))
		case m.unsettled == 0:
			t.forget(id)
		}
	}
	return send, acks
}

func (t *tracker) needsPruning() bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	return len(t.messages) > t.pruneAt
}

// prune forgets the messages whose leases had ended at that time, as those settled over REST have.
func (t *tracker) prune(held []queue.LeaseID, at time.Time) {
	t.mu.Lock()
	defer t.mu.Unlock()
	isHeld := make(map[string]bool, len(held))
	for _, lease := range held {
		isHeld[lease.MessageID] = true
	}
	for id, m := range t.messages {
		mayBeUndone := m.ackInDoubt && t.copies.has(id)
		if !isHeld[id] && t.waiting[id] == nil && m.sentAt.Before(at) && !mayBeUndone {
			t.forget(id)
		}
	}
	t.pruneAt = max(minPruneAt, 2*len(t.messages))
}
