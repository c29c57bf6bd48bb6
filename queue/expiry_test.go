package queue_test

import (
	"testing"
	"time"

	"sluice/queue"
	"sluice/queue/internal/record"
)

func expiring(message queue.Draft, after time.Duration) queue.Draft {
	message.ExpireAfterMs = new(after.Milliseconds())
	return message
}

func expiringAt(message queue.Draft, at int64) queue.Draft {
	message.ExpiresAt = at
	return message
}

func (q *fixture) wantTooLate(id string) {
	q.t.Helper()
	m := q.message(id)
	attempts := m.Attempts()
	q.equal([]any{m.State, attempts[len(attempts)-1].Verdict}, []any{queue.Dead, "too_late"})
}

func TestExpiry(t *testing.T) {
	t.Parallel()
	behaviour(t, "a waiting message goes dead at its expiry, and a running one is left to finish", func(q *fixture) {
		alerts := q.notifying("alerts")
		q.put(expiring(draft("running"), time.Second), expiring(draft("waiting"), time.Second))
		running := q.pull(1)
		q.advance(999 * time.Millisecond)
		q.wantDepths(depths{ready: 1, unacked: 1})
		q.advance(time.Millisecond)
		q.wantTooLate("waiting")
		q.settle(queue.Ack, running...)
		_, event := alerts.awaitEvent()
		q.equal(event.MessageID, "waiting")
		q.wantEmpty(nil, record.Expiries)
	})

	behaviour(t, "no retry begins after it", func(q *fixture) {
		q.retryEvery(0, 10)
		q.put(expiring(draft("m"), time.Second))
		lease := q.take("m")
		q.advance(2 * time.Second)
		q.settle(queue.Fail, lease...)
		q.take("")
		q.wantTooLate("m")
	})

	behaviour(t, "none is delivered late when more expire than one sweep takes", func(q *fixture) {
		q.fill(3000, "m%d", func(d *queue.Draft) { d.ExpiresAt = epoch + 1000 })
		q.publish("fresh")
		q.clock.Add(1000)
		q.take("fresh")
		q.wantDepths(depths{unacked: 1, dead: 3000})
	})

	behaviour(t, "the queue's setting counts from the due time, and a message may override it", func(q *fixture) {
		q.configure(func(s *queue.Settings) { s.ExpireAfterMs, s.Paused = 1000, true })
		q.put(draft("soon"), delayed("later", time.Minute), expiring(draft("never"), 0))
		q.advance(time.Minute)
		q.wantTooLate("soon")
		q.wantDepths(depths{ready: 2, dead: 1})
		q.advance(time.Second)
		q.wantTooLate("later")
		q.wantDepths(depths{ready: 1, dead: 2})
	})

	behaviour(t, "one that has passed stores it dead, and one before its due time is refused", func(q *fixture) {
		receipt, err := q.Messages.Publish(q.ctx, q.name, expiringAt(draft("late"), epoch-1))
		q.ok(err)
		q.equal(receipt.State, queue.Dead)
		_, err = q.Messages.Publish(q.ctx, q.name, expiringAt(delayed("m", time.Minute), epoch+1000))
		q.wantErr(err, queue.ErrExpiresFirst)
		_, err = q.Messages.Publish(q.ctx, q.name, expiring(expiringAt(draft("m"), epoch+1000), time.Second))
		q.wantInvalid(err, "expiresAt")
	})

	behaviour(t, "a key moves on past its expired messages", func(q *fixture) {
		q.put(expiring(draft("head@k"), time.Second), expiring(draft("next@k"), time.Second), draft("last@k"))
		q.advance(time.Second)
		q.take("last")
	})

	behaviour(t, "a replay and an upsert start it afresh", func(q *fixture) {
		q.put(expiring(draft("after"), time.Second), expiringAt(draft("at"), epoch+1000),
			expiring(draft("up"), time.Second))
		q.advance(time.Minute)
		q.ok(second(q.Messages.Replay(q.ctx, q.name, "after")))
		q.ok(second(q.Messages.Replay(q.ctx, q.name, "at")))
		q.put(upsert(draft("up"), "1"))
		q.equal(q.message("after").ExpiresAt, q.now()+1000)
		q.advance(time.Minute)
		q.take("at up")
	})

	behaviour(t, "a replay takes the queue's setting as it is then", func(q *fixture) {
		q.configure(func(s *queue.Settings) { s.ExpireAfterMs = 500 })
		q.publish("m")
		q.advance(time.Second)
		q.configure(func(s *queue.Settings) { s.ExpireAfterMs = 0 })
		q.ok(second(q.Messages.Replay(q.ctx, q.name, "m")))
		q.advance(time.Minute)
		q.take("m")
	})

	behaviour(t, "a batch cannot be moved past the expiry of one of its messages", func(q *fixture) {
		q.debounce("all")
		q.put(expiring(draft("head@k"), time.Minute), expiring(draft("member@k"), 2*time.Minute))
		q.advance(2 * time.Second)
		q.settle(queue.Release, q.take("head")...)
		q.wantErr(second(q.Messages.Retime(q.ctx, q.name, "head", queue.Retiming{RunAt: q.now() + 180_000})),
			queue.ErrExpiresFirst)
	})

	behaviour(t, "it moves with a message's time, unless it was given as an instant", func(q *fixture) {
		q.put(expiring(draft("after"), time.Second), expiringAt(draft("at"), epoch+1000))
		inAMinute := queue.Retiming{DelayMs: 60_000}
		q.ok(second(q.Messages.Retime(q.ctx, q.name, "after", inAMinute)))
		q.wantErr(second(q.Messages.Retime(q.ctx, q.name, "at", inAMinute)), queue.ErrExpiresFirst)
		q.advance(time.Minute)
		q.take("after")
	})

	behaviour(t, "a debounced batch expires with the earliest of its messages", func(q *fixture) {
		q.debounce("all")
		q.put(draft("first@k"), expiringAt(draft("second@k"), epoch+20_000))
		q.advance(10 * time.Second)
		q.settleWith(q.take("first")[0], queue.Settlement{Verb: queue.Requeue, Ms: 60_000})
		q.advance(10 * time.Second)
		q.wantTooLate("first")
	})

	behaviour(t, "a schedule's run that was missed for too long is not delivered", func(q *fixture) {
		saved := q.schedule(queue.Schedule{Timing: queue.Timing{Cron: "0 3 * * *"}, ExpireAfterMs: 60_000})
		q.advance(5 * time.Hour)
		q.awaitNextRun(saved.NextAt + 24*3600_000)
		q.wantDepths(depths{dead: 1})
	})
}
