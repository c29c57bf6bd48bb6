package queue_test

import (
	"flag"
	"fmt"
	"maps"
	"slices"
	"sync/atomic"
	"testing"
	"time"

	"pgregory.net/rapid"

	"sluice/queue"
	"sluice/test/storetest"
)

// Every run tries the same cases. -rapid.seed and -rapid.checks try others, and more.
func init() {
	defaults := map[string]string{
		"rapid.seed": "1", "rapid.checks": "20", "rapid.steps": "50", "rapid.nofailfile": "true",
	}
	for name, value := range defaults {
		if err := flag.Set(name, value); err != nil {
			panic(err)
		}
	}
}

// property checks each case on a new queue, on both stores.
func property(t *testing.T, check func(*rapid.T, *fixture)) {
	storetest.Each(t, func(t *testing.T, store storetest.Store) {
		base := newFixture(t, store.InOneSlot())
		var cases atomic.Int64
		rapid.Check(t, func(t *rapid.T) {
			q := base.named(fmt.Sprint("case-", cases.Add(1)))
			q.t = t
			check(t, q)
			q.wantSound()
			q.ok(q.Queues.Drop(q.ctx, q.name))
		})
	})
}

func oneOf[T any](t *rapid.T, label string, choices ...T) T {
	return rapid.SampledFrom(choices).Draw(t, label)
}

// A duel plays the same moves on the queue and on the model.
type duel struct {
	*fixture
	model  *model
	leases []queue.Lease
	ticket []int // of each lease, in the model

	withOptions bool // see propertyoptions_test.go
}

var duelIDs = []string{"a", "b", "c", "d", "e", "f", "g"}

func anyID(t *rapid.T) string { return oneOf(t, "id", duelIDs...) }

func anyDelay(t *rapid.T) int64 { return oneOf[int64](t, "delay", 0, 0, 0, 500, 1500) }

func (d *duel) publishOne(t *rapid.T) {
	message := queue.Draft{
		ID: anyID(t), Key: oneOf(t, "key", "", "k", "k", "j"), DelayMs: new(anyDelay(t)),
		Upsert: rapid.Bool().Draw(t, "upsert"), Skip: oneOf(t, "skip", false, false, true),
		Payload: queue.Payload{Bytes: fmt.Sprint(d.model.next())},
	}
	if d.withOptions {
		message.Options = d.anyOptions(t)
	}
	d.wantErr(second(d.Messages.Publish(d.ctx, d.name, message)), d.model.publish(message))
}

func (d *duel) pullSome(t *rapid.T) {
	p := queue.Pull{
		ConsumerID: oneOf(t, "consumer", "x", "y"), Count: oneOf(t, "count", 1, 3), Cap: 2,
		VisibilityMs: oneOf[int64](t, "visibility", 1000, 5000),
	}
	got, err := d.Leases.Pull(d.ctx, d.name, p)
	d.ok(err)
	want := d.model.pull(p)
	d.equal(len(got), len(want))
	for i, lease := range got {
		leased := []any{lease.ID, lease.Payload.Bytes, lease.Deliveries}
		d.equal(leased, []any{want[i].id, want[i].data, want[i].deliveries})
		d.leases, d.ticket = append(d.leases, lease), append(d.ticket, want[i].lease)
	}
}

func (d *duel) settleOne(t *rapid.T) {
	if len(d.leases) == 0 {
		d.pullSome(t)
		return
	}
	i := len(d.leases) - 1 - rapid.IntRange(0, min(4, len(d.leases)-1)).Draw(t, "age")
	if oneOf(t, "follow", false, false, false, true) {
		_, err := d.Leases.Follow(d.ctx, d.leases[i].LeaseID(), parked)
		d.wantErr(err, d.model.follow(d.leases[i].ID, d.ticket[i]))
		return
	}
	how := oneOf(t, "how",
		queue.Settlement{Verb: queue.Ack}, queue.Settlement{Verb: queue.Fail}, queue.Settlement{Verb: queue.Bury},
		queue.Settlement{Verb: queue.Requeue}, queue.Settlement{Verb: queue.Requeue, Ms: 700, NewData: "0"},
		queue.Settlement{Verb: queue.Extend, Ms: 2500})
	_, err := d.Leases.Settle(d.ctx, d.leases[i].LeaseID(), how)
	d.wantErr(err, d.model.settle(d.leases[i].ID, d.ticket[i], how))
}

func (d *duel) operate(t *rapid.T) {
	id := anyID(t)
	switch oneOf(t, "operation", "delete", "retime", "replay", "pause") {
	case "delete":
		d.wantErr(d.Messages.Delete(d.ctx, d.name, id), d.model.delete(id))
	case "retime":
		delay := anyDelay(t)
		to := queue.Retiming{DelayMs: delay, ToBack: oneOf(t, "to the back", false, true)}
		d.wantErr(second(d.Messages.Retime(d.ctx, d.name, id, to)), d.model.retime(id, to))
	case "replay":
		d.wantErr(second(d.Messages.Replay(d.ctx, d.name, id)), d.model.replay(id))
	default:
		d.model.settings.Paused = oneOf(t, "paused", false, false, true)
		d.configure(func(s *queue.Settings) { *s = d.model.settings })
	}
}

func (d *duel) wait(t *rapid.T) {
	ms := oneOf[int64](t, "wait", 1, 499, 500, 1000, 2000)
	d.advance(time.Duration(ms) * time.Millisecond)
	d.model.pass(ms)
}

func (d *duel) compare(*rapid.T) {
	m := d.model
	m.endCall()
	d.wantDepths(depths{m.count(queue.Ready), m.count(queue.Delayed), m.count(queue.Unacked), m.count(queue.Dead)})
	got, want := map[string]string{}, map[string]string{}
	for _, x := range d.list(queue.Filter{}, 100) {
		got[x.ID] += fmt.Sprintln(x.State, x.Key, x.Payload.Bytes, x.Deliveries, x.Spent) +
			fmt.Sprintln(x.Group, x.Level(), x.ExpiresAt)
	}
	for _, x := range m.messages {
		want[x.id] = fmt.Sprintln(x.state, x.key, x.data, x.deliveries, x.spent) +
			fmt.Sprintln(x.group, x.priority, x.expiresAt)
	}
	d.equal(got, want)
}

func newDuel(t *rapid.T, q *fixture) *duel {
	settings := queue.Settings{
		Retry:       queue.RetryPolicy{MaxAttempts: 2, Strategy: "fixed", Factor: 1, BaseMs: anyDelay(t)},
		Concurrency: oneOf(t, "concurrency", 0, 3), MaxDepth: oneOf(t, "maxDepth", 0, 5),
		DedupeMs: oneOf[int64](t, "dedupe", 0, 1500),
		Rate:     oneOf(t, "rate", nil, &queue.Rate{Limit: 3, PerMs: 1000}),
	}
	q.configure(func(s *queue.Settings) { *s = settings })
	return &duel{fixture: q, model: newModel(settings, q.now())}
}

func (d *duel) moves() map[string]func(*rapid.T) {
	return map[string]func(*rapid.T){
		"publish": d.publishOne, "publish again": d.publishOne, "pull": d.pullSome, "settle": d.settleOne,
		"operate": d.operate, "wait": d.wait, "": d.compare,
	}
}

func TestTheQueueDoesWhatThePlainModelDoes(t *testing.T) {
	property(t, func(t *rapid.T, q *fixture) { t.Repeat(newDuel(t, q).moves()) })
}

func TestDebounceLosesNothingAndKeepsEachKeysOrder(t *testing.T) {
	property(t, func(t *rapid.T, q *fixture) {
		q.retryEvery(time.Second, 0)
		q.debounce("all")
		q.configure(func(s *queue.Settings) { s.MaxMessageBytes = 20 })
		sent, received := map[string][]string{}, map[string][]string{}
		running := map[string]queue.Lease{}
		count := 0

		pull := func(*rapid.T) {
			for _, lease := range q.pull(10) {
				running[lease.Key] = lease
			}
		}
		finish := func(key string, verb queue.Verb) {
			lease := running[key]
			delete(running, key)
			if q.try(lease, verb) != nil || verb != queue.Ack {
				return
			}
			for _, member := range lease.Payload.Members() {
				received[key] = append(received[key], member.MessageID)
			}
		}
		t.Repeat(map[string]func(*rapid.T){
			"publish": func(t *rapid.T) {
				count++
				id, key := fmt.Sprint(count), oneOf(t, "key", "", "k", "j")
				q.publish(id + "@" + key)
				sent[key] = append(sent[key], id)
			},
			"wait": func(t *rapid.T) { q.advance(oneOf(t, "wait", 500*time.Millisecond, 2*time.Second)) },
			"pull": pull,
			"settle": func(t *rapid.T) {
				if keys := slices.Sorted(maps.Keys(running)); len(keys) > 0 {
					finish(oneOf(t, "key", keys...), oneOf(t, "verb", queue.Ack, queue.Fail, queue.Requeue))
				}
			},
		})

		for s := q.stats(); s.Ready+s.Delayed+s.Unacked > 0; s = q.stats() {
			for key := range running {
				finish(key, queue.Ack)
			}
			q.advance(5 * time.Second)
			pull(t)
		}
		q.equal(received, sent)
	})
}
