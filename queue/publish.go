package queue

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"strconv"
	"time"

	"sluice/queue/internal/commit"
	"sluice/queue/internal/record"
	"sluice/queue/internal/wire"
)

// A Draft is a message to publish.
type Draft struct {
	ID      string // generated if empty
	Key     string // on an upsert, empty keeps the message's key
	Payload Payload

	DelayMs *int64 // nil is the queue's delay
	RunAt   int64  // if not zero, it replaces the delay

	Upsert bool // replace a waiting or dead message that has this id
	Skip   bool // where the id conflicts, succeed and change nothing
	Retry  *RetryOverride
	Options

	// IdempotencyKey makes the publish safe to repeat for a day: a repeat of one that stored
	// its message changes nothing, and succeeds. It is also the id, if that is empty.
	IdempotencyKey string
	// Publisher tells who may have its [Result], which has it too: a scoped key's id, or a request's fingerprint.
	Publisher string
	// DedupeMs makes the id count as present for this long, even once the message is gone.
	DedupeMs int64
	// Units is its length as RSMQ counts it, for the queue's Maxsize to judge.
	Units int
	// Origin is set for a message that is imported or restored.
	Origin *Origin

	event  bool // it is an alert
	report bool // it tells of an ending that `then` asked for, so no limit of its queue keeps it out
}

// Origin is what an imported or restored message brings with it.
type Origin struct {
	CreatedAt, FirstLeasedAt int64
	Deliveries, Spent        int
	Attempts                 []Attempt
	WebhookID                string
	// Dead stores the message dead. With a Reason, that counts as a death and is notified.
	Dead   bool
	Reason string
	DeadAt int64 // 0 is now

	// Place and Order are as in [Message], so that messages may come back in any order. 0 is at the back.
	Place, Order int64
	// Delayed has it join its key, and the ready, in order of due time even if that has passed.
	Delayed bool
}

// An Outcome is what became of one draft: a receipt, or why it was refused.
type Outcome struct {
	Receipt
	Err error
}

// NewID gives a message id that sorts by time. It has RSMQ's format, so every
// protocol can address it: ten base-36 digits of microseconds, and 22 random characters.
func NewID() string {
	return strconv.FormatInt(time.Now().UnixMicro(), 36) + rand.Text()[:22]
}

// Publish stores one message, and declares its queue if needed.
func (ms Messages) Publish(ctx context.Context, queue string, draft Draft) (Receipt, error) {
	results, err := ms.PublishAll(ctx, queue, []Draft{draft})
	if err != nil {
		return Receipt{}, err
	}
	return results[0].Receipt, results[0].Err
}

// PublishAll stores up to [MaxBatch] messages in order, and declares their queue if
// needed. A draft that is refused does not affect the others.
func (ms Messages) PublishAll(ctx context.Context, queue string, drafts []Draft) ([]Outcome, error) {
	for {
		results, err := ms.PublishDeclared(ctx, queue, drafts)
		if err == nil || !errors.Is(err, ErrNoQueue) {
			return results, err
		}
		if _, err := ms.queues().Declare(ctx, queue); err != nil {
			return nil, err
		}
	}
}

// PublishDeclared is [Messages.PublishAll] for a queue that must already exist.
func (ms Messages) PublishDeclared(ctx context.Context, queue string, drafts []Draft) ([]Outcome, error) {
	if err := CheckQueue(queue); err != nil {
		return nil, err
	}
	if len(drafts) > MaxBatch {
		return nil, Invalid("messages", "A batch holds at most %d messages; split this one.", MaxBatch)
	}
	request := commit.NewRequest(queue)
	request.IsPublish = true
	results := make([]Outcome, len(drafts))
	for i := range drafts {
		draft, result := &drafts[i], &results[i]
		result.ID = cmp.Or(draft.ID, draft.IdempotencyKey)
		if result.ID == "" {
			result.ID = NewID()
		}
		result.Err = ms.CheckDraft(draft)
		if result.Err == nil {
			request.AddWithPayload("publish", draft.fields(result.ID), draft.Payload.Bytes)
		}
	}

	stored, err := ms.do(ctx, request)
	if err != nil {
		return nil, err
	}
	for i := range results {
		result := &results[i]
		if result.Err == nil {
			result.Receipt = publishReceipt(&stored[0], result.ID, request.Now())
			result.Err = errorOf(&stored[0], queue, drafts[i].subjectOf(&stored[0], result.ID), "publish")
			stored = stored[1:]
		}
	}
	return results, nil
}

// subjectOf names what a refusal of the draft is about.
func (d *Draft) subjectOf(result *commit.Result, id string) string {
	if d.Job != nil && Kind(result.Outcome).IsAboutJob() {
		return d.Job.ID
	}
	return id
}

// publishReceipt also reads the short result of a message that is new and ready.
func publishReceipt(result *commit.Result, id string, now int64) Receipt {
	if result.Outcome == "created" && result.State == "" {
		return Receipt{ID: id, State: Ready, AvailableAt: now, CreatedAt: now}
	}
	return receiptOf(result, id)
}

// CheckDraft reports what would be wrong with a draft in any queue.
func (ms Messages) CheckDraft(d *Draft) error {
	err := cmp.Or(checkKey(d.Key), CheckRange("runAt", d.RunAt, 0, MaxInstant), d.Retry.check(),
		d.check(d.Origin != nil))
	if d.ID != "" {
		err = cmp.Or(CheckID(d.ID), err)
	}
	if d.IdempotencyKey != "" {
		err = cmp.Or(err, checkText("idempotencyKey", "Idempotency key", d.IdempotencyKey, MaxIDLength))
	}
	if d.DelayMs != nil {
		err = cmp.Or(err, CheckRange("delayMs", *d.DelayMs, 0, MaxWaitMs))
	}
	// The size of the other forms was judged before they were wrapped.
	if d.Payload.Form == JSON && !d.event && !d.report {
		err = cmp.Or(err, ms.checkSize(d.Payload.Bytes))
	}
	return err
}

// A SizeError reports a payload that is over the server's limit.
type SizeError struct{ Limit int }

func (e *SizeError) Unwrap() error { return ErrTooLarge }

func (e *SizeError) Error() string {
	return "Message payload exceeds the " + strconv.Itoa(e.Limit) + " byte limit."
}

func (c *core) checkSize(payload string) error {
	if len(payload) > c.cfg.MaxMessageBytes {
		return &SizeError{Limit: c.cfg.MaxMessageBytes}
	}
	return nil
}

// publishFields are those of scripts/message/publish.lua.
type publishFields struct {
	ID           string
	Key          string `wire:"optional"`
	DelayMs      *int64
	RunAt        int64 `wire:"optional"`
	Upsert, Skip bool  `wire:"optional"`
	DedupeMs     int64 `wire:"optional"`
	Units        int   `wire:"optional"`
	Notes        *record.Notes
	Origin       *originFields

	IdempotencyKey, Publisher string `wire:"optional"`
	Upgrades, IsReport        bool   `wire:"optional"`
}

func (d *Draft) fields(id string) *publishFields {
	notes := d.notes()
	return &publishFields{
		ID: id, Key: d.Key, DelayMs: d.DelayMs, RunAt: d.RunAt, Upsert: d.Upsert, Skip: d.Skip,
		DedupeMs: d.DedupeMs, Units: d.Units, Notes: notes, Origin: d.Origin.fields(),
		IdempotencyKey: d.storedIdempotencyKey(id), Publisher: d.Publisher,
		Upgrades: notes.NeedUpgrade(), IsReport: d.report,
	}
}

// storedIdempotencyKey holds for one id alone. Its separator is not UTF-8, so no message has it as its id.
func (d *Draft) storedIdempotencyKey(id string) string {
	if d.IdempotencyKey == "" {
		return ""
	}
	return d.IdempotencyKey + "\xff" + id
}

func (d *Draft) notes() *record.Notes {
	if d.Payload.Form == JSON && d.Retry == nil && !d.event && d.Options == (Options{}) {
		return nil
	}
	notes := d.Options.notes(d.Origin)
	notes.Form, notes.Event = string(d.Payload.Form), d.event
	notes.Sealed = notes.Sealed || d.Payload.Form == Merged
	if d.Retry != nil {
		notes.Retry, notes.MaxAttempts = encodeJSON(d.Retry), d.Retry.MaxAttempts
	}
	return notes
}

// originFields are those that scripts/message/restore.lua reads.
type originFields struct {
	CreatedAt         int64 `wire:"optional"`
	FirstLeasedAt     int64
	Deliveries, Spent int
	Log               string
	WebhookID         string `wire:"optional"`

	Dead, Delayed         bool
	Reason                string `wire:"optional"`
	DeadAt, Place, Serial int64  `wire:"optional"`
}

func (p *Origin) fields() *originFields {
	if p == nil {
		return nil
	}
	var log []record.Attempt
	for _, a := range p.Attempts[max(0, len(p.Attempts)-record.LogLength):] {
		log = append(log, a.record())
	}
	return &originFields{
		CreatedAt: p.CreatedAt, FirstLeasedAt: p.FirstLeasedAt, Deliveries: p.Deliveries, Spent: p.Spent,
		Log: wire.PackItems(log...), WebhookID: p.WebhookID,
		Dead: p.Dead, Delayed: p.Delayed, Reason: Excerpt(p.Reason), DeadAt: p.DeadAt, Place: p.Place, Serial: p.Order,
	}
}
