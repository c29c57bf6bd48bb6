package socket

import (
	"time"

	"sluice/queue"
)

// Deliveries pause while the withheld payloads are this large.
const maxWithheldBytes = 16 << 20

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
		m := t.track(lease.ID)
		isNew := m.token == noLease && m.unsettled == 0
		if isNew && t.reconnection.mayBeRunning(lease, now) {
			m.unsettled = 1
			m.presumed = true
		}
		// Whatever waited was for a lease that has now ended.
		t.takeWithheld(m)
		m.ackDeferred = false

		sendAt := m.deadline // of the pause after a requeue
		if m.unsettled > 0 {
			sendAt = now.Add(t.waitsFor(m).redelivery)
		}
		if sendAt.After(now) {
			t.withhold(m, lease, sendAt)
		} else {
			send = append(send, t.markSent(m, lease, now))
		}
	}
	if len(t.messages) > t.pruneAt {
		t.setTimer(now)
	}
	return send
}

func (t *tracker) withhold(m *message, lease *queue.Lease, until time.Time) {
	m.withheld = new(*lease) // a copy, which keeps no other payload alive
	t.withheldBytes += lease.Size
	t.setDeadline(lease.ID, m, until)
}

func (t *tracker) takeWithheld(m *message) *queue.Lease {
	lease := m.withheld
	if lease != nil {
		m.withheld = nil
		t.withheldBytes -= lease.Size
	}
	return lease
}

// takeAllWithheld gives the withheld leases, to be sent at once.
func (t *tracker) takeAllWithheld(now time.Time) (send []*queue.Lease) {
	t.mu.Lock()
	defer t.mu.Unlock()
	for _, m := range t.waiting {
		if m.withheld != nil {
			send = append(send, t.markSent(m, t.takeWithheld(m), now))
		}
	}
	return send
}

// markSent makes a lease the message's newest delivery, and returns it.
func (t *tracker) markSent(m *message, lease *queue.Lease, now time.Time) *queue.Lease {
	olderUnsettled := m.unsettled > 0
	*m = message{
		token: lease.LeaseID().Token, deliveries: lease.Deliveries, sentAt: now,
		unsettled: m.unsettled + 1, presumed: m.presumed && olderUnsettled,
	}
	delete(t.waiting, lease.ID)
	t.copies.remove(lease.ID)
	if olderUnsettled {
		t.copies.add(lease)
	}
	return lease
}
