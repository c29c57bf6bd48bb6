package queue_test

import (
	"strings"
	"testing"
	"time"

	"sluice/queue"
)

func verdictsOf(m queue.Message) string {
	var verdicts []string
	for _, attempt := range m.Attempts() {
		verdicts = append(verdicts, attempt.Verdict)
	}
	return strings.Join(verdicts, " ")
}

func TestLeases(t *testing.T) {
	t.Parallel()
	behaviour(t, "an ack moves the message to the history, and repeating it is harmless", func(q *fixture) {
		q.publish("a")
		lease := q.take("a")[0]
		q.settle(queue.Ack, lease)
		q.wantErr(q.try(lease, queue.Ack), queue.ErrNoMessage)
		q.wantListed(queue.Filter{State: queue.Done}, "a")
		q.equal(q.stats().Acked, int64(1))
	})

	behaviour(t, "a stale holder cannot settle a newer lease", func(q *fixture) {
		q.publish("a")
		stale := q.take("a")[0]
		q.advance(30 * time.Second)
		fresh := q.take("a")[0]
		verbs := []queue.Verb{queue.Ack, queue.Fail, queue.Requeue, queue.Bury, queue.Extend, queue.Release}
		for _, verb := range verbs {
			q.wantErr(q.try(stale, verb), queue.ErrLeaseLost)
		}
		q.equal([]any{fresh.Deliveries, fresh.Spent, fresh.WebhookID()}, []any{2, 1, stale.WebhookID()})
		q.settle(queue.Ack, fresh)
	})

	behaviour(t, "an expired lease can be acked until the message is leased again or replaced", func(q *fixture) {
		q.publish("a b")
		leases := q.take("a b")
		q.advance(30 * time.Second)
		q.put(upsert(draft("b"), "2"))
		q.settle(queue.Ack, leases[0])
		q.wantErr(q.try(leases[1], queue.Ack), queue.ErrNotLeased)
		q.take("b")
	})

	behaviour(t, "failures wait by the policy, and the last leaves the message dead with its log", func(q *fixture) {
		q.configure(func(s *queue.Settings) { s.Retry.MaxAttempts, s.Retry.Jitter = 3, 0 })
		q.publish("a")
		for _, wait := range []time.Duration{5 * time.Second, 10 * time.Second} {
			q.settle(queue.Fail, q.take("a")...)
			q.advance(wait - time.Millisecond)
			q.take("")
			q.advance(time.Millisecond)
		}
		lease := q.take("a")[0]
		q.advance(time.Second)
		q.settleWith(lease, queue.Settlement{Verb: queue.Fail, Status: 500, Response: "boom"})
		q.advance(400 * 24 * time.Hour)
		m := q.message("a")
		q.equal(m.State, queue.Dead)
		q.equal(m.Attempts()[2], queue.Attempt{
			At: epoch + 15_000, ConsumerID: "worker", Verdict: "fail", Status: 500, DurationMs: 1000, Response: "boom",
		})
	})

	behaviour(t, "a message's own policy overrides the queue's, field by field", func(q *fixture) {
		q.retryEvery(time.Second, 10)
		once, slow := draft("once"), draft("slow")
		once.Retry = &queue.RetryOverride{MaxAttempts: new(1)}
		slow.Retry = &queue.RetryOverride{BaseMs: new(int64(9000))}
		q.put(once, slow)
		q.settle(queue.Fail, q.take("once slow")...)
		q.equal([]any{q.message("once").State, q.message("slow").AvailableAt}, []any{queue.Dead, epoch + 9000})
	})

	behaviour(t, "a requeue spends nothing, and new data gets a new webhook id", func(q *fixture) {
		q.retryEvery(0, 1)
		q.publish("a")
		first := q.take("a")[0]
		q.settleWith(first, queue.Settlement{Verb: queue.Requeue, Ms: 1000, NewData: "null"})
		q.wantErr(q.try(first, queue.Ack), queue.ErrNotLeased)
		q.advance(time.Second)
		again := q.take("a")[0]
		sameWebhookID := again.WebhookID() == first.WebhookID()
		q.equal([]any{again.Payload.Bytes, again.Spent, sameWebhookID}, []any{"null", 0, false})
	})

	behaviour(t, "a bounce returns at once, then by the policy, and never dies", func(q *fixture) {
		q.retryEvery(time.Second, 1)
		q.publish("a")
		q.settle(queue.Bounce, q.take("a")...)
		for range 3 {
			q.settle(queue.Bounce, q.take("a")...)
			q.take("")
			q.advance(time.Second)
		}
		q.wantDepths(depths{ready: 1})
	})

	behaviour(t, "extending moves the deadline, and zero removes it", func(q *fixture) {
		q.publish("a b c")
		leases := q.take("a b c")
		q.advance(20 * time.Second)
		q.settleWith(leases[0], queue.Settlement{Verb: queue.Extend, Ms: 20_000})
		q.settleWith(leases[1], queue.Settlement{Verb: queue.Extend, Ms: queue.UsualLength})
		q.settleWith(leases[2], queue.Settlement{Verb: queue.Extend})
		visibleAt := []int64{q.message("a").VisibleAt, q.message("b").VisibleAt, q.message("c").VisibleAt}
		q.equal(visibleAt, []int64{epoch + 40_000, epoch + 50_000, 0})
		q.advance(time.Minute)
		q.take("a b")
	})

	behaviour(t, "extending by the usual length gives a subscriber's lease no deadline", func(q *fixture) {
		q.publish("a")
		lease := q.subscribe(queue.Subscriber{ID: "socket", Cap: 1}).next()
		q.settleWith(lease, queue.Settlement{Verb: queue.Extend, Ms: queue.UsualLength})
		q.equal([]any{q.message("a").State, q.message("a").VisibleAt}, []any{queue.Unacked, int64(0)})
	})

	behaviour(t, "after an outage holders get time to renew before anything is reaped", func(q *fixture) {
		q.publish("a b")
		leases := q.take("a b")
		q.clock.Add(time.Hour.Milliseconds())
		q.take("")
		q.advance(4 * time.Second)
		q.settleWith(leases[0], queue.Settlement{Verb: queue.Extend, Ms: 60_000})
		q.advance(time.Second)
		q.take("b")
	})

	behaviour(t, "a dead message keeps its id until it is replayed, revived or deleted", func(q *fixture) {
		q.publish("a b c")
		leases := q.take("a b c")
		q.settle(queue.Bury, leases...)
		err := second(q.Messages.Publish(q.ctx, q.name, draft("a")))
		q.wantErr(err, queue.ErrExists)
		q.equal(strings.Contains(err.Error(), "dead"), true)

		q.ok(second(q.Messages.Replay(q.ctx, q.name, "a")))
		q.wantErr(second(q.Messages.Replay(q.ctx, q.name, "a")), queue.ErrExists)
		q.put(upsert(draft("b"), "2"))
		q.ok(q.Messages.Delete(q.ctx, q.name, "c"))
		replayed := q.take("a b")[0]
		sameWebhookID := replayed.WebhookID() == leases[0].WebhookID()
		q.equal([]any{replayed.Payload.Bytes, replayed.Deliveries, sameWebhookID}, []any{`"a"`, 1, false})
	})

	behaviour(t, "the log keeps the last 20 attempts, and the start of each answer", func(q *fixture) {
		q.retryEvery(0, 0)
		q.publish("a")
		for status := range 25 {
			failure := queue.Settlement{Verb: queue.Fail, Status: status, Response: strings.Repeat("x", 5000)}
			q.settleWith(q.take("a")[0], failure)
		}
		m := q.message("a")
		attempts := m.Attempts()
		q.equal([]int{len(attempts), attempts[0].Status, len(attempts[19].Response)}, []int{20, 5, 1024})
	})

	behaviour(t, "large messages are dealt a few at a time, and all arrive", func(q *fixture) {
		_, err := q.Queues.Declare(q.ctx, q.name)
		q.ok(err)
		h := q.subscribe(queue.Subscriber{ID: "s"})
		q.fill(20, "m%d", func(d *queue.Draft) { d.Payload.Bytes = strings.Repeat("7", 1<<20) })
		for range 20 {
			q.equal(len(h.next().Payload.Bytes), 1<<20)
		}
	})
}

func TestSubscribers(t *testing.T) {
	t.Parallel()
	behaviour(t, "a cap counts leases, and a settle by anyone refills the slot", func(q *fixture) {
		q.publish("a b c")
		h := q.subscribe(queue.Subscriber{ID: "s", Cap: 2})
		h.got("a b")
		byID := queue.LeaseID{Queue: q.name, MessageID: "b"}
		q.ok(second(q.Leases.Settle(q.ctx, byID, queue.Settlement{Verb: queue.Ack})))
		h.got("c")
		q.equal(q.stats().Consumers, []queue.Consumer{{ID: "s", Cap: 2, Held: 2}})
	})

	behaviour(t, "consumers take turns, one message at a time or in a burst", func(q *fixture) {
		q.ok(second(q.Queues.Declare(q.ctx, q.name)))
		one, two := q.subscribe(queue.Subscriber{ID: "one", Cap: 9}), q.subscribe(queue.Subscriber{ID: "two", Cap: 9})
		for _, id := range []string{"a", "b", "c"} {
			q.publish(id)
		}
		q.publish("d e f g")
		one.got("a c e g")
		two.got("b d f")
	})

	behaviour(t, "subscribers that share a cap do not keep a message from another", func(q *fixture) {
		q.ok(second(q.Queues.Declare(q.ctx, q.name)))
		q.subscribe(queue.Subscriber{ID: "shared", Cap: 1})
		q.subscribe(queue.Subscriber{ID: "shared", Cap: 1})
		other := q.subscribe(queue.Subscriber{ID: "other"})
		q.publish("a b")
		other.got("b")
	})

	behaviour(t, "a lease lost with its holder spends nothing, until that has happened too often", func(q *fixture) {
		q.retryEvery(0, 1)
		q.publish("a")
		for range 50 {
			q.wantDepths(depths{ready: 1})
			returned, err := q.subscribe(queue.Subscriber{ID: "s"}).Close(q.ctx, queue.Lose)
			q.ok(err)
			q.equal(returned, 1)
		}
		q.wantDepths(depths{dead: 1})
	})

	behaviour(t, "a dead gateway's leases come back within 15 s, and its subscribers are forgotten", func(q *fixture) {
		q.publish("a")
		q.subscribe(queue.Subscriber{ID: "s"}).Abandon()
		q.advance(15 * time.Second)
		m := q.message("a")
		q.equal([]any{m.State, m.Spent, verdictsOf(m), len(q.stats().Consumers)}, []any{queue.Ready, 0, "lost", 0})
	})

	behaviour(t, "a subscriber that reconnects keeps the leases that nobody else has taken", func(q *fixture) {
		q.publish("a b")
		old := q.subscribe(queue.Subscriber{ID: "s", Cap: 2})
		held := old.Held()
		old.Abandon()
		q.advance(15 * time.Second)
		taken := q.pull(1)[0]
		again := q.subscribe(queue.Subscriber{ID: "s", Cap: 2, Resume: held})
		again.got("")
		q.equal([]any{taken.ID, again.Held()}, []any{"a", held[1:]})
	})

	behaviour(t, "work does not begin on an old lease that has gone to another", func(q *fixture) {
		q.publish("a b")
		h := q.subscribe(queue.Subscriber{ID: "s"})
		leases := h.got("a b")
		h.Abandon()
		q.settle(queue.Release, leases[1])
		q.take("b")
		standing := []bool{h.Stands(q.ctx, queue.Aged(leases[0])), h.Stands(q.ctx, queue.Aged(leases[1]))}
		q.equal(standing, []bool{true, false})
	})

	behaviour(t, "a lease that was extended outlives its socket", func(q *fixture) {
		q.publish("a b")
		h := q.subscribe(queue.Subscriber{ID: "s"})
		q.settleWith(h.got("a b")[0], queue.Settlement{Verb: queue.Extend, Ms: 60_000})
		q.ok(second(h.Close(q.ctx, queue.Lose)))
		q.take("b")
	})

	behaviour(t, "deleting the queue ends its subscribers", func(q *fixture) {
		q.publish("a")
		h := q.subscribe(queue.Subscriber{ID: "s"})
		q.ok(q.Queues.Drop(q.ctx, q.name))
		q.wantErr(<-h.ended, queue.ErrNoQueue)
	})

	behaviour(t, "cancelling hands back one consumer's leases only", func(q *fixture) {
		q.publish("a b c")
		q.ok(second(q.Leases.Pull(q.ctx, q.name, queue.Pull{ConsumerID: "other", Count: 1})))
		q.take("b c")
		returned, err := q.Leases.Cancel(q.ctx, q.name, "worker")
		q.ok(err)
		q.equal(returned, 2)
		q.take("b c")
	})
}
