package queue

import (
	"cmp"

	"sluice/queue/internal/record"
)

// Bounds on a message's [Options].
const (
	MaxPriority = record.PlainRank // and the least is its negative
	MaxJobTotal = 1_000_000
)

// Options are what a message may ask for beyond being delivered. An upsert keeps those that it does not give,
// but for the expiry.
type Options struct {
	Group    string // a tenant, for a limit's perGroup
	Priority *int   // higher goes first; nil is 0

	// ExpiresAt is when it goes dead if it is still waiting. A draft gives either that or ExpireAfterMs, which counts
	// from when it falls due, and in which 0 is never. With neither, the queue's setting applies.
	ExpiresAt     int64
	ExpireAfterMs *int64
	// InheritsExpiry means that ExpireAfterMs came from the queue. A draft gives it only with its [Origin].
	InheritsExpiry bool

	KeepResult bool   // Then implies it
	Then       string // the queue that gets a report when it ends, or when its job does
	Job        *Membership

	// SkipDebounce keeps a queue's debounce off it. Without that, such a queue refuses a message that keeps its result.
	SkipDebounce bool
}

// A Membership is a message's part in a job.
type Membership struct {
	ID    string
	Total int
	// The job sets these two. A draft gives them only with its [Origin].
	CreatedAt int64 // of the job
	Counted   State // the ending under which the job has counted the message, if it has
}

// Level is the priority as a number.
func (o *Options) Level() int { return *cmp.Or(o.Priority, new(0)) }

func checkGroup(group string) error {
	if group == "" {
		return nil
	}
	return checkText("group", "Group", group, MaxIDLength)
}

// CheckJobID checks the id of a job.
func CheckJobID(id string) error { return checkText("job.id", "Job id", id, MaxIDLength) }

// CheckOptions checks the options of a new message.
func (o *Options) CheckOptions() error { return o.check(false) }

// CheckRestored checks the options of a message from a backup.
func (o *Options) CheckRestored() error { return o.check(true) }

// check allows both forms of expiry to a message that is restored, as it has one that was worked out from the other.
func (o *Options) check(isRestored bool) error {
	if *o == (Options{}) {
		return nil
	}
	err := cmp.Or(
		checkGroup(o.Group), CheckRange("priority", o.Level(), -MaxPriority, MaxPriority),
		CheckRange("expiresAt", o.ExpiresAt, 0, MaxInstant), o.Job.check(),
	)
	if o.ExpireAfterMs != nil {
		err = cmp.Or(err, CheckRange("expireAfterMs", *o.ExpireAfterMs, 0, MaxWaitMs))
	}
	if o.Then != "" {
		err = cmp.Or(err, CheckName("then", "Queue name", o.Then))
	}
	switch {
	case err != nil:
		return err
	case o.ExpiresAt != 0 && o.ExpireAfterMs != nil && !isRestored:
		return Invalid("expiresAt", "Give either expiresAt or expireAfterMs, not both.")
	case o.Job != nil && o.Then == "":
		return Invalid("then", "A job needs then, the queue that is told when it has finished.")
	}
	return nil
}

func (m *Membership) check() error {
	if m == nil {
		return nil
	}
	err := cmp.Or(
		CheckJobID(m.ID), CheckRange("job.total", m.Total, 1, MaxJobTotal),
		CheckRange("job.createdAt", m.CreatedAt, 0, MaxInstant),
	)
	if m.Counted != "" {
		err = cmp.Or(err, CheckChoice("job.counted", &m.Counted, Done, Dead, Deleted))
	}
	return err
}

func (o *Options) notes(origin *Origin) *record.Notes {
	notes := &record.Notes{
		Group: o.Group, Priority: o.Priority, ExpiresAt: o.ExpiresAt, ExpireAfterMs: o.ExpireAfterMs,
		KeepResult: o.KeepResult || o.Then != "", ThenQueue: o.Then, Sealed: o.SkipDebounce,
		InheritsExpiry: o.InheritsExpiry,
	}
	if o.Job == nil {
		return notes
	}
	notes.Job = &record.Membership{ID: o.Job.ID, Total: o.Job.Total}
	if origin != nil {
		notes.Job.CreatedAt, notes.Job.Counted = max(1, o.Job.CreatedAt), string(o.Job.Counted)
	}
	if origin != nil && origin.Dead && origin.Reason == "" {
		notes.Job.Counted = cmp.Or(notes.Job.Counted, string(Dead)) // it will not end again
	}
	return notes
}

func optionsOf(notes *record.Notes) Options {
	o := Options{
		Group: notes.Group, Priority: notes.Priority, ExpiresAt: notes.ExpiresAt, ExpireAfterMs: notes.ExpireAfterMs,
		InheritsExpiry: notes.InheritsExpiry, KeepResult: notes.KeepResult, Then: notes.ThenQueue,
	}
	if job := notes.Job; job != nil {
		o.Job = &Membership{ID: job.ID, Total: job.Total, CreatedAt: job.CreatedAt, Counted: State(job.Counted)}
	}
	return o
}
