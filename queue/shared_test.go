package queue_test

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"sluice/queue"
	"sluice/queue/catalog"
	"sluice/queue/redis"
	"sluice/queue/scripts"
	"sluice/test/redistest"
	"sluice/test/rig"
	"sluice/test/storetest"
)

func twoGateways(t *testing.T) (one, two *fixture) {
	t.Parallel()
	store := storetest.Redis(t)
	one = newFixture(t, store)
	one.ok(second(one.Queues.Declare(one.ctx, one.name)))
	return one, one.onAnotherGateway(t, store)
}

func TestAPublishOrASettleOnOneGatewayWakesAPusherOnAnother(t *testing.T) {
	t.Parallel()
	store := storetest.Redis(t)
	one := newFixture(t, store)
	two := *one
	two.Broker = store.Broker(t, queue.Config{Now: one.Now, PollEvery: time.Hour}) // so that only a wake-up can tell it
	h := two.pusher(1)
	one.publish("a b")
	one.settle(queue.Ack, h.next())
	one.equal(h.next().ID, "b")
}

func TestTwoGatewaysFireEachRunOnce(t *testing.T) {
	one, two := twoGateways(t)
	one.schedule(queue.Schedule{Timing: queue.Timing{Cron: "* * * * *"}, Overlap: "allow"})
	for minute := range int64(20) {
		go func() { _ = two.Queues.CheckExists(two.ctx, two.name) }()
		one.advance(time.Minute)
		one.settle(queue.Ack, two.await())
		one.awaitNextRun(epoch + (minute+2)*60_000)
	}
	one.equal(one.stats().Published, int64(20))
}

func TestACacheFollowsAChangeMadeOnAnotherGateway(t *testing.T) {
	one, two := twoGateways(t)
	asItIs := func(document string) (string, error) { return document, nil }
	cache := catalog.NewCache(two.Catalog.Collection("things"), asItIs)
	for _, document := range []string{"first", "second", ""} {
		one.ok(second(one.Catalog.Collection("things").Set(one.ctx, "name", document)))
		rig.Await(t, "the cache to follow", func() (string, bool) {
			got, _, err := cache.Get(two.ctx, "name")
			two.ok(err)
			return got, got == document
		})
	}
}

// A lossyConn drops the reply to every other call of the queue script, after Redis has run it.
type lossyConn struct {
	net.Conn
	calls *atomic.Int64
	drop  bool
}

func (c *lossyConn) Write(b []byte) (int, error) {
	if bytes.Contains(b, []byte(":senders")) {
		c.drop = c.calls.Add(1)%2 == 1
	}
	return c.Conn.Write(b)
}

func (c *lossyConn) Read(b []byte) (int, error) {
	n, err := c.Conn.Read(b)
	if c.drop {
		return 0, io.EOF
	}
	return n, err
}

func TestACallWhoseReplyWasLostGivesItsFirstAnswer(t *testing.T) {
	t.Parallel()
	var calls atomic.Int64
	q := newFixture(t, storetest.RedisWith(t, redis.Config{
		URL: redistest.Start(t).URL,
		Dial: func(ctx context.Context, network, address string) (net.Conn, error) {
			conn, err := new(net.Dialer).DialContext(ctx, network, address)
			return &lossyConn{Conn: conn, calls: &calls}, err
		},
	}))
	created, err := q.Queues.Declare(q.ctx, q.name)
	q.ok(err)
	q.equal(created, true)
	q.publish("a b")
	first := q.pull(1)
	q.equal([]any{idsOf(first), first[0].Payload.Bytes, first[0].Deliveries}, []any{"a", `"a"`, 1})
	q.settle(queue.Ack, first...)
	q.wantDepths(depths{ready: 1})
	q.ok(q.Queues.Drop(q.ctx, q.name))
	q.equal(calls.Load() >= 12, true)
}

func TestANewerFormatIsRefused(t *testing.T) {
	storetest.Each(t, func(t *testing.T, store storetest.Store) {
		q := newFixture(t, store)
		q.ok(second(q.Catalog.Collection("about").Set(q.ctx, "format", "2")))
		_, err := queue.Open(q.ctx, store.Store, queue.Config{Prefix: store.Prefix})
		text := fmt.Sprint(err)
		q.equal(err != nil && strings.Contains(text, "format 2") && strings.Contains(text, "upgrade"), true)
	})
}

func TestAStoppedBrokerRefusesCalls(t *testing.T) {
	storetest.Each(t, func(t *testing.T, store storetest.Store) {
		broker, err := queue.Open(t.Context(), store.Store, queue.Config{Prefix: store.Prefix})
		if err != nil {
			t.Fatal(err)
		}
		storetest.Background(t, broker.Run)()
		if _, err := broker.Messages.Publish(t.Context(), "jobs", draft("a")); !errors.Is(err, queue.ErrUnavailable) {
			t.Fatalf("got %v, want ErrUnavailable", err)
		}
	})
}

// A deafStore runs its calls and then, once told to, reports that the publish of "a" failed.
type deafStore struct {
	scripts.SharedStore
	deaf atomic.Bool
}

func (s *deafStore) Run(ctx context.Context, calls []scripts.Call) {
	s.SharedStore.Run(ctx, calls)
	if call := &calls[0]; slices.Contains(call.Args, `"a"`) && s.deaf.Swap(false) {
		call.Reply, call.Err = nil, io.EOF
	}
}

func TestLeasesThatTheGatewayNeverHeardOfComeBackAtOnce(t *testing.T) {
	t.Parallel()
	store := storetest.Redis(t)
	deaf := &deafStore{SharedStore: store.Store.(scripts.SharedStore)}
	store.Store = deaf
	q := newFixture(t, store)
	h := q.pusher(1)

	deaf.deaf.Store(true)
	q.wantErr(second(q.Messages.Publish(q.ctx, q.name, draft("a"))), queue.ErrUnavailable)
	lease := h.next() // on a clock that stands still
	q.equal([]any{lease.Payload.Bytes, lease.Deliveries}, []any{`"a"`, 1})
}
