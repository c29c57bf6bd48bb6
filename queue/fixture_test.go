package queue_test

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"reflect"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"go.uber.org/goleak"

	"sluice/queue"
	"sluice/test/redistest"
	"sluice/test/rig/child"
	"sluice/test/storetest"
)

func TestMain(m *testing.M) {
	code := redistest.Main(m)
	// goleak by itself gives goroutines about half a second to end.
	for deadline := time.Now().Add(patience); code == 0; {
		const reaper = "github.com/testcontainers/testcontainers-go.(*Reaper).connect.func1"
		err := goleak.Find(goleak.IgnoreAnyFunction(reaper))
		if err == nil {
			break
		}
		if time.Now().After(deadline) {
			fmt.Println(err)
			code = 1
		}
	}
	os.Exit(code)
}

const patience = child.Patience

// failer is what both *testing.T and *rapid.T can do.
type failer interface {
	Helper()
	Fatalf(format string, args ...any)
}

// A fixture is one queue, on a clock that only the test moves.
type fixture struct {
	*queue.Broker
	t       failer
	ctx     context.Context
	name    string
	clock   *atomic.Int64
	store   storetest.Store
	repairs *repairLog
}

var epoch = time.Date(2030, 1, 1, 0, 0, 0, 0, time.UTC).UnixMilli()

func newFixture(t *testing.T, store storetest.Store) *fixture {
	q := &fixture{t: t, ctx: t.Context(), name: "jobs", clock: new(atomic.Int64), store: store, repairs: &repairLog{}}
	q.clock.Store(epoch)
	return q.onAnotherGateway(t, store)
}

func (q *fixture) onAnotherGateway(t *testing.T, store storetest.Store) *fixture {
	other := *q
	other.Broker = store.Broker(t, queue.Config{
		MaxMessageBytes: 1 << 20,
		Now:             func() time.Time { return time.UnixMilli(q.clock.Load()) },
		Logger:          slog.New(slog.NewTextHandler(q.repairs, nil)),
	})
	return &other
}

// stoppedGatewayIn gives a gateway whose clock is that far ahead. It is not running, and so makes no calls of its own.
func (q *fixture) stoppedGatewayIn(d time.Duration) *fixture {
	other, now := *q, time.UnixMilli(q.now()).Add(d)
	var err error
	other.Broker, err = queue.Open(q.ctx, q.store.Store, queue.Config{
		Prefix: q.store.Prefix, Now: func() time.Time { return now },
	})
	q.ok(err)
	return &other
}

func (q *fixture) named(name string) *fixture {
	other := *q
	other.name = name
	return &other
}

// behaviour runs one case of the suite on both stores. It must leave them sound, and need no repair.
func behaviour(t *testing.T, sentence string, test func(q *fixture)) {
	t.Run(sentence, func(t *testing.T) {
		storetest.Each(t, func(t *testing.T, store storetest.Store) { newFixture(t, store).runCase(test) })
	})
}

// underLimits is behaviour for a case that saves a limit.
func underLimits(t *testing.T, sentence string, test func(q *fixture)) {
	t.Run(sentence, func(t *testing.T) {
		storetest.Each(t, func(t *testing.T, store storetest.Store) { newFixture(t, store.InOneSlot()).runCase(test) })
	})
}

func (q *fixture) runCase(test func(q *fixture)) {
	test(q)
	q.wantSound()
	q.equal(q.repairs.String(), "")
}

// wantSound checks that the records, indexes and counts of every queue agree.
func (q *fixture) wantSound() {
	q.t.Helper()
	names, err := q.Queues.Names(q.ctx)
	q.ok(err)
	for _, name := range names {
		problems, err := q.Queues.Check(q.ctx, name, false)
		q.ok(err)
		q.equal(problems, []string(nil))
	}
}

// A repairLog keeps the lines of a broker's log that tell of a repair.
type repairLog struct {
	mu    sync.Mutex
	lines strings.Builder
}

func (l *repairLog) Write(line []byte) (int, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if bytes.Contains(line, []byte("repaired")) {
		l.lines.Write(line)
	}
	return len(line), nil
}

func (l *repairLog) String() string {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.lines.String()
}

func (q *fixture) now() int64 { return q.clock.Load() }

func (q *fixture) ok(err error) {
	q.t.Helper()
	if err != nil {
		q.t.Fatalf("unexpected error: %v", err)
	}
}

func (q *fixture) wantErr(err, want error) {
	q.t.Helper()
	if !errors.Is(err, want) {
		q.t.Fatalf("got error %v, want %v", err, want)
	}
}

func (q *fixture) wantInvalid(err error, field string) {
	q.t.Helper()
	if invalid, ok := errors.AsType[*queue.InvalidError](err); !ok || invalid.Field != field {
		q.t.Fatalf("got error %v, want one about %s", err, field)
	}
}

func (q *fixture) equal(got, want any) {
	q.t.Helper()
	if !reflect.DeepEqual(got, want) {
		q.t.Fatalf("got  %+v\nwant %+v", got, want)
	}
}

func second[T any](_ T, err error) error { return err }

// advance lets time pass as it would with a gateway watching, so that it is no outage.
func (q *fixture) advance(d time.Duration) {
	q.t.Helper()
	for left := d.Milliseconds(); left > 0; {
		step := left
		if q.stats().Unacked > 0 {
			step = min(left, 2000)
		}
		q.clock.Add(step)
		left -= step
	}
	q.stats()
}

// stats looks at the queue after a call has swept it, which a timer would do on a real clock.
func (q *fixture) stats() queue.Stats {
	q.t.Helper()
	q.ok(q.Queues.CheckExists(q.ctx, q.name))
	stats, err := q.Queues.Stats(q.ctx, q.name)
	q.ok(err)
	return stats
}

type depths struct{ ready, delayed, unacked, dead int }

func (q *fixture) wantDepths(want depths) {
	q.t.Helper()
	s := q.stats()
	q.equal(depths{s.Ready, s.Delayed, s.Unacked, s.Dead}, want)
}

func (q *fixture) configure(edit func(*queue.Settings)) {
	q.t.Helper()
	_, _, err := q.Queues.Configure(q.ctx, q.name, func(s *queue.Settings) error { edit(s); return nil })
	q.ok(err)
}

// retryEvery makes retries exact.
func (q *fixture) retryEvery(wait time.Duration, maxAttempts int) {
	q.t.Helper()
	q.configure(func(s *queue.Settings) {
		s.Retry = queue.RetryPolicy{MaxAttempts: maxAttempts, Strategy: "fixed", BaseMs: wait.Milliseconds(), Factor: 1}
	})
}

// draft reads "id" or "id@key". The data is the id as a JSON string.
func draft(spec string) queue.Draft {
	id, key, _ := strings.Cut(spec, "@")
	return queue.Draft{ID: id, Key: key, Payload: queue.Payload{Bytes: `"` + id + `"`}}
}

func delayed(spec string, d time.Duration) queue.Draft {
	message := draft(spec)
	message.DelayMs = new(d.Milliseconds())
	return message
}

func upsert(message queue.Draft, data string) queue.Draft {
	message.Upsert, message.Payload.Bytes = true, data
	return message
}

func (q *fixture) put(drafts ...queue.Draft) {
	q.t.Helper()
	results, err := q.Messages.PublishAll(q.ctx, q.name, drafts)
	q.ok(err)
	for _, result := range results {
		q.ok(result.Err)
	}
}

func (q *fixture) publish(specs string) {
	q.t.Helper()
	var drafts []queue.Draft
	for spec := range strings.FieldsSeq(specs) {
		drafts = append(drafts, draft(spec))
	}
	q.put(drafts...)
}

// fill publishes n messages, with the spec that the format makes of each number.
func (q *fixture) fill(n int, format string, change ...func(*queue.Draft)) {
	q.t.Helper()
	for first := 0; first < n; first += queue.MaxBatch {
		var drafts []queue.Draft
		for i := first; i < min(n, first+queue.MaxBatch); i++ {
			drafts = append(drafts, draft(fmt.Sprintf(format, i)))
			for _, edit := range change {
				edit(&drafts[len(drafts)-1])
			}
		}
		q.put(drafts...)
	}
}

func (q *fixture) pull(count int) []queue.Lease {
	q.t.Helper()
	leases, err := q.Leases.Pull(q.ctx, q.name, queue.Pull{ConsumerID: "worker", Count: count})
	q.ok(err)
	return leases
}

func idsOf[M queue.Lease | queue.Message](messages []M) string {
	var ids []string
	for _, m := range messages {
		ids = append(ids, reflect.ValueOf(m).FieldByName("ID").String())
	}
	return strings.Join(ids, " ")
}

// take leases all that can be leased, which must be exactly these ids in this order.
func (q *fixture) take(ids string) []queue.Lease {
	q.t.Helper()
	leases := q.pull(queue.MaxBatch)
	q.equal(idsOf(leases), ids)
	return leases
}

func (q *fixture) try(lease queue.Lease, verb queue.Verb) error {
	return second(q.Leases.Settle(q.ctx, lease.LeaseID(), queue.Settlement{Verb: verb}))
}

func (q *fixture) settle(verb queue.Verb, leases ...queue.Lease) {
	q.t.Helper()
	for _, lease := range leases {
		q.ok(q.try(lease, verb))
	}
}

func (q *fixture) settleWith(lease queue.Lease, how queue.Settlement) {
	q.t.Helper()
	q.ok(second(q.Leases.Settle(q.ctx, lease.LeaseID(), how)))
}

func (q *fixture) message(id string) queue.Message {
	q.t.Helper()
	m, err := q.Messages.Get(q.ctx, q.name, id)
	q.ok(err)
	return m
}

func (q *fixture) list(filter queue.Filter, limit int) []queue.Message {
	q.t.Helper()
	var all []queue.Message
	for cursor := ""; ; {
		page, next, err := q.Messages.List(q.ctx, q.name, filter, limit, cursor)
		q.ok(err)
		all, cursor = append(all, page...), next
		if next == "" {
			return all
		}
	}
}

func (q *fixture) wantListed(filter queue.Filter, ids string) {
	q.t.Helper()
	q.equal(idsOf(q.list(filter, 2)), ids)
}

// await waits for one message, however it comes.
func (q *fixture) await() queue.Lease {
	q.t.Helper()
	leases, err := q.Leases.Pull(q.ctx, q.name, queue.Pull{ConsumerID: "worker", Count: 1, Wait: patience})
	q.ok(err)
	q.equal(len(leases), 1)
	return leases[0]
}

// A holder is a subscriber or a target's pusher.
type holder struct {
	*queue.Subscription
	q      *fixture
	leases chan queue.Lease
	ended  chan error
}

func (q *fixture) subscribe(sub queue.Subscriber) *holder {
	q.t.Helper()
	h := &holder{q: q, leases: make(chan queue.Lease, 10_000), ended: make(chan error, 1)}
	sub.Room, sub.Ended = func() int { return 1000 }, func(err error) { h.ended <- err }
	sub.Deliver = func(leases []queue.Lease) {
		for _, lease := range leases {
			h.leases <- lease
		}
	}
	var err error
	h.Subscription, err = q.Leases.Subscribe(q.ctx, q.name, sub)
	q.ok(err)
	context.AfterFunc(q.ctx, h.Abandon)
	return h
}

func (h *holder) next() queue.Lease {
	h.q.t.Helper()
	select {
	case lease := <-h.leases:
		return lease
	case <-time.After(patience):
		h.q.t.Fatalf("no lease came")
		panic("unreachable")
	}
}

// got checks all that the holder has been dealt by the end of another round.
func (h *holder) got(ids string) []queue.Lease {
	h.q.t.Helper()
	h.q.stats()
	var leases []queue.Lease
	for len(h.leases) > 0 {
		leases = append(leases, <-h.leases)
	}
	h.q.equal(idsOf(leases), ids)
	return leases
}
