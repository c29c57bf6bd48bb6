package backup

import (
	"strings"

	"sluice/queue"
)

// A Job has the counts of one, and follows the messages of its queue.
type Job struct {
	ID        string `json:"id"`
	Then      string `json:"then"`
	Total     int    `json:"total"`
	Published int    `json:"published"`
	Done      int    `json:"done"`
	Dead      int    `json:"dead"`
	Deleted   int    `json:"deleted"`
	Closed    bool   `json:"closed,omitzero"`

	CreatedAt  int64 `json:"createdAt"`
	ClosesAt   int64 `json:"-"` // the wait for its next message starts again
	FinishedAt int64 `json:"finishedAt,omitzero"`
}

// A Membership is a message's part in a job.
type Membership struct {
	ID        string      `json:"id"`
	Total     int         `json:"total"`
	CreatedAt int64       `json:"createdAt"`
	Counted   queue.State `json:"counted,omitzero"`
}

// A JobTally makes the counts of a queue's jobs agree with its exported messages. The counts are read last, so they
// include what happened to a message after it was exported, and messages that the export missed.
type JobTally struct {
	beganAt int64
	shares  map[jobID]*jobShare
}

// The time of creation tells a job from a later one of the same name.
type jobID struct {
	name      string
	createdAt int64
}

// jobShare is how many of a job's messages the backup can account for.
type jobShare struct{ published, dead int }

// NewJobTally takes the time at which the export of the queue began.
func NewJobTally(beganAt int64) *JobTally {
	return &JobTally{beganAt: beganAt, shares: map[jobID]*jobShare{}}
}

func (t *JobTally) shareOf(name string, createdAt int64) *jobShare {
	id := jobID{strings.Clone(name), createdAt}
	if t.shares[id] == nil {
		t.shares[id] = &jobShare{}
	}
	return t.shares[id]
}

// NoteStart takes a job as it was before any message was exported.
func (t *JobTally) NoteStart(job queue.Job) {
	if job.FinishedAt == 0 || job.FinishedAt >= t.beganAt {
		*t.shareOf(job.ID, job.CreatedAt) = jobShare{published: job.Published, dead: job.Dead}
	}
}

// NoteMessage takes a message that has been exported.
func (t *JobTally) NoteMessage(m *queue.Message) {
	if m.Job == nil {
		return
	}
	if m.CreatedAt >= t.beganAt {
		t.shareOf(m.Job.ID, m.Job.CreatedAt).published++
	}
	if m.State == queue.Dead && (m.UpdatedAt >= t.beganAt || m.Job.Counted == "") {
		t.shareOf(m.Job.ID, m.Job.CreatedAt).dead++
	}
}

// JobOf gives a job, which was read after the messages, as a backup holds it.
func (t *JobTally) JobOf(job queue.Job) *Job {
	exported := Job(job)
	if job.FinishedAt != 0 && job.FinishedAt < t.beganAt {
		return &exported
	}
	share := t.shareOf(job.ID, job.CreatedAt)
	// A death that the export did not see is of a message that runs again.
	exported.Dead = min(job.Dead, share.dead)
	// A message that the export missed may be among those that have yet to end, and must not pass for done.
	exported.Published -= min(max(0, job.Published-share.published), job.Unended())
	return &exported
}
