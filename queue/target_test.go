package queue_test

import (
	"testing"
	"time"

	"github.com/go-json-experiment/json"

	"sluice/queue"
)

func (q *fixture) target() queue.Target {
	q.t.Helper()
	stats := q.stats()
	t, err := stats.Target("hook")
	q.ok(err)
	return t
}

// pusher saves the target, and takes its leases as the dispatcher would.
func (q *fixture) pusher(limit int) *holder {
	q.t.Helper()
	q.ok(q.Targets.Edit(q.ctx, q.name, "hook", func(t *queue.Target) error {
		t.Spec, t.Cap = "{}", limit
		return nil
	}))
	return q.subscribe(queue.Subscriber{Target: new(q.target())})
}

// answer settles each of these, which must come one at a time.
func (h *holder) answer(verb queue.Verb, ids ...string) {
	h.q.t.Helper()
	for _, id := range ids {
		lease := h.got(id)[0]
		h.q.clock.Add(1)
		h.q.settle(verb, lease)
	}
}

// leave settles in a way that keeps the lease, which the holder must then stop renewing:
// its renewals run on the real clock, and would move the deadline.
func (h *holder) leave(lease queue.Lease, verb queue.Verb, length time.Duration) {
	h.q.t.Helper()
	h.q.ok(second(h.Settle(h.q.ctx, lease.LeaseID(), queue.Settlement{Verb: verb, Ms: length.Milliseconds()})))
}

func TestTargetHealth(t *testing.T) {
	t.Parallel()
	behaviour(t, "an outage spends nothing: probes go one at a time, in turn, ever more slowly", func(q *fixture) {
		q.retryEvery(0, 1)
		h := q.pusher(3)
		q.publish("a b c")
		q.configure(func(s *queue.Settings) { s.Paused = true })
		q.settle(queue.NotReached, h.got("a b c")...)
		q.configure(func(s *queue.Settings) { s.Paused = false })
		q.equal(q.target().State, queue.TargetDown)

		for i, wait := range []int{1, 2, 4, 8, 16, 30, 30} {
			q.advance(time.Duration(wait)*time.Second - time.Millisecond)
			h.got("")
			q.advance(time.Millisecond)
			h.answer(queue.NotReached, []string{"a", "b", "c"}[i%3])
		}
		q.advance(30 * time.Second)
		h.answer(queue.Ack, "b")
		rest := h.got("c a")
		q.equal([]any{q.target().State, rest[0].Deliveries, rest[0].Spent}, []any{queue.TargetActive, 1, 0})
	})

	behaviour(t, "a lone bad message waits, is named, and does not hold up the next", func(q *fixture) {
		q.retryEvery(0, 1)
		h := q.pusher(1)
		q.publish("bad")
		h.answer(queue.NotReached, "bad", "bad", "bad")
		h.got("")
		q.equal(q.target().Suspect, "bad")

		q.publish("good")
		h.answer(queue.Ack, "good")
		h.answer(queue.NotReached, "bad")
		q.wantDepths(depths{dead: 1})
	})

	behaviour(t, "a push that began before the outage puts no blame on those that missed", func(q *fixture) {
		q.retryEvery(0, 1)
		h := q.pusher(2)
		q.publish("slow a")
		leases := h.got("slow a")
		q.advance(time.Second)
		q.settle(queue.NotReached, leases[1])
		q.settle(queue.Ack, leases[0])
		h.answer(queue.NotReached, "a")
		q.equal(q.stats().Dead, 0)
	})

	behaviour(t, "a throttle holds the whole target", func(q *fixture) {
		h := q.pusher(1)
		q.publish("a b")
		q.settleWith(h.got("a")[0], queue.Settlement{Verb: queue.Throttle, Ms: 60_000})
		q.advance(time.Minute - time.Millisecond)
		h.got("")
		q.equal(q.target().State, queue.TargetThrottled)
		q.advance(time.Millisecond)
		h.answer(queue.Throttle, "b")
		q.equal([]any{q.target().HoldUntil, q.message("b").Spent}, []any{q.now() + 1000, 0})
	})

	behaviour(t, "a gone target keeps its messages; an edit revives it and outdates its pusher", func(q *fixture) {
		old := q.pusher(1)
		q.publish("a")
		old.answer(queue.Gone, "a")
		q.advance(24 * time.Hour)
		q.equal(q.target().State, queue.TargetGone)
		q.pusher(1).got("a")
		old.got("")
	})

	behaviour(t, "later acks that never come mark the target down, until one does", func(q *fixture) {
		h := q.pusher(3)
		q.publish("a b c")
		for _, lease := range h.got("a b c") {
			h.leave(lease, queue.Later, time.Minute)
		}
		q.advance(61 * time.Second)
		probe := h.got("a")[0]
		h.leave(probe, queue.Later, time.Minute)
		h.got("")
		q.equal([]any{q.target().State, q.target().Unsettled}, []any{queue.TargetDown, true})
		q.settle(queue.Ack, probe)
		h.got("b c")
	})

	behaviour(t, "an unanswered push keeps its slot until leaseMs from its start, and then fails", func(q *fixture) {
		q.retryEvery(time.Hour, 0)
		h := q.pusher(1)
		q.publish("a b")
		lease := h.got("a")[0]
		q.advance(5 * time.Second)
		h.leave(lease, queue.Timeout, 20*time.Second)
		q.advance(15*time.Second - time.Millisecond)
		h.got("")
		q.advance(time.Millisecond)
		h.got("b")
		m := q.message("a")
		q.equal([]any{m.Spent, m.AvailableAt}, []any{1, q.now() + 3_600_000})
	})

	behaviour(t, "a target that is deleted and made again still counts its old leases", func(q *fixture) {
		q.publish("a b")
		held := q.pusher(1).got("a")
		q.ok(q.Targets.Delete(q.ctx, q.name, "hook"))
		h := q.pusher(1)
		h.got("")
		q.settle(queue.Ack, held...)
		h.got("b")
	})

	behaviour(t, "a target's own rate holds for it alone, and goes with it", func(q *fixture) {
		for range 2 {
			q.ok(q.Targets.Edit(q.ctx, q.name, "hook", func(t *queue.Target) error {
				t.Spec, t.Rate = "{}", &queue.Rate{Limit: 2, PerMs: 1000}
				return nil
			}))
			h := q.subscribe(queue.Subscriber{Target: new(q.target())})
			q.publish("a b c d")
			q.settle(queue.Ack, h.got("a b")...)
			q.settle(queue.Ack, q.pull(1)...)
			q.equal(q.target().RateFreeAt, q.now()+1001)
			q.advance(1001 * time.Millisecond)
			q.settle(queue.Ack, h.got("d")...)
			q.ok(q.Targets.Delete(q.ctx, q.name, "hook"))
		}
	})

	behaviour(t, "a puller cannot take a target's name", func(q *fixture) {
		q.pusher(1).Stop()
		q.publish("a")
		q.wantErr(second(q.Leases.Pull(q.ctx, q.name, queue.Pull{ConsumerID: "hook", Count: 1})), queue.ErrNameTaken)
	})
}

func (q *fixture) awaitEvent() (queue.Lease, queue.Event) {
	q.t.Helper()
	lease := q.await()
	var event queue.Event
	q.ok(json.Unmarshal([]byte(lease.Payload.Bytes), &event))
	return lease, event
}

func (q *fixture) notifying(other string) *fixture {
	q.configure(func(s *queue.Settings) { s.Notify = other })
	q.ok(second(q.Queues.Declare(q.ctx, other)))
	return q.named(other)
}

func TestNotify(t *testing.T) {
	t.Parallel()
	behaviour(t, "a death becomes a message in another queue", func(q *fixture) {
		alerts := q.notifying("alerts")
		q.publish("a@k")
		q.settleWith(q.take("a")[0], queue.Settlement{Verb: queue.Bury, Response: "bad address"})
		_, event := alerts.awaitEvent()
		q.equal(event, queue.Event{
			Type: "message.dead", At: epoch, Queue: q.name, MessageID: "a", Key: "k", Reason: "bad address",
		})
	})

	behaviour(t, "the reason for a death has the answer's status, even if that was all", func(q *fixture) {
		alerts := q.notifying("alerts")
		q.publish("a")
		q.settleWith(q.take("a")[0], queue.Settlement{Verb: queue.Bury, Status: 500})
		_, event := alerts.awaitEvent()
		q.equal(event.Reason, "HTTP 500")
	})

	behaviour(t, "a target's going down, coming back and going are each told once, in order", func(q *fixture) {
		alerts, h := q.notifying("alerts"), q.pusher(1)
		q.publish("a b")
		h.answer(queue.NotReached, "a", "b", "a")
		q.advance(time.Second)
		h.answer(queue.NotReached, "b")
		q.advance(2 * time.Second)
		h.answer(queue.Ack, "a")
		h.answer(queue.Gone, "b")
		for _, want := range []string{"target.down", "target.recovered", "target.gone"} {
			_, event := alerts.awaitEvent()
			q.equal([]string{event.Type, event.Target}, []string{want, "hook"})
		}
		q.equal(alerts.stats().Published, int64(3))
	})

	behaviour(t, "an event waits for room in its queue", func(q *fixture) {
		alerts := q.notifying("alerts")
		alerts.configure(func(s *queue.Settings) { s.MaxDepth = 1 })
		alerts.publish("filler")
		q.publish("a")
		q.settle(queue.Bury, q.take("a")...)
		alerts.settle(queue.Ack, alerts.take("filler")...)
		q.advance(time.Second)
		_, event := alerts.awaitEvent()
		q.equal(event.MessageID, "a")
	})

	behaviour(t, "two queues that notify each other cannot flood", func(q *fixture) {
		other := q.notifying("other")
		other.notifying(q.name)
		q.publish("a")
		q.settle(queue.Bury, q.take("a")...)
		alert, _ := other.awaitEvent()
		other.settle(queue.Bury, alert)

		other.publish("marker")
		other.settle(queue.Bury, other.take("marker")...)
		_, event := q.awaitEvent()
		q.equal(event.MessageID, "marker")
	})
}
