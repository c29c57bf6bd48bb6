package queue_test

import (
	"testing"
	"time"

	"sluice/queue"
	"sluice/queue/internal/record"
)

func TestALimitsRates(t *testing.T) {
	t.Parallel()
	underLimits(t, "no window holds more than the limit, over all queues", func(q *fixture) {
		q.saveLimit("api", queue.LimitSettings{Allowance: queue.Allowance{Rate: &queue.Rate{Limit: 3, PerMs: 10_000}}})
		one, two := q.under("one", "api"), q.under("two", "api")
		one.publish("a b")
		one.settle(queue.Ack, one.take("a b")...)
		one.advance(4 * time.Second)
		two.publish("c d e f")
		two.settle(queue.Ack, two.take("c")...)
		q.equal(two.stats().Limits[0].RateFreeAt, epoch+10_001)
		two.advance(6 * time.Second)
		two.take("")
		two.advance(time.Millisecond)
		two.take("d e")
	})

	perGroup := queue.LimitSettings{PerGroup: queue.Allowance{Rate: &queue.Rate{Limit: 2, PerMs: 10_000}}}
	underLimits(t, "each group has a rate of its own, and is forgotten when its window has passed", func(q *fixture) {
		q.saveLimit("api", perGroup)
		q.under(q.name, "api").publishTagged("a1/a a2/a a3/a b1/b")
		q.settle(queue.Ack, q.take("a1 b1 a2")...)
		q.advance(10 * time.Second)
		q.take("")
		q.advance(time.Millisecond)
		q.settle(queue.Ack, q.take("a3")...)
		q.advance(11 * time.Second)
		q.wantNoTraceOfGroups()
	})

	underLimits(t, "a step back of the clock does not lengthen the wait", func(q *fixture) {
		q.saveLimit("api", perGroup)
		q.under(q.name, "api").publishTagged("a1/a a2/a a3/a")
		q.settle(queue.Ack, q.take("a1 a2")...)
		q.stepClockBack()
		q.take("")
		q.advance(11 * time.Second)
		q.take("a3")
	})

	underLimits(t, "deleting a limit forgets all its groups, however many", func(q *fixture) {
		q.saveLimit("api", perGroup)
		q.under(q.name, "api").fill(2500, "g%d", func(d *queue.Draft) { d.Group = d.ID })
		for range 3 {
			q.pull(queue.MaxBatch)
		}
		q.ok(q.Queues.Drop(q.ctx, q.name))
		q.ok(q.Limits.Delete(q.ctx, "api"))
		q.wantNoTraceOfGroups()
		q.wantEmpty([]string{record.Limits})
	})
}
