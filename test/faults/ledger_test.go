package faults_test

import (
	"slices"
	"sync"
)

// An entry is one message that was sent. Its serial is its place in the ledger.
type entry struct {
	workload  *workload
	key       string
	accepted  bool // if not, it may or may not have been stored
	delivered bool
	done      int // deliveries that a consumer finished with success
	webhookID string
}

// A lease is one delivery of a message, by one gateway.
type lease struct{ serial, deliveryCount, gateway int }

// A delivery is a lease as its consumer saw it.
type delivery struct {
	lease
	// An excused delivery had lost its lease in a way that no queue can prevent.
	// It is left out of the checks of the cap and the order.
	excused bool
}

// An event is the beginning or the end of a delivery.
type event struct {
	*delivery
	ends bool
}

// A ledger records, in one order, all that was sent and all that arrived.
type ledger struct {
	mu         sync.Mutex
	entries    []entry
	events     []event
	accepted   int
	progress   map[*workload]*progress
	violations violations
	// A gateway that was frozen for longer than a lease still sends what it had begun to send.
	// Deliveries that begin under these leases are excused.
	stale map[lease]bool
}

type progress struct {
	backlog int // accepted, and not yet delivered
	open    int // deliveries that have begun and not ended
	newest  int // the highest serial that has been delivered
}

func newLedger() *ledger {
	l := &ledger{progress: map[*workload]*progress{}, violations: violations{}, stale: map[lease]bool{}}
	for _, w := range slices.Concat(unlimitedWorkloads, limitedWorkloads) {
		l.progress[w] = &progress{newest: -1}
	}
	return l
}

func (l *ledger) violate(kind, format string, args ...any) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.violations.add(kind, format, args...)
}

// send enters a message for each key, and gives the first one's serial.
func (l *ledger) send(w *workload, keys []string) int {
	l.mu.Lock()
	defer l.mu.Unlock()
	for _, key := range keys {
		l.entries = append(l.entries, entry{workload: w, key: key})
	}
	return len(l.entries) - len(keys)
}

func (l *ledger) accept(serial int) {
	l.mu.Lock()
	defer l.mu.Unlock()
	e := &l.entries[serial]
	e.accepted = true
	l.accepted++
	if !e.delivered && kindOf(serial) != postponed {
		l.progress[e.workload].backlog++
	}
}

// begin enters a delivery. It gives nil for a message that was never sent to that queue.
// Only a push has a webhook id.
func (l *ledger) begin(held lease, queue, webhookID string) (*delivery, *workload) {
	l.mu.Lock()
	defer l.mu.Unlock()
	serial := held.serial
	if serial >= len(l.entries) || l.entries[serial].workload.queue != queue {
		return nil, nil
	}
	e := &l.entries[serial]
	p := l.progress[e.workload]
	if !e.delivered && e.accepted {
		p.backlog--
	}
	if e.delivered && e.webhookID != webhookID {
		l.violations.add(altered, "message %d came as %s and again as %s", serial, e.webhookID, webhookID)
	}
	e.delivered = true
	e.webhookID = webhookID
	p.newest = max(p.newest, serial)
	p.open++
	d := &delivery{lease: held, excused: l.stale[held]}
	l.events = append(l.events, event{delivery: d})
	return d, e.workload
}

// end must come before the answer or the settle, or the next delivery could seem to overlap this one.
func (l *ledger) end(d *delivery, done bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.events = append(l.events, event{delivery: d, ends: true})
	l.progress[l.entries[d.serial].workload].open--
	if done {
		l.entries[d.serial].done++
	}
}

func (l *ledger) markStale(held lease) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.stale[held] = true
}

func (l *ledger) excuse(d *delivery) {
	l.mu.Lock()
	defer l.mu.Unlock()
	d.excused = true
}

func (l *ledger) totals() (sent, accepted int) {
	l.mu.Lock()
	defer l.mu.Unlock()
	return len(l.entries), l.accepted
}

func (l *ledger) progressOf(w *workload) progress {
	l.mu.Lock()
	defer l.mu.Unlock()
	return *l.progress[w]
}

// deliveries is for when all of them have ended, so that each has two events.
func (l *ledger) deliveries() int {
	l.mu.Lock()
	defer l.mu.Unlock()
	return len(l.events) / 2
}
