package backup

import (
	"cmp"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"sluice/queue"
	"sluice/web/intake"
	"sluice/webhooks"
)

// maxPosition leaves a queue's counter room to go on counting exactly.
const maxPosition = 1 << 50

// A Message is one that has had a life elsewhere. Times are epoch milliseconds.
type Message struct {
	ID  string `json:"id"`
	Key string `json:"key,omitzero"`
	// State is ready, delayed or dead. Without it, AvailableAt decides.
	State queue.State `json:"state,omitzero"`

	// AvailableAt is when it falls, or fell, due. The queue's delay is not added.
	AvailableAt   int64 `json:"availableAt,omitzero"`
	CreatedAt     int64 `json:"createdAt,omitzero"`
	FirstLeasedAt int64 `json:"firstLeasedAt,omitzero"`
	DeadAt        int64 `json:"deadAt,omitzero"`

	// Order is its position in the queue, and Place among those of its key. 0 is at the back.
	Order int64 `json:"order,omitzero"`
	Place int64 `json:"place,omitzero"`

	DeliveryCount int                  `json:"deliveryCount,omitzero"`
	Spent         int                  `json:"spent,omitzero"`
	Attempts      []queue.Attempt      `json:"attempts,omitempty"`
	WebhookID     string               `json:"webhookId,omitzero"`
	Retry         *queue.RetryOverride `json:"retry,omitzero"`

	Group    string `json:"group,omitzero"`
	Priority *int   `json:"priority,omitzero"`
	// ExpiresAt alone decides when it expires. ExpireAfterMs is kept for a replay.
	ExpiresAt      int64       `json:"expiresAt,omitzero"`
	ExpireAfterMs  *int64      `json:"expireAfterMs,omitzero"`
	InheritsExpiry bool        `json:"inheritsExpiry,omitzero"`
	KeepResult     bool        `json:"keepResult,omitzero"`
	Publisher      string      `json:"publisher,omitzero"`
	Then           string      `json:"then,omitzero"`
	Job            *Membership `json:"job,omitzero"`

	// DedupeMs makes the id count as present for this long, even once the message is gone.
	DedupeMs int64 `json:"dedupeMs,omitzero"`

	// The payload is either Data, which is JSON, or Bytes in the given Form.
	Form  queue.Form `json:"form,omitzero"`
	Bytes []byte     `json:"bytes,omitzero"`
	Data  intake.Raw `json:"data,omitzero"`
}

// MessageOf gives a stored message as a backup holds it.
func MessageOf(m *queue.Message) *Message {
	exported := &Message{
		ID: m.ID, Key: m.Key, State: m.State, Order: m.Order, Place: m.Place,
		AvailableAt: m.AvailableAt, CreatedAt: m.CreatedAt, FirstLeasedAt: m.FirstLeasedAt,
		DeliveryCount: m.Deliveries, Spent: m.Spent, Attempts: m.Attempts(),
		WebhookID: m.WebhookID(), Retry: m.Retry,
		Group: m.Group, Priority: m.Priority, ExpiresAt: m.ExpiresAt, ExpireAfterMs: m.ExpireAfterMs,
		KeepResult: m.KeepResult, Then: m.Then, Job: (*Membership)(m.Job),
		InheritsExpiry: m.InheritsExpiry, Publisher: m.Publisher,
	}
	switch m.State {
	case queue.Unacked: // its lease does not travel, so it runs again before the others
		exported.State, exported.Order = queue.Ready, 1
	case queue.Dead:
		exported.DeadAt = m.UpdatedAt
	default:
	}
	if fitsInLine(m.Payload) {
		exported.Data = intake.Raw(m.Payload.Bytes)
	} else {
		exported.Form, exported.Bytes = m.Payload.Form, []byte(m.Payload.Bytes)
	}
	return exported
}

// MessageOfReport gives a report as the message that it is to become.
func MessageOfReport(report *queue.Draft) *Message {
	exported := MessageOf(&queue.Message{
		ID: report.ID, State: queue.Ready, Payload: report.Payload, Options: report.Options,
	})
	exported.DedupeMs = report.DedupeMs
	return exported
}

// fitsInLine reports whether a payload comes back byte for byte from inside a line of JSON.
func fitsInLine(p queue.Payload) bool {
	const safeDepth = 9000 // the decoder stops at 10,000, and the line adds its own
	return p.Form == queue.JSON && !strings.ContainsAny(p.Bytes, "\r\n") && strings.TrimSpace(p.Bytes) == p.Bytes &&
		strings.Count(p.Bytes, "[")+strings.Count(p.Bytes, "{") < safeDepth
}

// Append appends the message as JSON. Its data is spliced in, because an encoder would rewrite it.
func (m *Message) Append(b []byte) ([]byte, error) {
	rest := *m
	rest.Data = ""
	text, err := json.Marshal(&rest, queue.Lenient)
	if err != nil || m.Data == "" {
		return append(b, text...), err
	}
	b = append(append(b, text[:len(text)-1]...), `,"data":`...)
	return append(append(b, m.Data...), '}'), nil
}

// Draft gives the message as the broker takes it.
func (m *Message) Draft() (queue.Draft, error) {
	payload := queue.Payload{Form: m.Form, Bytes: cmp.Or(string(m.Data), string(m.Bytes))}
	state := cmp.Or(m.State, queue.Ready)
	options := queue.Options{
		Group: m.Group, Priority: m.Priority, ExpiresAt: m.ExpiresAt, ExpireAfterMs: m.ExpireAfterMs,
		KeepResult: m.KeepResult, Then: m.Then, Job: (*queue.Membership)(m.Job), InheritsExpiry: m.InheritsExpiry,
	}
	err := cmp.Or(
		queue.CheckID(m.ID),
		options.CheckRestored(),
		queue.CheckChoice("state", &state, queue.Ready, queue.Delayed, queue.Dead),
		queue.CheckRange("availableAt", m.AvailableAt, 0, queue.MaxInstant),
		queue.CheckRange("createdAt", m.CreatedAt, 0, queue.MaxInstant),
		queue.CheckRange("firstLeasedAt", m.FirstLeasedAt, 0, queue.MaxInstant),
		queue.CheckRange("deadAt", m.DeadAt, 0, queue.MaxInstant),
		queue.CheckRange("order", m.Order, 0, maxPosition),
		queue.CheckRange("place", m.Place, 0, maxPosition),
		queue.CheckRange("deliveryCount", m.DeliveryCount, 0, 1<<31-1),
		queue.CheckRange("spent", m.Spent, 0, 1<<31-1),
		queue.CheckRange("dedupeMs", m.DedupeMs, 0, queue.MaxWaitMs),
	)
	if m.WebhookID != "" {
		err = cmp.Or(err, queue.CheckName("webhookId", "A webhook id", m.WebhookID))
	}
	if m.Publisher != "" {
		err = cmp.Or(err, queue.CheckName("publisher", "A publisher", m.Publisher))
	}
	switch {
	case (m.Data == "") == (m.Bytes == nil), m.Data != "" && m.Form != queue.JSON:
		err = cmp.Or(err, queue.Invalid("data", "Give either data, or bytes with their form."))
	case m.Data == "" && !isWellFormed(payload):
		err = cmp.Or(err,
			queue.Invalid("bytes", "These are not JSON, nor a payload of the form %q as it was exported.", m.Form))
	}
	return queue.Draft{
		ID: m.ID, Key: m.Key, Payload: payload, DelayMs: new(int64), RunAt: m.AvailableAt, Skip: true, Retry: m.Retry,
		DedupeMs: m.DedupeMs, Options: options, Publisher: m.Publisher,
		Origin: &queue.Origin{
			CreatedAt: m.CreatedAt, FirstLeasedAt: m.FirstLeasedAt, Deliveries: m.DeliveryCount, Spent: m.Spent,
			Attempts: m.Attempts, WebhookID: m.WebhookID, Place: m.Place, Order: m.Order,
			Delayed: state == queue.Delayed, Dead: state == queue.Dead, DeadAt: m.DeadAt,
		},
	}, err
}

// isWellFormed keeps out bytes that would corrupt the envelopes that they are spliced into.
func isWellFormed(p queue.Payload) bool {
	switch p.Form {
	case queue.JSON:
		return utf8.ValidString(p.Bytes) && jsontext.Value(p.Bytes).IsValid(queue.Lenient)
	case queue.Request:
		return strings.Contains(p.Bytes, "\n\n") &&
			isWellFormed(queue.Payload{Bytes: string(webhooks.AppendData(nil, p))})
	case queue.Merged:
		members := p.Members()
		return len(members) > 0 && !slices.ContainsFunc(members, func(member queue.Member) bool {
			return member.Payload.Form == queue.Merged || !isWellFormed(member.Payload)
		})
	}
	return false
}
