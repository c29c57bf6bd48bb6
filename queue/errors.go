package queue

import (
	"fmt"

	"sluice/queue/scripts"
)

// A Kind is a reason for refusing, in the word that the scripts use. It matches with errors.Is.
type Kind string //nolint:errname // it is the kind of an Error

func (k Kind) Error() string { return string(k) }

// The kinds of [Error] that callers branch on.
const (
	ErrNoQueue    = Kind("no_queue")
	ErrNoMessage  = Kind("no_message")
	ErrNoTarget   = Kind("no_target")
	ErrNoSchedule = Kind("no_schedule")
	ErrExists     = Kind("exists")
	ErrLeased     = Kind("leased")
	ErrNotLeased  = Kind("not_leased")
	ErrLeaseLost  = Kind("lease_lost")
	ErrDead       = Kind("dead")
	ErrMerged     = Kind("merged")
	ErrUnreadable = Kind("unreadable")
	ErrNameTaken  = Kind("name_taken")
	ErrTooMany    = Kind("too_many")
	ErrTooLarge   = Kind("too_large")
	ErrQueueFull  = Kind("queue_full")
	ErrStoreFull  = Kind("store_full")
	ErrBusy       = Kind("busy")

	ErrNoLimit      = Kind("no_limit")
	ErrLimitInUse   = Kind("limit_in_use")
	ErrExpiresFirst = Kind("expires_first")
	ErrDebounced    = Kind("debounced")
	ErrNoResult     = Kind("no_result")
	ErrForeignThen  = Kind("foreign_then")

	ErrNoJob       = Kind("no_job")
	ErrInJob       = Kind("in_job")
	ErrJobDiffers  = Kind("job_differs")
	ErrJobFull     = Kind("job_full")
	ErrJobClosed   = Kind("job_closed")
	ErrTooManyJobs = Kind("too_many_jobs")
)

// IsAboutJob reports whether the name in such an [Error] is a job's.
func (k Kind) IsAboutJob() bool {
	return k == ErrNoJob || k == ErrJobDiffers || k == ErrJobFull || k == ErrJobClosed || k == ErrTooManyJobs
}

// ErrUnavailable means that the store did not answer. What was asked may or may not have happened.
var ErrUnavailable = scripts.ErrUnavailable

// errChanged tells a read-modify-write loop to read again.
const errChanged = Kind("changed")

// An Error is a refusal that changed nothing. Its text is fit to show to a user.
type Error struct {
	Kind  Kind
	Queue string
	Name  string // of the message, target, schedule, consumer, limit or job
	Verb  string // what was refused
	State State  // of the message, if it exists
}

func (e *Error) Unwrap() error { return e.Kind }

// Error keeps TheMQ's wording where it had one, because its n8n node reads it.
func (e *Error) Error() string {
	switch e.Kind {
	case ErrNoQueue:
		return fmt.Sprintf("queue '%s' not found.", e.Queue)
	case ErrNoMessage:
		return fmt.Sprintf("message '%s' not found.", e.Name)
	case ErrNoTarget:
		return fmt.Sprintf("target '%s' not found.", e.Name)
	case ErrNoSchedule:
		return fmt.Sprintf("schedule '%s' not found.", e.Name)
	case ErrExists:
		return e.existsText()
	case ErrLeased:
		return fmt.Sprintf("Message '%s' is unacked; ack or requeue it first.", e.Name)
	case ErrNotLeased, ErrDead:
		return fmt.Sprintf("Cannot %s message '%s' while it is %s.", e.Verb, e.Name, e.State)
	case ErrLeaseLost:
		return fmt.Sprintf("Message '%s' is now held under another lease.", e.Name)
	case ErrMerged:
		return fmt.Sprintf("Message '%s' is a batch that holds other messages of its key, so its key cannot change; "+
			"publish under another id.", e.Name)
	case ErrUnreadable:
		return fmt.Sprintf("The stored data of message '%s' cannot be read; "+
			"publish it again with upsert, or delete it.", e.Name)
	case ErrNameTaken:
		return fmt.Sprintf("'%s' is the name of one of this queue's targets; choose another consumerId.", e.Name)
	case ErrTooMany:
		return fmt.Sprintf("Queue '%s' is at its limit of 100 targets or 1,000 schedules; "+
			"delete one before adding '%s'.", e.Queue, e.Name)
	case ErrTooLarge:
		return fmt.Sprintf("Message payload exceeds the maxMessageBytes of queue '%s'; "+
			"send less or raise the setting.", e.Queue)
	case ErrQueueFull:
		return fmt.Sprintf("Queue '%s' has reached its maxDepth; retry when it has drained.", e.Queue)
	case ErrBusy:
		return "Too many messages are waiting to be stored. None of these was stored; retry shortly."
	case ErrStoreFull:
		return "The store is full. Deliveries go on and free it; retry later, or give it more memory or disk."
	case ErrNoLimit:
		return fmt.Sprintf("limit '%s' not found.", e.Name)
	case ErrLimitInUse:
		return fmt.Sprintf("Queue '%s' names limit '%s'; take it out of that queue's limits first.", e.Queue, e.Name)
	case ErrExpiresFirst:
		return fmt.Sprintf("Message '%s' would expire before it fell due; "+
			"give it an earlier time or a later expiresAt.", e.Name)
	}
	return e.resultText()
}

// resultText words the refusals that concern results and jobs.
func (e *Error) resultText() string {
	switch e.Kind {
	case ErrDebounced:
		return fmt.Sprintf("Queue '%s' debounces its messages, so one has no result of its own; "+
			"leave out waitMs, keepResult, then and job, or use another queue.", e.Queue)
	case ErrNoResult:
		return fmt.Sprintf("Message '%s' has no result: it did not ask to keep one, "+
			"was never published to this queue, or its result has been forgotten.", e.Name)
	case ErrForeignThen:
		return fmt.Sprintf("Message '%s' has a then that another caller gave it. "+
			"Give then in the upsert too, naming a queue to which this key may publish.", e.Name)
	case ErrNoJob:
		return fmt.Sprintf("job '%s' not found.", e.Name)
	case ErrInJob:
		return fmt.Sprintf("Message '%s' is in a job that has not finished, so its job and then cannot change; "+
			"publish under another id.", e.Name)
	case ErrJobDiffers:
		return fmt.Sprintf("Job '%s' was begun with another total or then; "+
			"give the same in all its messages, or use a new job id.", e.Name)
	case ErrJobFull:
		return fmt.Sprintf("Job '%s' has all the messages of its total; use a new job id.", e.Name)
	case ErrJobClosed:
		return fmt.Sprintf("Job '%s' has finished or been closed, and is kept for a day; use a new job id.", e.Name)
	case ErrTooManyJobs:
		return fmt.Sprintf("Queue '%s' has 10,000 open jobs; begin job '%s' when some have finished.", e.Queue, e.Name)
	default:
		return e.Kind.Error()
	}
}

func (e *Error) existsText() string {
	switch {
	case e.Verb == "replay":
		return fmt.Sprintf("Cannot replay message '%s' while it is %s.", e.Name, e.State)
	case e.State == Dead:
		return fmt.Sprintf("Message '%s' already exists and is dead; "+
			"replay it, delete it or publish with upsert.", e.Name)
	case e.State == Done:
		return fmt.Sprintf("Message '%s' already exists: "+
			"it is done, and its id is still within the deduplication window.", e.Name)
	}
	return fmt.Sprintf("Message '%s' already exists.", e.Name)
}

// An InvalidError names a field whose value cannot be used.
type InvalidError struct {
	Field   string // as in JSON, joined by dots
	Problem string // a sentence
}

func (e *InvalidError) Error() string {
	if e.Field == "" {
		return e.Problem
	}
	return e.Field + ": " + e.Problem
}

// Invalid makes an [InvalidError].
func Invalid(field, format string, args ...any) error {
	return &InvalidError{Field: field, Problem: fmt.Sprintf(format, args...)}
}
