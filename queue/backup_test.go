package queue_test

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"sluice/queue"
	"sluice/web/backup"
)

func (q *fixture) export(meanwhile func()) []queue.Message {
	q.t.Helper()
	var all []queue.Message
	q.ok(q.Backups.Export(q.ctx, q.name, func(m queue.Message) error {
		all = append(all, m)
		if meanwhile != nil {
			meanwhile()
		}
		return nil
	}))
	return all
}

func (q *fixture) putBack(messages ...queue.Message) {
	q.t.Helper()
	for chunk := range slices.Chunk(messages, 7) {
		var drafts []queue.Draft
		for _, m := range chunk {
			draft, err := backup.MessageOf(&m).Draft()
			q.ok(err)
			drafts = append(drafts, draft)
		}
		q.put(drafts...)
	}
}

// restoredAs gives another queue, to which the messages have returned in a shuffled order.
func (q *fixture) restoredAs(name string, messages []queue.Message, seed uint64) *fixture {
	q.t.Helper()
	random := rand.New(rand.NewPCG(seed, 0))
	random.Shuffle(len(messages), func(i, j int) { messages[i], messages[j] = messages[j], messages[i] })
	twin, settings := q.named(name), q.stats().Settings
	q.ok(second(q.Backups.BeginRestore(q.ctx, name, "backup", settings)))
	twin.putBack(messages...)
	twin.take("")
	q.ok(second(q.Backups.EndRestore(q.ctx, name, "backup", settings)))
	return twin
}

// drain gives the ids in the order that one worker gets them.
func (q *fixture) drain() (ids []string) {
	q.t.Helper()
	for leases := q.pull(1); len(leases) > 0; leases = q.pull(1) {
		ids = append(ids, leases[0].ID)
		q.settle(queue.Ack, leases...)
	}
	return ids
}

func TestBackup(t *testing.T) {
	t.Parallel()
	for seed := range uint64(3) {
		behaviour(t, fmt.Sprint("a shuffled restore keeps a queue's order, seed ", seed), func(q *fixture) {
			random := rand.New(rand.NewPCG(seed, 1))
			q.retryEvery(time.Minute, 2)
			for i := range 60 {
				spec := fmt.Sprint("m", i, []string{"", "@a", "@b", "@c"}[random.IntN(4)])
				q.put(delayed(spec, time.Duration(random.IntN(3)*random.IntN(100))*time.Second))
				q.advance(time.Second)
				if i%6 == 0 {
					q.settle([]queue.Verb{queue.Fail, queue.Bury, queue.Requeue}[random.IntN(3)], q.pull(1)...)
				}
			}
			messages := q.export(nil)
			twin := q.restoredAs("twin", messages, seed)
			for _, m := range messages {
				q.equal(backup.MessageOf(new(twin.message(m.ID))).AvailableAt, m.AvailableAt)
				q.equal(new(twin.message(m.ID)).WebhookID(), m.WebhookID())
			}
			dead := queue.Filter{State: queue.Dead}
			q.equal(idsOf(twin.list(dead, 100)), idsOf(q.list(dead, 100)))
			for range 5 {
				q.equal(twin.drain(), q.drain())
				q.advance(50 * time.Second)
			}
			twin.wantDepths(depths{dead: q.stats().Dead})
		})
	}

	behaviour(t, "a leased message comes back first, and still ahead of its key", func(q *fixture) {
		q.publish("a1@a a2@a plain")
		q.pull(1)
		q.equal(q.restoredAs("twin", q.export(nil), 1).drain(), []string{"a1", "plain", "a2"})
	})

	behaviour(t, "messages that fell due since the backup join their key in order of due time", func(q *fixture) {
		q.publish("first@a")
		for i := range 20 {
			q.put(delayed(fmt.Sprint("m", i, "@a"), time.Duration(i+1)*time.Hour))
		}
		messages := q.export(nil)
		q.advance(24 * time.Hour)
		q.equal(q.restoredAs("twin", messages, 1).drain(), q.drain())
	})

	behaviour(t, "what is published during a restore waits behind the restored of its key", func(q *fixture) {
		q.publish("a1@a a2@a")
		twin, settings := q.named("twin"), q.stats().Settings
		q.ok(second(q.Backups.BeginRestore(q.ctx, twin.name, "backup", settings)))
		twin.publish("new@a")
		twin.putBack(q.export(nil)...)
		q.ok(second(q.Backups.EndRestore(q.ctx, twin.name, "backup", settings)))
		q.equal(twin.drain(), []string{"a1", "a2", "new"})
	})

	behaviour(t, "messages that fall due during the export keep their order", func(q *fixture) {
		q.fill(600, "plain%d")
		for i := range 300 {
			q.put(delayed(fmt.Sprint("m", i, "@a"), time.Duration(i+1)*time.Second))
		}
		messages := q.export(func() { q.clock.Add(300) })
		q.advance(time.Hour)
		twin := q.restoredAs("twin", messages, 1)
		q.equal(idsOf(twin.list(queue.Filter{Key: "a"}, 1000)), idsOf(q.list(queue.Filter{Key: "a"}, 1000)))
	})

	behaviour(t, "messages that are merged during the export are still in it", func(q *fixture) {
		q.configure(func(s *queue.Settings) { s.Debounce = &queue.Debounce{QuietMs: 1000, Keep: "all"} })
		q.fill(900, "m%d@a")
		q.advance(time.Minute)
		found := map[string]bool{}
		for _, m := range q.export(func() { q.pull(1) }) {
			found[m.ID] = true
			for _, member := range m.Payload.Members() {
				found[member.MessageID] = true
			}
		}
		q.equal(len(found), 900)
	})

	behaviour(t, "waiting messages are merged after a restore as they would have been", func(q *fixture) {
		q.configure(func(s *queue.Settings) { s.Debounce = &queue.Debounce{QuietMs: 60_000, Keep: "all"} })
		q.publish("a1@a a2@a a3@a")
		q.advance(59 * time.Second)
		twin := q.restoredAs("twin", q.export(nil), 1)
		twin.take("")
		q.advance(time.Second)
		q.equal(twin.take("a1")[0].Payload, q.take("a1")[0].Payload)
	})

	behaviour(t, "neither debounce nor the limits drop what was accepted before them", func(q *fixture) {
		q.publish("a1@a a2@a a3@a x y")
		q.configure(func(s *queue.Settings) {
			s.Debounce, s.MaxDepth, s.MaxMessageBytes = &queue.Debounce{QuietMs: 1000, Keep: "last"}, 1, 1
		})
		twin := q.restoredAs("twin", q.export(nil), 1)
		q.advance(time.Minute)
		q.equal(twin.drain(), []string{"a1", "x", "y", "a2", "a3"})
	})

	behaviour(t, "a restore that has ended is not begun again, unless its queue was deleted", func(q *fixture) {
		begin := func() bool {
			begun, err := q.Backups.BeginRestore(q.ctx, q.name, "backup", q.Queues.DefaultSettings())
			q.ok(err)
			return begun
		}
		q.equal([]bool{begin(), begin()}, []bool{true, true})
		q.ok(second(q.Backups.EndRestore(q.ctx, q.name, "backup", q.Queues.DefaultSettings())))
		q.equal([]bool{begin(), q.stats().Settings.Paused}, []bool{false, false})
		q.ok(q.Queues.Drop(q.ctx, q.name))
		q.equal(begin(), true)
	})

	behaviour(t, "a schedule's run that was missed since the backup fires once", func(q *fixture) {
		atThree := queue.Timing{Cron: "0 3 * * *"}
		saved, _, err := q.Schedules.Save(q.ctx, q.name, queue.Schedule{Name: "nightly", Timing: atThree})
		q.ok(err)
		twin := q.named("twin")
		q.ok(second(q.Queues.Declare(q.ctx, twin.name)))
		q.advance(80 * time.Hour)
		q.ok(q.Schedules.Restore(q.ctx, twin.name, saved))
		q.equal(twin.await().ID, fmt.Sprint("nightly@", saved.NextAt))
	})
}
