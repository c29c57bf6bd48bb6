package commit

import (
	"context"
	"crypto/rand"
	"fmt"
	"strconv"
	"time"

	"github.com/tinylib/msgp/msgp"

	"sluice/queue/internal/record"
	"sluice/queue/internal/wire"
	"sluice/queue/scripts"
)

// RetryEvery is how soon something is tried again after the store has failed it.
const RetryEvery = 500 * time.Millisecond

// A call is what one round sends to one queue.
type call struct {
	queue *queueState
	round *round // while it is being gathered
	ended bool   // nothing may follow its last request

	requests       []*Request
	consumers      []*attachment
	mayLease       bool
	sequence       int64
	unheard        int64
	maxLeasedBytes int

	asking []*attachment // the consumers that want leases, in the order of their demands
	nonce  string
	sentAt time.Time
	done   chan struct{} // closed once its reply has been handed out
}

// reply is the `reply` of scripts/main.lua.
type reply struct {
	Results    []Result
	Grants     []grantFields
	Offers     []Offer
	PayloadIDs []string // of the payloads that follow the reply

	Now, Revision  int64
	SweepAt, AskAt int64
	HasTasks       bool
	NeededBytes    int // the size of a message that it had no room to lease

	Woken, Answered []string // as in [record.News]
	KeyCount        int      // how many keys its calls need, if that has changed

	// Any of these means that the call did nothing.
	Locked, LacksKeys bool
	Damage            string
}

func (c *Committer) encode(call *call) scripts.Call {
	call.sentAt = time.Now()
	// Payload ids begin with the nonce. Ids that sort by time keep the embedded store's writes together.
	call.nonce = strconv.FormatInt(call.sentAt.UnixMilli(), 36) + rand.Text()[:14]

	args := make([]string, 1, 1+len(call.requests))
	operations := make([][]byte, len(call.requests))
	count := 0
	for i, r := range call.requests {
		args = append(args, r.payloads...)
		operations[i] = r.operations
		count += r.Len()
	}
	fields := record.Call{
		Operations: wire.Array(count, operations...),
		Nonce:      call.nonce, Queue: call.queue.name, Sequence: call.sequence,
		MaxMessageBytes: c.MaxMessageBytes,
		RenewedLeaseMs:  c.RenewedLease.Milliseconds(), HeartbeatMs: c.RenewedLease.Milliseconds() / 5,
		MaxLeasedBytes: call.maxLeasedBytes, Adopter: c.Adopter(),
	}
	if demands := call.demands(); demands != nil {
		fields.Demands = wire.Append(nil, demands)
	}
	if c.Now != nil {
		fields.Now = c.Now().UnixMilli()
	}
	if c.Sender != "" {
		fields.Sender, fields.Channel, fields.Unheard = c.Sender, c.Channel, call.unheard
	}
	args[0] = msgp.UnsafeString(wire.AppendItem(make([]byte, 0, len(fields.Operations)+256), &fields))
	keys := call.queue.keys
	return scripts.Call{Script: scripts.Queue, Keys: keys, Args: args, Independent: len(keys) < record.LimitedKeyCount}
}

// conclude hands out a call's reply. If it fails, it has handed out nothing.
func (c *Committer) conclude(ctx context.Context, call *call, made *scripts.Call) error {
	if made.Err != nil {
		return made.Failure()
	}
	var r reply
	if err := wire.Unpack(made.Reply[0], &r); err != nil {
		return fmt.Errorf("%w: %w", scripts.ErrUnavailable, err)
	}
	if r.KeyCount != 0 {
		call.queue.keys = record.Keys(c.Prefix, call.queue.name, c.Sender, r.KeyCount)
	}
	if r.LacksKeys {
		c.repeat(call)
		return nil
	}
	if r.Locked || r.Damage != "" {
		c.hold(ctx, call, scripts.Queue.Locate(r.Damage))
		return nil
	}
	grants, err := call.readGrants(&r, made)
	if err != nil {
		return fmt.Errorf("%w: %w", scripts.ErrUnavailable, err)
	}

	if c.update(call.queue, &r) {
		c.Changed(call.queue.name)
	}
	if r.HasTasks {
		c.HasTasks(call.queue.name)
	}
	if len(r.Offers) > 0 {
		c.Offered(call.queue.name, r.Offers)
	}
	c.HearNews(record.News{Queue: call.queue.name, Woken: r.Woken, Answered: r.Answered})
	if r.Revision == 0 {
		c.refuseConsumers(call, ErrNoQueue)
	} else {
		c.handOver(call, grants)
	}
	results := r.Results
	for _, request := range call.requests {
		request.now = r.Now
		request.finish(results[:request.Len()], nil)
		results = results[request.Len():]
	}
	return nil
}

// update takes in what a reply says of its queue, and reports whether its revision has changed.
func (c *Committer) update(q *queueState, r *reply) (changed bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	changed = q.revision != r.Revision
	q.revision, q.neededBytes, q.heldSince = r.Revision, r.NeededBytes, time.Time{}
	if q.failing {
		q.failing, q.unheard = false, 0
		c.markDirty(q) // to ask for leases again
	}
	c.markDirtyInMs(q, r.SweepAt-r.Now)
	if r.AskAt != 0 {
		c.markDirtyInMs(q, r.AskAt-r.Now)
	}
	return changed
}

// refuse gives an error to everyone who waits for a call.
func (c *Committer) refuse(call *call, err error) {
	c.refuseConsumers(call, err)
	for _, request := range call.requests {
		request.finish(nil, err)
	}
}

func (c *Committer) planRetry(call *call) {
	c.mu.Lock()
	defer c.mu.Unlock()
	call.queue.failing = true
	if len(call.asking) > 0 {
		call.queue.unheard = call.sequence
	}
	c.markDirtyIn(call.queue, RetryEvery)
}
