package api

import (
	"context"

	"github.com/gofiber/fiber/v2"

	"sluice/queue"
	"sluice/queue/budget"
	"sluice/web/intake"
)

// ReservePage waits until there is memory to read a page of messages.
func (a *API) ReservePage(c *fiber.Ctx) (*budget.Reservation, error) {
	return intake.Reserve(c, a.Budget.Pages, a.Budget.PageBytes)
}

// A FindMessage reads one message, as [queue.Messages.Get] does.
type FindMessage func(ctx context.Context, queue, id string) (queue.Message, error)

// ReadMessage reads a message for a reply, once there is memory for the largest.
func (a *API) ReadMessage(c *fiber.Ctx, find FindMessage, queueName, id string) (queue.Message, error) {
	memory, err := intake.Reserve(c, a.Budget.Pages, a.Broker.MaxMessageBytes)
	if err != nil {
		return queue.Message{}, err
	}
	m, err := find(context.Background(), queueName, id)
	memory.ShrinkTo(m.Size)
	return m, err
}

// FitLeases gives the leases of a pull if there is memory for their reply. If not, it hands
// them back, waits for that much, and pulls again.
func (a *API) FitLeases(c *fiber.Ctx, queueName string, pull queue.Pull, leases []queue.Lease) ([]queue.Lease, error) {
	count, size := len(leases), 0
	for i := range leases {
		size += leases[i].Size
	}
	if intake.TryReserve(c, a.Budget.Pulls, size) {
		return leases, nil
	}
	a.Broker.Leases.HandBack(leases)
	if _, err := intake.Reserve(c, a.Budget.Pulls, size); err != nil {
		return nil, err
	}
	conn := c.Context().Conn()
	pull.Present = func() bool { return !hasHungUp(conn) }
	pull.Count = count
	pull.Wait = 0
	return a.Broker.Leases.Pull(context.Background(), queueName, pull)
}
