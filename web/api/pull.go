package api

import (
	"cmp"
	"errors"
	"fmt"
	"time"

	"github.com/gofiber/fiber/v2"

	"sluice/queue"
	"sluice/web/auth"
	"sluice/web/intake"
	"sluice/webhooks"
)

const (
	// maxVisibilityMs is TheMQ's limit on the lease of one consume.
	maxVisibilityMs = 12 * 3600 * 1000
	maxLongPollMs   = 60_000
)

// PullConfig holds the defaults and limits of consumers that pull.
type PullConfig struct {
	Prefetch int // of a consumer that names none
	MaxCount int // of messages from one consume
	// MaxConsumers bounds the sockets and long polls that are open at once.
	MaxConsumers int
	PingEvery    time.Duration
	// RequestsPerMinute bounds the requests with a token from one address; 0 is no limit.
	RequestsPerMinute int
}

func (a *API) pullRoutes() []Route {
	consume := can(auth.Consume)
	return []Route{
		{fiber.MethodPost, "/queues/:queue/consume", consume, a.consume},
		{fiber.MethodPost, "/queues/:queue/messages/:id/ack", consume, a.ackByID},
		{fiber.MethodPost, "/queues/:queue/messages/:id/requeue", consume, a.requeueByID},
		{fiber.MethodPost, "/queues/:queue/consumers/:consumerId/cancel", consume, a.cancelConsumer},
	}
}

func valueOr[T any](field intake.Optional[T], absent T) T {
	if field.Given {
		return field.Value
	}
	return absent
}

type consumeBody struct {
	ConsumerFields
	Count        intake.Optional[int]   `json:"count"`
	VisibilityMs intake.Optional[int64] `json:"visibilityTimeoutMs"`
	WaitMs       intake.Optional[int64] `json:"waitMs"`
}

func (b *consumeBody) pull(defaults PullConfig) (queue.Pull, error) {
	consumerID, prefetch, err := b.Read(defaults)
	count := valueOr(b.Count, 1)
	pull := queue.Pull{
		ConsumerID: consumerID, Count: min(count, defaults.MaxCount), Cap: prefetch, Remember: b.Prefetch.Given,
		VisibilityMs: b.VisibilityMs.Value, Wait: time.Duration(b.WaitMs.Value) * time.Millisecond,
	}
	return pull, cmp.Or(err,
		queue.CheckRange("count", count, 1, queue.MaxBatch),
		queue.CheckRange("visibilityTimeoutMs", valueOr(b.VisibilityMs, minVisibilityMs), minVisibilityMs,
			maxVisibilityMs),
		queue.CheckRange("waitMs", b.WaitMs.Value, 0, maxLongPollMs),
	)
}

func (a *API) consume(r *Request) error {
	var body consumeBody
	if err := cmp.Or(a.RefuseIfDraining(), r.decode(&body, envelopeBytes)); err != nil {
		return err
	}
	pull, err := body.pull(a.Pulls)
	if err != nil {
		return err
	}
	var leases []queue.Lease
	if pull.Wait > 0 {
		leases, err = a.longPoll(r, pull)
	} else {
		leases, err = a.Broker.Leases.Pull(r.ctx(), r.Queue, pull)
	}
	if err == nil {
		leases, err = a.FitLeases(r.Ctx, r.Queue, pull, leases)
	}
	if err != nil {
		return err
	}

	const usualFields = 512 // the bytes of a delivery beside its data
	origin, size := r.origin(), 64
	for i := range leases {
		size += usualFields + leases[i].Size
	}
	reply := append(make([]byte, 0, size), `{"consumerId":`...)
	reply = append(webhooks.AppendString(reply, pull.ConsumerID), `,"messages":`...)
	reply, _ = appendList(reply, leases, func(b []byte, lease *queue.Lease) ([]byte, error) {
		return append(a.AppendLease(append(b, '{'), lease, origin), '}'), nil
	})
	return sendJSON(r.Ctx, fiber.StatusOK, append(reply, '}'))
}

// longPoll waits for messages while the caller stays and the gateway takes work.
func (a *API) longPoll(r *Request, pull queue.Pull) ([]queue.Lease, error) {
	if err := a.Consumers.Enter(); err != nil {
		return nil, err
	}
	defer a.Consumers.Leave()
	ctx, stop := watchCaller(a.open, r.Ctx)
	defer stop()
	conn := r.Context().Conn()
	pull.Present = func() bool { return !hasHungUp(conn) }

	leases, err := a.Broker.Leases.Pull(ctx, r.Queue, pull)
	if a.Auth.Revoked(r.ctx(), r.Caller) {
		a.Broker.Leases.HandBack(leases)
		return nil, auth.ErrUnauthenticated
	}
	return leases, err
}

// settleByID settles whichever lease holds the message, as TheMQ's clients have no token to give.
func (a *API) settleByID(r *Request, how queue.Settlement) (queue.Receipt, error) {
	return a.Broker.Leases.Settle(r.ctx(), queue.LeaseID{Queue: r.Queue, MessageID: r.ID}, how)
}

func (a *API) ackByID(r *Request) error {
	receipt, err := a.settleByID(r, queue.Settlement{Verb: queue.Ack, Answer: r.answerInMember()})
	if err != nil {
		return err
	}
	return r.reply(fiber.StatusOK, struct {
		ID         string `json:"id"`
		Queue      string `json:"queue"`
		Acked      bool   `json:"acked"`
		Deliveries int    `json:"deliveries"`
	}{r.ID, r.Queue, true, receipt.Deliveries})
}

func (a *API) requeueByID(r *Request) error {
	text, err := r.settleBody()
	if err != nil {
		return err
	}
	var body RequeueBody
	if err := intake.Decode(text, &body); err != nil {
		return err
	}
	how, err := body.Settlement()
	if err != nil {
		return err
	}
	receipt, err := a.settleByID(r, how)
	refusal, refused := errors.AsType[*queue.Error](err)
	if refused && refusal.State == queue.Dead {
		receipt, err = a.requeueDead(r, how)
	}
	if err != nil {
		return err
	}
	return r.reply(fiber.StatusOK, RequeuedOf(r.Queue, receipt))
}

// requeueDead runs a dead message again. TheMQ's n8n node would take a refusal to mean
// that the message is waiting, and report success. With options it has further steps,
// which either work or fail in sight.
func (a *API) requeueDead(r *Request, how queue.Settlement) (queue.Receipt, error) {
	if how.NewData == "" && how.Ms == 0 {
		return a.Broker.Messages.Replay(r.ctx(), r.Queue, r.ID)
	}
	return queue.Receipt{}, &Error{
		Status: fiber.StatusConflict,
		Code:   codeConflict,
		Message: fmt.Sprintf("Message '%s' is dead. Requeue it with no data and no delay to run it again, "+
			"or publish it with upsert.", r.ID),
		Resource: &Resource{Type: "message", ID: r.ID, Queue: r.Queue},
	}
}

func (a *API) cancelConsumer(r *Request) error {
	consumerID, err := intake.Param(r.Ctx, "consumerId")
	if err := cmp.Or(err, queue.CheckConsumerID(consumerID)); err != nil {
		return invalidIn(invalidPath, err)
	}
	requeued, err := a.Broker.Leases.Cancel(r.ctx(), r.Queue, consumerID)
	if err != nil {
		return err
	}
	return r.reply(fiber.StatusOK, struct {
		Queue      string `json:"queue"`
		ConsumerID string `json:"consumerId"`
		Cancelled  bool   `json:"cancelled"`
		Requeued   int    `json:"requeued"`
	}{r.Queue, consumerID, true, requeued})
}
