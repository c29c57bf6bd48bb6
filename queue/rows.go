package queue

import (
	"context"

	"sluice/queue/internal/read"
	"sluice/queue/internal/record"
	"sluice/queue/internal/wire"
	"sluice/queue/scripts"
)

// A rowQuery is the fields of the operations in scripts/read that give messages.
type rowQuery struct {
	Index, From, To, Key, Page string   `wire:"optional"`
	IDs                        []string `wire:"optional"`
	Limit, AfterPosition       int
	Backwards, WithPayloads    bool
}

// A row is a message that has been read.
type row struct {
	Message
	entry   string // in its index
	section int    // of the search that found it
}

// serial is the queue's serial when the message entered its state.
func (r *row) serial() int64 {
	if r.State != Done {
		return r.Order
	}
	var at, serial int64
	var position int
	_ = wire.Unpack(r.entry, &at, &serial, &position) // the script has just packed it
	return serial
}

// A stretch is the rows that one read gave.
type stretch struct {
	rows   []row
	last   string // the entry after which there may be more; "" at the end
	serial int64  // the queue's, when they were read
}

func (c *core) readRows(ctx context.Context, queue, operation string, query rowQuery) (stretch, error) {
	var found stretch
	err := c.ask(ctx, queue, operation, &query, func(answer *read.Answer) error {
		var state record.Queue
		if err := wire.Unpack(answer.State, &state); err != nil {
			return err
		}
		rows := make([]row, len(answer.Rows))
		for i, stored := range answer.Rows {
			m, err := unpackMessage(queue, stored.Message)
			if err != nil {
				return err
			}
			if query.WithPayloads {
				m.setPayload(answer.Strings[i])
			}
			rows[i] = row{Message: m, entry: stored.Entry}
		}
		found = stretch{rows: rows, last: answer.Last, serial: state.Serial}
		return nil
	})
	return found, err
}

func (m *Message) setPayload(bytes string) {
	m.Payload.Bytes = bytes
	m.unreadable = bytes == "" || bytes == scripts.Damaged || len(bytes) != m.Size
	if m.unreadable {
		m.Payload = Payload{Bytes: "null"}
	}
}

// A historyPlace is where the history keeps a done message.
type historyPlace struct {
	Page     string
	Position int
}

// historyPlaceOf reads the entry of a done message.
func historyPlaceOf(entry string) (place historyPlace, ok bool) {
	var at, serial int64
	if wire.Unpack(entry, &at, &serial, &place.Position) != nil {
		return historyPlace{}, false
	}
	place.Page = wire.Pack(at, serial)
	return place, true
}
