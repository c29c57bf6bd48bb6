package queue

import (
	"context"
	"errors"
	"strings"
	"sync"
	"time"

	"sluice/queue/internal/commit"
)

// MaxResultWaitMs is the longest that a caller may wait for a result.
const MaxResultWaitMs = 5 * 60 * 1000

// A Waiter is one caller's right to wait for a result. It is taken before the message is published,
// so that a caller who is refused has stored nothing.
type Waiter struct {
	// Early also ends the wait at a 2xx answer whose run goes on.
	Early bool

	core      *core
	createdAt int64 // of the message, if that is known
	close     func()
}

// NewWaiter counts a caller in. The caller must close what it gives.
func (rs Results) NewWaiter() *Waiter {
	rs.waiters.admit()
	return &Waiter{core: rs.core, close: sync.OnceFunc(rs.waiters.dismiss)}
}

// Waiting counts the waiters that are open.
func (rs Results) Waiting() int {
	rs.waiters.mu.Lock()
	defer rs.waiters.mu.Unlock()
	return rs.waiters.count
}

// Close gives the right back.
func (w *Waiter) Close() { w.close() }

// Expect has the waiter accept only the result of the message that a publish has found or stored, and not that of a
// later one with its id.
func (w *Waiter) Expect(receipt Receipt) {
	if receipt.State != Done { // the receipt of a message that had ended does not say when it was created
		w.createdAt = receipt.CreatedAt
	}
}

// Wait is [Results.Get] once the message has ended, through whichever gateway. It gives nil if the time
// runs out or ctx ends first, which changes nothing for the message. It waits out an outage of the store.
func (w *Waiter) Wait(ctx context.Context, queue, id string, longest time.Duration) (*Result, error) {
	woken := make(chan struct{}, 1)
	w.core.waiters.add(queue, id, woken)
	defer w.core.waiters.remove(queue, id, woken)

	query := resultQuery{ID: id, Early: w.Early}
	deadline := time.NewTimer(longest)
	defer deadline.Stop()
	for {
		var retry <-chan time.Time
		result, err := w.core.readResult(ctx, queue, query, w.createdAt)
		if errors.Is(err, ErrUnavailable) {
			retry = time.After(commit.RetryEvery)
		} else if result != nil || err != nil {
			return result, err
		}
		select {
		case <-woken:
		case <-retry:
		case <-deadline.C:
			return w.core.readResult(ctx, queue, query, w.createdAt) // a wake-up is only a hint
		case <-ctx.Done():
			return nil, nil //nolint:nilnil // no result yet is not an error
		}
	}
}

// waiters are the callers who wait on this gateway.
type waiters struct {
	mu      sync.Mutex
	count   int
	byQueue map[string]map[string]map[chan struct{}]bool // and then by message id
}

func (ws *waiters) admit() {
	ws.mu.Lock()
	defer ws.mu.Unlock()
	ws.count++
}

func (ws *waiters) dismiss() {
	ws.mu.Lock()
	defer ws.mu.Unlock()
	ws.count--
}

func (ws *waiters) add(queue, id string, woken chan struct{}) {
	ws.mu.Lock()
	defer ws.mu.Unlock()
	if ws.byQueue == nil {
		ws.byQueue = map[string]map[string]map[chan struct{}]bool{}
	}
	if ws.byQueue[queue] == nil {
		ws.byQueue[strings.Clone(queue)] = map[string]map[chan struct{}]bool{}
	}
	if ws.byQueue[queue][id] == nil {
		ws.byQueue[queue][strings.Clone(id)] = map[chan struct{}]bool{}
	}
	ws.byQueue[queue][id][woken] = true
}

func (ws *waiters) remove(queue, id string, woken chan struct{}) {
	ws.mu.Lock()
	defer ws.mu.Unlock()
	byID := ws.byQueue[queue]
	delete(byID[id], woken)
	if len(byID[id]) == 0 {
		delete(byID, id)
	}
	if len(byID) == 0 {
		delete(ws.byQueue, queue)
	}
}

func signalAll(channels map[chan struct{}]bool) {
	for woken := range channels {
		signal(woken)
	}
}

// wake has the callers who wait on these messages look again.
func (ws *waiters) wake(queue string, ids []string) {
	ws.mu.Lock()
	defer ws.mu.Unlock()
	for _, id := range ids {
		signalAll(ws.byQueue[queue][id])
	}
}

func (ws *waiters) wakeQueue(queue string) {
	ws.mu.Lock()
	defer ws.mu.Unlock()
	for _, channels := range ws.byQueue[queue] {
		signalAll(channels)
	}
}

func (ws *waiters) wakeAll() {
	ws.mu.Lock()
	defer ws.mu.Unlock()
	for _, byID := range ws.byQueue {
		for _, channels := range byID {
			signalAll(channels)
		}
	}
}
