package rsmq_test

import (
	"fmt"
	"testing"

	"sluice/test/rig"
)

func TestTenThousandMessagesArriveOnceThoughTheFollowerIsKilled(t *testing.T) {
	rig.EachStore(t, func(t *testing.T, store rig.Store) {
		const total, burst = 10_000, 100
		gateway, source, receiver := rig.Start(t, store), newSource(t), rig.NewReceiver(t, rig.Accept)
		gateway.Put("/queues/jobs/targets/shop", rig.JSON{"url": receiver.URL, "concurrency": 100})
		rsmq := source.library("rsmq")
		rsmq.create("jobs")
		stall := newStall(t, gateway, 5)
		follower := source.startImport(stall.URL, "rsmq --follow")
		awaitLine(t, follower, `"msg":"following"`)

		delayOf := func(i int) int { return max(0, i%20-17) } // one in ten waits 1 or 2 s
		numbers, killed := map[string]int{}, false
		for first := 0; first < total; first += burst {
			each := make([]rig.JSON, burst)
			for i := range each {
				each[i] = rig.JSON{"qname": "jobs", "message": fmt.Sprint(first + i), "delay": delayOf(first + i)}
			}
			for i, id := range callEach[string](rsmq, "sendMessage", each) {
				numbers[id] = first + i
			}
			if !killed && (stall.isReached() || first == total/2) {
				stall.await(t)
				follower.Kill()
				follower, killed = source.startImport(gateway.URL, "rsmq --follow"), true
			}
		}

		for _, push := range receiver.Take(total) {
			i, expected := numbers[push.MessageID]
			if !expected || string(push.Data) != fmt.Sprintf(`"%d"`, i) {
				t.Fatalf("this push is a repeat, or was never sent: %s", push.Body)
			}
			if early := sentAt(push.MessageID) + int64(1000*delayOf(i)) - push.At.UnixMilli(); early > 0 {
				t.Fatalf("message %d came %d ms early", i, early)
			}
			delete(numbers, push.MessageID)
		}
		if code, err := follower.Stop(); code != 0 || err != nil {
			t.Errorf("the follower ended with %d, %v", code, err)
		}
		if q := gateway.AwaitDrained("jobs"); q.Published != total || rsmq.depth("jobs") != 0 {
			t.Errorf("the queue is %+v, and the source has %d", q, rsmq.depth("jobs"))
		}
	})
}

func TestAFollowerSharesAQueueWithRSMQsOwnClients(t *testing.T) {
	t.Parallel()
	gateway, source := rig.Start(t, rig.Embedded), newSource(t)
	rsmq := source.library("rsmq")
	stall := newStall(t, gateway, 1)
	awaitLine(t, source.startImport(stall.URL, "rsmq --follow"), "watching RSMQ")

	rsmq.create("made-later")
	reminder := rsmq.send("made-later", "cancel me", 900)
	rsmq.send("made-later", "now", 0)
	stall.await(t)

	if got := rsmq.receive("made-later", 900); len(got) > 0 {
		t.Errorf("a consumer also got the message that is being moved: %v", got)
	}
	if call[int](rsmq, "deleteMessage", rig.JSON{"qname": "made-later", "id": reminder}) != 1 ||
		gateway.Queue("made-later").Published != 1 {
		t.Error("a sender could not cancel its delayed message")
	}
}

func TestAFollowerOutlastsOutagesOnEitherSide(t *testing.T) {
	t.Parallel()
	gateway, source := rig.Start(t, rig.Embedded), newSource(t)
	rsmq := source.library("rsmq")
	rsmq.create("jobs")
	follower := source.startImport(gateway.URL, "rsmq --follow")
	awaitLine(t, follower, `"msg":"following"`)

	gateway.Kill()
	rsmq.send("jobs", "while the gateway is down", 0)
	awaitLine(t, follower, "no answer from the gateway")
	gateway.Restart()
	gateway.AwaitQueue("jobs", "the first message", func(q rig.Queue) bool { return q.Ready == 1 })

	source.server.Kill()
	awaitLine(t, follower, "from the source's Redis")
	source.server.Restart()
	source.library("rsmq").send("jobs", "after Redis has lost its scripts", 0)
	gateway.AwaitQueue("jobs", "the second message", func(q rig.Queue) bool { return q.Ready == 2 })
}
