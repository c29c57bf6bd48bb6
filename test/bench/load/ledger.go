package load

import (
	"bytes"
	"context"
	"fmt"
	"slices"
	"sync"
	"time"
)

// patience is how long a system may make no progress before its run fails.
const patience = 30 * time.Second

var epoch = time.Now()

// Now is the clock of every Trip.
func Now() time.Duration { return time.Since(epoch) }

// Trip holds the times in one message's life. Zero means not yet.
type Trip struct {
	Sent, Arrived, Answered time.Duration
	Returned                time.Duration // its result, to a publisher who waited
}

// Span is the messages of one Flow, by their serials.
type Span struct {
	First, Count int
	tail         []byte
}

// Ledger records what was sent to one system and what came out of it.
// The zero value is ready for use.
type Ledger struct {
	mu      sync.Mutex
	trips   []Trip // by serial
	spans   []Span
	arrived int
	awaited int
	reached chan struct{}
	fault   error
}

func (l *Ledger) open(count, size int) Span {
	l.mu.Lock()
	defer l.mu.Unlock()
	span := Span{First: len(l.trips), Count: count, tail: tail(size)}
	l.trips = append(l.trips, make([]Trip, count)...)
	l.spans = append(l.spans, span)
	return span
}

func (l *Ledger) send(first, count int) {
	l.mu.Lock()
	defer l.mu.Unlock()
	now := Now()
	for i := range count {
		l.trips[first+i].Sent = now
	}
}

func (l *Ledger) noteResult(serial int) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.trips[serial].Returned = Now()
}

// receive records every payload in a push. A repeat is allowed, and counts once.
func (l *Ledger) receive(body []byte, arrived time.Duration) {
	l.mu.Lock()
	defer l.mu.Unlock()
	for serial, rest, found := nextPayload(body); found; serial, rest, found = nextPayload(rest) {
		i := slices.IndexFunc(l.spans, func(s Span) bool { return s.First <= serial && serial < s.First+s.Count })
		if i < 0 || !bytes.HasPrefix(rest, l.spans[i].tail) {
			l.fault = fmt.Errorf("message %d arrived as it was never sent: %.200q", serial, body)
			return
		}
		rest = rest[len(l.spans[i].tail):]
		trip := &l.trips[serial]
		if trip.Arrived == 0 {
			trip.Arrived, trip.Answered = arrived, Now()
			l.arrived++
			if l.arrived == l.awaited {
				close(l.reached)
			}
		}
	}
}

func (l *Ledger) fail(err error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.fault = err
}

// Totals counts the messages sent, and those of them that have arrived.
func (l *Ledger) Totals() (sent, arrived int) {
	l.mu.Lock()
	defer l.mu.Unlock()
	return len(l.trips), l.arrived
}

// AwaitTotal returns once that many different messages have arrived intact.
func (l *Ledger) AwaitTotal(ctx context.Context, total int) error {
	reached := make(chan struct{})
	l.mu.Lock()
	l.awaited, l.reached = total, reached
	l.mu.Unlock()
	for before := -1; ; {
		l.mu.Lock()
		arrived, fault := l.arrived, l.fault
		l.mu.Unlock()
		if fault != nil || arrived >= total {
			return fault
		}
		if arrived == before {
			return fmt.Errorf("%d messages are missing, and none has arrived for %s", total-arrived, patience)
		}
		before = arrived
		select {
		case <-reached:
		case <-time.After(patience):
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

// Await returns the span's trips once every one of its messages has arrived intact.
func (l *Ledger) Await(ctx context.Context, span Span) ([]Trip, error) {
	for {
		l.mu.Lock()
		trips, total := slices.Clone(l.trips[span.First:][:span.Count]), l.arrived
		l.mu.Unlock()
		missing := 0
		for _, trip := range trips {
			if trip.Arrived == 0 {
				missing++
			}
		}
		err := l.AwaitTotal(ctx, total+missing)
		if err != nil || missing == 0 {
			return trips, err
		}
	}
}
