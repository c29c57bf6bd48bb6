package socket

import (
	"container/list"
	"strings"

	"sluice/queue"
	"sluice/queue/budget"
)

const (
	// maxCopyBytes bounds one socket's copies. A client that never settles older deliveries would add them for ever.
	maxCopyBytes = 16 << 20
	// copyOverhead is counted for each copy beside its payload.
	copyOverhead = 1 << 10
)

// copies keeps what it takes to publish a message again, should the ack of an older delivery end it.
// The queue's history is not enough, as it may be short or turned off.
type copies struct {
	memory      *budget.Account // nil once closed
	byID        map[string]*list.Element
	oldestFirst list.List // of *queue.Draft
}

func newCopies(memory *budget.FairShare) *copies {
	return &copies{memory: memory.NewAccount(), byID: map[string]*list.Element{}}
}

func copySize(payload queue.Payload) int { return len(payload.Bytes) + copyOverhead }

// add keeps a copy if it can fit, and drops the oldest to make room.
func (c *copies) add(lease *queue.Lease) {
	if c.memory == nil {
		return
	}
	limit := min(maxCopyBytes, c.memory.Held()+c.memory.Room())
	size := copySize(lease.Payload)
	if size > limit {
		return
	}
	for c.memory.Held()+size > limit {
		c.remove(c.oldestFirst.Front().Value.(*queue.Draft).ID)
	}
	draft := draftOf(lease)
	c.byID[draft.ID] = c.oldestFirst.PushBack(draft)
	c.memory.Add(size)
}

// draftOf clones the strings, which may be parts of a reply that holds other payloads.
// With an origin, the message is neither debounced again nor refused by a full queue.
func draftOf(lease *queue.Lease) *queue.Draft {
	options := lease.Options
	options.Group, options.Then = strings.Clone(options.Group), strings.Clone(options.Then)
	if options.Job != nil { // which has counted the message by the time that the copy is needed
		options.Job, options.Then = nil, ""
	}
	return &queue.Draft{
		Options: options,
		ID:      strings.Clone(lease.ID),
		Key:     strings.Clone(lease.Key),
		Payload: queue.Payload{Form: lease.Payload.Form, Bytes: strings.Clone(lease.Payload.Bytes)},
		Retry:   lease.Retry,
		Origin: &queue.Origin{
			CreatedAt: lease.CreatedAt, FirstLeasedAt: lease.FirstLeasedAt,
			Deliveries: lease.Deliveries, Spent: lease.Spent, Place: lease.Place,
		},
	}
}

func (c *copies) has(id string) bool { return c.byID[id] != nil }

// remove gives the copy that it removed, or nil.
func (c *copies) remove(id string) *queue.Draft {
	element := c.byID[id]
	if element == nil {
		return nil
	}
	delete(c.byID, id)
	draft := c.oldestFirst.Remove(element).(*queue.Draft)
	c.memory.Add(-copySize(draft.Payload))
	return draft
}

func (c *copies) close() {
	for id := range c.byID {
		c.remove(id)
	}
	c.memory = nil
}
