package queue_test

import (
	"fmt"
	"strconv"
	"strings"
	"testing"
	"time"

	"sluice/queue"
	"sluice/queue/internal/record"
)

// tagged reads a draft's spec, followed by "/group" or "!priority" or both, as in "id@key/acme!5".
func tagged(spec string) queue.Draft {
	spec, priority, isUrgent := strings.Cut(spec, "!")
	spec, group, _ := strings.Cut(spec, "/")
	message := draft(spec)
	message.Group = group
	if isUrgent {
		level, _ := strconv.Atoi(priority)
		message.Priority = &level
	}
	return message
}

func (q *fixture) publishTagged(specs string) {
	q.t.Helper()
	var drafts []queue.Draft
	for spec := range strings.FieldsSeq(specs) {
		drafts = append(drafts, tagged(spec))
	}
	q.put(drafts...)
}

func inGroup(group string) func(*queue.Draft) { return func(d *queue.Draft) { d.Group = group } }

// takeSingly is take with a call for each message.
func (q *fixture) takeSingly(ids string) {
	q.t.Helper()
	var leases []queue.Lease
	for next := q.pull(1); len(next) > 0; next = q.pull(1) {
		leases = append(leases, next...)
	}
	q.equal(idsOf(leases), ids)
}

func (q *fixture) wantEmpty(hashes []string, indexes ...string) {
	q.t.Helper()
	for _, key := range hashes {
		q.equal(fmt.Sprintf("%s%q", key, q.command("HGETALL", key)), key+"[]")
	}
	for _, key := range indexes {
		q.equal(fmt.Sprintf("%s%q", key, q.command("ZRANGE", key, "-", "+", "BYLEX")), key+"[]")
	}
}

func (q *fixture) wantNoTraceOfGroups() {
	q.t.Helper()
	q.wantEmpty([]string{record.Groups, record.LimitGroups},
		record.Grouped, record.Turns, record.Limited, record.LimitRate)
}

func TestGroupsAndPriority(t *testing.T) {
	t.Parallel()
	const mixed = "p1 p2 a1/a a2/a a3/a b1/b low!-1 b2/b!7 top!100 a0/a!7"
	const order = "top a0 b2 p1 a1 b1 p2 a2 a3 low"
	behaviour(t, "the highest priority goes first, and among equals the groups take turns", func(q *fixture) {
		q.publishTagged(mixed)
		q.settle(queue.Ack, q.take(order)...)
		q.wantNoTraceOfGroups()
	})

	behaviour(t, "the order is the same if each message is leased by a call of its own", func(q *fixture) {
		q.publishTagged(mixed)
		q.takeSingly(order)
	})

	behaviour(t, "and if they are leased by the call that stores them", func(q *fixture) {
		q.publishTagged("first/z")
		h := q.pusher(100)
		h.got("first")
		q.publishTagged(mixed)
		h.got(order)
	})

	behaviour(t, "a long backlog delays another group's first message by one lease", func(q *fixture) {
		q.fill(3000, "big%d", inGroup("big"))
		q.equal(idsOf(q.pull(2)), "big0 big1")
		q.publishTagged("small/small")
		q.equal(idsOf(q.pull(3)), "big2 small big3")
	})

	behaviour(t, "an urgent message passes a backlog from before the queue knew of priorities", func(q *fixture) {
		q.fill(3000, "m%d")
		q.publishTagged("urgent!1")
		q.equal(idsOf(q.pull(2)), "urgent m0")
	})

	behaviour(t, "the order of a key outranks priority", func(q *fixture) {
		q.publishTagged("plain first@k second@k!9")
		leases := q.take("plain first")
		q.publish("later")
		q.settle(queue.Ack, leases[1])
		q.take("second later")
	})

	behaviour(t, "a failing message holds up nobody in its group, and keeps its priority", func(q *fixture) {
		q.retryEvery(time.Second, 5)
		q.publishTagged("bad/a!5 good/a")
		q.settle(queue.Fail, q.pull(1)...)
		q.take("good")
		q.publish("plain")
		q.advance(time.Second)
		q.take("bad plain")
	})

	behaviour(t, "a replay keeps the group and the priority, and an upsert unless it gives others", func(q *fixture) {
		q.publishTagged("dead/a!3")
		q.settle(queue.Bury, q.take("dead")...)
		q.publishTagged("plain kept/a!2 moved/a!9")
		q.ok(second(q.Messages.Replay(q.ctx, q.name, "dead")))
		q.put(upsert(tagged("kept"), "1"), upsert(tagged("moved/b!0"), "2"))
		leases := q.take("dead kept plain moved")
		q.equal([]string{leases[0].Group, leases[1].Group, leases[3].Group}, []string{"a", "a", "b"})
	})

	behaviour(t, "debounce never lets one group's message stand for another's", func(q *fixture) {
		for _, keep := range []string{"all", "last"} {
			q := q.named(keep)
			q.debounce(keep)
			q.publishTagged("a1/a a2/a b1/b")
			q.advance(time.Minute)
			first := q.pull(10)
			q.equal(idsOf(first), map[string]string{"all": "a1", "last": "a2"}[keep])
			q.settle(queue.Ack, first...)
			q.advance(time.Minute)
			q.take("b1")
		}
	})

	behaviour(t, "an urgent message that always misses does not keep its target down", func(q *fixture) {
		h := q.pusher(1)
		q.publishTagged("bad1!9 bad2!9 bad3/a!9 good")
		q.wantWithin(h.untilGood(), 2*time.Second)
	})

	behaviour(t, "they are listed, filtered and purged as any others", func(q *fixture) {
		q.publishTagged("plain low!-1 b/b a@k/a blocked@k/a top!1")
		q.wantListed(queue.Filter{}, "top plain low a b blocked")
		q.wantListed(queue.Filter{Group: "a"}, "a blocked")
		q.wantListed(queue.Filter{Key: "k"}, "a blocked")
		q.equal(q.stats().OldestReadyAt, epoch)
		for _, step := range []struct {
			filter queue.Filter
			want   int
		}{{queue.Filter{Group: "a"}, 2}, {queue.Filter{}, 4}} {
			purged, _, err := q.Messages.Purge(q.ctx, q.name, step.filter, "")
			q.ok(err)
			q.equal(purged, step.want)
		}
		q.wantNoTraceOfGroups()
	})

	behaviour(t, "a schedule's runs have its group and priority", func(q *fixture) {
		q.schedule(queue.Schedule{Timing: queue.Timing{Cron: "* * * * *"}, Group: "acme", Priority: -4})
		q.advance(time.Minute)
		run := q.await()
		q.equal([]any{run.Group, run.Level()}, []any{"acme", -4})
	})

	behaviour(t, "a priority out of range is refused", func(q *fixture) {
		q.wantInvalid(second(q.Messages.Publish(q.ctx, q.name, tagged("m!101"))), "priority")
		q.wantInvalid(second(q.Messages.Publish(q.ctx, q.name, tagged("m!-101"))), "priority")
	})
}
