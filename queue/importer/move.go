package importer

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"sluice/queue"
)

const (
	// batchTime bounds a batch, which an interrupt lets finish.
	batchTime = time.Minute
	// maxMessageMiB keeps a request small enough that a gateway reads it through to refuse it.
	// It hangs up on a larger one, which would look like an outage and block the queue.
	maxMessageMiB = 60
)

// A move works through one queue, always from its head. What stays at the source gathers
// there, and is stepped over.
type move struct {
	Tally
	im    *Import
	how   reading
	depth int // when it began

	abandoned bool
	passed    map[string]status // ids that were read and not removed
	offset    int
	// unsure is set once an offset has been trusted. If a consumer removed a message before
	// it meanwhile, another has slid under it unseen.
	unsure bool
}

// begin looks at a queue, and creates it here.
func (im *Import) begin(ctx context.Context, name string, how reading) (*move, error) {
	d, err := im.From.describe(ctx, name)
	if err != nil {
		return nil, fmt.Errorf("read queue %q at the source: %w", name, err)
	}
	m := &move{Tally: Tally{Queue: name}, im: im, how: how, depth: d.depth, passed: map[string]status{}}
	if invalid, ok := errors.AsType[*queue.InvalidError](queue.CheckQueue(name)); ok {
		m.abandon(invalid.Problem)
		return m, nil
	}
	if im.To != nil {
		if m.Created, err = im.To.Create(ctx, name, d.settings); err != nil {
			return nil, fmt.Errorf("create queue %q: %w", name, err)
		}
	}
	if d.problem != "" {
		m.abandon(d.problem)
	}
	return m, nil
}

func (m *move) dealtWith() int { return m.Moved + m.Leased + m.Refused }

// abandon leaves the whole queue at the source.
func (m *move) abandon(reason string) {
	m.abandoned, m.Refused = true, m.depth
	m.im.Refused(m.Queue, "", reason)
}

// step moves one batch, and says whether there may be another.
func (m *move) step(ctx context.Context) (more bool, err error) {
	if m.abandoned || ctx.Err() != nil {
		return false, ctx.Err()
	}
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), batchTime)
	defer cancel()

	ids, err := m.im.From.list(ctx, m.Queue, m.offset, m.how)
	if err != nil {
		return false, fmt.Errorf("list queue %q at the source: %w", m.Queue, err)
	}
	if len(ids) == 0 {
		return m.turnBack(), nil
	}
	m.unsure = m.unsure || m.offset > 0 && slices.ContainsFunc(ids, m.isFresh)
	for len(ids) > 0 && !m.isFresh(ids[0]) {
		ids, m.offset = ids[1:], m.offset+1
	}
	ids = slices.DeleteFunc(ids, func(id string) bool { return !m.isFresh(id) })
	if len(ids) == 0 {
		return true, nil
	}

	messages, err := m.im.From.read(ctx, m.Queue, ids, m.how)
	if err != nil {
		return false, fmt.Errorf("read queue %q at the source: %w", m.Queue, err)
	}
	return true, m.carry(ctx, m.sift(messages))
}

func (m *move) isFresh(id string) bool { return m.passed[id] == "" }

// turnBack goes back to the head, and says whether it is worth another look now.
func (m *move) turnBack() (again bool) {
	again = m.unsure
	m.unsure, m.offset = false, 0
	if !again {
		// For a follower's next pass: only what is broken stays as it is.
		maps.DeleteFunc(m.passed, func(_ string, s status) bool { return s != broken })
	}
	return again
}

// sift gives the messages that can be offered to the destination, and passes the others.
func (m *move) sift(messages []message) (movable []message) {
	for _, msg := range messages {
		switch msg.status {
		case waiting, delayed:
			if len(msg.draft.Payload.Bytes) > maxMessageMiB<<20 {
				m.refuse(msg, fmt.Sprintf("it is over the %d MiB that an import can carry", maxMessageMiB))
			} else {
				movable = append(movable, msg)
			}
		case broken:
			m.refuse(msg, msg.problem)
		case leased:
			m.Leased++
			fallthrough
		case gone:
			m.passed[msg.draft.ID] = msg.status
		}
	}
	return movable
}

func (m *move) refuse(msg message, reason string) {
	m.passed[msg.draft.ID] = broken
	m.Refused++
	m.im.Refused(m.Queue, msg.draft.ID, reason)
}

func (m *move) count(messages []message) {
	for _, msg := range messages {
		m.Moved++
		if msg.status == delayed {
			m.Delayed++
		}
	}
}

// carry stores messages, and removes at the source those that are stored.
func (m *move) carry(ctx context.Context, messages []message) error {
	if m.im.To == nil {
		for _, msg := range messages {
			m.passed[msg.draft.ID] = msg.status
		}
		m.count(messages)
		return nil
	}
	stored, storeErr := m.store(ctx, messages)
	if err := m.im.From.finish(ctx, m.Queue, stored); err != nil {
		return fmt.Errorf("remove from queue %q at the source: %w", m.Queue, err)
	}
	m.count(stored)
	if storeErr != nil {
		return fmt.Errorf("store in queue %q: %w", m.Queue, storeErr)
	}
	return nil
}

// store gives the messages that are safely here, even with an error.
func (m *move) store(ctx context.Context, messages []message) (stored []message, err error) {
	if len(messages) == 0 {
		return nil, nil
	}
	drafts := make([]queue.Draft, len(messages))
	for i := range messages {
		drafts[i] = messages[i].draft
	}
	outcomes, err := m.im.To.Store(ctx, m.Queue, drafts)
	for i, refusal := range outcomes {
		msg := messages[i]
		if errors.Is(refusal, queue.ErrExists) {
			same, err := m.isHere(ctx, msg)
			if err != nil {
				return stored, err
			}
			refusal = errIDTaken
			if same {
				refusal, m.Known = nil, m.Known+1
			}
		}
		if refusal != nil {
			m.refuse(msg, refusal.Error())
		} else {
			stored = append(stored, msg)
		}
	}
	return stored, err
}

var errIDTaken = errors.New("another message has its id here")

// isHere reports whether it is this very message that has its id here.
func (m *move) isHere(ctx context.Context, msg message) (bool, error) {
	if msg.unique {
		return true, nil
	}
	return m.im.To.Holds(ctx, m.Queue, msg.draft)
}
