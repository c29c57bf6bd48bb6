package intake

import (
	"github.com/gofiber/fiber/v2"

	"sluice/queue/budget"
)

// Reserve waits for memory, which the request then holds until its reply has been written.
func Reserve(c *fiber.Ctx, share *budget.Share, bytes int) (*budget.Reservation, error) {
	if bytes <= budget.Free {
		return nil, nil
	}
	reservation, err := share.Reserve(bytes)
	if err == nil {
		releaseAfterReply(c, reservation)
	}
	return reservation, err
}

// TryReserve is [Reserve], but reports false where that would wait.
func TryReserve(c *fiber.Ctx, share *budget.Share, bytes int) bool {
	if bytes <= budget.Free {
		return true
	}
	reservation := share.TryReserve(bytes)
	if reservation != nil {
		releaseAfterReply(c, reservation)
	}
	return reservation != nil
}

// fasthttp closes a request's values once it has written the reply, or has failed to.
func releaseAfterReply(c *fiber.Ctx, reservation *budget.Reservation) {
	c.Context().SetUserValue(reservation, releaser{reservation})
}

// FinishReading is for a request that is about to wait. It drops any body that is unread, and gives back
// the memory that the request has reserved so far.
func FinishReading(c *fiber.Ctx) {
	discardBody(c)
	_ = c.Request().CloseBodyStream() // it only marks the body as read
	c.Context().VisitUserValuesAll(func(_, value any) {
		if held, ok := value.(releaser); ok {
			held.Release()
		}
	})
}

// AfterReply calls done once the reply has been written, or has failed to be.
func AfterReply(c *fiber.Ctx, done func()) { c.Context().SetUserValue(&done, closer(done)) }

type closer func()

func (done closer) Close() error {
	done()
	return nil
}

type releaser struct{ *budget.Reservation }

func (r releaser) Close() error {
	r.Release()
	return nil
}
