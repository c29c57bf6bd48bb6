package record

// An Answer is the table of what a consumer said of a message that keeps its result.
type Answer struct {
	Status      int    `wire:"optional"`
	ContentType string `wire:"optional"`
	Size        int    // of its body
	PayloadID   string `wire:"optional"` // of its body, if that is kept
	Omitted     string `wire:"optional"` // why it is not
}

// An Ending is the table of how a message ended.
type Ending struct {
	State  string
	Reason string `wire:"optional"`
	Answer *Answer
}

// A Result is the table of an ending that is kept.
type Result struct {
	Ending
	At, Serial       int64
	MessageCreatedAt int64
	Publisher        string `wire:"optional"` // as in its message's notes
}

// A Membership is the table of a message's part in a job. scripts/result/jobs.lua explains it.
type Membership struct {
	ID        string
	Total     int
	CreatedAt int64  `wire:"optional"`
	Counted   string `wire:"optional"`
}

// A Job is the table of a counted set of messages.
type Job struct {
	ID, ThenQueue                         string
	Total, Published, Done, Dead, Deleted int
	CreatedAt, ClosesAt                   int64
	Closed                                bool  `wire:"optional"` // it expects no more messages, though some never came
	FinishedAt                            int64 `wire:"optional"`
}

// The indexes that the key [JobOrder] holds.
const (
	OpenJobs     = "open"
	FinishedJobs = "finished"
)

// A Report is the table of what waits in the outbox for the queue that `then` names. It has a job or a result.
type Report struct {
	ThenQueue        string
	MessageID, Group string `wire:"optional"`
	Result           *Ending
	Job              *Job
}
