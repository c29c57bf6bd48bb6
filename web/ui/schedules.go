package ui

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"time"

	"github.com/gofiber/fiber/v2"
	"golang.org/x/sync/errgroup"

	"sluice/queue"
)

const previewRuns = 5

type scheduleRow struct {
	queue.Schedule
	Queue, URL string
}

func scheduleURL(queueName, name string) string {
	return link("schedule", "queue", queueName, "name", name)
}

func (u *UI) scheduleRows(ctx context.Context, queueName string) ([]scheduleRow, error) {
	all, err := u.Broker.Schedules.List(ctx, queueName)
	rows := make([]scheduleRow, len(all))
	for i, s := range all {
		rows[i] = scheduleRow{s, queueName, scheduleURL(queueName, s.Name)}
	}
	return rows, err
}

func (u *UI) showSchedules(r *request) error {
	names, err := u.Broker.Queues.Names(r.ctx)
	if err != nil {
		return err
	}
	// Reads that are made at once share their round trips.
	var reads errgroup.Group
	reads.SetLimit(256)
	found := make([][]scheduleRow, len(names))
	for i, name := range names {
		reads.Go(func() (err error) {
			found[i], err = u.scheduleRows(r.ctx, name)
			if errors.Is(err, queue.ErrNoQueue) {
				return nil
			}
			return err
		})
	}
	if err := reads.Wait(); err != nil {
		return err
	}
	filter := r.query.Get("q")
	rows, pages := pageOf(r, slices.DeleteFunc(slices.Concat(found...), func(s scheduleRow) bool {
		return !containsFold(s.Queue+"\n"+s.Name, filter)
	}))
	return r.show("schedules", "Schedules", fiber.Map{"Rows": rows, "Pager": pages, "Filter": filter})
}

func (r *request) scheduleForm(s *queue.Schedule) *form {
	kind := "cron"
	if s.Every != "" {
		kind = "every"
	}
	return &form{
		Submit: "Save schedule", Cancel: "schedules", Preview: true,
		finish: func() {
			if kind == "cron" {
				s.Every = ""
			} else {
				s.Cron = ""
			}
		},
		Sections: []section{
			{Fields: []*field{
				choice("kind", "Runs", &kind,
					option{"cron", "By a cron expression"}, option{"every", "At an interval"}),
				text("cron", "Cron expression", &s.Cron).example("0 9 * * MON-FRI").
					hint("Minute, hour, day, month, weekday.").when("kind=cron"),
				text("every", "Interval", &s.Every).example("PT15M").hint("ISO 8601: PT15M is 15 minutes, P1D a day.").
					when("kind=every"),
				text("timezone", "Time zone", &s.Timezone).example("UTC"),
				instant("startAt", "Starts at", &s.StartAt, r.zone()),
				data(&s.Data),
			}},
			{Title: "Key and overlap", Fields: []*field{
				text("key", "Key", &s.Key).example("None"),
				choice("overlap", "While the last run is unsettled", &s.Overlap, option{"skip", "Skip the next"},
					option{"allow", "Publish anyway"}),
			}},
			{
				Title: "Group, priority and expiry", Open: s.Group != "" || s.Priority != 0 || s.ExpireAfterMs != 0,
				Fields: []*field{
					groupField(&s.Group), priorityField(&s.Priority),
					duration("expireAfterMs", "Expire after", &s.ExpireAfterMs).unit("min").
						example("The queue's setting").hint(expiryHint),
				},
			},
			{Title: "Result and report", Open: s.KeepResult || s.Then != "", Fields: []*field{
				keepResultField(&s.KeepResult), r.thenField(&s.Then).hint("Gets a report with each run's result."),
			}},
		},
	}
}

// serveSchedule shows, previews or saves a schedule's form. It previews what has been typed.
func (r *request) serveSchedule(title string, f *form, row *scheduleRow, check func() error) error {
	page := fiber.Map{"Form": f, "Row": row}
	if r.isPreview() {
		_ = f.read(r.form) // a half-typed field is no error yet
	} else if r.submit(f, func() (err error) {
		if err = check(); err == nil {
			_, _, err = r.ui.Broker.Schedules.Save(r.ctx, row.Queue, row.Schedule)
		}
		return err
	}) {
		return r.done(scheduleURL(row.Queue, row.Name), "Saved the schedule.")
	}

	runs, err := row.Preview(time.Now().UnixMilli(), previewRuns)
	if invalid, ok := errors.AsType[*queue.InvalidError](err); ok {
		page["NoRuns"] = invalid.Problem
	}
	// In the schedule's own zone, where its times were meant.
	zone, _ := time.LoadLocation(row.Timezone)
	moments := make([]moment, len(runs))
	for i, at := range runs {
		moments[i] = momentOf(at, time.Now(), cmp.Or(zone, r.zone()))
	}
	page["Runs"] = moments
	return r.show("schedule", title, page)
}

func (u *UI) newSchedule(r *request) error {
	row := &scheduleRow{Queue: r.queue, Schedule: queue.Schedule{
		Timing: queue.Timing{Cron: "0 9 * * *", Timezone: r.zone().String()}, Data: "{}", Overlap: "skip",
	}}
	f := r.scheduleForm(&row.Schedule)
	f.Submit = "Add schedule"
	f.prepend(r.queueField(&row.Queue), text("name", "Name", &row.Name).example("daily-report"))
	return r.serveSchedule("New schedule", f, row, func() error {
		_, err := u.Broker.Schedules.Get(r.ctx, row.Queue, row.Name)
		return mustBeNew("schedule", err)
	})
}

func (u *UI) editSchedule(r *request) error {
	s, err := u.Broker.Schedules.Get(r.ctx, r.queue, r.name)
	if err = cmp.Or(err, r.loadQueue(queue.Recent)); err != nil {
		return err
	}
	row := &scheduleRow{s, r.queue, scheduleURL(r.queue, r.name)}
	return r.serveSchedule(r.name, r.scheduleForm(&row.Schedule), row, func() error { return nil })
}

func (u *UI) pauseSchedule(paused bool) handler {
	return func(r *request) error {
		s, err := u.Broker.Schedules.Get(r.ctx, r.queue, r.name)
		s.Paused = paused
		if err == nil {
			_, _, err = u.Broker.Schedules.Save(r.ctx, r.queue, s)
		}
		if err != nil {
			return err
		}
		return r.done(r.back(), "%s %s.", pastTenseOf(paused), r.name)
	}
}

func (u *UI) deleteSchedule(r *request) error {
	if !r.confirmed() {
		return r.confirm("Delete the schedule "+r.name+"?",
			"It publishes no more. The messages that it has published stay.", "Delete schedule")
	}
	if err := u.Broker.Schedules.Delete(r.ctx, r.queue, r.name); err != nil {
		return err
	}
	return r.done("schedules", "Deleted %s.", r.name)
}
