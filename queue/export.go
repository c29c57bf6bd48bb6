package queue

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"sluice/queue/internal/read"
	"sluice/queue/internal/record"
	"sluice/queue/internal/wire"
)

// exportHorizonMs is how long the export of one queue can be expected to take.
const exportHorizonMs = 10 * 60 * 1000

// Export visits every message that is not done, in no order. It meets each one that stays in the
// queue throughout, however busy that is, and may meet one twice under the same id.
//
// What may join a key's line meanwhile, or be merged into its head, is put off and read again at
// the end, from the back. So no message is seen in line ahead of one that came first, and none is
// seen to have left for a head that was seen without it.
func (bs Backups) Export(ctx context.Context, queue string, visit func(Message) error) error {
	stats, err := bs.queues().Stats(ctx, queue)
	if err != nil {
		return err
	}
	e := &export{core: bs.core, stats: stats, visit: visit, seenAlone: map[string]int64{}}
	if err := e.walk(ctx); err != nil {
		return err
	}

	slices.SortFunc(e.postponed, func(a, b postponed) int {
		return cmp.Or(cmp.Compare(b.dueAt, a.dueAt), cmp.Compare(b.order, a.order))
	})
	for some := range slices.Chunk(e.postponed, scanStep) {
		ids := make([]string, len(some))
		for i := range some {
			ids[i] = some[i].id
		}
		if err := e.fetch(ctx, ids, e.givePostponed); err != nil {
			return err
		}
	}
	return nil
}

type export struct {
	core  *core
	stats Stats
	visit func(Message) error

	postponed []postponed
	// seenAlone has the postponed messages that have been given, with the queue's serial when they were read.
	seenAlone map[string]int64
}

type postponed struct {
	id           string
	dueAt, order int64 // dueAt is 0 for one that is in line
}

func (e *export) walk(ctx context.Context) error {
	query := struct{ Cursor string }{"0"}
	for {
		var ids []string
		err := e.core.ask(ctx, e.stats.Queue, "walk", query, func(answer *read.Answer) error {
			query.Cursor, ids = answer.Cursor, answer.IDs
			return nil
		})
		if err == nil {
			err = e.fetch(ctx, ids, e.giveOrPostpone)
		}
		if err != nil || query.Cursor == "0" {
			return err
		}
	}
}

// fetch reads the messages that still exist, and passes each on with the queue's serial at that moment.
func (e *export) fetch(ctx context.Context, ids []string, use func(m Message, serial int64) error) error {
	for len(ids) > 0 {
		found, err := e.core.readRows(ctx, e.stats.Queue, "fetch", rowQuery{IDs: ids, WithPayloads: true})
		if err != nil {
			return err
		}
		for _, row := range found.rows {
			if err := use(row.Message, found.serial); err != nil {
				return err
			}
		}
		if found.last == "" {
			break
		}
		ids = ids[slices.Index(ids, found.last)+1:]
	}
	return nil
}

func (e *export) giveOrPostpone(m Message, _ int64) error {
	debounce := e.stats.Settings.Debounce
	willJoinLine := m.Place == 0 && m.State == Delayed && (m.Key != "" || debounce != nil)
	switch {
	case willJoinLine && m.AvailableAt < e.stats.Now+exportHorizonMs:
		e.postponed = append(e.postponed, postponed{id: strings.Clone(m.ID), dueAt: m.AvailableAt, order: m.Order})
	case m.Place != 0 && m.Deliveries == 0 && debounce != nil && debounce.Keep == "all":
		e.postponed = append(e.postponed, postponed{id: strings.Clone(m.ID), order: m.Place})
	default:
		return e.give(m)
	}
	return nil
}

// givePostponed leaves out of a head the messages that were given alone before they were merged into it.
func (e *export) givePostponed(m Message, serial int64) error {
	if m.Payload.Form != Merged {
		e.seenAlone[strings.Clone(m.ID)] = serial
		return e.give(m)
	}
	members, err := wire.UnpackItems[record.Member](m.Payload.Bytes)
	if err != nil {
		return err
	}
	members = slices.DeleteFunc(members, func(member record.Member) bool {
		readAt, seen := e.seenAlone[member.MessageID]
		return seen && readAt < m.mergedAtSerial && member.MessageID != m.ID
	})
	m.Payload.Bytes = wire.PackItems(members...)
	m.Size = len(m.Payload.Bytes)
	return e.give(m)
}

// give passes on a message whose payload cannot be read as the dead one that it is about to be.
func (e *export) give(m Message) error {
	if m.unreadable && m.State != Dead {
		m.State, m.Place = Dead, 0
		attempt := record.Attempt{At: e.stats.Now, Verdict: "unreadable", Response: record.UnreadablePayload}
		m.log += wire.PackItems(attempt)
	}
	return e.visit(m)
}
