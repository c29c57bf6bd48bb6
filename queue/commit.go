package queue

import (
	"cmp"
	"context"
	"crypto/rand"
	"fmt"
	"slices"
	"strconv"
	"time"

	"github.com/tinylib/msgp/msgp"

	"sluice/queue/scripts"
)

// Bounds on one call and one round. A request is never split, so the first always fits.
const (
	maxCallOps    = 1000
	maxCallBytes  = 4 << 20
	maxRoundCalls = 128
	maxRoundBytes = 16 << 20
)

// A batch is what one round sends to one queue.
type batch struct {
	lane      *lane
	requests  []*request
	consumers []*consumer
	mayLease  bool
	sequence  int64
	unheard   int64
	began     time.Time
	asking    []*consumer // those that want leases, in turn order
}

// commit is group commit without timers: while one round is at the store, the next gathers.
func (b *Broker) commit(ctx context.Context) {
	var batches []batch
	for ctx.Err() == nil {
		if batches = b.gather(batches); len(batches) > 0 {
			b.round(ctx, batches)
			continue
		}
		select {
		case <-ctx.Done():
		case <-b.kick:
		}
	}
}

// gather frees the lanes of a committer's last round, and takes those of its next.
func (b *Broker) gather(last []batch) []batch {
	b.mu.Lock()
	defer b.mu.Unlock()
	for _, batch := range last {
		l := batch.lane
		if l.away = false; l.stirred {
			b.stirred = append(b.stirred, l)
		}
		b.forgetIfUnused(l)
	}

	var batches []batch
	roundBytes := 0
	for _, l := range b.stirred {
		if len(batches) == maxRoundCalls || roundBytes >= maxRoundBytes {
			break
		}
		taken, ops, bytes, closed := 0, 0, 0, false
		for _, r := range l.pending[:l.share()] {
			if closed || (taken > 0 && (ops+r.count > maxCallOps || bytes+r.weight > maxCallBytes)) {
				break
			}
			taken, ops, bytes, closed = taken+1, ops+r.count, bytes+r.weight, r.last
		}
		b.sequence++
		// After a failure no leases are asked for until a call succeeds, so at most one call is unheard.
		batches = append(batches, batch{
			lane: l, requests: l.pending[:taken], consumers: l.consumers,
			mayLease: !l.shaky && !closed, sequence: b.sequence, unheard: l.unheard,
		})
		l.pending, l.lastTaken = slices.Clone(l.pending[taken:]), taken
		l.away, l.stirred, roundBytes = true, len(l.pending) > 0, roundBytes+bytes
	}

	b.stirred = slices.Delete(b.stirred, 0, len(batches))
	if len(b.stirred) > 0 {
		signal(b.kick)
	}
	return batches
}

func (b *Broker) round(ctx context.Context, batches []batch) {
	calls := make([]scripts.Call, len(batches))
	for i := range batches {
		calls[i] = b.encode(&batches[i])
	}
	began := time.Now()
	b.store.Run(ctx, calls)
	took := time.Since(began)

	var failure error
	for i := range calls {
		err := calls[i].Err
		if err == nil {
			err = b.conclude(&batches[i], &calls[i])
		}
		if err != nil {
			failure = err
			b.abandon(&batches[i], fmt.Errorf("%w: %w", ErrUnavailable, err))
		}
	}
	if b.Observe != nil {
		b.Observe(took, failure)
	}
	switch failing := failure != nil; {
	case ctx.Err() != nil || b.failing.Swap(failing) == failing:
	case failing:
		b.Logger.Error("the store is failing", "error", failure)
	default:
		b.Logger.Info("the store is back")
	}
}

// encode writes the batch as main.lua reads it. The request for leases goes
// last, so that it finds the messages and the slots that the rest has brought.
func (b *Broker) encode(batch *batch) scripts.Call {
	var now int64
	if b.Now != nil {
		now = b.Now().UnixMilli()
	}
	batch.began = time.Now()
	// Editions that sort by time keep the embedded store's writes together.
	nonce := strconv.FormatInt(batch.began.UnixMilli(), 36) + rand.Text()[:14]

	leaseOp := batch.ask()
	count, size, args := 0, 256+len(leaseOp), make([]string, 1, 1+len(batch.requests))
	for _, r := range batch.requests {
		count, size, args = count+r.count, size+len(r.ops), append(args, r.payloads...)
	}
	if leaseOp != nil {
		count++
	}
	packed := pack(make([]byte, 0, size), batch.lane.name, b.sender, batch.sequence, batch.unheard, b.channel, now, nonce, b.MaxMessageBytes, b.RenewedLease.Milliseconds())
	packed = msgp.AppendArrayHeader(packed, uint32(count))
	for _, r := range batch.requests {
		packed = append(packed, r.ops...)
	}
	args[0] = msgp.UnsafeString(append(packed, leaseOp...))
	return scripts.Call{Script: scripts.Queue, Keys: batch.lane.keys, Args: args}
}

// ask gives the lease operation for the consumers that want something, or nil.
func (batch *batch) ask() []byte {
	if !batch.mayLease {
		return nil
	}
	var requests []any
	longestUnserved := func(a, b *consumer) int { return cmp.Compare(a.lastTurn, b.lastTurn) }
	for _, c := range slices.SortedStableFunc(slices.Values(batch.consumers), longestUnserved) {
		if request := c.request(); request != nil {
			batch.asking, requests = append(batch.asking, c), append(requests, request)
		}
	}
	if requests == nil {
		return nil
	}
	return packNested(make([]byte, 0, 64), func(b []byte) []byte { return pack(b, "lease", false, false, requests) })
}

// conclude hands out a reply. If it fails, it has handed out nothing.
func (b *Broker) conclude(batch *batch, call *scripts.Call) error {
	r, status := read(call.Reply[0]), read(call.Reply[1])
	r.call = call
	r.array()
	results := make([][]byte, len(batch.requests))
	for i, request := range batch.requests {
		results[i] = r.raw(request.count)
	}
	var hands []hand
	if len(batch.asking) > 0 {
		hands = batch.readHands(r)
	}
	status.array()
	revision, dueIn, askIn, hasChores := status.int64(), status.int64(), status.int64(), status.bool()
	if err := cmp.Or(r.err, status.err); err != nil {
		return err
	}

	b.update(batch, revision, min(dueIn, askIn))
	if hasChores {
		b.chores.Add(batch.lane.name)
	}
	if revision == 0 {
		batch.refuseConsumers(&Error{Kind: ErrNoQueue, Queue: batch.lane.name})
	} else {
		for i, c := range batch.asking {
			c.answer(hands[i].leases, hands[i].err)
			c.asking.Unlock()
		}
	}
	for i, request := range batch.requests {
		request.results.call = call
		request.finish(results[i], nil)
	}
	return nil
}

func (b *Broker) update(batch *batch, revision, wakeInMs int64) {
	b.mu.Lock()
	defer b.mu.Unlock()
	l := batch.lane
	if l.revision != revision {
		l.revision = revision
		for _, changed := range b.watchers {
			changed(l.name)
		}
	}
	if l.shaky {
		l.shaky, l.unheard, wakeInMs = false, 0, 0
	}
	b.stirInMs(l, wakeInMs)
}

func (b *Broker) abandon(batch *batch, err error) {
	b.mu.Lock()
	if batch.lane.shaky = true; len(batch.asking) > 0 {
		batch.lane.unheard = batch.sequence
	}
	b.stirIn(batch.lane, retryEvery)
	b.mu.Unlock()

	batch.refuseConsumers(err)
	for _, request := range batch.requests {
		request.finish(nil, err)
	}
}

func (batch *batch) refuseConsumers(err error) {
	for _, c := range batch.asking {
		c.asking.Unlock()
	}
	for _, c := range batch.consumers {
		if c.begin() {
			c.answer(nil, err)
			c.asking.Unlock()
		}
	}
}

// stop fails all that waits, and all that comes later.
func (b *Broker) stop() {
	b.mu.Lock()
	b.stopped = true
	var batches []batch
	for _, l := range b.lanes {
		if l.timer != nil {
			l.timer.Stop()
		}
		batches = append(batches, batch{lane: l, requests: l.pending, consumers: l.consumers})
		l.pending = nil
	}
	b.mu.Unlock()

	for i := range batches {
		b.abandon(&batches[i], ErrUnavailable)
	}
}
