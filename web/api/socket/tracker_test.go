package socket

import (
	"fmt"
	"testing"
	"time"

	"sluice/queue"
)

const leaseLength = 10 * time.Second

func delivery(id string) []queue.Lease {
	lease := queue.TrialLease("q", "c", "1")
	lease.ID = id
	return []queue.Lease{lease}
}

func TestAClientThatHasSettledAnOlderDeliveryIsWaitedForLonger(t *testing.T) {
	tracker, now := newTracker(leaseLength), time.Now()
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
	tracker, now := newTracker(leaseLength), time.Now()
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
	tracker, now := newTracker(leaseLength), time.Now()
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
