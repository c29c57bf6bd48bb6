package ui

import (
	"sync/atomic"
	"testing"
	"time"

	"sluice/dispatch"
	"sluice/queue"
	"sluice/queue/budget"
	"sluice/test/storetest"
	"sluice/web/api"
)

func TestHealthFollowsAQueueThroughFailureAndRecovery(t *testing.T) {
	var clock atomic.Int64
	clock.Store(time.Now().UnixMilli())
	now := func() time.Time { return time.UnixMilli(clock.Load()) }
	broker := storetest.Embedded(t).Broker(t, queue.Config{Now: now})
	u := &UI{API: api.New(api.Config{Broker: broker, Dispatcher: &dispatch.Dispatcher{}, Budget: budget.New(0)})}
	ctx := t.Context()

	must := func(_ any, err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	run := func(verb queue.Verb) {
		t.Helper()
		leases, err := broker.Leases.Pull(ctx, "q", queue.Pull{ConsumerID: "c", Count: 1})
		if len(leases) != 1 {
			t.Fatalf("pulled %d messages: %v", len(leases), err)
		}
		must(broker.Leases.Settle(ctx, leases[0].LeaseID(), queue.Settlement{Verb: verb}))
	}
	want := func(word, fix string, attention bool) {
		t.Helper()
		stats, err := broker.Queues.Stats(ctx, "q")
		h := u.healthOf(&stats)
		if err != nil || h.Word != word || h.Fix.Label != fix || h.needsAttention() != attention {
			t.Fatalf("the health is %+v (%v), want %s with %q", h, err, word, fix)
		}
	}

	must(broker.Queues.Declare(ctx, "q"))
	want("Idle", "", false)
	must(broker.Messages.Publish(ctx, "q", queue.Draft{ID: "m", Payload: queue.Payload{Bytes: "1"}}))
	want("Stuck", "Add target", true)
	run(queue.Fail)
	want("Failing", "See why", true)
	must(broker.Messages.Retime(ctx, "q", "m", queue.Retiming{}))
	run(queue.Bury)
	want("Undelivered", "See why", true)
	must(broker.Messages.Replay(ctx, "q", "m"))
	run(queue.Ack)
	want("Flowing", "", false)

	// One failure among successes is no trouble.
	must(broker.Messages.Publish(ctx, "q", queue.Draft{ID: "n", Payload: queue.Payload{Bytes: "1"}}))
	clock.Add(queue.Recent.PeriodMs)
	run(queue.Fail)
	want("Flowing", "", false)

	must(broker.Messages.Retime(ctx, "q", "n", queue.Retiming{DelayMs: 3_600_000}))
	clock.Add(20 * 60_000)
	want("Waiting", "", false)
}
