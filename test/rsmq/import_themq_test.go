package rsmq_test

import (
	"fmt"
	"net/url"
	"slices"
	"strings"
	"testing"
	"time"

	"sluice/test/rig"
)

const publishedAt = 1_790_000_000_000

// publishToTheMQ writes what TheMQ's publish does. With a due time, the message is delayed.
func (s *source) publishToTheMQ(queue, id, data string, dueAt int64) {
	s.t.Helper()
	base, state := "themq:q:"+queue, "delayed"
	s.do("SADD", "themq:queues", queue)
	if dueAt == 0 {
		state, dueAt = "ready", publishedAt
		s.do("RPUSH", base+":ready", id)
	} else {
		s.do("ZADD", base+":delayed", dueAt, id)
	}
	s.do("HSET", base+":msg:"+id, "id", id, "queue", queue, "data", data, "state", state, "consumer", "", "deliveries",
		0,
		"availableAt", dueAt, "visibleAt", 0, "createdAt", publishedAt, "updatedAt", publishedAt)
}

// leaseFromTheMQ writes what TheMQ's consume does. A socket's lease has the deadline "inf".
func (s *source) leaseFromTheMQ(queue string, deadline any) {
	s.t.Helper()
	base := "themq:q:" + queue
	id := s.do("LPOP", base+":ready")
	s.do("ZADD", base+":unacked", deadline, id)
	s.do("HSET", fmt.Sprint(base, ":msg:", id), "state", "unacked", "consumer", "worker", "deliveries", 3)
}

func TestTheMQsMessagesKeepTheirIdsBytesOrderAndTimes(t *testing.T) {
	rig.EachStore(t, func(t *testing.T, store rig.Store) {
		gateway, source := rig.Start(t, store), newSource(t)
		const queue, data = "shop:orders/ä *", `{"n":1.50,"half":"\ud83d","html":"<b>"}`
		order := []string{"expired", "a/b +c", strings.Repeat("é", 500), "x:msg:y"}
		for i := range 600 {
			order = append(order, fmt.Sprint(600-i))
		}
		for _, id := range order {
			source.publishToTheMQ(queue, id, data, 0)
		}
		source.leaseFromTheMQ(queue, publishedAt+30_000)
		source.publishToTheMQ(queue, "overdue", "null", publishedAt+1)
		order = append(order, "overdue")
		dueAt := time.Now().AddDate(0, 0, 29).UnixMilli()
		source.publishToTheMQ(queue, "late", `"text"`, dueAt)
		source.publishToTheMQ("shop", "other", "1", 0)

		source.importInto(gateway, "themq", true, queue+" 606 1 0 0 created", "shop 1 0 0 0 created")

		if keys := source.keys(); !slices.Equal(keys, []string{"themq:queues"}) {
			t.Errorf("the source still has %q", keys)
		}
		if m := lookUp(gateway, queue, "late"); m.State != "delayed" || m.AvailableAt != dueAt {
			t.Errorf("the message due at %d is %+v", dueAt, m)
		}
		if m := lookUp(gateway, queue, "expired"); string(m.Data) != data || m.CreatedAt != publishedAt ||
			m.DeliveryCount != 3 {
			t.Errorf("got %+v", m)
		}
		if got := leaseAll(gateway, queue); !slices.Equal(got, order) {
			t.Errorf("the order changed: %.20q", got)
		}
		// As in TheMQ, an id is free again once its message is acked.
		gateway.Post("/queues/"+url.PathEscape(queue)+"/messages/expired/ack", nil)
		gateway.Publish(queue, rig.JSON{"id": "expired", "data": 1})
	})
}

func TestASocketsLeaseInTheMQStaysUnlessItIsAskedFor(t *testing.T) {
	t.Parallel()
	gateway, source := rig.Start(t, rig.Embedded), newSource(t)
	source.publishToTheMQ("orders", "held", "1", 0)
	source.publishToTheMQ("orders", "free", "2", 0)
	source.leaseFromTheMQ("orders", "inf")

	source.importInto(gateway, "themq", false, "orders 1 0 1 0")
	source.importInto(gateway, "themq --leased", true, "orders 1 0 0 0")
	if q := gateway.Queue("orders"); q.Ready != 2 {
		t.Errorf("the queue is %+v", q)
	}
}

func TestTheMQsIdsDoNotProveThatAMessageIsHere(t *testing.T) {
	t.Parallel()
	gateway, source := rig.Start(t, rig.Embedded), newSource(t)
	gateway.Publish("orders", rig.JSON{"id": "taken", "data": "newer"})
	for _, id := range []string{"taken", "stored", "upserted"} {
		source.publishToTheMQ("orders", id, `"old"`, 0)
	}
	source.publishToTheMQ("orders", "torn", `{"a":`, 0)
	source.do("RPUSH", "themq:q:orders:ready", "an id with no message")

	stall := newStall(t, gateway, 1)
	first := source.startImport(stall.URL, "themq")
	stall.await(t)
	first.Kill()
	source.do("HSET", "themq:q:orders:msg:upserted", "data", `"new"`)

	source.importInto(gateway, "themq", false, "orders 1 0 0 3", "1 had been stored already",
		`"taken" of "orders" stays at the source: another message has its id here`,
		`"upserted" of "orders" stays at the source: another message has its id here`,
		`"torn" of "orders" stays at the source: its data is not JSON`)
	m := lookUp(gateway, "orders", "taken")
	if string(m.Data) != `"newer"` || source.do("EXISTS", "themq:q:orders:msg:taken") != int64(1) {
		t.Errorf("one of the two messages was lost; here is %+v", m)
	}
}

func TestAMessageUpsertedInTheMQDuringItsMoveIsNotRemoved(t *testing.T) {
	t.Parallel()
	gateway, source := rig.Start(t, rig.Embedded), newSource(t)
	source.publishToTheMQ("orders", "a", `"old"`, 0)

	stall := newStall(t, gateway, 1)
	running := source.startImport(stall.URL, "themq")
	stall.await(t)
	source.do("HSET", "themq:q:orders:msg:a", "data", `"new"`)
	close(stall.resume)

	code, err := running.Wait()
	if code == 0 || err != nil || source.do("HGET", "themq:q:orders:msg:a", "data") != `"new"` {
		t.Errorf("the import ended with %d, %v", code, err)
	}
}

func TestTheMQsQueuesWhoseKeysCollideAreKeptApart(t *testing.T) {
	t.Parallel()
	gateway, source := rig.Start(t, rig.Embedded), newSource(t)
	// This message's hash is where the queue "a:msg" would have its ready list.
	source.publishToTheMQ("a", "ready", "1", 0)
	source.do("SADD", "themq:queues", "a:msg")

	source.importInto(gateway, "themq", true, "a 1 0 0 0", "its key themq:q:a:msg:ready holds other data")
}

func TestTheMQsOwnRedisAndPrefixCanBeKept(t *testing.T) {
	t.Parallel()
	source := newSource(t)
	source.publishToTheMQ("orders", "a", "1", 0)
	gateway := rig.Start(t, rig.RedisAt(source.server.URL), "REDIS_KEY_PREFIX=themq")

	source.importInto(gateway, "themq", true, "orders 1 0 0 0 created")
	if got := leaseAll(gateway, "orders"); !slices.Equal(got, []string{"a"}) {
		t.Errorf("got %q", got)
	}
}
