package queue

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"

	"sluice/queue/internal/commit"
	"sluice/queue/internal/read"
	"sluice/queue/internal/wire"
	"sluice/queue/scripts"
)

// none is the fields of an operation that has none.
type none struct{}

// byID is the fields of an operation that only names a message.
type byID struct{ ID string }

// byName is the fields of an operation that only names a target or a schedule.
type byName struct {
	Name string `wire:"optional"`
}

// do sends a request with the next round, and waits for a result for each of its operations.
func (c *core) do(ctx context.Context, r *commit.Request) ([]commit.Result, error) {
	if r.Len() == 0 {
		return nil, nil
	}
	results, err := c.committer.Send(r).Wait(ctx)
	switch {
	case errors.Is(err, commit.ErrBusy):
		return nil, &Error{Kind: ErrBusy, Queue: r.Queue}
	case err != nil:
		return nil, err
	case Kind(results[0].Outcome) == ErrNoQueue:
		return nil, &Error{Kind: ErrNoQueue, Queue: r.Queue}
	}
	return results, nil
}

// doOne runs a request of one operation on the thing named. A refusal is an error.
func (c *core) doOne(ctx context.Context, r *commit.Request, name string) (commit.Result, error) {
	results, err := c.do(ctx, r)
	if err != nil {
		return commit.Result{}, err
	}
	return results[0], errorOf(&results[0], r.Queue, name, "")
}

// doUntilFinished repeats an operation that does a bounded part of its work each time.
func (c *core) doUntilFinished(ctx context.Context, queue, operation string, fields any, name string) error {
	for {
		result, err := c.doOne(ctx, commit.NewRequest(queue).Add(operation, fields), name)
		if result.Outcome != "more" {
			return err
		}
	}
}

// doOnMessage runs a request of one operation on a message, which cannot exist if its queue does not.
func (c *core) doOnMessage(ctx context.Context, r *commit.Request, id, verb string) (commit.Result, error) {
	if err := cmp.Or(CheckQueue(r.Queue), CheckID(id)); err != nil {
		return commit.Result{}, err
	}
	results, err := c.do(ctx, r)
	if errors.Is(err, ErrNoQueue) {
		err = &Error{Kind: ErrNoMessage, Queue: r.Queue, Name: id}
	}
	if err != nil {
		return commit.Result{}, err
	}
	return results[0], errorOf(&results[0], r.Queue, id, verb)
}

// change is doOnMessage for an operation that gives a receipt.
func (c *core) change(ctx context.Context, r *commit.Request, id, verb string) (Receipt, error) {
	result, err := c.doOnMessage(ctx, r, id, verb)
	return receiptOf(&result, id), err
}

// countAccepted runs operations on messages, and counts those that took effect. One whose
// message has moved on is no error.
func (c *core) countAccepted(ctx context.Context, r *commit.Request) (int, error) {
	results, err := c.do(ctx, r)
	count := 0
	for i := range results {
		refusal := errorOf(&results[i], r.Queue, "", "")
		if refusal == nil {
			count++
		} else if errors.Is(refusal, ErrStoreFull) || errors.Is(refusal, errScript) {
			err = refusal
		}
	}
	return count, err
}

// errScript is a fault of Sluice's own. The operation that met it has changed nothing.
var errScript = errors.New("an operation failed in the store")

// errorOf gives the error for a result, or nil if its outcome is a success.
func errorOf(result *commit.Result, queue, name, verb string) error {
	switch result.Outcome {
	case "ok", "done", "created", "upserted", "skipped", "declared", "restored", "more":
		return nil
	case string(ErrNoLimit):
		return &Error{Kind: ErrNoLimit, Queue: queue, Name: cmp.Or(result.Reason, name)}
	case string(ErrLimitInUse):
		return &Error{Kind: ErrLimitInUse, Queue: result.Reason, Name: name}
	case "failed":
		return fmt.Errorf("%w: %s", errScript, scripts.Queue.Locate(result.Reason))
	}
	return &Error{Kind: Kind(result.Outcome), Queue: queue, Name: name, Verb: verb, State: State(result.State)}
}

// ask puts a question to the store, and passes the answer to decode. If either meets damage,
// it has the queue repaired and asks once more.
func (c *core) ask(ctx context.Context, queue, operation string, fields any, decode func(*read.Answer) error) error {
	try := func() error {
		answer, err := c.reader.Ask(ctx, queue, operation, fields)
		if err != nil {
			return err
		}
		return decode(answer)
	}
	err := try()
	if errors.Is(err, wire.ErrUnreadable) {
		_ = c.repairDamage(ctx, queue, err.Error()) // it logs a failure, and the next try reports the damage
		err = try()
	}
	if errors.Is(err, read.ErrNoQueue) {
		return &Error{Kind: ErrNoQueue, Queue: queue}
	}
	return err
}

// runAlone makes a call outside any round.
func (c *core) runAlone(ctx context.Context, call scripts.Call) ([]string, error) {
	calls := []scripts.Call{call}
	c.store.Run(ctx, calls)
	// Redis 6 buries the code inside its message.
	if calls[0].Err != nil && strings.Contains(calls[0].Err.Error(), "OOM ") {
		return nil, &Error{Kind: ErrStoreFull}
	}
	return calls[0].Reply, calls[0].Failure()
}
