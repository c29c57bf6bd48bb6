package queue

import (
	"cmp"
	"context"
	"errors"

	"sluice/queue/internal/commit"
	"sluice/queue/internal/record"
	"sluice/queue/internal/wire"
)

// A messageReport is what the queue that `then` names gets when a message has ended.
type messageReport struct {
	Type      string `json:"type"`
	Queue     string `json:"queue"`
	MessageID string `json:"messageId"`
}

// A jobReport is what it gets when the last message of a job has ended.
type jobReport struct {
	Type    string `json:"type"`
	Queue   string `json:"queue"`
	Job     string `json:"job"`
	Total   int    `json:"total"`
	Done    int    `json:"done"`
	Dead    int    `json:"dead"`
	Deleted int    `json:"deleted"`
	Missing int    `json:"missing,omitzero"`
}

// reportData gives a report as JSON. A result is spliced in, because an encoder would rewrite its data.
func (c *core) reportData(queue string, r *record.Report, body string) string {
	if r.Job != nil {
		job := jobOf(r.Job)
		return encodeJSON(jobReport{
			Type: "job.finished", Queue: queue, Job: job.ID,
			Total: job.Total, Done: job.Done, Dead: job.Dead, Deleted: job.Deleted, Missing: job.Missing(),
		})
	}
	head := encodeJSON(messageReport{Type: "message.finished", Queue: queue, MessageID: r.MessageID})
	data := append([]byte(head[:len(head)-1]), `,"result":`...)
	data = c.cfg.AppendResult(data, resultOf(cmp.Or(r.Result, &record.Ending{}), body))
	return string(append(data, '}'))
}

// reportDraft gives one of the tasks' reports, and the queue that it is for. That is empty if this broker
// cannot write it.
func (c *core) reportDraft(queue string, t *tasks, i int) (to string, _ Draft, _ error) {
	var at, serial int64
	var r record.Report
	err := wire.Unpack(t.reports[i], &at, &serial, &r)
	if err != nil || (r.Job == nil && c.cfg.AppendResult == nil) {
		return "", Draft{}, err
	}
	draft := outboxDraft(queue, t.queue.CreatedAt, at, serial, c.reportData(queue, &r, t.bodies[i]))
	draft.Group, draft.SkipDebounce, draft.report = r.Group, true, true
	return r.ThenQueue, draft, nil
}

// ExportReports visits the reports that have yet to leave a queue, each with the queue that it is for.
// It gives the time, by the store's clock, at which it began.
func (bs Backups) ExportReports(
	ctx context.Context, queue string, visit func(to string, report Draft),
) (beganAt int64, _ error) {
	var query struct {
		ReportsAfter string `wire:"optional"`
	}
	for t := (tasks{hasMore: true}); t.hasMore; {
		if err := bs.ask(ctx, queue, "tasks", query, t.decode); err != nil {
			return 0, err
		}
		beganAt = cmp.Or(beganAt, t.now)
		for i, entry := range t.reports {
			to, draft, err := bs.reportDraft(queue, &t, i)
			if err != nil {
				return 0, err
			}
			visit(to, draft)
			query.ReportsAfter = entry
		}
	}
	return beganAt, nil
}

// report moves reports from a queue's outbox to the queues that they are for.
func (c *core) report(ctx context.Context, queue string, t *tasks) error {
	drafts, entries := map[string][]Draft{}, map[string][]string{}
	for i, entry := range t.reports {
		to, draft, err := c.reportDraft(queue, t, i)
		if err != nil {
			return err
		}
		if to == "" {
			t.hasMore = false
			continue
		}
		drafts[to] = append(drafts[to], draft)
		entries[to] = append(entries[to], entry)
	}

	var failures error
	var stored []string
	for to := range drafts {
		outcomes, err := c.messages().PublishAll(ctx, to, drafts[to])
		for i, outcome := range outcomes {
			err = cmp.Or(err, outcome.Err)
			if outcome.Err == nil {
				stored = append(stored, entries[to][i])
			}
		}
		failures = errors.Join(failures, err)
	}
	if len(stored) == 0 {
		return failures
	}
	_, err := c.do(ctx, commit.NewRequest(queue).Add("reported", struct{ Entries []string }{stored}))
	if err != nil || failures != nil {
		return errors.Join(failures, err)
	}
	for to := range drafts {
		c.forgetSooner(ctx, to, drafts[to])
	}
	return nil
}

// sentReportDedupeMs is how long a report's id is remembered once it has left its outbox. By then only a gateway
// that has already read it can send it again, and a day of a busy queue's ids would fill the store.
const sentReportDedupeMs = 10 * 60 * 1000

func (c *core) forgetSooner(ctx context.Context, queue string, reports []Draft) {
	fields := struct {
		IDs []string
		Ms  int64
	}{Ms: sentReportDedupeMs}
	for i := range reports {
		fields.IDs = append(fields.IDs, reports[i].ID)
	}
	_, _ = c.do(ctx, commit.NewRequest(queue).Add("forgetSooner", fields)) // or else they go after a day
}

// reportBeforeDrop finishes a queue's open jobs and empties its outbox of reports. The queue is deleted even if
// that fails, since deleting may be what makes room in a full store.
func (qs Queues) reportBeforeDrop(ctx context.Context, queue string) {
	err := qs.doUntilFinished(ctx, queue, "abandonJobs", none{}, "")
	for t := (tasks{hasMore: true}); err == nil && t.hasMore; {
		err = qs.ask(ctx, queue, "tasks", none{}, t.decode)
		if err == nil {
			err = qs.report(ctx, queue, &t)
		}
	}
	if err != nil && !errors.Is(err, ErrNoQueue) {
		qs.cfg.Logger.Warn("a queue is being deleted, and its reports could not be sent", "queue", queue, "error", err)
	}
}
