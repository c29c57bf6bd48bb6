package socket

import (
	"time"

	"sluice/queue"
)

// requeuePause keeps a message from a client that has just requeued it, in case an ack follows.
const requeuePause = 200 * time.Millisecond

// A match says what to do with a settle.
type match struct {
	token      string
	deliveries int
	// deferred means that the ack is answered now and applied later, if no failure comes first.
	deferred bool
	// undoesAck means that this settle shows an ack to have been meant for an older delivery.
	undoesAck bool
	// draft then publishes the message again. It is nil if no copy was kept.
	draft *queue.Draft
}

// match finds the lease of a settle. Only an ack is ever deferred, as only an ack can lose a message.
func (t *tracker) match(id string, verb queue.Verb, now time.Time) match {
	t.mu.Lock()
	defer t.mu.Unlock()
	m := t.messages[id]
	if m == nil {
		return match{token: noLease}
	}
	settlesOlderDelivery := m.unsettled > 0 && (m.withheld != nil || m.settled)
	if settlesOlderDelivery {
		t.waits = t.longWaits
	}
	found := match{token: m.token, deliveries: m.deliveries}
	leaseStands := !m.settled || m.ackDeferred
	m.unsettled = max(0, m.unsettled-1)
	m.settled = true
	m.ackDeferred = false
	m.answer = nil

	switch {
	case m.withheld != nil: // the client has not seen the newest lease, so it means an older one
		if m.unsettled == 0 {
			t.setDeadline(id, m, now)
		}
	case verb != queue.Ack:
		if m.ackInDoubt {
			m.ackInDoubt = false
			found.undoesAck = true
			found.draft = t.copies.remove(id)
		}
		t.setDeadline(id, m, now.Add(requeuePause))
		t.noteSettledHere(id, now)
	case m.unsettled == 0: // the usual ack
		t.forget(id)
	case leaseStands && t.waitsFor(m).ack > 0:
		found.deferred = true
		m.ackDeferred = true
		t.setDeadline(id, m, now.Add(t.waitsFor(m).ack))
	case leaseStands:
		m.ackInDoubt = true
	}
	return found
}

// allowRepeat lets the client repeat a settle that the store was unavailable for.
func (t *tracker) allowRepeat(id, token string) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if token == noLease {
		return
	}
	m := t.track(id)
	if m.token == noLease {
		m.token = token
	}
	if m.withheld == nil && !m.ackDeferred {
		delete(t.waiting, id)
	}
}

// keepAnswer keeps the answer of an ack that match has deferred.
func (t *tracker) keepAnswer(id string, answer *queue.Answer) {
	t.mu.Lock()
	defer t.mu.Unlock()
	m := t.messages[id]
	if m != nil && m.ackDeferred {
		m.answer = answer
	}
}

// takeAck gives the deferred ack, to be applied.
func (m *message) takeAck(id string) queue.Settling {
	how := queue.Settlement{Verb: queue.Ack, Answer: m.answer}
	m.ackDeferred = false
	m.answer = nil
	m.ackInDoubt = true
	return queue.Settling{MessageID: id, Token: m.token, How: how}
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
