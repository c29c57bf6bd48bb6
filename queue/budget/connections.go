package budget

import "golang.org/x/sync/semaphore"

const (
	// Whatever the descriptors allow, memory bounds connections too.
	maxInbound  = 10_000
	maxOutbound = 40_000
	// enoughDescriptors stands for a limit that is higher, or that the system does not have.
	enoughDescriptors = 1 << 16
)

// Connections divides the file descriptors of the process.
type Connections struct {
	Descriptors int
	// Inbound is how many connections all listeners together may have.
	Inbound int
	// OpenPushes counts the pushes that are under way.
	OpenPushes *FairShare
	// IdlePushes counts the connections that are kept for a later push.
	IdlePushes *semaphore.Weighted
}

func divide(descriptors int) Connections {
	// An eighth stays for the store, name look-ups and the log.
	usable := descriptors - min(max(32, descriptors/8), 1024)
	inbound := min(max(4, usable/2), maxInbound)
	outbound := min(max(8, usable-inbound), maxOutbound)
	idle := outbound / 4
	open := outbound - idle
	return Connections{
		Descriptors: descriptors,
		Inbound:     inbound,
		OpenPushes:  NewFairShare(open*3/4, open),
		IdlePushes:  semaphore.NewWeighted(int64(idle)),
	}
}

// MaxConsumers is how many inbound connections may be sockets and long polls. Those stay for
// long and never give way, so they must leave room for publishes, acks and probes.
func (c Connections) MaxConsumers() int { return c.Inbound * 3 / 4 }

// MaxWaiters is how many of those may instead be callers who wait for a result. They must leave
// room for the consumers that they wait for.
func (c Connections) MaxWaiters() int { return c.Inbound / 2 }
