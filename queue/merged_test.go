package queue_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"sluice/queue"
)

// merge has a, b and c merged, and ends their lease with a verb.
func (q *fixture) merge(verb queue.Verb) {
	q.retryEvery(time.Minute, 0)
	q.configure(func(s *queue.Settings) { s.Debounce = &queue.Debounce{QuietMs: 1000, Keep: "all"} })
	q.publish("a@k b@k c@k")
	q.advance(time.Second)
	q.settle(verb, q.take("a")...)
}

func TestMergedMessages(t *testing.T) {
	t.Parallel()
	for _, verb := range []queue.Verb{queue.Fail, queue.Bury} {
		behaviour(t, fmt.Sprint("an upsert after ", verb, " replaces only the member of its id"), func(q *fixture) {
			q.merge(verb)
			q.put(upsert(draft("a"), `"new"`))
			q.equal(membersOf(q.take("a")[0].Payload), `a="new" b="b" c="c"`)
		})
	}

	behaviour(t, "an upsert that cannot keep the other members is refused", func(q *fixture) {
		q.merge(queue.Fail)
		q.configure(func(s *queue.Settings) { s.MaxMessageBytes = 20 })
		q.wantErr(second(q.Messages.Publish(q.ctx, q.name, upsert(draft("a@other"), "1"))), queue.ErrMerged)
		tooLarge := upsert(draft("a"), `"0123456789012345"`)
		q.wantErr(second(q.Messages.Publish(q.ctx, q.name, tooLarge)), queue.ErrTooLarge)
		q.equal(membersOf(q.message("a").Payload), `a="a" b="b" c="c"`)
	})

	behaviour(t, "an export of a queue that drains has each payload once, and each key in order", func(q *fixture) {
		const keys, perKey = 20, 100
		q.configure(func(s *queue.Settings) { s.Debounce = &queue.Debounce{QuietMs: 1000, Keep: "all"} })
		var drafts []queue.Draft
		for i := range keys * perKey {
			drafts = append(drafts, draft(fmt.Sprintf("%04d@%d", i, i%keys)))
		}
		q.put(drafts[:1000]...)
		q.put(drafts[1000:]...)
		q.advance(time.Minute)

		visits := 0
		exported := q.export(func() {
			visits++
			if visits%200 == 0 {
				q.pull(1)
			}
		})
		twin, byKey := q.restoredAs("twin", exported, 1), map[string][]string{}
		q.advance(time.Minute)
		for leases := twin.pull(keys); len(leases) > 0; leases = twin.pull(keys) {
			for _, lease := range leases {
				byKey[lease.Key] = append(byKey[lease.Key], strings.Fields(membersOf(lease.Payload))...)
			}
			twin.settle(queue.Ack, leases...)
		}
		q.equal(len(byKey), keys)
		for _, members := range byKey {
			q.equal(len(members), perKey)
			q.equal(members, slices.Compact(slices.Sorted(slices.Values(members))))
		}
	})
}
