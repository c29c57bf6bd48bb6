package queue_test

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"sluice/queue"
	"sluice/queue/internal/record"
	"sluice/queue/scripts"
	"sluice/test/storetest"
)

var commandScript = &scripts.Script{Name: "command", Source: func() string {
	return `return function(keys, args)
	  local answer = redis.call(args[1], keys[1], unpack(args, 2))
	  return type(answer) == "table" and answer or {}
	end`
}}

// command runs a command on one of the queue's keys, behind the state machine's back.
func (q *fixture) command(name, key string, args ...string) []string {
	q.t.Helper()
	keys := record.Keys(cmp.Or(q.store.Prefix, "sluice"), q.name, "", record.LimitedKeyCount)
	key = keys[slices.Index(record.KeyNames, key)]
	calls := []scripts.Call{{Script: commandScript, Keys: []string{key}, Args: append([]string{name}, args...)}}
	q.store.Run(q.ctx, calls)
	q.ok(calls[0].Err)
	return calls[0].Reply
}

func (q *fixture) damagePayload(id string) {
	q.command("HSET", record.Payloads, strings.TrimPrefix(new(q.message(id)).WebhookID(), "msg_"), scripts.Damaged)
}

func (q *fixture) repair() []string {
	q.t.Helper()
	problems, err := q.Queues.Check(q.ctx, q.name, true)
	q.ok(err)
	q.wantSound()
	return problems
}

func (q *fixture) wantUnreadable(id string) {
	q.t.Helper()
	m := q.message(id)
	attempts := m.Attempts()
	q.equal([]any{m.State, m.Payload.Bytes, attempts[len(attempts)-1].Verdict}, []any{queue.Dead, "null", "unreadable"})
}

func damage(t *testing.T, sentence string, test func(q *fixture)) {
	t.Run(sentence, func(t *testing.T) {
		storetest.Each(t, func(t *testing.T, store storetest.Store) { test(newFixture(t, store)) })
	})
}

func TestDamage(t *testing.T) {
	t.Parallel()
	damage(t, "a message whose payload cannot be read goes dead alone", func(q *fixture) {
		q.publish("a1@a a2@a b c")
		q.damagePayload("a1")
		q.equal(q.drain(), []string{"b", "c", "a2"})
		q.wantUnreadable("a1")
		q.wantErr(second(q.Messages.Replay(q.ctx, q.name, "a1")), queue.ErrUnreadable)
		q.put(upsert(draft("a1"), "1"))
		q.equal(q.drain(), []string{"a1"})
		q.wantSound()
	})

	damage(t, "such a message is left out of a merged payload, and is exported as dead", func(q *fixture) {
		q.configure(func(s *queue.Settings) { s.Debounce = &queue.Debounce{QuietMs: 1000, Keep: "all"} })
		q.publish("a1@a a2@a a3@a")
		q.damagePayload("a2")
		twin := q.restoredAs("twin", q.export(nil), 1)
		q.advance(time.Second)
		for _, q := range []*fixture{q, twin} {
			q.equal(membersOf(q.take("a1")[0].Payload), `a1="a1" a3="a3"`)
			q.wantUnreadable("a2")
		}
	})

	damage(t, "a message with an unreadable record goes dead alone, and frees its key and slot", func(q *fixture) {
		q.configure(func(s *queue.Settings) { s.Concurrency, s.Notify = 1, "alerts" })
		q.publish("running@a a2@a head@b b2@b plain")
		q.take("running")
		q.command("HSET", record.Messages, "running", scripts.Damaged, "head", scripts.Damaged)
		q.advance(time.Minute)
		q.equal(slices.Sorted(slices.Values(q.drain())), []string{"a2", "b2", "plain"})
		q.wantUnreadable("running")
		q.wantUnreadable("head")
		q.ok(q.Messages.Delete(q.ctx, q.name, "head"))
		q.equal(q.stats().Died, int64(2))

		q.repair()
		var recovered []string
		for _, m := range q.list(queue.Filter{State: queue.Dead}, 10) {
			recovered = append(recovered, m.Payload.Bytes)
		}
		q.equal(slices.Sorted(slices.Values(recovered)), []string{`"head"`, `"running"`, "null"})
	})

	damage(t, "a list that meets such a record shows the message as dead", func(q *fixture) {
		q.publish("a b")
		q.command("HSET", record.Messages, "b", "\xdc\x00\x14\xa1b")
		q.wantListed(queue.Filter{}, "a b")
		q.wantUnreadable("b")
	})

	damage(t, "a history without its contents is trimmed in bounded time", func(q *fixture) {
		q.configure(func(s *queue.Settings) { s.History.Count = 3 })
		q.publish("a b c")
		q.drain()
		q.command("UNLINK", record.PageContents)
		q.publish("d e f g")
		q.equal(q.drain(), []string{"d", "e", "f", "g"})
		q.wantListed(queue.Filter{State: queue.Done}, "g f e")
		q.wantSound()
	})

	damage(t, "a damaged document is never taken for a secret, and hides no other", func(q *fixture) {
		things := q.Catalog.Collection("things")
		q.ok(second(things.Set(q.ctx, "sound", "1")))
		q.ok(second(things.Set(q.ctx, "secret", scripts.Damaged)))
		all, err := things.All(q.ctx)
		q.ok(err)
		q.equal(all, map[string]string{"sound": "1"})
		q.equal(strings.Contains(second(things.Get(q.ctx, "secret")).Error(), "fails its checksum"), true)
		for _, offered := range []string{"new", "newer"} {
			secret, err := things.Establish(q.ctx, "secret", offered)
			q.ok(err)
			q.equal(secret, "new")
		}
	})

	damage(t, "a check names stranded messages and changes nothing, and a repair brings them back", func(q *fixture) {
		q.fill(20, "m%d", func(d *queue.Draft) { d.DelayMs = new(int64(3_600_000)) })
		q.command("UNLINK", record.Delayed)
		want := []string{`The key "delayed" does not agree with the records: 20 missing, 0 wrong and 0 too many.`}
		for range 2 {
			problems, err := q.Queues.Check(q.ctx, q.name, false)
			q.ok(err)
			q.equal(problems, want)
		}
		q.equal(q.stoppedGatewayIn(2*time.Hour).repair(), want)
		q.advance(2 * time.Hour)
		q.equal(len(q.drain()), 20)
	})
}

// useEveryKey leaves something in each key of the queue, and gives the ids of the messages that are still to run.
func (q *fixture) useEveryKey() []string {
	q.configure(func(s *queue.Settings) {
		s.Rate, s.DedupeMs, s.History.Count = &queue.Rate{Limit: 100, PerMs: 1000}, 5000, 2
	})
	q.ok(q.Targets.Edit(q.ctx, q.name, "hook", func(t *queue.Target) error {
		t.Spec = "spec"
		return nil
	}))
	q.schedule(queue.Schedule{Timing: queue.Timing{Cron: "0 0 1 6 *"}})
	q.put(keeping("done1"), draft("done2"), draft("dead"), draft("running@a"))
	leases := q.take("done1 done2 dead running")
	q.settle(queue.Ack, leases[:2]...)
	q.settle(queue.Bury, leases[2])
	q.publish("a2@a b1@b b2@b plain")
	q.put(delayed("later", 10*time.Second))
	q.put(expiring(member("tenant/acme", "j", 2), time.Hour))
	return []string{"a2", "b1", "b2", "later", "plain", "running", "tenant"}
}

func TestWhicheverKeyIsLostOrDamagedARepairLetsTheQueueGoOn(t *testing.T) {
	hashes := []string{
		record.Meta, record.Consumers, record.Pages, record.PageContents,
		record.Lines, record.Seen, record.Targets, record.Schedules, record.Groups, record.Results, record.Jobs,
	}
	notRebuilt := []string{record.Messages, record.Payloads}
	unused := []string{record.Senders, record.Events, record.Reports, record.Limited}
	storetest.Each(t, func(t *testing.T, store storetest.Store) {
		base := newFixture(t, store)
		try := func(name string, harm func(q *fixture)) {
			q := base.named(name)
			want := q.useEveryKey()
			harm(q)
			// A timer may have made the gateway meet the damage first.
			if len(q.repair()) == 0 && !strings.Contains(q.repairs.String(), `queue="`+name+`"`) {
				t.Fatalf("%s: the check found nothing", name)
			}
			q.configure(func(s *queue.Settings) { s.Paused = false })
			q.advance(time.Minute)
			if got := slices.Sorted(slices.Values(q.drain())); !slices.Equal(got, want) {
				t.Fatalf("%s: delivered %q, want %q", name, got, want)
			}
			q.wantSound()
			q.ok(q.Queues.Drop(q.ctx, name))
		}
		for _, key := range record.KeyNames[:record.UpgradedKeyCount] {
			if !slices.Contains(notRebuilt, key) && !slices.Contains(unused, key) {
				try("without "+key, func(q *fixture) { q.command("UNLINK", key) })
			}
		}
		for _, key := range hashes {
			try("damaged "+key, func(q *fixture) {
				for pair := range slices.Chunk(q.command("HGETALL", key), 2) {
					q.command("HSET", key, pair[0], scripts.Damaged)
				}
			})
		}
	})
}

func membersOf(payload queue.Payload) string {
	var members []string
	for _, member := range payload.Members() {
		members = append(members, fmt.Sprint(member.MessageID, "=", member.Payload.Bytes))
	}
	return strings.Join(members, " ")
}
