package check

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"sluice/queue/internal/record"
	"sluice/queue/internal/wire"
)

const unreadableRecord = "Its record in the store was damaged. `gateway check --repair` recovers its payload."

// readMessages decodes every message. One that cannot be read, or whose payload cannot, becomes dead.
func (r *rebuild) readMessages() {
	stored := r.stored.keys[record.Messages]
	var unreadable []string
	for _, id := range slices.Sorted(maps.Keys(stored)) {
		m := &record.Message{}
		if wire.Unpack(stored[id], m) != nil || !isSound(m, id) {
			unreadable = append(unreadable, id)
			continue
		}
		r.sawSerial(max(m.Serial, m.Place))
		r.messages = append(r.messages, m)
	}

	for _, m := range r.messages {
		if m.State != record.Dead && !r.hasPayload(m.PayloadID, m.Size) {
			r.report("The payload of message %q cannot be read. A repair makes the message dead.", m.ID)
			r.makeDead(m, record.UnreadablePayload)
		}
	}
	for _, id := range unreadable {
		r.report("The record of message %q cannot be read. A repair makes the message dead.", id)
		r.addDead(strings.ToValidUTF8(id, "?"), unreadableRecord)
	}
}

func isSound(m *record.Message, id string) bool {
	_, logErr := wire.UnpackItems[record.Attempt](m.Log)
	states := []string{record.Ready, record.Delayed, record.Unacked, record.Dead}
	return m.ID == id && slices.Contains(states, m.State) && logErr == nil
}

// addDead makes a dead message of which nothing is known but its id.
func (r *rebuild) addDead(id, reason string) *record.Message {
	m := &record.Message{ID: id, CreatedAt: r.stored.now, AvailableAt: r.stored.now}
	r.makeDead(m, reason)
	r.messages = append(r.messages, m)
	return m
}

func (r *rebuild) makeDead(m *record.Message, reason string) {
	now := r.stored.now
	m.State, m.Rank, m.Serial, m.UpdatedAt = record.Dead, now, r.nextSerial(), now
	m.Token, m.ConsumerID, m.Renewed = "", "", false
	m.Notes.Run, m.Notes.Unanswered, m.Notes.Later, m.Notes.RetryIn = nil, "", nil, nil
	m.Log += wire.PackItems(record.Attempt{At: now, Verdict: "unreadable", Response: reason})
	r.queue.Died++
	r.endAsDead(m, reason)
	if r.rules.Notify != "" && !m.Notes.Event {
		event := record.Event{Type: "message.dead", MessageID: m.ID, Key: m.Key, Reason: reason}
		r.addEntry(record.Events, now, r.nextSerial(), event)
	}
}

// rebuildLines gives each key one head, and blocks the rest of its messages.
func (r *rebuild) rebuildLines() {
	lines := map[string][]*record.Message{}
	for _, m := range r.messages {
		switch {
		case m.State == record.Dead:
			m.Place, m.Notes.Since = 0, 0
		case m.Place == 0 && m.Key != "" && m.State != record.Delayed:
			m.Place = r.nextSerial()
		}
		if m.Place == 0 {
			m.Blocked = false
		} else {
			lines[m.Key] = append(lines[m.Key], m)
		}
	}

	for key, members := range lines {
		head := slices.MinFunc(members, byClaimToHead)
		for _, m := range members {
			m.Blocked = m != head
			if m.Blocked {
				r.addEntry(record.Behind, key, m.Place, m.ID)
			}
		}
		var line record.Line
		_ = wire.Unpack(r.stored.keys[record.Lines][key], &line) // without it, debounce only waits afresh
		line.Head, line.Size = head.ID, len(members)
		want(r, record.Lines, key, line, packTable)
	}
}

// byClaimToHead puts a running message first, then one that is the head already, and then goes by place.
func byClaimToHead(a, b *record.Message) int {
	claim := func(m *record.Message) int {
		switch {
		case m.State == record.Unacked:
			return 0
		case !m.Blocked:
			return 1
		}
		return 2
	}
	return cmp.Or(cmp.Compare(claim(a), claim(b)), cmp.Compare(a.Place, b.Place))
}

// rebuildStates gives each message its entry in its state's index, and counts it.
func (r *rebuild) rebuildStates() {
	counts := map[string]*int{
		record.Ready: &r.queue.Ready, record.Delayed: &r.queue.Delayed,
		record.Unacked: &r.queue.Unacked, record.Dead: &r.queue.Dead,
	}
	firstDue := int64(record.Never)
	for _, m := range r.messages {
		want(r, record.Messages, m.ID, *m, wire.PackRecord)
		*counts[m.State]++
		switch {
		case m.State == record.Ready && m.Blocked:
			r.queue.Blocked++
		case m.State == record.Ready && m.Notes.IsGrouped():
			r.addEntry(record.Grouped, m.Notes.Group, m.Notes.GroupRank(), m.Serial, m.ID)
			r.queue.Grouped++
		default:
			r.addEntry(m.State, m.Rank, m.Serial, m.ID)
		}
		if m.Notes.ExpiresAt != 0 && (m.State == record.Ready || m.State == record.Delayed) {
			r.addEntry(record.Expiries, m.Notes.ExpiresAt, m.ID)
		}
		if m.State == record.Delayed {
			firstDue = min(firstDue, m.Rank)
		}
	}
	if r.queue.SweepAt > max(firstDue, r.queue.WrittenAt) && !r.rules.Restoring {
		r.report("The queue's next sweep is later than its next delayed message.")
	}
}
