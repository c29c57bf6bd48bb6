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
	return rs.readResult(ctx, queue, id, false)
}

// readResult, if early is set, also gives the 2xx answer of a run that goes on.
func (c *core) readResult(ctx context.Context, queue, id string, early bool) (result *Result, err error) {
	if err := cmp.Or(CheckQueue(queue), CheckID(id)); err != nil {
		return nil, err
	}
	query := struct {
		ID    string
		Early bool
	}{id, early}
	isComing := false
	err = c.ask(ctx, queue, "result", query, func(answer *read.Answer) error {
		var kept record.Result
		var m record.Message
		var err error
		switch {
		case answer.Result != "":
			err = wire.Unpack(answer.Result, &kept)
			result = resultOf(&kept.Ending, answer.Strings[0])
			result.Publisher = kept.Publisher
		case answer.Message != "":
			err = wire.Unpack(answer.Message, &m)
			isComing = m.Notes.KeepResult && m.State != record.Dead
		}
		if early && m.Notes.Answer != nil && m.Notes.Answer.Status/100 == 2 {
			result = resultOf(&record.Ending{State: m.State, Answer: m.Notes.Answer}, answer.Strings[0])
		}
		return err
	})
	if errors.Is(err, ErrNoQueue) || (err == nil && result == nil && !isComing) {
		return nil, &Error{Kind: ErrNoResult, Queue: queue, Name: id}
	}
	return result, err
}

// forgetResults erases the results that a queue has now.
func (c *core) forgetResults(ctx context.Context, queue string) error {
	stats, err := c.queues().Stats(ctx, queue)
	if err != nil || stats.Results == 0 {
		return err
	}
	return c.doUntilFinished(ctx, queue, "forgetResults", struct{ UpToSerial int64 }{stats.serial}, "")
}
