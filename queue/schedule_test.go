package queue_test

import (
	"fmt"
	"testing"
	"time"

	"sluice/queue"
)

func (q *fixture) schedule(s queue.Schedule) queue.Schedule {
	q.t.Helper()
	s.Name = "tick"
	saved, _, err := q.Schedules.Save(q.ctx, q.name, s)
	q.ok(err)
	return saved
}

// awaitNextRun waits until the schedule has dealt with all that is due.
func (q *fixture) awaitNextRun(want int64) {
	q.t.Helper()
	for deadline := time.Now().Add(patience); ; {
		s, err := q.Schedules.Get(q.ctx, q.name, "tick")
		q.ok(err)
		if s.NextAt > q.now() || time.Now().After(deadline) {
			q.equal(s.NextAt, want)
			return
		}
	}
}

func run(after time.Duration) string { return fmt.Sprint("tick@", epoch+after.Milliseconds()) }

func TestSchedules(t *testing.T) {
	t.Parallel()
	hourly, hour := queue.Timing{Cron: "@hourly"}, time.Hour.Milliseconds()

	behaviour(t, "a schedule publishes its data and key at each run", func(q *fixture) {
		q.equal(q.schedule(queue.Schedule{Timing: hourly, Data: "1.10", Key: "k"}).NextAt, epoch+hour)
		q.advance(time.Hour)
		lease := q.await()
		q.equal([]string{lease.ID, lease.Key, lease.Payload.Bytes}, []string{run(time.Hour), "k", "1.10"})
		q.awaitNextRun(epoch + 2*hour)
	})

	behaviour(t, "after downtime one missed run fires, not all", func(q *fixture) {
		q.schedule(queue.Schedule{Timing: hourly, Overlap: "allow"})
		q.advance(10*time.Hour + time.Minute)
		q.awaitNextRun(epoch + 11*hour)
		q.take(run(time.Hour))
	})

	behaviour(t, "a run is skipped while the last is unsettled, unless overlap is allowed", func(q *fixture) {
		q.schedule(queue.Schedule{Timing: hourly})
		for n := range int64(2) {
			q.advance(time.Hour)
			q.awaitNextRun(epoch + (n+2)*hour)
		}
		q.schedule(queue.Schedule{Timing: hourly, Overlap: "allow"})
		q.advance(time.Hour)
		q.awaitNextRun(epoch + 4*hour)
		q.take(run(time.Hour) + " " + run(3*time.Hour))
	})

	behaviour(t, "an interval starts when saved, and saving it again does not move it", func(q *fixture) {
		daily := queue.Schedule{Timing: queue.Timing{Every: "P1D"}}
		q.schedule(daily)
		q.awaitNextRun(epoch + 24*hour)
		q.advance(time.Hour)
		q.equal(q.schedule(daily).NextAt, epoch+24*hour)
		q.take(run(0))
	})

	behaviour(t, "a paused or deleted schedule does not run, and resuming does not catch up", func(q *fixture) {
		q.schedule(queue.Schedule{Timing: hourly, Paused: true})
		q.advance(90 * time.Minute)
		q.equal(q.schedule(queue.Schedule{Timing: hourly}).NextAt, epoch+2*hour)
		q.ok(q.Schedules.Delete(q.ctx, q.name, "tick"))
		q.advance(time.Hour)
		q.wantErr(q.Schedules.Delete(q.ctx, q.name, "tick"), queue.ErrNoSchedule)
		q.equal(q.stats().Published, int64(0))
	})

	behaviour(t, "a timing that cannot run is refused when saved", func(q *fixture) {
		for field, timing := range map[string]queue.Timing{
			"every":    {Every: "PT0S"},
			"cron":     {Cron: "0 0 30 2 *"},
			"timezone": {Cron: "@daily", Timezone: "Mars/Olympus"},
		} {
			_, _, err := q.Schedules.Save(q.ctx, q.name, queue.Schedule{Name: "tick", Timing: timing})
			q.wantInvalid(err, field)
		}
		q.wantErr(second(q.Queues.Stats(q.ctx, q.name)), queue.ErrNoQueue)
	})
}
