package queue

import (
	"cmp"
	"context"
	"errors"
	"strings"

	"sluice/queue/internal/commit"
	"sluice/queue/internal/record"
	"sluice/queue/internal/wire"
)

// A State is where a message is in its life.
type State string

// A message that waits behind others of its key is Ready. Done is in the history.
const (
	Ready   State = "ready"
	Delayed State = "delayed"
	Unacked State = "unacked"
	Dead    State = "dead"
	Done    State = "done"
	// Deleted is no state that a message is in, but the third way in which it can end.
	Deleted State = "deleted"
)

// A Message is a stored message. Times are epoch milliseconds by the store's clock.
type Message struct {
	Queue, ID, Key string
	State          State
	Payload        Payload // JSON's null, if the stored one cannot be read
	Size           int

	CreatedAt, UpdatedAt int64
	AvailableAt          int64 // when it falls, or fell, due
	FirstLeasedAt        int64
	Place                int64 // orders the due messages of one key; 0 for the others
	Order                int64 // orders the ready, and others that have the same time

	Deliveries int
	Spent      int // attempts
	Retry      *RetryOverride
	Options
	Publisher string // as in its [Draft], if it keeps its result

	ConsumerID string // who holds it; empty unless it is Unacked
	VisibleAt  int64  // when its lease expires; 0 if there is no deadline
	// Followed means that a gateway watches its run, and ExecutionURL is where that run can be seen.
	Followed     bool
	ExecutionURL string

	payloadID      string
	unreadable     bool   // its payload is
	webhookID      string // set only if it came from a backup
	mergedAtSerial int64
	token          string
	bounces        int
	log            string
}

func messageOf(queue string, r *record.Message) Message {
	m := Message{
		Queue: queue, ID: r.ID, Key: r.Key, State: State(r.State),
		Payload: Payload{Form: Form(r.Notes.Form)}, Size: r.Size,
		CreatedAt: r.CreatedAt, UpdatedAt: r.UpdatedAt, AvailableAt: r.AvailableAt, FirstLeasedAt: r.FirstLeasedAt,
		Place: r.Place, Order: r.Serial,
		Deliveries: r.Deliveries, Spent: r.Spent, Retry: decodeOverride(r.Notes.Retry),
		payloadID: r.PayloadID, webhookID: r.Notes.WebhookID, mergedAtSerial: r.Notes.MergedAtSerial,
		bounces: r.Notes.Bounces, log: r.Log, Options: optionsOf(&r.Notes), Publisher: r.Notes.Publisher,
	}
	if m.State == Delayed {
		m.AvailableAt = r.Rank // later than it asked for, under debounce
	}
	if m.State == Unacked {
		m.token, m.ConsumerID = r.Token, r.ConsumerID
		if !r.Renewed && r.Rank != record.Never {
			m.VisibleAt = r.Rank
		}
		run := r.Notes.Run
		if run != nil && run.Token == r.Token {
			m.Followed, m.ExecutionURL = run.Followed, run.ExecutionURL
		}
	}
	return m
}

func unpackMessage(queue, packed string) (Message, error) {
	var stored record.Message
	err := wire.Unpack(packed, &stored)
	return messageOf(queue, &stored), err
}

// WebhookID is the same on every attempt, and changes with new data or a replay.
func (m *Message) WebhookID() string {
	if m.webhookID != "" {
		return m.webhookID
	}
	return "msg_" + m.payloadID
}

// At is the time that searches go by: when a waiting message is due, and when any
// other entered its state.
func (m *Message) At() int64 {
	if m.State == Ready || m.State == Delayed {
		return m.AvailableAt
	}
	return m.UpdatedAt
}

// An Attempt is one entry of a message's log.
type Attempt struct {
	At         int64  `json:"at"`
	ConsumerID string `json:"consumerId"`
	Verdict    string `json:"verdict"`
	Status     int    `json:"status"`
	DurationMs int64  `json:"durationMs"`
	Response   string `json:"response"`
	// ExecutionURL is where its run can be seen, if it was followed.
	ExecutionURL string `json:"executionUrl,omitzero"`
}

func attemptOf(r record.Attempt) Attempt {
	response, executionURL, _ := strings.Cut(r.Response, record.ExecutionMark)
	return Attempt{
		At: r.At, ConsumerID: r.ConsumerID, Verdict: r.Verdict, Status: r.Status, DurationMs: r.DurationMs,
		Response: response, ExecutionURL: executionURL,
	}
}

func (a Attempt) record() record.Attempt {
	r := record.Attempt{
		At: a.At, ConsumerID: Excerpt(a.ConsumerID), Verdict: Excerpt(a.Verdict), Status: a.Status,
		DurationMs: a.DurationMs, Response: Excerpt(a.Response),
	}
	if a.ExecutionURL != "" {
		r.Response += record.ExecutionMark + Excerpt(a.ExecutionURL)
	}
	return r
}

// Attempts gives the last 20 attempts, oldest first.
func (m *Message) Attempts() []Attempt {
	logged, _ := wire.UnpackItems[record.Attempt](m.log) // those that can be read are worth showing
	attempts := make([]Attempt, len(logged))
	for i, attempt := range logged {
		attempts[i] = attemptOf(attempt)
	}
	return attempts
}

// maxExcerpt bounds what the log keeps of an answer.
const maxExcerpt = 1024

// Excerpt gives the part of a text that the attempt log keeps.
func Excerpt(text string) string {
	text = strings.ToValidUTF8(text[:min(len(text), maxExcerpt)], "\uFFFD")
	// A receiver must not be able to pass off a link of its own as the execution's.
	return strings.ReplaceAll(text, record.ExecutionMark, "\nExecution: ")
}

// A Receipt says where an operation left a message. That of an ack has no times.
type Receipt struct {
	ID          string
	State       State
	AvailableAt int64
	VisibleAt   int64 // when its lease expires, if it is Unacked and has a deadline
	CreatedAt   int64
	Deliveries  int
	// Upserted and Skipped tell what a publish did, if it did not simply create the message.
	Upserted, Skipped bool
}

func receiptOf(result *commit.Result, id string) Receipt {
	receipt := Receipt{
		ID: id, State: State(result.State), AvailableAt: result.AvailableAt, CreatedAt: result.CreatedAt,
		Deliveries: result.Deliveries, Upserted: result.Outcome == "upserted", Skipped: result.Outcome == "skipped",
	}
	if result.Outcome == "done" {
		receipt.State = Done
	}
	if receipt.State == Delayed {
		receipt.AvailableAt = result.Rank
	}
	if receipt.State == Unacked && result.Rank != record.Never {
		receipt.VisibleAt = result.Rank
	}
	return receipt
}

// Get gives a message that is not done.
func (ms Messages) Get(ctx context.Context, queue, id string) (Message, error) {
	if err := cmp.Or(CheckQueue(queue), CheckID(id)); err != nil {
		return Message{}, err
	}
	found, err := ms.readRows(ctx, queue, "fetch", rowQuery{IDs: []string{id}, WithPayloads: true})
	if err != nil && !errors.Is(err, ErrNoQueue) {
		return Message{}, err
	}
	if len(found.rows) == 0 {
		return Message{}, &Error{Kind: ErrNoMessage, Queue: queue, Name: id}
	}
	return found.rows[0].Message, nil
}

// Delete erases a message that is not leased.
func (ms Messages) Delete(ctx context.Context, queue, id string) error {
	_, err := ms.doOnMessage(ctx, commit.NewRequest(queue).Add("delete", byID{id}), id, "delete")
	return err
}

// A Retiming makes a message due after a delay, or at RunAt if that is later. With both zero it runs now.
type Retiming struct {
	DelayMs, RunAt int64
	// ToBack sends a message that is ready, and stays so, behind the others, as TheMQ and RSMQ do.
	// Otherwise it keeps its turn.
	ToBack bool
}

// Retime moves the time of a waiting message.
func (ms Messages) Retime(ctx context.Context, queue, id string, to Retiming) (Receipt, error) {
	err := cmp.Or(CheckRange("delayMs", to.DelayMs, 0, MaxWaitMs), CheckRange("runAt", to.RunAt, 0, MaxInstant))
	if err != nil {
		return Receipt{}, err
	}
	fields := struct {
		byID
		Retiming
	}{byID{id}, to}
	return ms.change(ctx, commit.NewRequest(queue).Add("retime", fields), id, "move")
}
