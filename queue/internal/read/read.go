// Package read asks the store questions about queues. A question changes nothing, so it goes
// straight to the store, and waits for no round.
package read

import (
	"context"
	"errors"
	"fmt"
	"time"

	"golang.org/x/sync/semaphore"

	"sluice/queue/internal/record"
	"sluice/queue/internal/wire"
	"sluice/queue/scripts"
)

// maxAtOnce leaves the store's connections, and its time, to the calls that move messages.
const maxAtOnce = 8

// ErrNoQueue means that the queue does not exist.
var ErrNoQueue = errors.New("there is no such queue")

// A Reader reads the queues under one prefix.
type Reader struct {
	store  scripts.Store
	prefix string
	now    func() time.Time
	turns  *semaphore.Weighted
}

// New gives a reader. If now is not nil, it replaces the store's clock.
func New(store scripts.Store, prefix string, now func() time.Time) *Reader {
	return &Reader{store: store, prefix: prefix, now: now, turns: semaphore.NewWeighted(maxAtOnce)}
}

// An Answer is the `reply` of scripts/read. Which fields it has depends on the question.
type Answer struct {
	Now          int64
	State, Rules string // packed

	Rows []Row
	Last string // there may be more after this entry

	Cursor string
	IDs    []string

	Settings, Samples       string
	NextReady               []string
	LimitedGroup, LimitedBy string
	NextDueAt               int64
	HeldWithoutDeadline     []string
	Consumers               []struct{ Record, Spec string }

	Schedules, Events, Reports []string
	HasMore                    bool

	Result, Message string
	Jobs            []string
	Fields          []string // each followed by its value

	NoQueue bool
	Damage  string

	// Strings are those that followed the reply.
	Strings []string
	// Err is set instead of all else. For damage it is a [wire.ErrUnreadable].
	Err error
}

// A Row is a packed message, with its entry in the index that was read.
type Row struct{ Entry, Message string }

type question struct {
	Op  string
	Now int64 `wire:"optional"`
}

// Ask runs one of the operations of scripts/read, with the fields of a struct.
func (r *Reader) Ask(ctx context.Context, queue, operation string, fields any) (*Answer, error) {
	answer := &r.AskEach(ctx, []string{queue}, operation, fields)[0]
	return answer, answer.Err
}

// AskLimits is [Reader.Ask] for an operation of scripts/read/limits.lua.
func (r *Reader) AskLimits(ctx context.Context, operation string, fields any) (*Answer, error) {
	answer := &r.ask(ctx, []string{""}, record.LimitedKeyCount, operation, fields)[0]
	return answer, answer.Err
}

// AskEach asks several queues the same question, in one round trip.
func (r *Reader) AskEach(ctx context.Context, queues []string, operation string, fields any) []Answer {
	return r.ask(ctx, queues, record.UpgradedKeyCount, operation, fields)
}

func (r *Reader) ask(ctx context.Context, queues []string, keyCount int, operation string, fields any) []Answer {
	q := question{Op: operation}
	if r.now != nil {
		q.Now = r.now().UnixMilli()
	}
	args := []string{string(wire.AppendTable(nil, q, fields))}
	calls := make([]scripts.Call, len(queues))
	for i, queue := range queues {
		keys := record.Keys(r.prefix, queue, "", keyCount)
		calls[i] = scripts.Call{Script: scripts.Read, Keys: keys, Args: args, ReadOnly: true}
	}
	r.run(ctx, calls)

	answers := make([]Answer, len(calls))
	for i := range calls {
		answers[i].Err = answers[i].decode(&calls[i])
	}
	return answers
}

func (r *Reader) run(ctx context.Context, calls []scripts.Call) {
	if err := r.turns.Acquire(ctx, 1); err != nil {
		for i := range calls {
			calls[i].Err = err
		}
		return
	}
	defer r.turns.Release(1)
	r.store.Run(ctx, calls)
}

func (a *Answer) decode(call *scripts.Call) error {
	if call.Err != nil {
		return call.Failure()
	}
	if err := wire.Unpack(call.Reply[0], a); err != nil {
		return err
	}
	a.Strings = call.Reply[1:]
	switch {
	case a.NoQueue:
		return ErrNoQueue
	case a.Damage != "":
		return fmt.Errorf("%w: %s", wire.ErrUnreadable, scripts.Read.Locate(a.Damage))
	}
	return nil
}
