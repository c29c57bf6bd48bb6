package queue_test

import (
	"strings"
	"testing"
	"time"

	"sluice/queue"
)

var refusedDial = queue.Settlement{Verb: queue.NotReached, Blameless: true}

// untilGood misses every message but the good ones, and says how long it takes for one of those to come.
func (h *holder) untilGood() time.Duration {
	q := h.q
	for began := q.now(); q.now() < began+time.Minute.Milliseconds(); q.advance(100 * time.Millisecond) {
		for len(h.leases) > 0 {
			lease := <-h.leases
			q.clock.Add(1)
			if strings.HasPrefix(lease.ID, "good") {
				q.settle(queue.Ack, lease)
				return time.Duration(q.now()-began) * time.Millisecond
			}
			q.settle(queue.NotReached, lease)
		}
	}
	return time.Minute
}

func (q *fixture) wantWithin(took, most time.Duration) {
	q.t.Helper()
	if took > most {
		q.t.Fatalf("it took %s by the store's clock, want at most %s", took, most)
	}
}

func TestProbes(t *testing.T) {
	t.Parallel()
	behaviour(t, "a failed dial is never the message's fault", func(q *fixture) {
		q.retryEvery(0, 1)
		h := q.pusher(1)
		q.publish("a b")
		q.settleWith(h.got("a")[0], refusedDial)
		h.answer(queue.Ack, "b")
		q.settleWith(h.got("a")[0], refusedDial)
		h.answer(queue.NotReached, "a")
		q.equal(q.message("a").Spent, 0)
	})

	underLimits(t, "two targets that are down look for a probe, and a limit holds back everything", func(q *fixture) {
		q.saveLimit("api", atOnce(0, 1))
		q.under(q.name, "api")
		for _, name := range []string{"hook", "other"} {
			q.ok(q.Targets.Edit(q.ctx, q.name, name, func(t *queue.Target) error {
				t.Spec, t.Cap = "{}", 1
				return nil
			}))
		}
		q.publish("a b c d e f")
		var holders []*holder
		for _, target := range q.stats().Targets {
			holders = append(holders, q.subscribe(queue.Subscriber{Target: &target}))
		}
		for _, h := range holders {
			for q.stats(); len(h.leases) > 0; q.stats() {
				q.settle(queue.NotReached, h.next())
			}
		}
		_, _, err := q.Messages.Purge(q.ctx, q.name, queue.Filter{}, "")
		q.ok(err)

		elsewhere := q.under("elsewhere", "api")
		elsewhere.publishTagged("running/acme")
		elsewhere.take("running")
		q.advance(10 * time.Second)
		q.publishTagged("first/acme second/acme")
		q.wantDepths(depths{ready: 2})
	})

	behaviour(t, "nothing is spent while the target is down, even after it was back for a moment", func(q *fixture) {
		q.retryEvery(0, 1)
		h := q.pusher(1)
		q.publish("a b c good")
		h.untilGood()
		q.settleWith(h.got("a")[0], refusedDial)
		q.settleWith(h.got("b")[0], refusedDial)
		h.answer(queue.NotReached, "c")
		q.advance(time.Second)
		h.answer(queue.NotReached, "a")
		q.equal(q.stats().Dead, 0)
	})

	behaviour(t, "bad messages ahead of good ones hold them up only briefly, each time", func(q *fixture) {
		h := q.pusher(1)
		q.fill(10, "bad%d")
		q.publish("good")
		q.wantWithin(h.untilGood(), 3*time.Second)
		q.publish("good2")
		q.wantWithin(h.untilGood(), 3*time.Second)
	})

	behaviour(t, "a new message does not wait behind those that have all been tried", func(q *fixture) {
		h := q.pusher(150)
		q.fill(150, "bad%d")
		for range 150 {
			q.settle(queue.NotReached, h.next())
		}
		q.publish("good")
		q.wantWithin(h.untilGood(), 5*time.Second)
	})

	behaviour(t, "a target that cannot be dialled is probed slowly, however many messages wait", func(q *fixture) {
		h := q.pusher(1)
		q.publish("a b c d e")
		for _, id := range []string{"a", "b", "c"} {
			q.settleWith(h.got(id)[0], refusedDial)
		}
		q.settleWith(h.gotAfter(time.Second, "d")[0], refusedDial)
		h.gotAfter(2*time.Second, "e")
	})
}

func TestTinyWaits(t *testing.T) {
	t.Parallel()
	behaviour(t, "a tiny pause gets the back-off, which a success ends", func(q *fixture) {
		tiny := queue.Settlement{Verb: queue.Throttle, Ms: 1}
		h := q.pusher(2)
		q.publish("a b")
		leases := h.got("a b")
		for _, wait := range []time.Duration{time.Second, 2 * time.Second, 4 * time.Second} {
			q.settleWith(leases[0], tiny)
			q.settleWith(leases[1], tiny)
			leases = h.gotAfter(wait, "a b")
		}
		q.settleWith(leases[0], tiny)
		q.settle(queue.Ack, leases[1])
		q.settleWith(h.gotAfter(8*time.Second, "a")[0], tiny)
		h.gotAfter(time.Second, "a")
	})

	behaviour(t, "a receiver that keeps answering requeue gets the message ever more slowly", func(q *fixture) {
		requeue := queue.Settlement{Verb: queue.Requeue, Status: 200}
		h := q.pusher(1)
		q.publish("a")
		q.settleWith(h.got("a")[0], requeue)
		q.settleWith(h.got("a")[0], requeue)
		for _, waitMs := range []int{100, 200, 400} {
			q.settleWith(h.gotAfter(time.Duration(waitMs)*time.Millisecond, "a")[0], requeue)
		}
	})
}
