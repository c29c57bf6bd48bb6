package queue_test

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"sluice/queue"
	"sluice/queue/internal/record"
	"sluice/queue/internal/wire"
	"sluice/queue/scripts"
	"sluice/test/rig"
	"sluice/test/storetest"
)

// Once armed, a gatedStore reports each round that has payloads, and holds it until the gate lets it through.
type gatedStore struct {
	scripts.Store
	armed  atomic.Bool
	rounds chan []scripts.Call
	gate   chan struct{}
}

func (s *gatedStore) Run(ctx context.Context, calls []scripts.Call) {
	if s.armed.Load() && calls[0].Script == scripts.Queue && payloadsIn(calls) > 0 {
		s.rounds <- calls
		select {
		case <-s.gate:
		case <-ctx.Done():
		}
	}
	s.Store.Run(ctx, calls)
}

func payloadsIn(calls []scripts.Call) (count int) {
	for _, call := range calls {
		count += len(call.Args) - 1
	}
	return count
}

func gatedFixture(t *testing.T) (*fixture, *gatedStore) {
	t.Parallel()
	store := storetest.Embedded(t)
	gated := &gatedStore{Store: store.Store, rounds: make(chan []scripts.Call, 1000), gate: make(chan struct{})}
	store.Store = gated
	q := newFixture(t, store)
	q.configure(func(*queue.Settings) {}) // or the first publish would declare the queue and go again
	return q, gated
}

func (q *fixture) awaitPending(t *testing.T, count int) {
	rig.Await(t, "requests to gather", func() (any, bool) { return q.Pending(q.name), q.Pending(q.name) == count })
}

func TestCallersThatGatherBehindALoneOneShareTwoEvenCalls(t *testing.T) {
	q, gated := gatedFixture(t)
	gated.armed.Store(true)

	var callers sync.WaitGroup
	publish := func(i int) {
		callers.Go(func() {
			if _, err := q.Messages.Publish(q.ctx, q.name, draft(fmt.Sprint("m", i))); err != nil {
				t.Error(err)
			}
		})
	}
	publish(0)
	q.equal(payloadsIn(<-gated.rounds), 1)
	for i := 1; i < 100; i++ {
		publish(i)
	}
	q.awaitPending(t, 99)
	close(gated.gate)
	callers.Wait()

	q.equal([]int{payloadsIn(<-gated.rounds), payloadsIn(<-gated.rounds)}, []int{50, 49})
	q.wantDepths(depths{ready: 100})
}

// flood starts that many full batches, whose publishers leave when the test ends.
func (q *fixture) flood(t *testing.T, batches int) {
	drafts := make([]queue.Draft, queue.MaxBatch)
	for i := range drafts {
		drafts[i].Payload.Bytes = "1"
	}
	var publishers sync.WaitGroup
	for range batches {
		publishers.Go(func() { _, _ = q.Messages.PublishAll(q.ctx, q.name, drafts) })
	}
	t.Cleanup(publishers.Wait)
}

func TestASettleGoesBeforeThePublishesThatWait(t *testing.T) {
	q, gated := gatedFixture(t)
	other := q.named("other")
	q.publish("a")
	other.publish("b")
	leases := append(q.take("a"), other.take("b")...)

	gated.armed.Store(true)
	q.flood(t, 10)
	<-gated.rounds
	q.awaitPending(t, 9)
	settled := make(chan error)
	for _, lease := range leases {
		go func() { settled <- q.try(lease, queue.Ack) }()
	}
	q.awaitPending(t, 10)
	other.awaitPending(t, 1)

	gated.gate <- struct{}{} // the round that was under way
	gated.gate <- struct{}{} // the next, with one batch
	q.ok(errors.Join(<-settled, <-settled))
	<-gated.rounds
	<-gated.rounds
	q.equal(q.Pending(q.name), 7)
}

func TestPublishesPastTheBoundAreRefusedAndOtherQueuesAreNot(t *testing.T) {
	q, gated := gatedFixture(t)
	other := q.named("other")
	other.configure(func(*queue.Settings) {})
	gated.armed.Store(true)
	q.flood(t, 1)
	<-gated.rounds
	q.flood(t, 100)
	q.awaitPending(t, 100)

	q.wantErr(second(q.Messages.Publish(q.ctx, q.name, draft("a"))), queue.ErrBusy)
	stored := make(chan error)
	go func() { stored <- second(other.Messages.Publish(q.ctx, other.name, draft("a"))) }()
	other.awaitPending(t, 1)
	gated.gate <- struct{}{}
	gated.gate <- struct{}{}
	q.ok(<-stored)
}

func TestRounds(t *testing.T) {
	t.Parallel()
	t.Run("a message too large for a call's share is leased by the next", func(t *testing.T) {
		storetest.Each(t, func(t *testing.T, store storetest.Store) {
			q := newFixture(t, store)
			q.Broker = store.Broker(t, queue.Config{})
			large := queue.Payload{Bytes: `"` + strings.Repeat("x", 5<<20) + `"`}
			q.put(queue.Draft{ID: "large", Payload: large})
			q.equal(q.take("large")[0].Payload == large, true)
		})
	})

	behaviour(t, "a lease that is handed back before it reaches its consumer is no delivery", func(q *fixture) {
		q.publish("a")
		q.Leases.HandBack(q.take("a"))
		q.equal(q.take("a")[0].Deliveries, 1)
	})

	behaviour(t, "a holder that is still at work gets back a lease that was lost meanwhile", func(q *fixture) {
		q.publish("a b")
		h := q.subscribe(queue.Subscriber{ID: "worker", Cap: 1})
		lease := h.next()
		h.Stop()
		h.PauseRenewals()
		q.advance(time.Minute)
		q.wantDepths(depths{ready: 2})

		h.RenewNow()
		q.wantDepths(depths{ready: 1, unacked: 1})
		q.equal(h.Held(), []queue.LeaseID{lease.LeaseID()})
		q.settle(queue.Ack, lease)
	})
}

func TestQueuesOfLargeMessagesTakeTurnsAndHoldUpNobodyElse(t *testing.T) {
	t.Parallel()
	store := storetest.Embedded(t)
	q := newFixture(t, store)
	q.Broker = store.Broker(t, queue.Config{})
	large := queue.Draft{Payload: queue.Payload{Bytes: `"` + strings.Repeat("x", 9<<20) + `"`}}
	names := []string{"one", "two", "three"}
	const backlog = 4
	for _, name := range names {
		for range backlog {
			q.named(name).put(large)
		}
	}
	q.publish("first")

	// Each delivery holds up its round until the test has taken it.
	var started atomic.Bool
	deliveries := make(chan string)
	for _, name := range names {
		subscription, err := q.Leases.Subscribe(q.ctx, name, queue.Subscriber{
			ID: "worker",
			Room: func() int {
				if started.Load() {
					return 1
				}
				return 0
			},
			Deliver: func([]queue.Lease) {
				select {
				case deliveries <- name:
				case <-q.ctx.Done():
				}
			},
		})
		q.ok(err)
		t.Cleanup(subscription.Abandon)
	}
	started.Store(true)
	q.WakeAll(names)

	delivered := map[string]int{<-deliveries: 1}
	stored := make(chan error, 1)
	go func() { stored <- second(q.Messages.Publish(q.ctx, q.name, draft("second"))) }()
	q.awaitPending(t, 1)
	for range 5 {
		delivered[<-deliveries]++
	}
	q.ok(<-stored)
	q.equal(len(delivered), len(names))
}

func TestRequestsForAQueueThatStaysLockedAreRefused(t *testing.T) {
	storetest.Each(t, func(t *testing.T, store storetest.Store) {
		q := newFixture(t, store)
		q.publish("a")
		q.command("HSET", record.Meta, "lock", wire.PackItems(record.Lock{Owner: "another", ExpiresAt: epoch + 1000}))
		q.wantErr(second(q.Messages.Publish(q.ctx, q.name, draft("b"))), queue.ErrUnavailable)
		q.named("other").publish("c")
		q.clock.Add(1000)
		q.ok(storetest.DespiteStalls(t, func() error { return q.Queues.CheckExists(q.ctx, q.name) }))
		q.take("a")
	})
}
