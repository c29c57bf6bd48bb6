package api_test

import (
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"sluice/test/rig"
)

func TestARateHoldsAcrossTwoGatewaysAndCountsRetries(t *testing.T) {
	t.Parallel()
	one := rig.Start(t, rig.Redis)
	two := one.Peer()
	receiver := rig.NewReceiver(t, func(p rig.Push) rig.Answer {
		if p.DeliveryCount == 1 && strings.HasSuffix(p.MessageID, "0") {
			return rig.Answer{Status: 500}
		}
		return rig.Answer{}
	})
	one.Patch("/queues/q", JSON{"rate": JSON{"limit": 10, "perMs": 1000}, "retry": JSON{"baseMs": 0}})
	two.Put("/queues/q/targets/hook", JSON{"url": receiver.URL, "concurrency": 50})
	for i := range 100 {
		[]*rig.Gateway{one, two}[i%2].Publish("q", JSON{"id": strconv.Itoa(i), "data": i})
	}
	one.AwaitDrained("q")

	var leasedAt []int64
	done := rig.As[struct {
		Messages []struct{ Attempts []struct{ At int64 } }
	}](two.Get("/queues/q/messages?state=done&limit=1000"))
	for _, m := range done.Messages {
		for _, attempt := range m.Attempts {
			leasedAt = append(leasedAt, attempt.At)
		}
	}
	slices.Sort(leasedAt)
	if len(leasedAt) < 110 {
		t.Fatalf("%d leases, want 100 and 10 retries", len(leasedAt))
	}
	for i := 10; i < len(leasedAt); i++ {
		if window := leasedAt[i] - leasedAt[i-10]; window <= 1000 {
			t.Errorf("11 leases within %d ms", window)
		}
	}
	t.Logf("%d leases took %d ms", len(leasedAt), leasedAt[len(leasedAt)-1]-leasedAt[0])
}

func TestEachRunOfAScheduleFiresOnceThoughAGatewayCrashes(t *testing.T) {
	t.Parallel()
	one := rig.Start(t, rig.Redis, rig.ShortLease)
	two := one.Peer()
	start := time.Now().UnixMilli()
	one.Put("/queues/q/schedules/tick", JSON{"every": "PT0.2S", "startAt": start, "overlap": "allow"})
	// An ack frees the id, so a second firing would be stored and counted.
	receiver := rig.NewReceiver(t, rig.Accept)
	one.Put("/queues/q/targets/hook", JSON{"url": receiver.URL, "concurrency": 10})

	receiver.Take(4)
	one.Kill()
	receiver.Take(4)
	one.Restart()
	two.Kill()
	receiver.Take(4)
	one.Delete("/queues/q/schedules/tick")
	q := one.AwaitDrained("q")

	runs := map[int64]bool{}
	for _, push := range receiver.Pushes() {
		at, _ := strconv.ParseInt(strings.TrimPrefix(push.MessageID, "tick@"), 10, 64)
		runs[at] = true
		if (at-start)%200 != 0 {
			t.Errorf("run %s is off the grid", push.MessageID)
		}
	}
	if len(runs) != q.Published {
		t.Errorf("%d runs made %d messages", len(runs), q.Published)
	}
}

func TestAnEventSurvivesACrash(t *testing.T) {
	rig.EachStore(t, func(t *testing.T, store rig.Store) {
		gateway := rig.Start(t, store)
		// While the alerts are full, the event can only be in the outbox.
		gateway.Patch("/queues/alerts", JSON{"maxDepth": 1})
		gateway.Publish("alerts", JSON{"id": "filler", "data": 0})
		gateway.Patch("/queues/q", JSON{"notify": "alerts"})
		gateway.Put("/queues/q/targets/hook",
			JSON{"url": rig.NewReceiver(t, answering(200, "", "Sluice-Action", "dead")).URL})
		gateway.Publish("q", JSON{"data": 1})
		gateway.AwaitDrained("q")

		gateway.Kill()
		gateway.Restart()
		gateway.Delete("/queues/alerts/messages/filler")
		gateway.AwaitQueue("alerts", "the event", func(q rig.Queue) bool { return q.Ready == 1 && q.Published == 2 })
	})
}
