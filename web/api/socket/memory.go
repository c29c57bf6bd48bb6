package socket

import (
	"time"

	"sluice/queue"
	"sluice/queue/budget"
)

// memoryCheckEvery is how often a socket that waits for memory looks again.
const memoryCheckEvery = 500 * time.Millisecond

// fit hands back large leases while all sockets together have too much unsent. Small ones
// go on, so clients that have stopped reading hold up only other large messages.
func (s *socket) fit(leases []queue.Lease) []queue.Lease {
	if !s.conn.unsent.AtCeiling() {
		return leases
	}
	var small, large []queue.Lease
	for _, lease := range leases {
		if lease.Size <= budget.Free {
			small = append(small, lease)
		} else {
			lease.Payload = queue.Payload{}
			large = append(large, lease)
		}
	}
	if len(large) > 0 {
		s.memoryCheck = time.AfterFunc(memoryCheckEvery, func() { signal(s.conn.drained) })
		go s.api.Broker.Leases.HandBack(large)
	}
	return small
}

// hasMemory is false from when fit has handed leases back until there is room for them.
func (s *socket) hasMemory() bool {
	if s.memoryCheck != nil && s.conn.unsent.AtCeiling() {
		s.memoryCheck.Reset(memoryCheckEvery)
		return false
	}
	s.memoryCheck = nil
	return true
}
