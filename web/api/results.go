package api

import (
	"context"
	"errors"
	"time"

	"github.com/gofiber/fiber/v2"

	"sluice/queue"
	"sluice/web/auth"
	"sluice/web/intake"
	"sluice/webhooks"
)

const (
	// resultCopies is what a result costs in memory, by its length: the body, and a reply in which it is escaped.
	resultCopies = 3
	// lastLookTimeout bounds the read with which a stopping gateway ends a wait.
	lastLookTimeout = time.Second
)

func (a *API) resultRoutes() []Route {
	return []Route{{fiber.MethodGet, "/queues/:queue/messages/:id/result", can(auth.Read), a.getResult}}
}

// waitOf reads ?waitMs=.
func (r *Request) waitOf() (longest time.Duration, given bool, err error) {
	ms, given, err := r.queryNumber("waitMs", 0, queue.MaxResultWaitMs)
	return time.Duration(ms) * time.Millisecond, given, err
}

// newWaiter gives the right to wait for a result, which the request then has until its reply has been written.
// Take it before publishing, so that a caller who is refused has stored nothing.
func (r *Request) newWaiter() (*queue.Waiter, error) {
	waiter, err := r.api.Consumers.enterWaiter()
	if err == nil {
		intake.AfterReply(r.Ctx, waiter.Close)
	}
	return waiter, err
}

// awaitResult gives nil if the time runs out, the caller hangs up or the gateway stops first. It gives back the
// memory that was reserved for the request's body, so its caller must keep no reference to that.
func (r *Request) awaitResult(
	waiter *queue.Waiter, queueName, id string, longest time.Duration,
) (*queue.Result, error) {
	intake.FinishReading(r.Ctx)
	ctx, stop := watchCaller(r.api.serving, r.Ctx)
	result, err := waiter.Wait(ctx, queueName, id, longest)
	wasCutShort := ctx.Err() != nil
	stop()

	lookAgain := func(ctx context.Context) (*queue.Result, error) { return waiter.Wait(ctx, queueName, id, 0) }
	if result == nil && wasCutShort {
		if r.api.serving.Err() == nil {
			return nil, nil //nolint:nilnil // the caller has gone
		}
		// The last run to drain may have ended just now.
		ctx, cancel := context.WithTimeout(r.ctx(), lastLookTimeout)
		defer cancel()
		result, _ = lookAgain(ctx)
		err = nil
	}
	if err != nil {
		return nil, err
	}
	if r.Caller.KeyID != "" && r.api.Auth.Revoked(r.ctx(), r.Caller) {
		return nil, auth.ErrUnauthenticated
	}
	return r.fitResult(result, lookAgain)
}

// fitResult gives a result if there is memory for its reply. If not, it lets go of it, waits, and reads it again.
func (r *Request) fitResult(
	result *queue.Result, read func(context.Context) (*queue.Result, error),
) (*queue.Result, error) {
	if result == nil {
		return nil, nil //nolint:nilnil // no result yet is not an error
	}
	size := resultCopies * len(result.Body)
	if intake.TryReserve(r.Ctx, r.api.Budget.Results, size) {
		return result, nil
	}
	if _, err := intake.Reserve(r.Ctx, r.api.Budget.Results, size); err != nil {
		return nil, err
	}
	return read(r.ctx())
}

// logUnreadResult is for the error of a wait, where the caller is not told of it.
func (r *Request) logUnreadResult(queueName string, err error) {
	if err != nil && !errors.Is(err, queue.ErrNoResult) && ErrorOf(err).Code == codeInternal {
		r.api.Logger.Error("a result could not be read", "queue", queueName, "error", err)
	}
}

// publishAndWait succeeds once the message is stored, even if the wait fails: an error would invite a second publish.
func (a *API) publishAndWait(r *Request, longest time.Duration) error {
	waiter, err := r.newWaiter()
	if err != nil {
		return err
	}
	receipt, err := a.storeMessage(r, true)
	if err != nil {
		return err
	}
	waiter.Expect(receipt)
	result, err := r.awaitResult(waiter, r.Queue, receipt.ID, longest)
	r.logUnreadResult(r.Queue, err)
	// After a skip, a repeat or another caller's upsert, the id is that of a message which this key did not write.
	if result != nil && result.Publisher != r.Caller.KeyID && !r.Caller.Has(auth.Read) {
		return forbidden("Message '%s' has ended, but another caller published it, "+
			"so its result needs the ability read.", receipt.ID)
	}
	reply := append(appendReceipt(nil, r.Queue, receipt), `,"result":`...)
	return sendJSON(r.Ctx, statusOf(receipt), append(webhooks.AppendResult(reply, result), '}'))
}

func (a *API) getResult(r *Request) error {
	result, err := a.findResult(r)
	if err != nil {
		return err
	}
	return sendJSON(r.Ctx, fiber.StatusOK, append(webhooks.AppendResult([]byte(`{"result":`), result), '}'))
}

func (a *API) findResult(r *Request) (*queue.Result, error) {
	longest, _, err := r.waitOf()
	if err != nil {
		return nil, err
	}
	if longest > 0 {
		waiter, err := r.newWaiter()
		if err != nil {
			return nil, err
		}
		return r.awaitResult(waiter, r.Queue, r.ID, longest)
	}
	read := func(ctx context.Context) (*queue.Result, error) { return a.Broker.Results.Get(ctx, r.Queue, r.ID) }
	result, err := read(r.ctx())
	if err != nil {
		return nil, err
	}
	return r.fitResult(result, read)
}
