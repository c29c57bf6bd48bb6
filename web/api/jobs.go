package api

import (
	"github.com/gofiber/fiber/v2"

	"sluice/queue"
	"sluice/web/auth"
)

func (a *API) jobRoutes() []Route {
	return []Route{
		{fiber.MethodGet, "/queues/:queue/jobs", can(auth.Read), a.listJobs},
		{fiber.MethodGet, "/queues/:queue/jobs/:id", can(auth.Read), a.getJob},
		{fiber.MethodPost, "/queues/:queue/jobs/:id/close", can(auth.Publish), a.closeJob},
	}
}

type jobView struct {
	ID    string `json:"id"`
	Queue string `json:"queue"`
	Then  string `json:"then"`
	State string `json:"state"`

	Total     int `json:"total"`
	Published int `json:"published"`
	Done      int `json:"done"`
	Dead      int `json:"dead"`
	Deleted   int `json:"deleted"`
	Missing   int `json:"missing"`

	CreatedAt  int64  `json:"createdAt"`
	ClosesAt   *int64 `json:"closesAt"`
	FinishedAt *int64 `json:"finishedAt"`
}

func jobViewOf(queueName string, job *queue.Job) jobView {
	state := "open"
	if job.FinishedAt != 0 {
		state = "finished"
	}
	return jobView{
		ID: job.ID, Queue: queueName, Then: job.Then, State: state,
		Total: job.Total, Published: job.Published, Done: job.Done, Dead: job.Dead, Deleted: job.Deleted,
		Missing: job.Missing(), CreatedAt: job.CreatedAt, ClosesAt: orNull(job.ClosesAt),
		FinishedAt: orNull(job.FinishedAt),
	}
}

func (a *API) getJob(r *Request) error { return r.replyJob(a.Broker.Jobs.Get(r.ctx(), r.Queue, r.ID)) }

func (a *API) closeJob(r *Request) error {
	const advice = "Closing a job takes no options. It is reported once the messages that it has have ended."
	if err := r.refuseBody(advice); err != nil {
		return err
	}
	job, err := a.Broker.Jobs.Get(r.ctx(), r.Queue, r.ID)
	if err != nil {
		return err
	}
	if !r.Caller.Sees(job.Then) {
		return forbidden("Job '%s' reports to a queue that is outside this key's scope; "+
			"use a key that may publish to both queues.", r.ID)
	}
	return r.replyJob(a.Broker.Jobs.Close(r.ctx(), r.Queue, r.ID))
}

func (r *Request) replyJob(job queue.Job, err error) error {
	if err != nil {
		return err
	}
	return r.reply(fiber.StatusOK, jobViewOf(r.Queue, &job))
}

func (a *API) listJobs(r *Request) error {
	limit, given, err := r.queryNumber("limit", 1, queue.MaxBatch)
	if err != nil {
		return err
	}
	if !given {
		limit = defaultPageSize
	}
	all, err := a.Broker.Jobs.List(r.ctx(), r.Queue, limit)
	if err != nil {
		return err
	}
	views := make([]jobView, len(all))
	for i := range all {
		views[i] = jobViewOf(r.Queue, &all[i])
	}
	return r.reply(fiber.StatusOK, fiber.Map{"jobs": views})
}
