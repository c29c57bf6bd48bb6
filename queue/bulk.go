package queue

import (
	"cmp"
	"context"
	"errors"

	"sluice/queue/internal/commit"
)

// What one bulk call may read before it stops with a cursor.
const (
	bulkRows  = 100_000
	bulkBytes = 256 << 20
)

// A BulkChange is [Messages.ReplayAll] or [Messages.Purge].
type BulkChange func(
	ctx context.Context, queue string, filter Filter, cursor string,
) (count int, next string, err error)

// Replay runs a dead message again with fresh attempts, or else the latest done one of that id.
func (ms Messages) Replay(ctx context.Context, queue, id string) (Receipt, error) {
	receipt, err := ms.change(ctx, commit.NewRequest(queue).Add("replay", byID{id}), id, "replay")
	if !errors.Is(err, ErrNoMessage) {
		return receipt, err
	}
	done, err := ms.findDone(ctx, queue, id)
	if err != nil {
		return receipt, err
	}
	return ms.change(ctx, commit.NewRequest(queue).Add("replay", done.addressFields()), id, "replay")
}

// addressFields gives the fields by which an operation finds a message that is dead or done.
func (r *row) addressFields() any {
	if r.State != Done {
		return byID{r.ID}
	}
	place, _ := historyPlaceOf(r.entry)
	return struct {
		byID
		historyPlace
	}{byID{r.ID}, place}
}

// Latest is [Messages.Get], or else gives the latest message of that id in the history.
func (ms Messages) Latest(ctx context.Context, queue, id string) (Message, error) {
	if m, err := ms.Get(ctx, queue, id); !errors.Is(err, ErrNoMessage) {
		return m, err
	}
	done, err := ms.findDone(ctx, queue, id)
	if err != nil {
		return Message{}, err
	}
	place, _ := historyPlaceOf(done.entry)
	found, err := ms.readRows(ctx, queue, "history", rowQuery{
		From: "[" + place.Page, To: "+", Page: place.Page, AfterPosition: place.Position - 1,
		Limit: 1, WithPayloads: true,
	})
	if len(found.rows) == 0 || found.rows[0].entry != done.entry {
		return Message{}, cmp.Or[error](err, &Error{Kind: ErrNoMessage, Queue: queue, Name: id})
	}
	return found.rows[0].Message, nil
}

func (ms Messages) findDone(ctx context.Context, queue, id string) (row, error) {
	if err := cmp.Or(CheckQueue(queue), CheckID(id)); err != nil {
		return row{}, err
	}
	for s := ms.newSearch(queue, Filter{}, []section{doneSection.newestFirst()}); !s.finished(); {
		rows, err := s.step(ctx, scanStep)
		if errors.Is(err, ErrNoQueue) {
			break
		} else if err != nil {
			return row{}, err
		}
		for _, row := range rows {
			if row.ID == id {
				return row, nil
			}
		}
	}
	return row{}, &Error{Kind: ErrNoMessage, Queue: queue, Name: id}
}

// ReplayAll replays the dead messages that match, oldest first; or the done ones, if
// the filter names that state. It gives their number, and a cursor if it stopped early.
func (ms Messages) ReplayAll(ctx context.Context, queue string, filter Filter, cursor string) (int, string, error) {
	filter.State = cmp.Or(filter.State, Dead)
	if err := cmp.Or(CheckChoice("state", &filter.State, Dead, Done), filter.check(queue)); err != nil {
		return 0, "", err
	}
	s := ms.newSearch(queue, filter, []section{deadSection, doneSection})
	return s.changeAll(ctx, cursor, func(request *commit.Request, m *row) {
		if m.serial() > s.began.serial { // it has ended since, perhaps after this very call replayed it
			return
		}
		request.Add("replay", m.addressFields()).AddBytes(m.Size)
	})
}

// Purge deletes the messages that match, but none that is leased or was published after
// it began. It gives their number, and a cursor if it stopped early.
func (ms Messages) Purge(ctx context.Context, queue string, filter Filter, cursor string) (int, string, error) {
	if err := filter.check(queue); err != nil {
		return 0, "", err
	}
	if filter.State == Unacked {
		return 0, "", Invalid("state", "Unacked messages cannot be purged; settle them or cancel their consumer first.")
	}
	// In the order that messages flow, so that none slips back past the search.
	s := ms.newSearch(queue, filter, []section{
		blockedSection, delayedSection, urgentSection, readySection, groupedSection, deadSection, doneSection,
	})
	// A result may have outlived its message's place in the history.
	if cursor == "" && filter == (Filter{}) {
		if err := ms.forgetResults(ctx, queue); err != nil {
			return 0, "", err
		}
	}
	return s.changeAll(ctx, cursor, func(request *commit.Request, m *row) {
		switch {
		case m.CreatedAt > s.began.at && m.serial() > s.began.serial:
		case m.State == Done:
			request.Add("forget", m.addressFields())
		default:
			request.Add("delete", struct{ ID, PayloadID, State string }{m.ID, m.payloadID, string(m.State)})
		}
	})
}

// changeAll sends what change adds for each match, a little at a time.
func (s *search) changeAll(
	ctx context.Context, cursor string, change func(*commit.Request, *row),
) (count int, next string, err error) {
	stats, err := s.core.queues().Stats(ctx, s.queue)
	if err != nil {
		return 0, "", err
	}
	s.began = moment{at: stats.Now, serial: stats.serial}
	if err := s.resume(cursor); err != nil {
		return 0, "", err
	}

	for !s.finished() && s.rows < bulkRows && s.size < bulkBytes {
		rows, err := s.step(ctx, scanStep)
		if err != nil {
			return count, "", err
		}
		for len(rows) > 0 {
			request := commit.NewRequest(s.queue)
			for ; len(rows) > 0 && !request.IsFull(); rows = rows[1:] {
				change(request, &rows[0])
			}
			accepted, err := s.core.countAccepted(ctx, request)
			count += accepted
			if err != nil {
				return count, "", err
			}
		}
	}
	return count, s.cursor(), nil
}
