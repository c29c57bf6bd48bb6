package commit

import (
	"context"
	"fmt"

	"sluice/queue/internal/wire"
	"sluice/queue/scripts"
)

// Bounds on the publishes that wait for the store. One request is let in however large it is.
const (
	maxWaitingPerQueue = 100_000
	maxWaiting         = 200_000
	maxWaitingBytes    = 256 << 20
)

// A load is an amount of work for the store.
type load struct{ operations, bytes int }

func (l load) plus(other load) load {
	return load{l.operations + other.operations, l.bytes + other.bytes}
}

func (l load) minus(other load) load {
	return load{l.operations - other.operations, l.bytes - other.bytes}
}

func (l load) reaches(limit load) bool {
	return l.operations >= limit.operations || l.bytes >= limit.bytes
}

// takes reports whether more can be added within a limit. Nothing is ever split, so the first always fits.
func (l load) takes(more, limit load) bool {
	total := l.plus(more)
	return l.operations == 0 || (total.operations <= limit.operations && total.bytes <= limit.bytes)
}

// A Request is one caller's operations on one queue. They run together and in order.
type Request struct {
	Queue string
	// IsPublish lets every other request go first, and counts it against the bounds above.
	IsPublish bool
	// EndsCall keeps anything from following it in its call.
	EndsCall bool

	load       load
	operations []byte
	payloads   []string

	done    chan struct{}
	now     int64
	results []Result
	err     error
}

// A Result is what an operation gives. Which fields it has depends on the operation.
type Result struct {
	Outcome string

	// Where it left its message.
	State                        string
	Rank, AvailableAt, CreatedAt int64
	Deliveries                   int

	Held              int
	Message, Settings string
	Token, ConsumerID string
	Reason            string // the error that it raised if its outcome is "failed", or what stands in its way
}

// NewRequest gives a request with no operations.
func NewRequest(queue string) *Request {
	return &Request{Queue: queue, operations: make([]byte, 0, 160), done: make(chan struct{})}
}

type operation struct {
	Op        string
	PayloadAt bool `wire:"optional"` // the script puts the payload's position here
}

// Add appends an operation of the scripts, with the fields of a struct.
func (r *Request) Add(name string, fields any) *Request {
	return r.add(operation{Op: name}, fields)
}

// AddWithPayload is [Request.Add] for an operation that brings a payload.
func (r *Request) AddWithPayload(name string, fields any, payload string) *Request {
	r.payloads = append(r.payloads, payload)
	r.AddBytes(len(payload))
	return r.add(operation{Op: name, PayloadAt: true}, fields)
}

func (r *Request) add(op operation, fields any) *Request {
	before := len(r.operations)
	r.operations = wire.AppendTable(r.operations, op, fields)
	r.load = r.load.plus(load{operations: 1, bytes: len(r.operations) - before})
	return r
}

// AddBytes counts bytes that the request moves within the store.
func (r *Request) AddBytes(bytes int) { r.load.bytes += bytes }

// Len counts the operations.
func (r *Request) Len() int { return r.load.operations }

// IsFull reports whether the request is as much as one call takes.
func (r *Request) IsFull() bool { return r.load.reaches(maxCall) }

// Wait gives a result for each operation of a request that has been sent.
func (r *Request) Wait(ctx context.Context) ([]Result, error) {
	select {
	case <-r.done:
		return r.results, r.err
	case <-ctx.Done():
		return nil, fmt.Errorf("%w: %w", scripts.ErrUnavailable, context.Cause(ctx))
	}
}

// Now is the store's time when it ran the request. It is known once [Request.Wait] has given results.
func (r *Request) Now() int64 { return r.now }

func (r *Request) finish(results []Result, err error) {
	r.results, r.err = results, err
	close(r.done)
}

// Send puts a request into its queue's next call. It does not block.
func (c *Committer) Send(r *Request) *Request {
	c.mu.Lock()
	defer c.mu.Unlock()
	q := c.stateOf(r.Queue)
	switch {
	case c.stopped:
		r.finish(nil, scripts.ErrUnavailable)
	case !r.IsPublish:
		q.urgent = append(q.urgent, r)
		c.markDirty(q)
	case c.waiting.takes(r.load, load{maxWaiting, maxWaitingBytes}) &&
		q.waiting.takes(r.load, load{maxWaitingPerQueue, maxWaitingBytes}):
		q.publishes = append(q.publishes, r)
		c.addWaiting(q, r.load)
	default:
		r.finish(nil, ErrBusy)
		c.forgetIfUnused(q)
	}
	return r
}
