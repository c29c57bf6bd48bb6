package queue_test

import (
	"testing"
	"time"

	"sluice/queue"
)

func TestFlowControl(t *testing.T) {
	t.Parallel()
	behaviour(t, "a paused queue takes messages and gives none", func(q *fixture) {
		q.configure(func(s *queue.Settings) { s.Paused = true })
		h := q.subscribe(queue.Subscriber{ID: "s"})
		q.publish("a")
		h.got("")
		q.configure(func(s *queue.Settings) { s.Paused = false })
		h.got("a")
	})

	behaviour(t, "the queue's concurrency covers all consumers together", func(q *fixture) {
		q.configure(func(s *queue.Settings) { s.Concurrency = 3 })
		q.publish("a b c d e")
		h := q.subscribe(queue.Subscriber{ID: "s", Cap: 2})
		h.got("a b")
		q.settle(queue.Ack, q.take("c")...)
		q.take("d")
	})

	behaviour(t, "the rate holds in every window, and retries count against it", func(q *fixture) {
		q.retryEvery(0, 0)
		q.configure(func(s *queue.Settings) { s.Rate = &queue.Rate{Limit: 3, PerMs: 1000} })
		q.publish("a")
		q.settle(queue.Fail, q.take("a")...)
		q.advance(600 * time.Millisecond)
		q.publish("b c d e")
		q.take("a b")
		q.equal(q.stats().RateFreeAt, epoch+1001)
		q.advance(400 * time.Millisecond)
		q.take("")
		q.advance(time.Millisecond)
		q.take("c")
		q.advance(600 * time.Millisecond)
		q.take("d e")
	})

	behaviour(t, "removing the rate frees the queue at once", func(q *fixture) {
		q.configure(func(s *queue.Settings) { s.Rate = &queue.Rate{Limit: 1, PerMs: 3_600_000} })
		q.publish("a b c")
		q.take("a")
		q.configure(func(s *queue.Settings) { s.Rate = nil })
		q.take("b c")
	})

	behaviour(t, "a full queue refuses new messages, and still drains and takes upserts", func(q *fixture) {
		q.configure(func(s *queue.Settings) { s.MaxDepth = 2 })
		q.put(draft("a"), delayed("b", time.Hour))
		lease := q.take("a")[0]
		q.wantErr(second(q.Messages.Publish(q.ctx, q.name, draft("c"))), queue.ErrQueueFull)
		q.put(upsert(draft("b"), "2"))
		q.settle(queue.Bury, lease)
		q.publish("c")
	})

	behaviour(t, "an acked id counts as present for dedupeMs", func(q *fixture) {
		q.configure(func(s *queue.Settings) { s.DedupeMs = 60_000 })
		q.publish("a")
		q.settle(queue.Ack, q.take("a")...)
		q.advance(time.Minute - time.Millisecond)
		q.wantErr(second(q.Messages.Publish(q.ctx, q.name, draft("a"))), queue.ErrExists)
		q.advance(time.Millisecond)
		q.publish("a")
	})

	behaviour(t, "a draft's dedupe time runs from the publish, whatever becomes of the message", func(q *fixture) {
		event := draft("a")
		event.DedupeMs, event.Skip = 60_000, true
		q.put(event)
		q.ok(q.Messages.Delete(q.ctx, q.name, "a"))
		q.put(event)
		q.take("")
		q.advance(time.Minute)
		q.put(event)
		q.take("a")
	})
}

func TestHistory(t *testing.T) {
	t.Parallel()
	done := queue.Filter{State: queue.Done}
	finish := func(q *fixture, history queue.History, ids string) {
		q.configure(func(s *queue.Settings) { s.History = history })
		q.publish(ids)
		q.settle(queue.Ack, q.take(ids)...)
	}

	behaviour(t, "it keeps the last few, for a while", func(q *fixture) {
		finish(q, queue.History{Count: 2, AgeMs: 60_000, MaxBytes: 1 << 20}, "a b c")
		q.wantListed(done, "c b")
		q.advance(time.Minute)
		q.wantListed(done, "")
	})

	behaviour(t, "it is bounded in bytes", func(q *fixture) {
		finish(q, queue.History{Count: 100, AgeMs: 60_000, MaxBytes: 300}, "a b c")
		q.wantListed(done, "c")
	})

	behaviour(t, "messages done together are trimmed, paged, replayed and purged one by one", func(q *fixture) {
		q.configure(func(s *queue.Settings) { s.History.Count = 5 })
		q.publish("a b c d e f")
		h := q.subscribe(queue.Subscriber{ID: "s"})
		h.Stop()
		var together []queue.Settling
		for _, lease := range h.got("a b c d e f") {
			together = append(together, queue.Settling{MessageID: lease.ID, How: queue.Settlement{Verb: queue.Ack}})
		}
		h.SettleAll(q.ctx, together)
		q.wantListed(done, "f e d c b")

		_, _, err := q.Messages.Purge(q.ctx, q.name, queue.Filter{Text: "d"}, "")
		q.ok(err)
		_, _, err = q.Messages.ReplayAll(q.ctx, q.name, done, "")
		q.ok(err)
		q.equal(q.take("b c e f")[3].Payload.Bytes, `"f"`)
		kept, _, err := q.Messages.List(q.ctx, q.name, queue.Filter{State: queue.Done, Text: "e"}, 10, "")
		q.ok(err)
		q.equal([]any{kept[0].Payload.Bytes, q.stats().Done}, []any{`"e"`, 4})
	})

	behaviour(t, "it can be turned off", func(q *fixture) {
		finish(q, queue.History{}, "a")
		q.wantListed(done, "")
	})

	behaviour(t, "a done message can be read and replayed, and its record stays", func(q *fixture) {
		finish(q, q.Queues.DefaultSettings().History, "a b")
		m, err := q.Messages.Latest(q.ctx, q.name, "a")
		q.ok(err)
		q.equal([]any{m.Payload.Bytes, verdictsOf(m)}, []any{`"a"`, "ack"})
		q.ok(second(q.Messages.Replay(q.ctx, q.name, "a")))
		again := q.take("a")[0]
		q.equal([]any{again.Payload.Bytes, again.WebhookID() == m.WebhookID()}, []any{`"a"`, false})
		q.settle(queue.Ack, again)
		q.wantListed(done, "a b a")
		q.wantErr(second(q.Messages.Replay(q.ctx, q.name, "never")), queue.ErrNoMessage)
	})
}
