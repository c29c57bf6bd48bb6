package queue_test

import (
	"fmt"
	"sync/atomic"
	"testing"
	"time"

	"sluice/queue"
	"sluice/test/storetest"
)

// oneOfEach leaves a message in every state, a second apart.
func (q *fixture) oneOfEach() {
	q.publish("done@k")
	q.settle(queue.Ack, q.take("done")...)
	q.advance(time.Second)
	q.publish("dead")
	q.settle(queue.Bury, q.take("dead")...)
	q.advance(time.Second)
	q.publish("running@k")
	q.take("running")
	q.advance(time.Second)
	q.put(draft("behind@k"), draft("ready"), delayed("later@k", time.Hour), delayed("soon", time.Minute))
}

func TestSearch(t *testing.T) {
	t.Parallel()
	behaviour(t, "messages are found by state, key, time and text, and no lease is taken", func(q *fixture) {
		q.oneOfEach()
		q.wantListed(queue.Filter{}, "running ready behind soon later dead done")
		q.wantListed(queue.Filter{State: "Ready"}, "ready behind")
		q.wantListed(queue.Filter{Key: "k"}, "running behind later done")
		q.wantListed(queue.Filter{From: epoch + 1000, To: epoch + 2000}, "running dead")
		q.wantListed(queue.Filter{State: queue.Delayed, From: epoch + 120_000}, "later")
		q.wantListed(queue.Filter{Text: "EA"}, "ready dead")
		q.wantDepths(depths{ready: 2, delayed: 2, unacked: 1, dead: 1})
	})

	behaviour(t, "text is found however JSON has escaped it", func(q *fixture) {
		q.put(upsert(draft("plain"), `"Café \"x\""`), upsert(draft("escaped"), `"caf\u00E9 \"x\""`), draft("other"))
		q.wantListed(queue.Filter{Text: `CAFÉ "x"`}, "plain escaped")
	})

	behaviour(t, "a cursor neither skips nor repeats while messages come and go", func(q *fixture) {
		q.publish("a b c d e")
		page, cursor, err := q.Messages.List(q.ctx, q.name, queue.Filter{State: queue.Ready}, 2, "")
		q.ok(err)
		q.equal(idsOf(page), "a b")
		q.pull(2)
		q.publish("f")
		page, cursor, err = q.Messages.List(q.ctx, q.name, queue.Filter{State: queue.Ready}, 4, cursor)
		q.ok(err)
		q.equal([]string{idsOf(page), cursor}, []string{"c d e f", ""})
	})

	behaviour(t, "extending a lease does not move it between pages", func(q *fixture) {
		q.publish("a b c")
		leases := q.take("a b c")
		running := queue.Filter{State: queue.Unacked}
		_, cursor, err := q.Messages.List(q.ctx, q.name, running, 1, "")
		q.ok(err)
		q.settleWith(leases[0], queue.Settlement{Verb: queue.Extend, Ms: 99_000})
		page, _, err := q.Messages.List(q.ctx, q.name, running, 9, cursor)
		q.ok(err)
		q.equal(idsOf(page), "b c")
	})

	behaviour(t, "one call does bounded work, and its cursor leads to the rest", func(q *fixture) {
		q.fill(21_000, "m%d")
		needle := queue.Filter{Text: "m20999"}
		page, cursor, err := q.Messages.List(q.ctx, q.name, needle, 10, "")
		q.ok(err)
		q.equal([]any{len(page), cursor != ""}, []any{0, true})
		page, _, err = q.Messages.List(q.ctx, q.name, needle, 10, cursor)
		q.ok(err)
		q.equal(idsOf(page), "m20999")
	})

	behaviour(t, "a cursor from nowhere is refused", func(q *fixture) {
		q.publish("a")
		_, _, err := q.Messages.List(q.ctx, q.name, queue.Filter{}, 1, "nonsense")
		q.wantInvalid(err, "cursor")
	})

	behaviour(t, "a walk meets every message, however they move meanwhile", func(q *fixture) {
		q.fill(1500, "m%d")
		met := map[string]bool{}
		q.ok(q.Backups.Export(q.ctx, q.name, func(m queue.Message) error {
			met[m.ID] = m.Payload.Bytes == `"`+m.ID+`"`
			if len(met)%100 == 0 {
				q.settle(queue.Requeue, q.pull(5)...)
			}
			return nil
		}))
		for i := range 1500 {
			q.equal(met[fmt.Sprint("m", i)], true)
		}
	})
}

func TestBulkChanges(t *testing.T) {
	t.Parallel()
	change := func(q *fixture, bulk queue.BulkChange, filter queue.Filter, want int) {
		q.t.Helper()
		count, cursor, err := bulk(q.ctx, q.name, filter, "")
		q.ok(err)
		q.equal([]any{count, cursor}, []any{want, ""})
	}

	behaviour(t, "a purge takes what matches, and never what is running", func(q *fixture) {
		q.oneOfEach()
		change(q, q.Messages.Purge, queue.Filter{State: queue.Delayed, Key: "k"}, 1)
		change(q, q.Messages.Purge, queue.Filter{}, 5)
		q.wantListed(queue.Filter{}, "running")
	})

	behaviour(t, "a purge empties a long line, though deleting its head promotes the next", func(q *fixture) {
		q.fill(1200, "m%d@k")
		change(q, q.Messages.Purge, queue.Filter{Key: "k"}, 1200)
		q.wantDepths(depths{})
	})

	behaviour(t, "a replay keeps each key's order, and takes done messages only if asked", func(q *fixture) {
		q.publish("z@k y@k x@k")
		q.settle(queue.Bury, q.take("z")...)
		q.settle(queue.Bury, q.take("y")...)
		q.settle(queue.Ack, q.take("x")...)
		change(q, q.Messages.ReplayAll, queue.Filter{}, 2)
		change(q, q.Messages.ReplayAll, queue.Filter{State: queue.Done}, 1)
		q.wantListed(queue.Filter{State: queue.Ready}, "z y x")
	})
}

// Every queue with work gets a call in each round, so no other waits for the whole replay.
func TestOneCallReplaysTenThousandDeadMessagesOverManyRounds(t *testing.T) {
	storetest.Each(t, func(t *testing.T, store storetest.Store) {
		const total = 10_000
		q := newFixture(t, store)
		q.fill(total, "m%d", func(d *queue.Draft) { d.Origin = &queue.Origin{Dead: true} })

		var midway atomic.Int64
		replayer := store.Broker(t, queue.Config{Now: q.Now, Observe: func(time.Duration, error) {
			if stats, err := q.Queues.Stats(q.ctx, q.name); err == nil && stats.Dead > 0 && stats.Dead < total {
				midway.Add(1)
			}
		}})
		count, cursor, err := replayer.Messages.ReplayAll(q.ctx, q.name, queue.Filter{}, "")
		q.ok(err)
		q.equal([]any{count, cursor, midway.Load() >= total/queue.MaxBatch-1}, []any{total, "", true})
	})
}
