package api

import (
	"strconv"

	"github.com/gofiber/fiber/v2"

	"sluice/queue"
	"sluice/web/auth"
	"sluice/web/intake"
	"sluice/webhooks"
)

const (
	replayAllPath = "/queues/:queue/replay"
	purgePath     = "/queues/:queue/purge"
)

func (a *API) messageRoutes() []Route {
	const message = "/queues/:queue/messages/:id"
	return []Route{
		{fiber.MethodGet, "/queues/:queue/messages", can(auth.Read), a.listMessages},
		{fiber.MethodGet, message, can(auth.Read), a.getMessage},
		{fiber.MethodDelete, message, can(auth.Consume), a.deleteMessage},
		{fiber.MethodPut, message + "/ttl", can(auth.Consume), a.retimeMessage},
		{fiber.MethodPost, message + "/replay", operator, a.replayMessage},
		{fiber.MethodPost, replayAllPath, operator, a.replayAll},
		{fiber.MethodPost, purgePath, operator, a.purge},
	}
}

// messageView is a message without its data and options, which are spliced in.
type messageView struct {
	ID            string               `json:"id"`
	Queue         string               `json:"queue"`
	State         queue.State          `json:"state"`
	ConsumerID    *string              `json:"consumerId"`
	DeliveryCount int                  `json:"deliveryCount"`
	AvailableAt   int64                `json:"availableAt"`
	VisibleAt     int64                `json:"visibleAt"`
	CreatedAt     int64                `json:"createdAt"`
	UpdatedAt     int64                `json:"updatedAt"`
	Key           *string              `json:"key"`
	Retry         *queue.RetryOverride `json:"retry,omitzero"`
	Attempts      []queue.Attempt      `json:"attempts"`
	ExecutionURL  string               `json:"executionUrl,omitzero"`
}

func appendMessage(b []byte, m *queue.Message) ([]byte, error) {
	b, err := appendWithData(b, messageView{
		ID: m.ID, Queue: m.Queue, State: m.State, ConsumerID: orNull(m.ConsumerID), DeliveryCount: m.Deliveries,
		AvailableAt: m.AvailableAt, VisibleAt: m.VisibleAt, CreatedAt: m.CreatedAt, UpdatedAt: m.UpdatedAt,
		Key: orNull(m.Key), Retry: m.Retry, Attempts: m.Attempts(), ExecutionURL: m.ExecutionURL,
	}, m.Payload)
	if err != nil {
		return nil, err
	}
	return append(webhooks.AppendOptions(b[:len(b)-1], &m.Options), '}'), nil
}

func (a *API) getMessage(r *Request) error {
	history, err := strconv.ParseBool(r.Query("history", "false"))
	if err != nil {
		return invalidIn(invalidQuery, queue.Invalid("history", "Invalid input: expected true or false"))
	}
	find := a.Broker.Messages.Get
	if history {
		find = a.Broker.Messages.Latest
	}
	m, err := a.ReadMessage(r.Ctx, find, r.Queue, r.ID)
	if err != nil {
		return err
	}
	body, err := appendMessage(nil, &m)
	if err != nil {
		return err
	}
	return sendJSON(r.Ctx, fiber.StatusOK, body)
}

func (a *API) deleteMessage(r *Request) error {
	if err := a.Broker.Messages.Delete(r.ctx(), r.Queue, r.ID); err != nil {
		return err
	}
	return r.noContent()
}

type placementView struct {
	ID          string      `json:"id"`
	Queue       string      `json:"queue"`
	State       queue.State `json:"state"`
	AvailableAt int64       `json:"availableAt"`
}

func (r *Request) replyPlacement(receipt queue.Receipt, err error) error {
	if err != nil {
		return err
	}
	return r.reply(fiber.StatusOK, placementView{
		ID: r.ID, Queue: r.Queue, State: receipt.State, AvailableAt: receipt.AvailableAt,
	})
}

func (a *API) retimeMessage(r *Request) error {
	var body struct {
		TTL     intake.Optional[int64] `json:"ttl"`
		DelayMs intake.Optional[int64] `json:"delayMs"`
		RunAt   intake.Instant         `json:"runAt"`
	}
	if err := r.decode(&body, maxSettingsBytes); err != nil {
		return err
	}
	given := 0
	for _, is := range []bool{body.TTL.Given, body.DelayMs.Given, body.RunAt != 0} {
		if is {
			given++
		}
	}
	if given != 1 {
		return queue.Invalid("ttl", "Give exactly one of ttl, delayMs and runAt. A delayMs of 0 runs the message now.")
	}
	if err := queue.CheckRange("ttl", body.TTL.Value, 0, maxTTLMs); err != nil {
		return err
	}
	to := queue.Retiming{DelayMs: body.TTL.Value + body.DelayMs.Value, RunAt: int64(body.RunAt), ToBack: body.TTL.Given}
	return r.replyPlacement(a.Broker.Messages.Retime(r.ctx(), r.Queue, r.ID, to))
}

func (a *API) replayMessage(r *Request) error {
	const advice = "A replay takes no options. To change the data or the time, publish the message with upsert."
	if err := r.refuseBody(advice); err != nil {
		return err
	}
	return r.replyPlacement(a.Broker.Messages.Replay(r.ctx(), r.Queue, r.ID))
}
