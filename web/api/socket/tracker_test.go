package socket

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"sluice/queue"
	"sluice/queue/budget"
)

const leaseLength = 10 * time.Second

func newTestTracker() *tracker { return newTracker(leaseLength, budget.NewFairShare(40<<20, 40<<20)) }

func delivery(id string) []queue.Lease {
	lease := queue.TrialLease("q", "c", "1")
	lease.ID = id
	return []queue.Lease{lease}
}

func TestAClientThatHasSettledAnOlderDeliveryIsWaitedForLonger(t *testing.T) {
	tracker, now := newTestTracker(), time.Now()
	first := delivery("a")
	tracker.admit(first, now)
	tracker.admit(delivery("a"), now)
	if tracker.match("a", queue.Ack, now).token != first[0].LeaseID().Token {
		t.Fatal("the ack was not taken for the first delivery")
	}
	tracker.expire(now)

	tracker.admit(delivery("b"), now)
	tracker.admit(delivery("b"), now)
	early, _ := tracker.expire(now.Add(4 * time.Minute))
	late, _ := tracker.expire(now.Add(5 * time.Minute))
	if len(early) != 0 || len(late) != 1 {
		t.Errorf("%d were sent after 4 minutes, and %d after 5", len(early), len(late))
	}
}

func TestWithheldPayloadsPauseDeliveries(t *testing.T) {
	tracker, now := newTestTracker(), time.Now()
	tracker.admit(delivery("a"), now)
	large := delivery("a")
	large[0].Size = maxWithheldBytes
	tracker.admit(large, now)
	if tracker.hasRoom() {
		t.Error("there is room beside a withheld payload of the limit's size")
	}
	tracker.expire(now.Add(leaseLength))
	if !tracker.hasRoom() {
		t.Error("there is no room after it was sent")
	}
}

func TestMessagesThatWereSettledOverRESTAreForgotten(t *testing.T) {
	tracker, now := newTestTracker(), time.Now()
	held := delivery("held")
	tracker.admit(held, now)
	for i := range minPruneAt {
		tracker.admit(delivery(fmt.Sprint(i)), now)
	}
	<-tracker.timer.C
	if !tracker.needsPruning() {
		t.Fatal("it does not ask to be pruned")
	}
	tracker.prune([]queue.LeaseID{held[0].LeaseID()}, now.Add(time.Second))
	if len(tracker.messages) != 1 || tracker.match("held", queue.Ack, now).token == noLease {
		t.Errorf("%d messages are left, in place of the one that is held", len(tracker.messages))
	}
}

// ackInDoubt delivers a message twice, and lets the waits for the older delivery's settle run out.
func ackInDoubt(tracker *tracker, leases []queue.Lease, now time.Time) {
	tracker.admit(leases, now)
	tracker.admit(leases, now)
	tracker.expire(now.Add(leaseLength))
	tracker.match(leases[0].ID, queue.Ack, now)
	tracker.expire(now.Add(leaseLength))
}

func TestAnAckInDoubtOutlastsPruning(t *testing.T) {
	tracker, now := newTestTracker(), time.Now()
	ackInDoubt(tracker, delivery("a"), now)
	tracker.prune(nil, now.Add(time.Hour))
	found := tracker.match("a", queue.Bounce, now)
	if !found.undoesAck || found.draft == nil {
		t.Errorf("the failure cannot undo the ack: %+v", found)
	}
}

func TestCopiesAreCountedAndTheOldestGiveWay(t *testing.T) {
	const share = 40 << 20
	memory := budget.NewFairShare(share, share)
	tracker, now := newTracker(leaseLength, memory), time.Now()
	for _, id := range []string{"a", "b", "c"} {
		leases := delivery(id)
		leases[0].Payload.Bytes = strings.Repeat("1", maxCopyBytes/2-copyOverhead)
		ackInDoubt(tracker, leases, now)
	}
	if tracker.copies.has("a") || !tracker.copies.has("b") || memory.Left() != share-maxCopyBytes {
		t.Errorf("%d copies are counted as %d bytes", len(tracker.copies.byID), share-memory.Left())
	}
	tracker.close()
	if memory.Left() != share {
		t.Errorf("%d bytes are counted after the socket has closed", share-memory.Left())
	}
}
