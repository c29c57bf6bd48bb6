package queue_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"sluice/queue"
	"sluice/queue/internal/record"
	"sluice/queue/redis"
	"sluice/queue/scripts"
	"sluice/test/redistest"
	"sluice/test/storetest"
)

func atOnce(total, perGroup int) queue.LimitSettings {
	return queue.LimitSettings{
		Allowance: queue.Allowance{Concurrency: total}, PerGroup: queue.Allowance{Concurrency: perGroup},
	}
}

func (q *fixture) saveLimit(name string, settings queue.LimitSettings) {
	q.t.Helper()
	q.ok(second(q.Limits.Save(q.ctx, name, settings)))
}

// under gives the queue of that name, with the limits named.
func (q *fixture) under(name string, limits ...string) *fixture {
	q.t.Helper()
	other := q.named(name)
	other.configure(func(s *queue.Settings) { s.Limits = limits })
	return other
}

// wantUse compares a limit's use with a text such as "3: one=2 two=1; a=2".
func (q *fixture) wantUse(name, want string) {
	q.t.Helper()
	limit, err := q.Limits.Get(q.ctx, name)
	q.ok(err)
	var queues, groups []string
	for _, use := range limit.Queues {
		queues = append(queues, fmt.Sprint(use.Queue, "=", use.InUse))
	}
	for _, use := range limit.Groups {
		groups = append(groups, fmt.Sprint(use.Group, "=", use.InUse))
	}
	got := fmt.Sprintf("%d: %s; %s", limit.InUse, strings.Join(queues, " "), strings.Join(groups, " "))
	q.equal(strings.TrimSpace(got), want)
}

// wantTurnsUnder has three queues share a limit that allows one group one lease.
func (q *fixture) wantTurnsUnder(settings queue.LimitSettings) {
	q.saveLimit("api", settings)
	var holders []*holder
	for _, name := range []string{"a", "b", "c"} {
		each := q.under(name, "api")
		each.fill(3, name+"%d", inGroup("acme"))
		holders = append(holders, each.pusher(10))
		each.stats()
	}
	// The first queue began to wait with its first lease, before the others came.
	for id := range strings.FieldsSeq("a0 a1 b0 c0 a2 b1 c1 b2 c2") {
		h := holders[id[0]-'a']
		lease := h.next()
		q.equal(lease.ID, id)
		h.q.settle(queue.Ack, lease)
	}
	q.wantNoTraceOfGroups()
}

func TestALimitsCap(t *testing.T) {
	t.Parallel()
	underLimits(t, "it holds over all its queues, and any end of a lease frees a place", func(q *fixture) {
		q.saveLimit("api", atOnce(3, 0))
		one, two := q.under("one", "api"), q.under("two", "api")
		one.publish("a b")
		two.publish("c d e f")
		leases := one.take("a b")
		two.take("c")
		q.wantUse("api", "3: one=2 two=1;")
		one.settle(queue.Ack, leases[0])
		two.take("d")
		one.settle(queue.Bury, leases[1])
		two.take("e")
		two.advance(31 * time.Second)
		q.wantUse("api", "0: one=0 two=0;")
	})

	underLimits(t, "a freed place goes to the waiting queues in turn", func(q *fixture) {
		q.wantTurnsUnder(atOnce(1, 0))
	})

	underLimits(t, "a place that is kept for a consumer who has gone is soon free again", func(q *fixture) {
		q.saveLimit("api", atOnce(1, 0))
		one, two := q.under("one", "api"), q.under("two", "api")
		one.publish("a")
		two.publish("c")
		first := one.take("a")
		two.take("")
		one.publish("b")
		one.settle(queue.Ack, first...)
		one.take("")
		one.advance(time.Second)
		one.take("b")
	})

	underLimits(t, "a paused queue gives up its turn at once", func(q *fixture) {
		q.saveLimit("api", atOnce(1, 0))
		one, two := q.under("one", "api"), q.under("two", "api")
		one.publish("a")
		two.publish("c")
		first := one.take("a")
		two.take("")
		one.publish("b")
		two.configure(func(s *queue.Settings) { s.Paused = true })
		one.settle(queue.Ack, first...)
		one.take("b")
	})

	underLimits(t, "a lease takes from all its limits or from none", func(q *fixture) {
		q.saveLimit("narrow", atOnce(1, 0))
		q.saveLimit("wide", atOnce(2, 0))
		both, one := q.under("both", "wide", "narrow"), q.under("one", "wide")
		both.publish("a b")
		one.publish("c d")
		both.take("a")
		one.take("c")
		q.wantUse("narrow", "1: both=1;")
		q.wantUse("wide", "2: both=1 one=1;")
	})

	underLimits(t, "a queue under two limits gets its turn though others keep each of them busy", func(q *fixture) {
		q.saveLimit("x", atOnce(1, 0))
		q.saveLimit("y", atOnce(1, 0))
		x, y, both := q.under("x", "x"), q.under("y", "y"), q.under("both", "x", "y")
		x.fill(5, "x%d")
		y.fill(5, "y%d")
		onX, onY := x.pusher(5), y.pusher(5)
		firstX, firstY := onX.next(), onY.next()
		both.publish("m")
		onBoth := both.pusher(5)
		onBoth.got("")
		// Each of the others was waiting first, and has one more run.
		x.settle(queue.Ack, firstX)
		x.settle(queue.Ack, onX.next())
		onBoth.got("")
		y.settle(queue.Ack, firstY)
		y.settle(queue.Ack, onY.next())
		both.settle(queue.Ack, onBoth.next())
		q.equal([]string{onX.next().ID, onY.next().ID}, []string{"x2", "y2"})
	})

	underLimits(t, "running messages count from when their queue names it, and until it does not", func(q *fixture) {
		q.saveLimit("api", atOnce(2, 1))
		q.publishTagged("a1/a a2/a a3/a")
		q.pull(2)
		other := q.under("other", "api")
		q.under(q.name, "api").take("")
		q.wantUse("api", "2: jobs=2 other=0; a=2")
		other.publishTagged("b/a")
		h := other.pusher(1)
		h.got("")
		q.under(q.name).take("a3")
		q.equal(h.next().ID, "b")
		q.wantUse("api", "1: other=1; a=1")
	})

	underLimits(t, "deleting a queue frees its places, and then the limit can be deleted", func(q *fixture) {
		q.saveLimit("api", atOnce(2, 1))
		one, two := q.under("one", "api"), q.under("two", "api")
		one.publishTagged("a1/a a2/a b1/b")
		one.take("a1 b1")
		two.publishTagged("c/a")
		h := two.pusher(1)
		h.got("")
		q.wantErr(q.Limits.Delete(q.ctx, "api"), queue.ErrLimitInUse)
		q.ok(q.Queues.Drop(q.ctx, "one"))
		two.settle(queue.Ack, h.next())
		two.wantNoTraceOfGroups()
		q.ok(q.Queues.Drop(q.ctx, "two"))
		q.ok(q.Limits.Delete(q.ctx, "api"))
		q.wantErr(q.Limits.Delete(q.ctx, "api"), queue.ErrNoLimit)
		q.wantEmpty([]string{record.Limits})
	})

	underLimits(t, "raising it applies at once, and lowering it lets runs finish", func(q *fixture) {
		q.saveLimit("api", atOnce(1, 1))
		q.under(q.name, "api").publishTagged("a1/a a2/a a3/a a4/a")
		h := q.pusher(10)
		first := h.next()
		q.saveLimit("api", atOnce(3, 3))
		leases := []queue.Lease{h.next(), h.next()}
		q.saveLimit("api", atOnce(1, 0))
		q.settle(queue.Ack, leases...)
		h.got("")
		q.settle(queue.Ack, first)
		h.got("a4")
	})

	underLimits(t, "a lost lease is not taken back into a place that another has now", func(q *fixture) {
		q.saveLimit("api", atOnce(1, 0))
		one, two := q.under("one", "api"), q.under("two", "api")
		one.publish("a")
		two.publish("b")
		h := one.subscribe(queue.Subscriber{ID: "socket"})
		lost := h.next()
		q.ok(second(h.Close(q.ctx, queue.Lose)))
		two.take("b")
		again := one.subscribe(queue.Subscriber{ID: "socket", Resume: []queue.LeaseID{lost.LeaseID()}})
		q.equal(again.Resumed, []string(nil))
		again.got("")
	})

	underLimits(t, "a queue can name only limits that exist, each once, and four at most", func(q *fixture) {
		q.saveLimit("api", atOnce(1, 0))
		for _, names := range [][]string{{"nope"}, {"api", "api"}, {"1", "2", "3", "4", "5"}} {
			_, _, err := q.Queues.Configure(q.ctx, q.name, func(s *queue.Settings) error {
				s.Limits = names
				return nil
			})
			q.wantInvalid(err, "limits")
		}
		q.wantErr(second(q.Queues.Stats(q.ctx, q.name)), queue.ErrNoQueue)
		q.wantInvalid(second(q.Limits.Save(q.ctx, "api", atOnce(1, -1))), "perGroup.concurrency")
	})
}

func TestALimitForEachGroup(t *testing.T) {
	t.Parallel()
	underLimits(t, "a full group is passed over, and messages without one are under the total alone", func(q *fixture) {
		q.saveLimit("api", atOnce(6, 2))
		q.under(q.name, "api").fill(2000, "big%d", inGroup("big"))
		leases := q.take("big0 big1")
		q.publishTagged("p1 p2 p3 small/small p4")
		q.take("p1 small p2 p3")
		stats := q.stats()
		q.equal([]any{stats.Limited, stats.LimitedGroup, stats.LimitedBy}, []any{1998, "big", "api"})
		q.wantUse("api", "6: jobs=6; big=2 small=1")
		q.settle(queue.Ack, leases...)
		q.take("big2 p4")
	})

	underLimits(t, "an urgent message gets its group no more room", func(q *fixture) {
		q.saveLimit("api", atOnce(0, 1))
		q.under(q.name, "api").publishTagged("a1/a")
		first := q.take("a1")
		q.publishTagged("a2/a urgent/a!100 b/b")
		q.take("b")
		q.settle(queue.Ack, first...)
		q.take("urgent")
	})

	underLimits(t, "a group's place goes to the queues that wait for it in turn", func(q *fixture) {
		q.wantTurnsUnder(atOnce(0, 1))
	})

	underLimits(t, "more full groups than one call passes over hold up nobody", func(q *fixture) {
		q.saveLimit("api", atOnce(0, 1))
		one, two := q.under("one", "api"), q.under("two", "api")
		ownGroup := func(d *queue.Draft) { d.Group = d.ID }
		one.fill(900, "g%d", ownGroup)
		q.equal(len(one.pull(queue.MaxBatch)), 900)
		two.fill(900, "g%d", ownGroup)
		two.publishTagged("free/free")
		q.equal(idsOf(two.pull(1)), "free")

		q.saveLimit("api", atOnce(0, 2))
		h := two.pusher(1000)
		for range 900 {
			h.next()
		}
	})

	underLimits(t, "a group whose waiting messages are purged leaves nothing behind", func(q *fixture) {
		q.saveLimit("api", atOnce(0, 1))
		one, two := q.under("one", "api"), q.under("two", "api")
		one.publishTagged("a/acme")
		running := one.take("a")
		two.publishTagged("b/acme")
		two.take("")
		q.ok(two.Messages.Delete(q.ctx, two.name, "b"))
		one.settle(queue.Ack, running...)
		two.stats()
		two.wantNoTraceOfGroups()
	})
}

func TestAPlaceThatOneGatewayFreesWakesAQueueOnAnother(t *testing.T) {
	t.Parallel()
	store := storetest.Redis(t).InOneSlot()
	q := newFixture(t, store)
	q.saveLimit("api", atOnce(0, 1))
	one, two := q.under("one", "api"), q.under("two", "api")
	two.Broker = store.Broker(t, queue.Config{Now: q.Now, PollEvery: time.Hour}) // so that only a wake-up can tell it
	one.publishTagged("a/acme")
	running := one.take("a")
	two.publishTagged("b/acme")
	h := two.pusher(1)
	h.got("")
	one.settle(queue.Ack, running...)
	q.equal(h.next().ID, "b")
}

func TestOnAClusterALimitNeedsAPrefixWithAHashTag(t *testing.T) {
	t.Parallel()
	store := storetest.RedisWith(t, redis.Config{URL: redistest.ClusterURL(t)})
	spread := newFixture(t, store)
	_, err := spread.Limits.Save(spread.ctx, "api", atOnce(1, 0))
	spread.equal(strings.Contains(fmt.Sprint(err), "REDIS_KEY_PREFIX a hash tag"), true)
	all, err := spread.Limits.List(spread.ctx)
	spread.ok(err)
	spread.equal(len(all), 0)
	spread.publishTagged("plain urgent/a!1")
	spread.take("urgent plain")

	q := newFixture(t, store.InOneSlot())
	q.saveLimit("api", atOnce(1, 0))
	one, two := q.under("one", "api"), q.under("two", "api")
	one.publish("a")
	two.publish("b")
	one.take("a")
	two.take("")
}

func TestDamageLeaksNoPlace(t *testing.T) {
	storetest.Each(t, func(t *testing.T, store storetest.Store) {
		q := newFixture(t, store.InOneSlot())
		q.saveLimit("api", atOnce(1, 1))
		one, two := q.under("one", "api"), q.under("two", "api")
		one.publishTagged("a/acme")
		one.take("a")
		one.command("HSET", record.Messages, "a", scripts.Damaged)
		one.repair()
		one.stats()
		two.publishTagged("b/acme c/acme")
		running := two.take("b")

		// A limit that cannot be read allows nothing until it is saved again, and then counts what runs.
		for i, field := range q.command("HGETALL", record.Limits) {
			if i%2 == 0 {
				q.command("HSET", record.Limits, field, scripts.Damaged)
			}
		}
		two.settle(queue.Ack, running...)
		two.take("")
		q.equal(two.stats().Limits[0].IsMissing, true)
		q.saveLimit("api", atOnce(1, 1))
		two.take("c")
		q.wantUse("api", "1: two=1; acme=1")
	})
}
