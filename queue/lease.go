package queue

import (
	"crypto/rand"
	"errors"
	"time"

	"sluice/queue/internal/commit"
)

// A Lease is a message as its holder received it.
type Lease struct {
	Message
	askedAt time.Time // by this gateway's clock
}

// A LeaseID names one lease. An empty Token stands for whoever holds the message.
type LeaseID struct{ Queue, MessageID, Token string }

// LeaseID names this lease.
func (l Lease) LeaseID() LeaseID { return LeaseID{l.Queue, l.ID, l.token} }

// leasesOf gives the leases of a grant, or the reason for which it has none.
func leasesOf(grant commit.Grant, queue, consumerID string) ([]Lease, error) {
	switch {
	case errors.Is(grant.Err, commit.ErrNoQueue):
		return nil, &Error{Kind: ErrNoQueue, Queue: queue}
	case errors.Is(grant.Err, commit.ErrNameTaken):
		return nil, &Error{Kind: ErrNameTaken, Queue: queue, Name: consumerID}
	case len(grant.Leases) == 0:
		return nil, grant.Err
	}
	leases := make([]Lease, len(grant.Leases))
	for i := range grant.Leases {
		leases[i] = Lease{Message: messageOf(queue, &grant.Leases[i].Record), askedAt: grant.AskedAt}
		leases[i].Payload.Bytes = grant.Leases[i].Payload
	}
	return leases, nil
}

// NewConsumerID names a consumer that did not name itself.
func NewConsumerID() string { return "cons_" + rand.Text()[:10] }

// CheckConsumerID checks the id of a consumer.
func CheckConsumerID(id string) error { return CheckName("consumerId", "Consumer id", id) }

// TrialLease gives a lease on a message that is stored nowhere, for testing a consumer.
// Settling it is harmless.
func TrialLease(queue, consumerID, data string) Lease {
	id := NewID()
	return Lease{Message: Message{
		Queue: queue, ID: "test-" + id, ConsumerID: consumerID, State: Unacked, Deliveries: 1,
		Payload: Payload{Bytes: data}, Size: len(data), payloadID: id, token: id,
	}}
}
