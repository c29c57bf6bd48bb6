package api

import (
	"fmt"
	"sync"

	"sluice/queue"
	"sluice/queue/budget"
)

// A ConsumerLimit bounds the callers that stay connected: sockets and long polls, and those who wait for a result.
type ConsumerLimit struct {
	limit       int // of consumers alone
	connections budget.Connections
	broker      *queue.Broker // it counts the waiters

	mu        sync.Mutex
	consumers int
}

func (l *ConsumerLimit) isFull() bool {
	return l.consumers+l.broker.Results.Waiting() >= l.connections.MaxConsumers()
}

// Enter counts a consumer in, or says why there is no room.
func (l *ConsumerLimit) Enter() error {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.consumers >= l.limit || l.isFull() {
		return unavailable(fmt.Sprintf("This gateway is at its limit of %d sockets and long polls; "+
			"close some, or raise MAX_CONSUMERS and the limit on open files.", l.consumers))
	}
	l.consumers++
	return nil
}

// Leave undoes an Enter that succeeded.
func (l *ConsumerLimit) Leave() {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.consumers--
}

// enterWaiter gives a waiter, which must be closed, or says why there is no room.
func (l *ConsumerLimit) enterWaiter() (*queue.Waiter, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	waiting := l.broker.Results.Waiting()
	if waiting >= l.connections.MaxWaiters() || l.isFull() {
		return nil, unavailable(fmt.Sprintf("This gateway has %d callers waiting for results, and no connection for "+
			"another. Nothing was stored; retry shortly, or do not wait.", waiting))
	}
	return l.broker.Results.NewWaiter(), nil
}
