package queue_test

import (
	"fmt"
	"testing"
	"time"

	"sluice/queue"
	"sluice/queue/internal/record"
	"sluice/queue/scripts"
	"sluice/test/storetest"
)

func member(spec, job string, total int) queue.Draft {
	message := then(spec, "next")
	message.Job = &queue.Membership{ID: job, Total: total}
	return message
}

func (q *fixture) wantJobReport(counts string) {
	q.t.Helper()
	q.reports().wantReport(`{"type":"job.finished","queue":"` + q.name + `","job":"j",` + counts + `}`)
}

// wantJob compares job "j" with a text such as "open 2/3: 1 done, 0 dead, 0 deleted".
func (q *fixture) wantJob(want string) {
	q.t.Helper()
	job, err := q.Jobs.Get(q.ctx, q.name, "j")
	q.ok(err)
	state := "open"
	if job.FinishedAt != 0 {
		state = "finished"
	}
	const format = "%s %d/%d: %d done, %d dead, %d deleted"
	q.equal(fmt.Sprintf(format, state, job.Published, job.Total, job.Done, job.Dead, job.Deleted), want)
}

func (q *fixture) wantRefused(message queue.Draft, kind queue.Kind) {
	q.t.Helper()
	q.wantErr(second(q.Messages.Publish(q.ctx, q.name, message)), kind)
}

func TestJobs(t *testing.T) {
	t.Parallel()
	behaviour(t, "it is reported once, when its last message has ended in any way", func(q *fixture) {
		q.put(member("a", "j", 4))
		q.settle(queue.Ack, q.take("a")...)
		q.wantJob("open 1/4: 1 done, 0 dead, 0 deleted")
		q.put(member("b", "j", 4), expiring(member("c", "j", 4), time.Second), member("d", "j", 4))
		q.settle(queue.Bury, q.pull(1)...)
		q.ok(q.Messages.Delete(q.ctx, q.name, "d"))
		q.advance(time.Second)
		q.wantJobReport(`"total":4,"done":1,"dead":2,"deleted":1`)

		q.ok(second(q.Messages.Replay(q.ctx, q.name, "b")))
		q.settle(queue.Ack, q.take("b")...)
		q.wantJob("finished 4/4: 1 done, 2 dead, 1 deleted")
		q.wantEmpty(nil, record.Reports)
		q.equal(q.reports().stats().Published, int64(1))
		q.wantListed(queue.Filter{Job: "j", State: queue.Dead}, "c")
		q.advance(24 * time.Hour)
		q.wantEmpty([]string{record.Jobs}, record.JobOrder)
	})

	behaviour(t, "while it is open, a message that runs again is counted once", func(q *fixture) {
		q.put(member("replayed", "j", 4), member("upserted", "j", 4), member("done", "j", 4), member("last", "j", 4))
		leases := q.take("replayed upserted done last")
		q.settle(queue.Bury, leases[:2]...)
		q.settle(queue.Ack, leases[2])
		q.ok(second(q.Messages.Replay(q.ctx, q.name, "replayed")))
		q.put(upsert(draft("upserted"), "1"), upsert(member("upserted", "j", 4), "2"))
		q.ok(second(q.Messages.Replay(q.ctx, q.name, "done")))
		q.wantJob("open 4/4: 1 done, 0 dead, 0 deleted")
		q.settle(queue.Ack, q.take("replayed upserted done")...)
		q.wantJob("open 4/4: 3 done, 0 dead, 0 deleted")
		q.settle(queue.Ack, leases[3])
		q.wantJobReport(`"total":4,"done":4,"dead":0,"deleted":0`)
	})

	behaviour(t, "a late ack moves a message from dead to done", func(q *fixture) {
		q.retryEvery(0, 1)
		q.put(member("slow", "j", 2))
		lease := q.take("slow")
		q.advance(31 * time.Second)
		q.wantJob("open 1/2: 0 done, 1 dead, 0 deleted")
		q.settle(queue.Ack, lease...)
		q.wantJob("open 1/2: 1 done, 0 dead, 0 deleted")
	})

	behaviour(t, "one that lacks messages is closed after a day, and says how many were missing", func(q *fixture) {
		q.put(member("a", "j", 5))
		q.advance(23 * time.Hour)
		q.put(member("b", "j", 5))
		q.advance(23 * time.Hour)
		q.settle(queue.Ack, q.pull(1)...)
		q.advance(time.Hour)
		q.wantRefused(member("c", "j", 5), queue.ErrJobClosed)
		q.wantJob("open 2/5: 1 done, 0 dead, 0 deleted")
		q.settle(queue.Ack, q.take("b")...)
		q.wantJobReport(`"total":5,"done":2,"dead":0,"deleted":0,"missing":3`)
	})

	behaviour(t, "its publisher can close it sooner", func(q *fixture) {
		q.put(member("a", "j", 3))
		q.settle(queue.Ack, q.take("a")...)
		q.wantErr(second(q.Jobs.Close(q.ctx, q.name, "other")), queue.ErrNoJob)
		for range 2 {
			q.ok(second(q.Jobs.Close(q.ctx, q.name, "j")))
		}
		q.wantJobReport(`"total":3,"done":1,"dead":0,"deleted":0,"missing":2`)
	})

	behaviour(t, "a publish that would make its counts wrong is refused, and a repeat is not", func(q *fixture) {
		first := member("a", "j", 2)
		first.IdempotencyKey = "once"
		q.put(first, first)
		q.wantRefused(member("b", "j", 3), queue.ErrJobDiffers)
		q.wantRefused(upsert(member("a", "other", 2), "1"), queue.ErrInJob)
		q.wantRefused(upsert(then("a", "elsewhere"), "1"), queue.ErrInJob)
		q.put(member("b", "j", 2), first)
		q.wantRefused(member("c", "j", 2), queue.ErrJobFull)
		q.settle(queue.Ack, q.take("a b")...)
		q.wantRefused(member("c", "j", 2), queue.ErrJobClosed)
		first.Then = ""
		q.wantInvalid(second(q.Messages.Publish(q.ctx, q.name, first)), "then")
	})

	behaviour(t, "deleting its queue reports it first", func(q *fixture) {
		q.put(member("a", "j", 4), member("b", "j", 4), member("c", "j", 4))
		q.settle(queue.Ack, q.pull(2)[0])
		q.ok(q.Queues.Drop(q.ctx, q.name))
		q.wantJobReport(`"total":4,"done":1,"dead":0,"deleted":2,"missing":1`)
	})

	behaviour(t, "a queue has at most 10,000 open, and lists the newest first", func(q *fixture) {
		q.fill(10_000, "m%d", func(d *queue.Draft) { *d = member(d.ID, d.ID, 1) })
		q.wantRefused(member("more", "j", 1), queue.ErrTooManyJobs)
		q.settle(queue.Ack, q.pull(1)...)
		q.advance(time.Second)
		q.put(member("more", "j", 1))
		jobs, err := q.Jobs.List(q.ctx, q.name, 1)
		q.ok(err)
		q.equal([]string{jobs[0].ID, jobs[1].ID}, []string{"j", "m0"})
	})
}

func TestAJobFinishesThoughDamageTakesOneOfItsMessages(t *testing.T) {
	storetest.Each(t, func(t *testing.T, store storetest.Store) {
		q := newFixture(t, store)
		q.put(member("a", "j", 2), member("b", "j", 2))
		q.settle(queue.Ack, q.pull(1)...)
		q.command("HSET", record.Messages, "b", scripts.Damaged)
		q.repair()
		q.stats()
		q.wantJobReport(`"total":2,"done":1,"dead":1,"deleted":0`)
	})
}
