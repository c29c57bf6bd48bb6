package socket

import (
	"slices"
	"time"

	"sluice/queue"
)

// A reconnection is the time after a hello that names no leases. TheMQ's n8n trigger settles on its
// newest socket, so a message that comes back then is presumed to be still running from an earlier one.
type reconnection struct {
	until time.Time
	// settledHere has the ids that the client has settled on this socket, and that may come back.
	// Nothing is presumed of those, though the tracker may have forgotten them.
	settledHere map[string]bool
}

// mayBeRunning reports whether the delivery before this one may have ended while its run went on.
func (r *reconnection) mayBeRunning(lease *queue.Lease, now time.Time) bool {
	if lease.Deliveries == 1 || !now.Before(r.until) || r.settledHere[lease.ID] {
		return false
	}
	attempts := lease.Attempts()
	return len(attempts) > 0 &&
		slices.Contains([]string{"lost", "expired", "requeue"}, attempts[len(attempts)-1].Verdict)
}

// begin notes what the client may still be running.
func (t *tracker) begin(h hello, now time.Time) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if !h.resumes {
		t.reconnection = reconnection{until: now.Add(3 * t.initialWaits.ack), settledHere: map[string]bool{}}
		t.setTimer(t.reconnection.until)
	}
	for _, lease := range h.leases {
		t.track(lease.MessageID).unsettled++
	}
}

// resume notes the leases that were taken back.
func (t *tracker) resume(held []queue.LeaseID, now time.Time) {
	t.mu.Lock()
	defer t.mu.Unlock()
	for _, lease := range held {
		m := t.track(lease.MessageID)
		m.token = lease.Token
		m.sentAt = now
	}
}

// noteLateSettle hears that a settle came after its lease had ended, so that the message will come back.
func (t *tracker) noteLateSettle(id, token string, now time.Time) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if token == noLease {
		return
	}
	t.noteSettledHere(id, now)
	// It may have come back while the store was answering.
	m := t.messages[id]
	if m != nil && m.presumed && m.token == noLease {
		m.unsettled = 0
		t.setDeadline(id, m, now)
	}
}

func (t *tracker) noteSettledHere(id string, now time.Time) {
	if t.reconnection.settledHere != nil && now.Before(t.reconnection.until) {
		t.reconnection.settledHere[id] = true
	}
}

func (t *tracker) expireReconnection(now time.Time) {
	if now.Before(t.reconnection.until) {
		t.setTimer(t.reconnection.until)
	} else {
		t.reconnection = reconnection{}
	}
}
