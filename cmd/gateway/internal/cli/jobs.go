package cli

import (
	"context"
	"fmt"
	"net/http"

	"sluice/queue"
	"sluice/web/client"
	"sluice/web/words"
)

type jobCommands struct {
	List  listJobsCommand `cmd:"" help:"List a queue's open jobs, and then the latest to finish."`
	Show  showJobCommand  `cmd:"" help:"Show a job's progress."`
	Close closeJobCommand `cmd:"" help:"Say that no more of a job's messages will come."`
}

type jobSummary struct {
	ID         string `json:"id"`
	Then       string `json:"then"`
	State      string `json:"state"`
	Total      int    `json:"total"`
	Published  int    `json:"published"`
	Done       int    `json:"done"`
	Dead       int    `json:"dead"`
	Deleted    int    `json:"deleted"`
	Missing    int    `json:"missing"`
	CreatedAt  int64  `json:"createdAt"`
	ClosesAt   int64  `json:"closesAt"`
	FinishedAt int64  `json:"finishedAt"`
}

type listJobsCommand struct {
	Queue string `arg:"" help:"The queue's name."`

	clientFlags
}

func (c *listJobsCommand) Run(ctx context.Context) error {
	return c.withSession(ctx, func(s session) error {
		var reply struct {
			Jobs []answer[jobSummary] `json:"jobs"`
		}
		path := fmt.Sprint(client.Path("queues", c.Queue, "jobs"), "?limit=", queue.MaxBatch)
		if err := s.get(ctx, path, &reply); err != nil {
			return err
		}
		if len(reply.Jobs) == 0 && !s.json {
			remark(`There are no jobs. "gateway publish --job" makes one.`)
		}
		if len(reply.Jobs) == queue.MaxBatch {
			remark("These are the first %s; there may be more.", words.Count(queue.MaxBatch))
		}
		return newList(s, func(j *jobSummary) []any {
			return []any{j.ID, j.State, j.Total, j.Published, j.Done, j.Dead, j.Deleted, j.Missing, j.Then}
		}, "JOB", "STATE", "TOTAL", "PUBLISHED", "DONE", "DEAD", "DELETED", "MISSING", "THEN").print(reply.Jobs)
	})
}

type jobFlags struct {
	Queue string `arg:"" help:"The queue's name."`
	ID    string `arg:"" help:"The job's id."`

	clientFlags
}

type (
	showJobCommand  struct{ jobFlags }
	closeJobCommand struct{ jobFlags }
)

func (c *showJobCommand) Run(ctx context.Context) error { return c.show(ctx, http.MethodGet, "") }
func (c *closeJobCommand) Run(ctx context.Context) error {
	return c.show(ctx, http.MethodPost, "/close")
}

// show makes a call that answers with the job, and prints that.
func (f *jobFlags) show(ctx context.Context, method, action string) error {
	return f.withSession(ctx, func(s session) error {
		var job answer[jobSummary]
		if err := s.Do(ctx, method, client.Path("queues", f.Queue, "jobs", f.ID)+action, nil, &job); err != nil {
			return err
		}
		if s.json {
			return printJSON(job.text)
		}
		j, t := &job.value, newTable()
		t.row("Job", j.ID)
		t.row("State", j.State)
		t.row("Published", fmt.Sprintf("%d of %d", j.Published, j.Total))
		t.row("Ended", fmt.Sprintf("%d done, %d dead, %d deleted", j.Done, j.Dead, j.Deleted))
		if j.Missing > 0 {
			t.row("Missing", j.Missing)
		}
		t.row("Then", j.Then)
		t.row("Created", formatTime(j.CreatedAt))
		if j.ClosesAt != 0 {
			t.row("Closes", formatTime(j.ClosesAt)+", unless another message comes")
		}
		if j.FinishedAt != 0 {
			t.row("Finished", formatTime(j.FinishedAt))
		}
		return t.Flush()
	})
}
