package socket

import (
	"slices"
	"sync"
	"time"

	"sluice/queue"
)

const (
	// noLease is the token of no lease, so that the store refuses it and says why.
	noLease = "-"
	// requeuePause keeps a message from a client that has just requeued it, in case an ack follows.
	requeuePause = 200 * time.Millisecond
	// timerStep lets waits that end close together share one pass.
	timerStep = 10 * time.Millisecond
	// Deliveries pause while the withheld payloads are this large.
	maxWithheldBytes = 16 << 20
	// minPruneAt is how many messages are tracked before those that ended elsewhere are forgotten.
	minPruneAt = 4 * queue.MaxBatch
)

// waits say how long to expect the settle of an older delivery.
type waits struct {
	redelivery time.Duration // before the message is sent again
	ack        time.Duration // before an ack that may be for either delivery is applied
}

// A tracker decides which lease a settle is for, since a frame names only the message.
//
// The doubt arises when a message returns to a client that has not settled its last delivery, as
// after a requeue over REST. TheMQ's n8n trigger will still send that settle; other clients never
// do. So the tracker withholds the new delivery until the settle has come. If it does not come in
// time, the delivery is sent, and an ack is deferred until both deliveries are settled.
//
// A wait that runs out shows a client of the second kind, and is not repeated on this socket.
// A settle of an older delivery shows one of the first kind, and makes both waits long.
type tracker struct {
	// timer fires when [tracker.expire] has work.
	timer *time.Timer

	initial, long waits
	// reconnectedUntil is how long a redelivery may still be running from an earlier socket.
	reconnectedUntil time.Time

	mu            sync.Mutex
	waits         waits
	messages      map[string]*message // by id
	waiting       map[string]*message // those that have a deadline
	timerAt       time.Time
	withheldBytes int
	pruneAt       int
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

	deadline    time.Time
	withheld    *queue.Lease
	ackDeferred bool
	ackInDoubt  bool // an ack was applied while a delivery was unsettled
}

// newTracker measures its waits by the length of a renewed lease, which is 10 s by default.
func newTracker(lease time.Duration) *tracker {
	t := &tracker{
		timer:    time.NewTimer(time.Hour),
		initial:  waits{redelivery: lease / 5, ack: lease},
		long:     waits{redelivery: 30 * lease, ack: 30 * lease},
		messages: map[string]*message{},
		waiting:  map[string]*message{},
		pruneAt:  minPruneAt,
	}
	t.timer.Stop()
	t.waits = t.initial
	return t
}

// begin notes what the client may still be running. One that does not name its leases could be
// running any message that comes back soon, since the trigger settles on its newest socket.
func (t *tracker) begin(h hello, now time.Time) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if !h.resumes {
		t.reconnectedUntil = now.Add(3 * t.initial.ack)
	}
	for _, lease := range h.leases {
		t.message(lease.MessageID).unsettled++
	}
}

// resume notes the leases that were taken back.
func (t *tracker) resume(held []queue.LeaseID, now time.Time) {
	t.mu.Lock()
	defer t.mu.Unlock()
	for _, lease := range held {
		m := t.message(lease.MessageID)
		m.token = lease.Token
		m.sentAt = now
	}
}

func (t *tracker) message(id string) *message {
	if t.messages[id] == nil {
		t.messages[id] = &message{token: noLease}
	}
	return t.messages[id]
}

func (t *tracker) waitsFor(m *message) waits {
	if m.presumed {
		return t.initial
	}
	return t.waits
}

func (t *tracker) hasRoom() bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.withheldBytes < maxWithheldBytes
}

// admit gives the leases that can be sent now, and withholds the others.
func (t *tracker) admit(leases []queue.Lease, now time.Time) []*queue.Lease {
	t.mu.Lock()
	defer t.mu.Unlock()
	send := make([]*queue.Lease, 0, len(leases))
	for i := range leases {
		lease := &leases[i]
		m := t.message(lease.ID)
		if m.token == noLease && m.unsettled == 0 && now.Before(t.reconnectedUntil) && wasInterrupted(lease) {
			m.unsettled = 1
			m.presumed = true
		}
		// Whatever waited was for a lease that has now ended.
		t.takeWithheld(m)
		m.ackDeferred = false

		until := m.deadline // of the pause after a requeue
		if m.unsettled > 0 {
			until = now.Add(t.waitsFor(m).redelivery)
		}
		if until.After(now) {
			m.withheld = new(*lease) // a copy, which keeps no other payload alive
			t.withheldBytes += lease.Size
			t.wait(lease.ID, m, until)
			continue
		}
		delete(t.waiting, lease.ID)
		m.markSent(lease, now)
		send = append(send, lease)
	}
	if len(t.messages) > t.pruneAt {
		t.setTimer(now)
	}
	return send
}

// wasInterrupted reports whether the delivery before this one may have ended while its run went on.
func wasInterrupted(lease *queue.Lease) bool {
	if lease.Deliveries == 1 {
		return false
	}
	attempts := lease.Attempts()
	return len(attempts) > 0 &&
		slices.Contains([]string{"lost", "expired", "requeue"}, attempts[len(attempts)-1].Verdict)
}

func (m *message) markSent(lease *queue.Lease, now time.Time) {
	*m = message{
		token: lease.LeaseID().Token, deliveries: lease.Deliveries, sentAt: now,
		unsettled: m.unsettled + 1, presumed: m.presumed && m.unsettled > 0,
	}
}

func (t *tracker) takeWithheld(m *message) *queue.Lease {
	lease := m.withheld
	if lease != nil {
		m.withheld = nil
		t.withheldBytes -= lease.Size
	}
	return lease
}

// A match says what to do with a settle.
type match struct {
	token      string
	deliveries int
	// deferred means that the ack is answered now and applied later, if no failure comes first.
	deferred bool
	// undoesAck means that this failure shows an ack to have been meant for an older delivery.
	undoesAck bool
}

// match finds the lease of a settle. Only an ack is ever deferred, as only an ack can lose a message.
func (t *tracker) match(id string, verb queue.Verb, now time.Time) match {
	t.mu.Lock()
	defer t.mu.Unlock()
	m := t.messages[id]
	if m == nil {
		return match{token: noLease}
	}
	if m.unsettled > 0 && (m.withheld != nil || m.settled) {
		t.waits = t.long
	}
	m.unsettled = max(0, m.unsettled-1)
	found := match{token: m.token, deliveries: m.deliveries}
	leaseStands := !m.settled || m.ackDeferred
	m.settled = true
	m.ackDeferred = false

	switch {
	case m.withheld != nil:
		if m.unsettled == 0 {
			t.wait(id, m, now)
		}
	case verb != queue.Ack:
		found.undoesAck = m.ackInDoubt && verb != queue.Requeue
		m.ackInDoubt = false
		t.wait(id, m, now.Add(requeuePause))
	case m.unsettled == 0:
		delete(t.messages, id)
		delete(t.waiting, id)
	case leaseStands && t.waitsFor(m).ack > 0:
		found.deferred = true
		m.ackDeferred = true
		t.wait(id, m, now.Add(t.waitsFor(m).ack))
	case leaseStands:
		m.ackInDoubt = true
	}
	return found
}

// keep lets the client repeat a settle that the store was unavailable for.
func (t *tracker) keep(id, token string) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if token == noLease {
		return
	}
	m := t.message(id)
	if m.token == noLease {
		m.token = token
	}
	if m.withheld == nil && !m.ackDeferred {
		delete(t.waiting, id)
	}
}

func (t *tracker) wait(id string, m *message, until time.Time) {
	m.deadline = until
	t.waiting[id] = m
	t.setTimer(until)
}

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
			lease := t.takeWithheld(m)
			m.markSent(lease, now)
			send = append(send, lease)
		case m.ackDeferred:
			if !m.presumed {
				t.waits.ack = 0
			}
			acks = append(acks, m.takeAck(id))
		case m.unsettled == 0:
			delete(t.messages, id)
		}
	}
	return send, acks
}

func (m *message) takeAck(id string) queue.Settling {
	m.ackDeferred = false
	m.ackInDoubt = true
	return queue.Settling{MessageID: id, Token: m.token, How: queue.Settlement{Verb: queue.Ack}}
}

// takeAllWithheld gives the withheld leases, to be sent at once.
func (t *tracker) takeAllWithheld(now time.Time) (send []*queue.Lease) {
	t.mu.Lock()
	defer t.mu.Unlock()
	for id, m := range t.waiting {
		if m.withheld != nil {
			delete(t.waiting, id)
			lease := t.takeWithheld(m)
			m.markSent(lease, now)
			send = append(send, lease)
		}
	}
	return send
}

// finalAcks gives the deferred acks that stand when the client has gone. One that left in good
// order has nothing running. After a drop, a doubt that is only presumed would arise on each new
// socket, and the message would never end.
func (t *tracker) finalAcks(orderly bool) (acks []queue.Settling) {
	t.mu.Lock()
	defer t.mu.Unlock()
	for id, m := range t.waiting {
		if m.ackDeferred && (orderly || m.presumed) {
			acks = append(acks, m.takeAck(id))
		}
	}
	return acks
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
		if !isHeld[id] && t.waiting[id] == nil && m.sentAt.Before(at) {
			delete(t.messages, id)
		}
	}
	t.pruneAt = max(minPruneAt, 2*len(t.messages))
}
