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

type releaser struct{ *budget.Reservation }

func (r releaser) Close() error {
	r.Release()
	return nil
}
