package queue

import (
	"cmp"
	"context"
	"errors"
	"slices"

	"sluice/queue/internal/commit"
	"sluice/queue/internal/read"
	"sluice/queue/internal/record"
	"sluice/queue/internal/wire"
)

// A Job is a counted set of messages in one queue. It is reported once, when all of them have ended.
type Job struct {
	ID, Then                              string
	Total, Published, Done, Dead, Deleted int
	// Closed means that it expects no more messages, though some never came.
	Closed bool

	CreatedAt  int64
	ClosesAt   int64 // when it is closed unless another message comes; 0 if it waits for none
	FinishedAt int64 // 0 while it is open
}

// Missing counts the messages that a closed job never got.
func (j *Job) Missing() int {
	if !j.Closed {
		return 0
	}
	return j.Total - j.Published
}

// Unended counts its messages that wait or run.
func (j *Job) Unended() int { return j.Published - j.Done - j.Dead - j.Deleted }

func jobOf(r *record.Job) Job {
	job := Job{
		ID: r.ID, Then: r.ThenQueue, Total: r.Total, Published: r.Published, Done: r.Done, Dead: r.Dead,
		Deleted: r.Deleted, Closed: r.Closed, CreatedAt: r.CreatedAt, FinishedAt: r.FinishedAt,
	}
	if r.ClosesAt != record.Never && r.FinishedAt == 0 {
		job.ClosesAt = r.ClosesAt
	}
	return job
}

// Get gives a job that is open, or has finished within the last day.
func (js Jobs) Get(ctx context.Context, queue, id string) (Job, error) {
	if err := CheckJobID(id); err != nil {
		return Job{}, err
	}
	found, err := js.read(ctx, queue, jobQuery{ID: id})
	if err != nil && !errors.Is(err, ErrNoQueue) {
		return Job{}, err
	}
	if len(found) == 0 {
		return Job{}, &Error{Kind: ErrNoJob, Queue: queue, Name: id}
	}
	return found[0], nil
}

// Close has a job expect no more messages, so that it is reported when those that it has have ended.
func (js Jobs) Close(ctx context.Context, queue, id string) (Job, error) {
	if err := cmp.Or(CheckQueue(queue), CheckJobID(id)); err != nil {
		return Job{}, err
	}
	if _, err := js.doOne(ctx, commit.NewRequest(queue).Add("closeJob", struct{ JobID string }{id}), id); err != nil {
		return Job{}, err
	}
	return js.Get(ctx, queue, id)
}

// List gives up to limit of the open jobs, and then as many of those that finished last. Each part is newest first.
func (js Jobs) List(ctx context.Context, queue string, limit int) ([]Job, error) {
	if err := CheckRange("limit", limit, 1, MaxBatch); err != nil {
		return nil, err
	}
	found, err := js.read(ctx, queue, jobQuery{Limit: limit})
	slices.SortStableFunc(found, func(a, b Job) int {
		finished := func(j Job) int64 { return cmp.Or(j.FinishedAt, record.Never) }
		return cmp.Or(cmp.Compare(finished(b), finished(a)), cmp.Compare(b.CreatedAt, a.CreatedAt))
	})
	return found, err
}

// jobQuery is the fields of jobs, in scripts/read/results.lua.
type jobQuery struct {
	ID    string `wire:"optional"`
	Limit int
}

func (js Jobs) read(ctx context.Context, queue string, query jobQuery) (found []Job, err error) {
	if err := CheckQueue(queue); err != nil {
		return nil, err
	}
	err = js.ask(ctx, queue, "jobs", query, func(answer *read.Answer) (err error) {
		found, err = decodeJobs(answer.Jobs)
		return err
	})
	return found, err
}

func decodeJobs(packed []string) ([]Job, error) {
	jobs := make([]Job, len(packed))
	for i := range packed {
		var r record.Job
		if err := wire.Unpack(packed[i], &r); err != nil {
			return nil, err
		}
		jobs[i] = jobOf(&r)
	}
	return jobs, nil
}

// ExportJobs visits every job of a queue, and may meet one twice. It comes after [Backups.Export], so that a
// message which ends in between is in its job's counts.
func (bs Backups) ExportJobs(ctx context.Context, queue string, visit func(Job) error) error {
	query := struct{ Cursor string }{"0"}
	for {
		var jobs []Job
		err := bs.ask(ctx, queue, "walkJobs", query, func(answer *read.Answer) (err error) {
			query.Cursor = answer.Cursor
			jobs, err = decodeJobs(answer.Jobs)
			return err
		})
		for i := 0; i < len(jobs) && err == nil; i++ {
			err = visit(jobs[i])
		}
		if err != nil || query.Cursor == "0" {
			return err
		}
	}
}

// RestoreJobs gives up to [MaxBatch] jobs their counts, once their messages have been restored.
func (bs Backups) RestoreJobs(ctx context.Context, queue string, jobs []Job) error {
	if err := cmp.Or(CheckQueue(queue), CheckRange("jobs", len(jobs), 0, MaxBatch)); err != nil {
		return err
	}
	request := commit.NewRequest(queue)
	for _, job := range jobs {
		if err := job.Check(); err != nil {
			return err
		}
		request.Add("restoreJob", struct{ Job record.Job }{record.Job{
			ID: job.ID, ThenQueue: job.Then, Total: job.Total, Done: job.Done, Dead: job.Dead, Deleted: job.Deleted,
			Published: job.Published, CreatedAt: max(1, job.CreatedAt), Closed: job.Closed, FinishedAt: job.FinishedAt,
		}})
	}
	_, err := bs.countAccepted(ctx, request)
	return err
}

// Check checks a job from a backup.
func (j *Job) Check() error {
	options := Options{Then: j.Then, Job: &Membership{ID: j.ID, Total: j.Total, CreatedAt: j.CreatedAt}}
	return cmp.Or(
		options.check(true), CheckRange("finishedAt", j.FinishedAt, 0, MaxInstant),
		CheckRange("done", j.Done, 0, j.Total), CheckRange("dead", j.Dead, 0, j.Total),
		CheckRange("deleted", j.Deleted, 0, j.Total), CheckRange("published", j.Published, 0, j.Total),
	)
}
