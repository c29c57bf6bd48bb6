package e2e_test

import (
	"sync/atomic"
	"testing"

	"sluice/test/rig"
)

func TestABusyKeyStaysInOrderAndDoesNotDelayAnother(t *testing.T) {
	rig.EachStore(t, func(t *testing.T, store rig.Store) {
		const backlog = 1000
		release := make(chan struct{})
		var running atomic.Int32
		gateway := rig.Start(t, store)
		receiver := rig.NewReceiver(t, func(push rig.Push) rig.Answer {
			if push.Key == "busy" {
				if running.Add(1) > 1 {
					t.Errorf("%s overlaps another message of its key", push.MessageID)
				}
				defer running.Add(-1)
				push.HoldUntil(release)
			}
			return rig.Answer{}
		})
		gateway.Put(targetPath, rig.JSON{"url": receiver.URL, "concurrency": 10})

		gateway.PublishMany(queue, backlog, func(i int) rig.JSON {
			return rig.JSON{"id": orderID(i), "key": "busy", "data": i}
		})
		busy := receiver.Take(1)
		gateway.Publish(queue, rig.JSON{"key": "quiet", "data": "me too"})
		// The busy key's first push is still open, so this one waited for none of its messages.
		if push := receiver.Next(); push.Key != "quiet" {
			t.Fatalf("the second push is %s, want the quiet key's message", push.MessageID)
		}

		close(release)
		for i, push := range append(busy, receiver.Take(backlog-1)...) {
			if push.MessageID != orderID(i) {
				t.Fatalf("the busy key's push %d is %s", i, push.MessageID)
			}
		}
		wantAllAcked(t, gateway, backlog+1)
	})
}

func TestAHungTargetWithADeepBacklogHoldsUpNoOtherQueue(t *testing.T) {
	rig.EachStore(t, func(t *testing.T, store rig.Store) {
		const backlog, hungSlots, total = 10_000, 200, 200
		gateway := rig.Start(t, store)
		// One host serves both, as one n8n would, so a limit shared by host would show too.
		receiver := rig.NewReceiver(t, func(push rig.Push) rig.Answer {
			if push.Queue == "hung" {
				push.HoldUntil(nil)
			}
			return rig.Answer{}
		})
		gateway.Put("/queues/hung/targets/shop", rig.JSON{
			"url": receiver.URL, "concurrency": hungSlots, "timeoutMs": 0,
		})
		gateway.PublishMany("hung", backlog+hungSlots, order)
		receiver.Take(hungSlots)

		gateway.Put(targetPath, rig.JSON{"url": receiver.URL})
		for i := range total {
			gateway.Publish(queue, order(i))
			if push := receiver.Next(); push.Queue != queue {
				t.Fatalf("the hung target got %s beyond its cap", push.MessageID)
			}
		}

		wantAllAcked(t, gateway, total)
		if q := gateway.Queue("hung"); q.Ready != backlog || q.Unacked != hungSlots || q.Waiting.Message == "" {
			t.Errorf("the hung queue is %+v, want %d unacked and %d waiting, with a reason", q, hungSlots, backlog)
		}
	})
}
