// Package backup is the export format: JSON Lines, from a header to an end marker.
package backup

import (
	"cmp"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"sluice/queue"
	"sluice/web/auth"
	"sluice/webhooks"
	"sluice/webhooks/source"
)

// Version is the newest format that this program reads, and the one that it writes.
const Version = 1

// A Record is one line. It holds one thing, and Queue if that belongs to a queue.
type Record struct {
	Header *Header `json:"sluice,omitzero"`

	Limit      *Limit            `json:"limit,omitzero"` // before the queues that name it
	Key        *auth.ExportedKey `json:"key,omitzero"`
	Connection *Connection       `json:"connection,omitzero"`
	Source     *source.Source    `json:"source,omitzero"`

	Queue    string    `json:"queue,omitzero"`
	Settings *Settings `json:"settings,omitzero"` // the first record of each queue
	Target   *Target   `json:"target,omitzero"`
	Schedule *Schedule `json:"schedule,omitzero"`
	Message  *Message  `json:"message,omitzero"`
	Job      *Job      `json:"job,omitzero"`

	End *End `json:"end,omitzero"`
	// Failure stands in place of the end, if the export could not be finished.
	Failure string `json:"failure,omitzero"`
}

// A Header is the first record.
type Header struct {
	Version    int    `json:"version"`
	ID         string `json:"id"`
	ExportedAt int64  `json:"exportedAt"`
	Origin     string `json:"origin"` // through which the export was asked for
}

// End is the last record.
type End struct {
	Records int `json:"records"` // before this one
}

// Settings are those of a queue.
type Settings queue.Settings

// MarshalJSONTo leaves out limits and expiry unless they are set. A reader refuses a field that it does not know,
// so a backup should ask no more of it than the queue needs.
func (s *Settings) MarshalJSONTo(encoder *jsontext.Encoder) error {
	return json.MarshalEncode(encoder, struct {
		*queue.Settings
		Limits        []string `json:"limits,omitempty"`
		ExpireAfterMs int64    `json:"expireAfterMs,omitzero"`
	}{(*queue.Settings)(s), s.Limits, s.ExpireAfterMs})
}

// A Limit is the settings of one, without its use.
type Limit struct {
	Name string `json:"name"`
	queue.LimitSettings
}

// A Target is all that the store keeps of one, but its health.
type Target struct {
	Name string         `json:"name"`
	Spec jsontext.Value `json:"spec"`
}

// A Connection is all that the store keeps of one, with its API key.
type Connection struct {
	Name string         `json:"name"`
	Spec jsontext.Value `json:"spec"`
}

// A Schedule has its data as JSON text in a string.
type Schedule struct {
	Name string `json:"name"`
	queue.Schedule
	NextRunAt int64 `json:"nextRunAt,omitzero"`
}

// A Step is a request to restore one record that is not a message.
type Step struct {
	Record
	// Finish, with a queue's settings, ends the pause that the same step without it began.
	Finish bool `json:"finish,omitzero"`
	// Jobs stands for several records of one queue, each with a job.
	Jobs []Job `json:"jobs,omitzero"`
}

// Append appends the record as a line.
func (r *Record) Append(b []byte) (_ []byte, err error) {
	if r.Message != nil {
		b = append(webhooks.AppendString(append(b, `{"queue":`...), r.Queue), `,"message":`...)
		b, err = r.Message.Append(b)
		return append(b, "}\n"...), err
	}
	text, err := json.Marshal(r, queue.Lenient, json.Deterministic(true))
	return append(append(b, text...), '\n'), err
}

// Kind names the one thing that a record holds, apart from a header, and checks what can
// be judged without a gateway.
func (r *Record) Kind() (kind string, err error) {
	for name, held := range map[string]bool{
		"key": r.Key != nil, "connection": r.Connection != nil, "source": r.Source != nil, "queue": r.Settings != nil,
		"target": r.Target != nil, "schedule": r.Schedule != nil, "message": r.Message != nil, "end": r.End != nil,
		"limit": r.Limit != nil, "job": r.Job != nil,
	} {
		if held && kind != "" {
			return "", queue.Invalid("", "A record holds one thing only.")
		} else if held {
			kind = name
		}
	}
	switch kind {
	case "":
		return "", queue.Invalid("",
			"A record holds a limit, key, connection, source, settings, target, schedule, message or job.")
	case "key", "connection", "source", "end":
		return kind, nil
	case "limit":
		return kind, cmp.Or(queue.CheckLimitName(r.Limit.Name), r.Limit.Check())
	case "job":
		err = (*queue.Job)(r.Job).Check()
	case "message":
		_, err = r.Message.Draft()
	case "schedule":
		if !isWellFormed(queue.Payload{Bytes: r.Schedule.Data}) {
			err = queue.Invalid("schedule.data", "Expected JSON text in a string.")
		}
	}
	return kind, cmp.Or(queue.CheckQueue(r.Queue), err)
}

// Check refuses a header that is missing, or that this program cannot follow.
func (h *Header) Check() error {
	switch {
	case h == nil || h.Version < 1 || h.ID == "":
		return queue.Invalid("", `This is not from "gateway export": it does not start with a "sluice" header.`)
	case h.Version > Version:
		return queue.Invalid("",
			"This backup has format %d, and this program reads up to %d; restore it with a newer Sluice.", h.Version,
			Version)
	}
	return nil
}

// Moved gives where an origin from the backup is now. What was saved through the address
// of the export moves to the address of the restore.
func (h *Header) Moved(origin, restoredThrough string) string {
	if origin == h.Origin {
		return restoredThrough
	}
	return origin
}
