package record

import "sluice/queue/internal/wire"

// A Call is the item that a gateway sends to scripts/main.lua.
type Call struct {
	Operations wire.Packed // an array of tables
	Demands    wire.Packed `wire:"optional"` // the same

	Now   int64  `wire:"optional"` // it replaces the store's clock
	Nonce string // unique to this call
	Queue string

	MaxMessageBytes, MaxLeasedBytes int
	RenewedLeaseMs                  int64
	HeartbeatMs                     int64 // how often a queue is swept near a lease's deadline

	// A shared store remembers each sender's last call, and tells the other gateways of it.
	Sequence        int64
	Unheard         int64  `wire:"optional"` // the sequence of a call whose reply never came
	Sender, Channel string `wire:"optional"`

	Adopter string `wire:"optional"` // names the gateway, if it adopts followed leases
}

// A WakeUp is the item that a call publishes to the other gateways.
type WakeUp struct {
	Sender, Queue       string
	Revision, SweepInMs int64
	HasWork             bool
}

// News is the table that a call publishes when it has more to tell than a [WakeUp] holds.
type News struct {
	Sender, Queue string
	Woken         []string // queues that need a call
	Answered      []string // the ids of its messages that have a new result or answer
}
