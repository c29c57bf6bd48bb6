package queue_test

import (
	"testing"
	"time"

	"sluice/queue"
)

func TestAQueueThatMissesItsPlace(t *testing.T) {
	t.Parallel()
	behaviour(t, "a consumer that only polls is served by its third poll, and holds one place idle", func(q *fixture) {
		q.saveLimit("api", atOnce(2, 0))
		busy, polled := q.under("busy", "api"), q.under("polled", "api")
		busy.fill(10, "b%d")
		polled.publish("p1 p2")
		running := busy.take("b0 b1")

		polled.take("")
		busy.settle(queue.Ack, running...)
		busy.advance(time.Second)
		running = busy.take("b2 b3")
		busy.advance(9 * time.Second)

		polled.take("")
		busy.settle(queue.Ack, running...)
		busy.advance(time.Second)
		busy.take("b4")
		busy.advance(9 * time.Second)
		busy.take("")
		polled.take("p1")
	})

	behaviour(t, "a place is kept for long only once for a consumer that has then gone", func(q *fixture) {
		q.saveLimit("api", atOnce(1, 0))
		busy, polled := q.under("busy", "api"), q.under("polled", "api")
		busy.fill(10, "b%d")
		polled.publish("p")
		running := busy.take("b0")
		polled.take("")
		busy.settle(queue.Ack, running...)
		busy.advance(time.Second)
		running = busy.take("b1")
		busy.advance(3 * time.Second)
		polled.take("")
		busy.settle(queue.Ack, running...)
		busy.advance(5 * time.Second)
		busy.take("")
		busy.advance(time.Second)
		busy.settle(queue.Ack, busy.take("b2")...)
		busy.take("b3")
	})

	behaviour(t, "a group gets its place in a queue whose consumer is busy with other groups", func(q *fixture) {
		q.saveLimit("api", atOnce(0, 1))
		greedy, slow := q.under("greedy", "api"), q.under("slow", "api")
		greedy.fill(10, "g%d", inGroup("acme"))
		slow.publishTagged("wanted/acme!100 s0/other s1/other s2/other")
		running := greedy.take("g0")

		other := slow.take("s0")
		greedy.settle(queue.Ack, running...)
		slow.stats()
		greedy.advance(time.Second)
		running = greedy.take("g1")
		greedy.advance(9 * time.Second)

		slow.settle(queue.Ack, other...)
		other = slow.take("s1")
		greedy.settle(queue.Ack, running...)
		greedy.advance(time.Second)
		greedy.settle(queue.Ack, greedy.pull(1)...) // in case it was first in line
		greedy.advance(9 * time.Second)
		greedy.take("")

		slow.settle(queue.Ack, other...)
		q.equal(idsOf(slow.pull(1)), "wanted")
	})

	behaviour(t, "a group's other places stay in use while one is kept", func(q *fixture) {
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
