package queue_test

import (
	"testing"
	"time"

	"sluice/queue"
)

func (q *fixture) stepClockBack() { q.clock.Add(-(10 * time.Minute).Milliseconds()) }

func TestAClockThatStepsBack(t *testing.T) {
	t.Parallel()
	behaviour(t, "holds up no message behind its key, and none that comes back", func(q *fixture) {
		q.publish("a1@a a2@a a3@a")
		first := q.take("a1")
		q.stepClockBack()
		q.settle(queue.Release, first...)
		q.equal(q.drain(), []string{"a1", "a2", "a3"})
	})

	behaviour(t, "neither stalls nor loosens a rate limit", func(q *fixture) {
		q.configure(func(s *queue.Settings) { s.Rate = &queue.Rate{Limit: 2, PerMs: 1000} })
		q.publish("a b c d e")
		q.settle(queue.Ack, q.take("a b")...)
		q.stepClockBack()
		q.take("")
		q.advance(1001 * time.Millisecond)
		q.take("c d")
	})

	behaviour(t, "lengthens no lease, retry wait or quiet time", func(q *fixture) {
		q.retryEvery(5*time.Second, 0)
		q.publish("expires fails")
		q.settle(queue.Fail, q.take("expires fails")[1])
		q.configure(func(s *queue.Settings) { s.Debounce = &queue.Debounce{QuietMs: 8000, Keep: "last"} })
		q.publish("quiet@k")
		q.stepClockBack()
		q.take("")
		q.advance(5 * time.Second)
		q.settle(queue.Ack, q.take("fails")...)
		q.advance(3 * time.Second)
		q.settle(queue.Ack, q.take("quiet")...)
		q.advance(22 * time.Second)
		q.take("expires")
	})

	behaviour(t, "runs no message before the time that its publisher chose", func(q *fixture) {
		message := draft("a")
		message.RunAt = epoch + 60_000
		q.put(message)
		q.stepClockBack()
		q.advance(11*time.Minute - time.Millisecond)
		q.take("")
		q.advance(time.Millisecond)
		q.take("a")
	})

	behaviour(t, "lets a target that was down recover", func(q *fixture) {
		h := q.pusher(1)
		q.publish("a b c")
		for range 3 {
			q.settle(queue.NotReached, h.next())
		}
		q.equal(q.stats().Targets[0].State, queue.TargetDown)
		q.stepClockBack()
		h.got("")
		q.advance(time.Second)
		q.settle(queue.Ack, h.next())
		q.equal(q.stats().Targets[0].State, queue.TargetActive)
	})

	behaviour(t, "hides nothing from a purge or a replay", func(q *fixture) {
		q.publish("dead waiting")
		q.settle(queue.Bury, q.pull(1)...)
		q.stepClockBack()
		replayed, _, err := q.Messages.ReplayAll(q.ctx, q.name, queue.Filter{}, "")
		q.ok(err)
		purged, _, err := q.Messages.Purge(q.ctx, q.name, queue.Filter{}, "")
		q.ok(err)
		q.equal([]int{replayed, purged}, []int{1, 2})
	})
}
