package ui

import (
	"fmt"

	"github.com/gofiber/fiber/v2"

	"sluice/queue"
	"sluice/web/words"
)

// listedJobs is how many open jobs a queue's list has, and how many that have finished.
const listedJobs = 500

type jobRow struct {
	*queue.Job
	URL   string
	Badge badge
}

func jobURL(queueName, id string) string { return link("job", "queue", queueName, "id", id) }

func jobRowOf(queueName string, job queue.Job) jobRow {
	row := jobRow{Job: &job, URL: jobURL(queueName, job.ID), Badge: badge{"Open", busy}}
	switch {
	case job.FinishedAt != 0 && job.Done == job.Total:
		row.Badge = badge{"Finished", good}
	case job.FinishedAt != 0:
		row.Badge = badge{"Finished", warn}
	case job.Closed:
		row.Badge = badge{"Closed", warn}
	}
	return row
}

// Ended counts its messages that are done, dead or deleted.
func (j jobRow) Ended() int { return j.Done + j.Dead + j.Deleted }

// Absent counts the messages that it has not got. Once it is closed, they are missing.
func (j jobRow) Absent() int { return j.Total - j.Published }

// ExpectsMore reports whether closing it would change anything.
func (j jobRow) ExpectsMore() bool { return !j.Closed && j.Absent() > 0 }

// A segment is a stretch of a job's progress bar, measured in messages.
type segment struct {
	From, Count int
	Tone        tone
}

// Segments leaves the rest of the bar for the messages that are absent.
func (j jobRow) Segments() []segment {
	segments := []segment{
		{Count: j.Done, Tone: good}, {Count: j.Dead, Tone: bad}, {Count: j.Deleted, Tone: warn},
		{Count: j.Unended(), Tone: busy},
	}
	for i := 1; i < len(segments); i++ {
		segments[i].From = segments[i-1].From + segments[i-1].Count
	}
	return segments
}

func (u *UI) showJobs(r *request) error {
	if err := r.loadQueue(queue.Recent); err != nil {
		return err
	}
	all, err := u.Broker.Jobs.List(r.ctx, r.queue, listedJobs)
	if err != nil {
		return err
	}
	shown, pages := pageOf(r, all)
	rows := make([]jobRow, len(shown))
	for i, job := range shown {
		rows[i] = jobRowOf(r.queue, job)
	}
	return r.show("jobs", "Jobs", fiber.Map{"Rows": rows, "Pager": pages, "Listed": listedJobs})
}

func (u *UI) showJob(r *request) error {
	if err := r.loadQueue(queue.Recent); err != nil {
		return err
	}
	job, err := u.Broker.Jobs.Get(r.ctx, r.queue, r.query.Get("id"))
	if err != nil {
		return err
	}
	page := fiber.Map{"Row": jobRowOf(r.queue, job), "Then": r.linkToQueue(job.Then)}
	// Other reasons, such as a delay, may be those of messages outside the job.
	if flow := u.flowOf(r.stats); job.Unended() > 0 && (flow.Fix.URL != "" || flow.Limit != "") {
		page["Flow"] = flow
	}
	return r.show("job", job.ID, page)
}

func (u *UI) closeJob(r *request) error {
	job, err := u.Broker.Jobs.Get(r.ctx, r.queue, r.query.Get("id"))
	if err != nil {
		return err
	}
	row := jobRowOf(r.queue, job)
	if !row.ExpectsMore() {
		return fiber.NewError(fiber.StatusConflict, "This job expects no more messages, so there is nothing to close.")
	}
	if !r.confirmed() {
		return r.confirm("Close the job "+job.ID+"?", fmt.Sprintf(
			"It takes no more messages. Once those that came have ended, it is reported with %s missing. "+
				"It cannot be opened again.", words.Plural(row.Absent(), "message")), "Close job")
	}
	if _, err := u.Broker.Jobs.Close(r.ctx, r.queue, job.ID); err != nil {
		return err
	}
	return r.done(row.URL, "Closed the job.")
}

// linkToQueue has no URL unless the queue is known to exist. That of a report may be created only by the report.
func (r *request) linkToQueue(name string) action {
	if r.ui.Broker.Queues.CheckExists(r.ctx, name) != nil {
		return action{Label: name}
	}
	return open(name, link("queue", "queue", name))
}
