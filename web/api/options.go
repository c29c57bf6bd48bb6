package api

import (
	"cmp"

	"sluice/queue"
	"sluice/web/intake"
)

// optionFields are a message's [queue.Options], as a publish gives them.
type optionFields struct {
	Group         string         `json:"group"`
	Priority      *int           `json:"priority"`
	ExpiresAt     intake.Instant `json:"expiresAt"`
	ExpireAfterMs *int64         `json:"expireAfterMs"`
	KeepResult    bool           `json:"keepResult"`
	Then          string         `json:"then"`
	Job           *membership    `json:"job"`
}

type membership struct {
	ID    string `json:"id"`
	Total int    `json:"total"`
}

func (f *optionFields) options() queue.Options {
	options := queue.Options{
		Group: f.Group, Priority: f.Priority, ExpiresAt: int64(f.ExpiresAt), ExpireAfterMs: f.ExpireAfterMs,
		KeepResult: f.KeepResult, Then: f.Then,
	}
	if f.Job != nil {
		options.Job = &queue.Membership{ID: f.Job.ID, Total: f.Job.Total}
	}
	return options
}

// claim marks a draft as the caller's. It refuses a report to a queue to which the caller could not publish itself.
func (r *Request) claim(draft *queue.Draft) error {
	draft.Publisher = cmp.Or(r.Caller.KeyID, draft.Publisher) // a restored message brings its own
	if draft.Then == "" || r.Caller.Sees(draft.Then) {
		return nil
	}
	return forbidden("then names queue '%.200s', which is outside this key's scope; "+
		"use a key that may publish to both queues.", draft.Then)
}
