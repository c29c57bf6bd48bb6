package queue_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"sluice/queue"
)

func TestKeys(t *testing.T) {
	t.Parallel()
	behaviour(t, "one key runs one at a time, and keys take turns", func(q *fixture) {
		q.publish("a1@a a2@a a3@a b1@b b2@b free")
		q.settle(queue.Ack, q.take("a1 b1 free")...)
		q.settle(queue.Ack, q.take("a2 b2")...)
		q.take("a3")
	})

	behaviour(t, "a key that is the start of another is a different key", func(q *fixture) {
		q.publish("a1@a a2@a b1@ab b2@ab")
		q.settle(queue.Ack, q.take("a1 b1")[0])
		q.take("a2")
	})

	behaviour(t, "a busy key does not delay a quiet one", func(q *fixture) {
		q.fill(1000, "m%d@busy")
		q.publish("x@quiet")
		q.take("m0 x")
	})

	behaviour(t, "a message keeps its place through retry, requeue, expiry and upsert", func(q *fixture) {
		q.retryEvery(time.Second, 0)
		q.publish("a@k b@k c@k")
		q.settle(queue.Fail, q.take("a")...)
		q.take("")
		q.advance(time.Second)
		q.settle(queue.Requeue, q.take("a")...)
		q.take("a")
		q.advance(30 * time.Second)
		q.put(upsert(draft("a"), "1"), upsert(delayed("b@k", time.Second), "2"))
		q.settle(queue.Ack, q.take("a")...)
		q.take("")
		q.advance(time.Second)
		q.settle(queue.Ack, q.take("b")...)
		q.take("c")
	})

	behaviour(t, "death or deletion frees the key, and a replay joins the tail", func(q *fixture) {
		q.publish("a@k b@k c@k d@k")
		q.settle(queue.Bury, q.take("a")...)
		q.ok(q.Messages.Delete(q.ctx, q.name, "b"))
		q.ok(second(q.Messages.Replay(q.ctx, q.name, "a")))
		for _, id := range []string{"c", "d", "a"} {
			q.settle(queue.Ack, q.take(id)...)
		}
	})

	behaviour(t, "a delayed message joins its key when it falls due", func(q *fixture) {
		q.put(delayed("late@k", time.Second), draft("a@k"), draft("b@k"))
		first := q.take("a")
		q.advance(time.Second)
		q.publish("c@k")
		q.settle(queue.Ack, first...)
		for _, id := range []string{"b", "late", "c"} {
			q.settle(queue.Ack, q.take(id)...)
		}
	})

	behaviour(t, "a new message does not overtake due ones that a sweep has yet to reach", func(q *fixture) {
		q.fill(1200, "m%d@k", func(d *queue.Draft) { d.DelayMs = new(int64(1000)) })
		q.clock.Add(1000)
		q.publish("new@k")
		for q.stats().Delayed > 0 {
			continue // each call sweeps some more
		}
		listed := q.list(queue.Filter{Key: "k"}, 1000)
		q.equal([]string{listed[0].ID, listed[1199].ID, listed[1200].ID}, []string{"m0", "m1199", "new"})
	})

	behaviour(t, "an upsert with another key moves the message there", func(q *fixture) {
		q.publish("a@one b@one c@two")
		q.put(upsert(draft("a@two"), "1"))
		q.settle(queue.Ack, q.take("c b")...)
		q.take("a")
	})
}

func membersIn(lease queue.Lease) string {
	var members []string
	for _, member := range lease.Payload.Members() {
		members = append(members, fmt.Sprintf("%s=%.8s", member.MessageID, member.Payload.Bytes))
	}
	return strings.Join(members, " ")
}

func (q *fixture) debounce(keep string) {
	q.configure(func(s *queue.Settings) { s.Debounce = &queue.Debounce{QuietMs: 2000, MaxWaitMs: 5000, Keep: keep} })
}

// chat publishes each line after a pause, and checks that nothing leaves meanwhile.
func (q *fixture) chat(pause time.Duration, lines string) {
	q.t.Helper()
	for line := range strings.FieldsSeq(lines) {
		q.advance(pause)
		q.take("")
		q.publish(line)
	}
}

func TestDebounce(t *testing.T) {
	t.Parallel()
	behaviour(t, "lines half a second apart make one delivery, in order, once the key is quiet", func(q *fixture) {
		q.debounce("all")
		q.chat(500*time.Millisecond, "a@k b@k c@k")
		q.advance(1999 * time.Millisecond)
		q.take("")
		q.advance(time.Millisecond)
		merged := q.take("a")[0]
		q.equal(membersIn(merged), `a="a" b="b" c="c"`)
		q.settle(queue.Ack, merged)
		q.wantDepths(depths{})
	})

	behaviour(t, "a key that never goes quiet is flushed at the longest wait", func(q *fixture) {
		q.debounce("all")
		q.chat(1500*time.Millisecond, "a@k b@k c@k d@k")
		q.advance(499 * time.Millisecond)
		q.take("")
		q.advance(time.Millisecond)
		q.equal(membersIn(q.take("a")[0]), `a="a" b="b" c="c" d="d"`)
	})

	behaviour(t, "a line sent mid-run goes next, and a failed merged payload is retried whole", func(q *fixture) {
		q.debounce("all")
		q.retryEvery(time.Second, 0)
		q.publish("a@k b@k")
		q.advance(2 * time.Second)
		first := q.take("a")[0]
		q.publish("c@k")
		q.settle(queue.Fail, first)
		q.advance(3 * time.Second)
		retried := q.take("a")[0]
		q.equal([]any{retried.Payload, retried.WebhookID()}, []any{first.Payload, first.WebhookID()})
		q.settle(queue.Ack, retried)
		q.equal(membersIn(q.take("c")[0]), `c="c"`)
	})

	behaviour(t, "keys are debounced apart, and messages without one together", func(q *fixture) {
		q.debounce("all")
		q.publish("a x@k b")
		q.advance(time.Second)
		q.publish("y@k")
		q.advance(time.Second)
		q.equal(membersIn(q.take("a")[0]), `a="a" b="b"`)
		q.advance(time.Second)
		q.equal(membersIn(q.take("x")[0]), `x="x" y="y"`)
	})

	behaviour(t, "a merged payload is split at the size limit", func(q *fixture) {
		q.debounce("all")
		q.configure(func(s *queue.Settings) { s.MaxMessageBytes = len(`["a","b"]`) })
		q.publish("a@k b@k c@k")
		q.advance(2 * time.Second)
		first := q.take("a")[0]
		q.settle(queue.Ack, first)
		q.equal([]string{membersIn(first), membersIn(q.take("c")[0])}, []string{`a="a" b="b"`, `c="c"`})
	})

	behaviour(t, "keeping the last delivers the newest, by the first one's longest wait", func(q *fixture) {
		q.debounce("last")
		q.chat(1500*time.Millisecond, "a@k b@k c@k d@k")
		q.advance(500 * time.Millisecond)
		q.equal(q.take("d")[0].Payload, queue.Payload{Bytes: `"d"`})
		q.publish("e@k f@k")
		q.wantDepths(depths{ready: 1, unacked: 1})
		superseded := q.list(queue.Filter{State: queue.Done}, 10)
		q.equal([]string{idsOf(superseded), verdictsOf(superseded[0])}, []string{"e c b a", "superseded"})
	})

	behaviour(t, "running a debounced message now flushes its key", func(q *fixture) {
		q.debounce("all")
		q.publish("a@k b@k")
		q.ok(second(q.Messages.Retime(q.ctx, q.name, "a", queue.Retiming{})))
		q.equal(membersIn(q.take("a")[0]), `a="a" b="b"`)
	})

	behaviour(t, "a replayed merged payload is delivered as it was, apart from newer lines", func(q *fixture) {
		q.debounce("all")
		q.publish("a@k b@k")
		q.advance(2 * time.Second)
		q.settle(queue.Bury, q.take("a")...)
		q.publish("c@k")
		q.ok(second(q.Messages.Replay(q.ctx, q.name, "a")))
		q.advance(2 * time.Second)
		newer := q.take("c")[0]
		q.settle(queue.Ack, newer)
		q.equal([]string{membersIn(newer), membersIn(q.take("a")[0])}, []string{`c="c"`, `a="a" b="b"`})
	})

	behaviour(t, "turning debounce off strands nothing", func(q *fixture) {
		q.debounce("all")
		q.publish("a b")
		q.configure(func(s *queue.Settings) { s.Debounce = nil })
		q.advance(2 * time.Second)
		q.settle(queue.Ack, q.take("a")...)
		q.equal(q.take("b")[0].Payload.Bytes, `"b"`)
	})
}
