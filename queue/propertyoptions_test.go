package queue_test

import (
	"fmt"
	"slices"
	"testing"

	"pgregory.net/rapid"

	"sluice/queue"
)

func TestTheQueueDoesWhatThePlainModelDoesWithOptions(t *testing.T) {
	property(t, func(rt *rapid.T, q *fixture) {
		d := newDuel(rt, q)
		d.withOptions = true
		d.model.limit.LimitSettings = anyLimit(rt)
		d.changeLimit(rt)
		moves := d.moves()
		moves["publish once more"], moves["pull again"] = d.publishOne, d.pullSome
		moves["change the limit"], moves["replay"] = d.changeLimit, d.replayDead
		moves[""] = func(rt *rapid.T) {
			d.compare(rt)
			d.compareResults()
		}
		rt.Repeat(moves)
		d.awaitReports(t)
		d.compareReports()
	})
}

func anyGroup(t *rapid.T) string { return oneOf(t, "group", "acme", "", "acme", "bolt") }

func anyLimit(t *rapid.T) queue.LimitSettings {
	settings := anyCaps(t)
	settings.Rate = oneOf(t, "limit's rate", nil, &queue.Rate{Limit: 4, PerMs: 2000})
	settings.PerGroup.Rate = oneOf(t, "group's rate", nil, &queue.Rate{Limit: 2, PerMs: 1500})
	return settings
}

func anyCaps(t *rapid.T) queue.LimitSettings {
	return atOnce(oneOf(t, "limit's cap", 3, 2, 1, 0), oneOf(t, "group's cap", 1, 2, 0))
}

// changeCaps leaves the rates alone, as a limit counts no leases against a rate that it lacks.
func (l *modelLimit) changeCaps(t *rapid.T) {
	caps := anyCaps(t)
	l.Concurrency, l.PerGroup.Concurrency = caps.Concurrency, caps.PerGroup.Concurrency
}

func (d *duel) anyOptions(t *rapid.T) queue.Options {
	o := queue.Options{Group: anyGroup(t), Priority: oneOf(t, "priority", nil, nil, new(0), new(5), new(-5))}
	switch oneOf(t, "expiry", "none", "at", "none", "after") {
	case "at":
		o.ExpiresAt = d.now() + oneOf[int64](t, "expires in", 3000, 1000, 0)
	case "after":
		o.ExpireAfterMs = new(oneOf[int64](t, "expires after", 2500, 500, 0))
	}
	switch oneOf(t, "result", "job", "none", "kept", "then") {
	case "kept":
		o.KeepResult = true
	case "then":
		o.Then = reportsQueue
	case "job":
		total := oneOf(t, "total", 2, 3, 1)
		o.Then, o.Job = reportsQueue, &queue.Membership{ID: fmt.Sprint("of-", total), Total: total}
	}
	return o
}

// replayDead chooses among the dead, which a choice of any id would seldom meet.
func (d *duel) replayDead(t *rapid.T) {
	dead := d.model.where(func(x *modelMessage) bool { return x.state == queue.Dead })
	if len(dead) == 0 {
		t.Skip("no message is dead")
	}
	id := dead[rapid.IntRange(0, len(dead)-1).Draw(t, "dead message")].id
	d.wantErr(second(d.Messages.Replay(d.ctx, d.name, id)), d.model.replay(id))
}

// changeLimit edits a limit that has the queue's name, and puts the queue under it or takes it out.
func (d *duel) changeLimit(t *rapid.T) {
	m := d.model
	m.limit.changeCaps(t)
	d.saveLimit(d.name, m.limit.LimitSettings)
	m.settings.Limits = oneOf(t, "limits", []string{d.name}, []string{d.name}, nil)
	m.settings.ExpireAfterMs = oneOf[int64](t, "queue's expiry", 0, 0, 4000)
	d.configure(func(s *queue.Settings) { *s = m.settings })
}

func (d *duel) compareResults() {
	for _, id := range duelIDs {
		result, err := d.Results.Get(d.ctx, d.name, id)
		ending, hasEnded := d.model.results[id]
		switch x := d.model.find(id); {
		case hasEnded:
			d.ok(err)
			d.equal(result != nil && result.State == ending, true)
		case x != nil && x.keepsResult:
			d.equal([]any{result, err}, []any{(*queue.Result)(nil), nil})
		default:
			d.wantErr(err, queue.ErrNoResult)
		}
	}
	for id, want := range d.model.jobs {
		job, err := d.Jobs.Get(d.ctx, d.name, id)
		d.ok(err)
		ended := want.endings
		d.equal([]any{job.Published, job.Done, job.Dead, job.Deleted, job.FinishedAt != 0},
			[]any{want.published, ended[queue.Done], ended[queue.Dead], ended[queue.Deleted], want.isFinished})
	}
}

func (d *duel) compareReports() {
	var got []string
	for _, r := range d.sentReports() {
		switch {
		case r.Queue != d.name:
		case r.Job == "":
			got = append(got, fmt.Sprintln(r.MessageID, r.Result.State))
		default:
			got = append(got, fmt.Sprintln(r.Job, r.Done, r.Dead, r.Deleted))
		}
	}
	d.equal(slices.Sorted(slices.Values(got)), slices.Sorted(slices.Values(d.model.reports)))
}
