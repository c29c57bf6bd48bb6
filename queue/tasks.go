package queue

import (
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"slices"
	"strconv"

	"sluice/queue/internal/commit"
	"sluice/queue/internal/read"
	"sluice/queue/internal/record"
	"sluice/queue/internal/wire"
)

// An Event is the payload of a message in a queue named by `notify`.
type Event struct {
	Type      string `json:"type"` // message.dead, or target. and then down, gone, misconfigured or recovered
	At        int64  `json:"at"`
	Queue     string `json:"queue"`
	MessageID string `json:"messageId,omitzero"`
	Key       string `json:"key,omitzero"`
	Target    string `json:"target,omitzero"`
	Reason    string `json:"reason,omitzero"`
}

// An event that is published twice within this time, around a crash, is stored once.
const eventDedupeMs = 24 * 3600 * 1000

// doTasks does what a script cannot: it works out schedules, and publishes to another queue.
// The store offers again whatever is left undone.
func (c *core) doTasks(ctx context.Context, queue string) {
	var t tasks
	err := c.ask(ctx, queue, "tasks", none{}, t.decode)
	if err == nil {
		err = errors.Join(c.fire(ctx, queue, &t), c.notify(ctx, queue, &t), c.report(ctx, queue, &t))
	}
	switch {
	case err == nil && (len(t.events) == scanStep || t.hasMore):
		c.tasks.Add(queue)
	case err != nil && !errors.Is(err, ErrUnavailable) && !errors.Is(err, ErrNoQueue):
		c.cfg.Logger.Warn("a schedule, event or report is held up", "queue", queue, "error", err)
	}
}

// tasks are what waits in one queue for a gateway.
type tasks struct {
	now    int64
	queue  record.Queue
	rules  record.Rules
	due    []Schedule
	events []string // entries of the outbox

	reports, bodies []string // the same, and the body of each one's result
	hasMore         bool     // reports
}

func (t *tasks) decode(answer *read.Answer) (err error) {
	t.now, t.events = answer.Now, answer.Events
	t.reports, t.bodies, t.hasMore = answer.Reports, answer.Strings, answer.HasMore
	t.due, err = decodeSchedules(answer.Schedules)
	rules, rulesErr := record.UnpackRules(answer.Rules)
	t.rules = rules
	return cmp.Or(err, rulesErr, wire.Unpack(answer.State, &t.queue))
}

// fireFields are those of fire, in scripts/schedule/schedules.lua.
type fireFields struct {
	ID, Key, Name           string
	Revision, RunAt, NextAt int64
	MayOverlap, Upgrades    bool
	Notes                   *record.Notes
}

// fire publishes the runs that are due. The next run is after now, so of those missed
// during downtime only one fires.
func (c *core) fire(ctx context.Context, queue string, t *tasks) error {
	request := commit.NewRequest(queue)
	var failures error
	for _, s := range t.due {
		runs, err := s.runsAfter(t.now, 1)
		if err != nil {
			failures = errors.Join(failures, fmt.Errorf("schedule %q: %w", s.Name, err))
			continue
		}
		notes := s.notesOfNextRun()
		request.AddWithPayload("fire", fireFields{
			Notes: notes, Upgrades: notes.NeedUpgrade(),
			ID: s.Name + "@" + strconv.FormatInt(s.NextAt, 10), Key: s.Key, Name: s.Name,
			Revision: s.revision, RunAt: s.NextAt, NextAt: firstOrNever(runs), MayOverlap: s.Overlap == "allow",
		}, s.Data)
	}
	_, err := c.do(ctx, request)
	return errors.Join(failures, err)
}

// notify moves events from a queue's outbox to the queue that it notifies, if it still has one.
func (c *core) notify(ctx context.Context, queue string, t *tasks) error {
	entries := t.events
	if len(entries) == 0 {
		return nil
	}
	var refusal error
	if t.rules.Notify != "" {
		drafts := make([]Draft, len(entries))
		for i, entry := range entries {
			drafts[i] = eventDraft(queue, t.queue.CreatedAt, entry)
		}
		results, err := c.messages().PublishAll(ctx, t.rules.Notify, drafts)
		if err != nil {
			return err
		}
		if at := slices.IndexFunc(results, func(r Outcome) bool { return r.Err != nil }); at >= 0 {
			entries, refusal = entries[:at], results[at].Err
		}
	}
	_, err := c.do(ctx, commit.NewRequest(queue).Add("notified", struct{ Entries []string }{entries}))
	return errors.Join(refusal, err)
}

func eventDraft(queue string, createdAt int64, entry string) Draft {
	var at, serial int64
	var e record.Event
	_ = wire.Unpack(entry, &at, &serial, &e) // what can be read of an alert is better than none
	event := Event{
		Type: e.Type, At: at, Queue: queue, MessageID: e.MessageID, Key: e.Key, Target: e.Target, Reason: e.Reason,
	}
	draft := outboxDraft(queue, createdAt, at, serial, encodeJSON(event))
	draft.event = true
	return draft
}

// outboxDraft has the same id each time that it is made from one entry of a queue's outbox.
func outboxDraft(queue string, createdAt, at, serial int64, data string) Draft {
	id := sha256.Sum256(wire.Append(nil, queue, createdAt, at, serial))
	return Draft{ID: fmt.Sprintf("evt_%x", id[:12]), Payload: Payload{Bytes: data}, Skip: true, DedupeMs: eventDedupeMs}
}
