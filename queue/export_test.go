package queue

import "time"

// Aged gives a lease as a gateway finds it after being frozen for a minute.
func Aged(lease Lease) *Lease {
	lease.askedAt = time.Now().Add(-time.Minute)
	return &lease
}

// Pending counts the requests that wait for a queue's next call.
func (b *Broker) Pending(queue string) int { return b.committer.Waiting(queue) }
