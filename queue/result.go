package queue

import (
	"cmp"
	"context"
	"errors"

	"sluice/queue/internal/read"
	"sluice/queue/internal/record"
	"sluice/queue/internal/wire"
)

// MaxResultBytes is the largest body that a result keeps.
const MaxResultBytes = 1 << 20

// An Omission is why an answer's body is not kept. A body is kept whole or not at all.
type Omission string

// The reasons for an omission.
const (
	OmittedTooLarge   Omission = "too_large"
	OmittedStoreFull  Omission = "store_full"
	OmittedUnreadable Omission = "unreadable" // it fails its checksum
)

// An Answer is what a consumer said of a message: the response to its push, or the body of its ack.
type Answer struct {
	Status      int // 0 for an ack
	ContentType string
	Body        string
	Omitted     Omission
}

// record gives the answer as the scripts take it, and the body that goes with that.
func (a *Answer) record() (_ *record.Answer, body string) {
	r := &record.Answer{Status: a.Status, ContentType: Excerpt(a.ContentType), Omitted: string(a.Omitted)}
	if len(a.Body) > MaxResultBytes {
		r.Omitted = string(OmittedTooLarge)
	}
	if r.Omitted != "" {
		return r, ""
	}
	r.Size = len(a.Body)
	return r, a.Body
}

// A Result is how a message ended, and the answer that ended it. That is zero if there was none.
type Result struct {
	// State is Done, Dead or Deleted. It is Unacked for the answer of a run that goes on.
	State  State
	Reason string // why it is dead
	// Publisher is that of the [Draft] which last gave the message its data.
	Publisher string
	Answer
}

func resultOf(ending *record.Ending, body string) *Result {
	result := &Result{State: State(ending.State), Reason: ending.Reason}
	stored := cmp.Or(ending.Answer, &record.Answer{})
	result.Answer = Answer{
		Status: stored.Status, ContentType: stored.ContentType, Body: body, Omitted: Omission(stored.Omitted),
	}
	if result.Omitted == "" && len(body) != stored.Size {
		result.Body, result.Omitted = "", OmittedUnreadable
	}
	return result
}

// Get gives a message's result, or nil if it has yet to end. It fails with [ErrNoResult] if there will be none.
func (rs Results) Get(ctx context.Context, queue, id string) (*Result, error) {
	return rs.readResult(ctx, queue, resultQuery{ID: id}, 0)
}

// resultQuery is the fields of result, in scripts/read/results.lua.
type resultQuery struct {
	ID    string
	Early bool // it also gives the 2xx answer of a run that goes on
}

// readResult takes the message's createdAt, if the caller knows it, since a later message may have the same id.
func (c *core) readResult(ctx context.Context, queue string, query resultQuery, createdAt int64) (*Result, error) {
	if err := cmp.Or(CheckQueue(queue), CheckID(query.ID)); err != nil {
		return nil, err
	}
	var found foundResult
	err := c.ask(ctx, queue, "result", query, func(answer *read.Answer) error {
		return found.decode(answer, query.Early)
	})
	isAnother := createdAt != 0 && createdAt != found.createdAt
	if errors.Is(err, ErrNoQueue) || (err == nil && (isAnother || (found.result == nil && !found.isComing))) {
		return nil, &Error{Kind: ErrNoResult, Queue: queue, Name: query.ID}
	}
	return found.result, err
}

// A foundResult is what the store has for a message's id.
type foundResult struct {
	result    *Result
	isComing  bool
	createdAt int64 // of the message
}

func (f *foundResult) decode(answer *read.Answer, early bool) error {
	if answer.Result != "" {
		var kept record.Result
		err := wire.Unpack(answer.Result, &kept)
		f.result, f.createdAt = resultOf(&kept.Ending, answer.Strings[0]), kept.MessageCreatedAt
		f.result.Publisher = kept.Publisher
		return err
	}
	if answer.Message == "" {
		return nil
	}
	var m record.Message
	err := wire.Unpack(answer.Message, &m)
	f.isComing, f.createdAt = m.Notes.KeepResult && m.State != record.Dead, m.CreatedAt
	if early && m.Notes.Answer != nil && m.Notes.Answer.Status/100 == 2 {
		f.result = resultOf(&record.Ending{State: m.State, Answer: m.Notes.Answer}, answer.Strings[0])
		f.result.Publisher = m.Notes.Publisher
	}
	return err
}

// forgetResults erases the results that a queue has now.
func (c *core) forgetResults(ctx context.Context, queue string) error {
	stats, err := c.queues().Stats(ctx, queue)
	if err != nil || stats.Results == 0 {
		return err
	}
	return c.doUntilFinished(ctx, queue, "forgetResults", struct{ UpToSerial int64 }{stats.serial}, "")
}
