package api

import (
	"bytes"
	"cmp"
	"strconv"

	"github.com/gofiber/fiber/v2"

	"sluice/queue"
	"sluice/web/auth"
	"sluice/web/intake"
	"sluice/webhooks"
)

const (
	// maxTTLMs is TheMQ's limit on its own name for a delay.
	maxTTLMs = 30 * 24 * 3600 * 1000
	// maxBatchBytes bounds a batch's body, unless one message may be larger.
	maxBatchBytes = 16 << 20
	// batchMemberBytes is what a message of a batch costs beside its data: parsed, encoded for
	// the store, and answered.
	batchMemberBytes = 2 << 10
)

const (
	publishPath = "/queues/:queue/messages"
	batchPath   = "/queues/:queue/batch"
)

func (a *API) publishRoutes() []Route {
	return []Route{
		{fiber.MethodPost, publishPath, can(auth.Publish), a.publish},
		{fiber.MethodPost, batchPath, can(auth.Publish), a.publishBatch},
	}
}

// delay is how a body says when a message is due.
type delay struct {
	DelayMs intake.Optional[int64] `json:"delayMs"`
	TTLMs   intake.Optional[int64] `json:"ttlMs"`
}

// ms gives nil if the body names no delay.
func (d *delay) ms() (*int64, error) {
	switch {
	case d.DelayMs.Given && d.TTLMs.Given:
		return nil, queue.Invalid("ttlMs", "This is another name for delayMs; give only one.")
	case d.TTLMs.Given:
		return &d.TTLMs.Value, queue.CheckRange("ttlMs", d.TTLMs.Value, 0, maxTTLMs)
	case d.DelayMs.Given:
		return &d.DelayMs.Value, nil
	}
	return nil, nil //nolint:nilnil // no delay is not an error
}

type publishBody struct {
	delay
	optionFields
	ID         intake.Optional[string] `json:"id"`
	Data       intake.Raw              `json:"data"`
	Key        string                  `json:"key"`
	RunAt      intake.Instant          `json:"runAt"`
	Upsert     intake.Optional[bool]   `json:"upsert"`
	OnConflict intake.Optional[string] `json:"onConflict"`
	Retry      *queue.RetryOverride    `json:"retry"`

	IdempotencyKey string `json:"idempotencyKey"`
	// WaitMs is here only to be refused with advice, since a consume has it in the body.
	WaitMs intake.Raw `json:"waitMs"`
}

// ParseDraft reads the body of a publish.
func ParseDraft(text []byte) (queue.Draft, error) {
	var body publishBody
	if err := intake.Decode(text, &body); err != nil {
		return queue.Draft{}, err
	}
	return body.draft()
}

func (b *publishBody) draft() (queue.Draft, error) {
	delayMs, err := b.ms()
	if b.Data == "" {
		err = queue.Invalid("data", "A message needs data, which may be any JSON value.")
	}
	if b.ID.Given {
		err = cmp.Or(queue.CheckID(b.ID.Value), err)
	}
	if b.OnConflict.Given {
		err = cmp.Or(err, queue.CheckChoice("onConflict", &b.OnConflict.Value, "error", "skip"))
	}
	if delayMs != nil && b.RunAt != 0 {
		err = cmp.Or(err, queue.Invalid("runAt", "Give either runAt or a delay, not both."))
	}
	if b.WaitMs != "" {
		err = cmp.Or(err, queue.Invalid("waitMs", "Send this in the query of a single publish, as ?waitMs=30000."))
	}
	return queue.Draft{
		ID: b.ID.Value, Key: b.Key, Payload: queue.Payload{Bytes: string(b.Data)}, DelayMs: delayMs,
		RunAt: int64(b.RunAt), Options: b.options(),
		Upsert: b.Upsert.Value, Skip: b.OnConflict.Value == "skip", Retry: b.Retry, IdempotencyKey: b.IdempotencyKey,
	}, err
}

func (a *API) publish(r *Request) error {
	longest, waits, err := r.waitOf()
	if err := cmp.Or(r.refuseQuery("waitMs"), err); err != nil {
		return err
	}
	if waits {
		return a.publishAndWait(r, longest)
	}
	receipt, err := a.storeMessage(r, false)
	if err != nil {
		return err
	}
	return sendJSON(r.Ctx, statusOf(receipt), append(appendReceipt(make([]byte, 0, 256), r.Queue, receipt), '}'))
}

// storeMessage publishes the message in the request's body, of which nothing is held once it returns.
func (a *API) storeMessage(r *Request, waits bool) (queue.Receipt, error) {
	body, err := r.body(r.MessageLimit())
	if err != nil {
		return queue.Receipt{}, err
	}
	draft, err := ParseDraft(body)
	if err := cmp.Or(err, r.claim(&draft)); err != nil {
		return queue.Receipt{}, err
	}
	draft.KeepResult = draft.KeepResult || waits
	return a.Broker.Messages.Publish(r.ctx(), r.Queue, draft)
}

func statusOf(receipt queue.Receipt) int { return createdOrOK(!receipt.Upserted && !receipt.Skipped) }

// appendReceipt leaves the object open. It is written by hand, as every publish pays for it.
func appendReceipt(b []byte, queueName string, receipt queue.Receipt) []byte {
	b = webhooks.AppendString(append(b, `{"id":`...), receipt.ID)
	b = webhooks.AppendString(append(b, `,"queue":`...), queueName)
	b = webhooks.AppendString(append(b, `,"state":`...), string(receipt.State))
	b = strconv.AppendInt(append(b, `,"availableAt":`...), receipt.AvailableAt, 10)
	b = strconv.AppendInt(append(b, `,"createdAt":`...), receipt.CreatedAt, 10)
	b = strconv.AppendBool(append(b, `,"upserted":`...), receipt.Upserted)
	b = strconv.AppendBool(append(b, `,"skipped":`...), receipt.Skipped)
	return strconv.AppendInt(append(b, `,"deliveryCount":`...), int64(receipt.Deliveries), 10)
}

func (a *API) publishBatch(r *Request) error {
	if r.Context().QueryArgs().Has("waitMs") {
		return invalidIn(invalidQuery, queue.Invalid("waitMs", "A batch cannot wait for results. "+
			"Give its messages keepResult and fetch each result, or make them a job."))
	}
	if err := r.refuseQuery(); err != nil {
		return err
	}
	return publishEach(r, max(maxBatchBytes, r.MessageLimit()), (*publishBody).draft)
}

// publishEach answers 200 with a result for each message, so one bad member fails alone.
func publishEach[Body any](r *Request, limit int, draftOf func(*Body) (queue.Draft, error)) error {
	text, err := r.body(limit)
	if err != nil {
		return err
	}
	// Every message but the last is followed by a comma.
	atMost := min(bytes.Count(text, []byte(","))+1, queue.MaxBatch)
	memory, err := intake.Reserve(r.Ctx, r.api.Budget.Batches, atMost*batchMemberBytes)
	if err != nil {
		return err
	}
	var body struct {
		Messages intake.Each[Body] `json:"messages"`
	}
	body.Messages.Limit = queue.MaxBatch
	if err := intake.Decode(text, &body); err != nil {
		return err
	}
	members := body.Messages.Members
	if len(members) == 0 {
		return queue.Invalid("messages", "Give an array of 1 to %d messages.", queue.MaxBatch)
	}
	memory.ShrinkTo(len(members) * batchMemberBytes)

	results, drafts := make([]queue.Outcome, len(members)), make([]queue.Draft, 0, len(members))
	for i := range members {
		draft, err := draftOf(&members[i].Value)
		results[i].Err = cmp.Or(members[i].Err, err, r.claim(&draft))
		if results[i].Err == nil {
			drafts = append(drafts, draft)
		}
	}
	stored, err := r.api.Broker.Messages.PublishAll(r.ctx(), r.Queue, drafts)
	if err != nil {
		return err
	}

	reply := append(make([]byte, 0, 200*len(results)), `{"results":`...)
	reply, err = appendList(reply, results, func(b []byte, result *queue.Outcome) ([]byte, error) {
		if result.Err == nil {
			*result, stored = stored[0], stored[1:]
		}
		if result.Err != nil {
			refusal := ErrorOf(result.Err)
			text, err := marshal(fiber.Map{"status": refusal.Status, "error": refusal})
			return append(b, text...), err
		}
		b = append(appendReceipt(b, r.Queue, result.Receipt), `,"status":`...)
		return append(strconv.AppendInt(b, int64(statusOf(result.Receipt)), 10), '}'), nil
	})
	if err != nil {
		return err
	}
	return sendJSON(r.Ctx, fiber.StatusOK, append(reply, '}'))
}
