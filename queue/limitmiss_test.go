package queue_test

import (
	"strings"
	"testing"
	"time"

	"sluice/queue"
)

// A greedy consumer ends its runs each second, and at once takes all the places that it can.
type greedy struct {
	q       *fixture
	running []queue.Lease
}

func newGreedy(q *fixture, change ...func(*queue.Draft)) *greedy {
	q.fill(200, "g%d", change...)
	return &greedy{q: q, running: q.pull(10)}
}

// workFor counts the runs that it begins in that many seconds.
func (g *greedy) workFor(seconds int) (runs int) {
	for range seconds {
		g.q.advance(time.Second)
		g.q.settle(queue.Ack, g.running...)
		g.running = g.q.pull(10)
		runs += len(g.running)
	}
	return runs
}

func TestAQueueThatMissesItsPlace(t *testing.T) {
	t.Parallel()
	underLimits(t, "a consumer that polls is served by its third poll, and keeps one place idle", func(q *fixture) {
		q.saveLimit("api", atOnce(3, 0))
		other, polled := newGreedy(q.under("busy", "api")), q.under("polled", "api")
		polled.publish("p1 p2")
		polled.take("")
		other.workFor(10)
		polled.take("")
		q.equal(other.workFor(10), 20)
		polled.take("p1")
	})

	underLimits(t, "a place is kept for long only once for a consumer that has then gone", func(q *fixture) {
		q.saveLimit("api", atOnce(1, 0))
		other, polled := newGreedy(q.under("busy", "api")), q.under("polled", "api")
		polled.publish("p")
		for range 2 {
			polled.take("")
			other.workFor(10)
		}
		other.workFor(10)
		q.equal(other.workFor(10), 10)
	})

	underLimits(t, "a group gets its place in a queue whose consumer is busy with other groups", func(q *fixture) {
		q.saveLimit("api", atOnce(0, 1))
		other, slow := newGreedy(q.under("busy", "api"), inGroup("acme")), q.under("slow", "api")
		slow.publishTagged("wanted/acme!100 s0/other s1/other s2/other")
		for id := range strings.FieldsSeq("s0 s1 wanted") {
			running := slow.pull(1)
			q.equal(idsOf(running), id)
			other.workFor(10)
			slow.settle(queue.Ack, running...)
		}
	})

	for what, leave := range map[string]func(*fixture){
		"deleted": func(q *fixture) { q.ok(q.Queues.Drop(q.ctx, q.name)) },
		"paused":  func(q *fixture) { q.configure(func(s *queue.Settings) { s.Paused = true }) },
		"freed":   func(q *fixture) { q.under(q.name) },
		"emptied": func(q *fixture) { q.ok(q.Messages.Delete(q.ctx, q.name, "m")) },
	} {
		underLimits(t, "a group's place is no longer kept for a queue that is "+what, func(q *fixture) {
			q.saveLimit("api", atOnce(0, 1))
			other, polled := newGreedy(q.under("busy", "api"), inGroup("acme")), q.under("polled", "api")
			polled.publishTagged("m/acme")
			for range 2 {
				polled.take("")
				other.workFor(10)
			}
			polled.stats()
			q.equal(other.workFor(1), 0)
			leave(polled)
			q.equal(other.workFor(1), 1)
		})
	}

	underLimits(t, "a group's other places stay in use while one is kept", func(q *fixture) {
		q.saveLimit("api", atOnce(0, 3))
		one, two := q.under("one", "api"), q.under("two", "api")
		one.fill(3, "a%d", inGroup("acme"))
		two.publishTagged("b/acme")
		running := one.take("a0 a1 a2")
		two.take("")
		one.fill(3, "c%d", inGroup("acme"))
		one.take("")
		one.settle(queue.Ack, running...)
		one.take("c0 c1")
		two.take("b")
	})
}
