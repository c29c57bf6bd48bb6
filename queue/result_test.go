package queue_test

import (
	"context"
	"strings"
	"testing"
	"time"

	"sluice/queue"
	"sluice/queue/internal/record"
	"sluice/test/rig"
)

func keeping(spec string) queue.Draft {
	message := draft(spec)
	message.KeepResult = true
	return message
}

func then(spec, queueName string) queue.Draft {
	message := tagged(spec)
	message.Then = queueName
	return message
}

func textAnswer(status int, body string) queue.Answer {
	return queue.Answer{Status: status, ContentType: "text/plain", Body: body}
}

func (q *fixture) settleAnswering(lease queue.Lease, verb queue.Verb, answer queue.Answer) {
	q.t.Helper()
	q.settleWith(lease, queue.Settlement{Verb: verb, Status: answer.Status, Answer: &answer})
}

func (q *fixture) wantResult(id string, want *queue.Result) {
	q.t.Helper()
	got, err := q.Results.Get(q.ctx, q.name, id)
	q.ok(err)
	q.equal(got, want)
}

func (q *fixture) wantNoResult(id string) {
	q.t.Helper()
	q.wantErr(second(q.Results.Get(q.ctx, q.name, id)), queue.ErrNoResult)
}

type waited struct {
	result *queue.Result
	err    error
}

// waitFor begins to wait for a result. The function that it gives returns once that is over.
func (q *fixture) waitFor(ctx context.Context, id string, early bool) func() (*queue.Result, error) {
	waiter := q.Results.NewWaiter()
	waiter.Early = early
	over := make(chan waited, 1)
	go func() {
		result, err := waiter.Wait(ctx, q.name, id, time.Hour)
		waiter.Close()
		over <- waited{result, err}
	}()
	return func() (*queue.Result, error) {
		select {
		case w := <-over:
			return w.result, w.err
		case <-time.After(10 * time.Second): // sooner than the poll, which would hide a missing wake-up
			q.t.Fatalf("the wait for %s did not end", id)
			panic("unreachable")
		}
	}
}

// reports gives the queue that `then` names in these tests.
func (q *fixture) reports() *fixture {
	next := q.named("next")
	q.ok(second(q.Queues.Declare(q.ctx, next.name)))
	return next
}

func (q *fixture) wantReport(want string) queue.Lease {
	q.t.Helper()
	lease := q.await()
	q.equal(lease.Payload.Bytes, want)
	q.settle(queue.Ack, lease)
	return lease
}

func TestResults(t *testing.T) {
	t.Parallel()
	behaviour(t, "the answer that ends a message is kept whole for a day, if it asked", func(q *fixture) {
		q.put(keeping("kept"), draft("plain"))
		q.wantResult("kept", nil)
		q.wantNoResult("plain")
		answer := textAnswer(201, strings.Repeat("\xc1\x00", queue.MaxResultBytes/2))
		for _, lease := range q.take("kept plain") {
			q.settleAnswering(lease, queue.Ack, answer)
		}
		q.wantNoResult("plain")
		q.advance(24*time.Hour - time.Millisecond)
		q.wantResult("kept", &queue.Result{State: queue.Done, Answer: answer})
		q.advance(time.Millisecond)
		q.wantNoResult("kept")
		q.wantEmpty([]string{record.Results}, record.ResultOrder)
	})

	behaviour(t, "a body that is too large is left out, and the result says so", func(q *fixture) {
		q.put(keeping("m"))
		q.settleAnswering(q.take("m")[0], queue.Ack, textAnswer(200, strings.Repeat("x", queue.MaxResultBytes+1)))
		want := queue.Answer{Status: 200, ContentType: "text/plain", Omitted: queue.OmittedTooLarge}
		q.wantResult("m", &queue.Result{State: queue.Done, Answer: want})
	})

	behaviour(t, "only the last attempt of a dead message gives its result, and a replay forgets it", func(q *fixture) {
		q.retryEvery(0, 2)
		q.put(keeping("m"))
		q.settleAnswering(q.take("m")[0], queue.Fail, textAnswer(500, "first"))
		q.wantResult("m", nil)
		q.settleAnswering(q.take("m")[0], queue.Fail, textAnswer(500, "second"))
		q.wantResult("m", &queue.Result{State: queue.Dead, Reason: "HTTP 500", Answer: textAnswer(500, "second")})
		q.ok(second(q.Messages.Replay(q.ctx, q.name, "m")))
		q.wantResult("m", nil)
		q.settle(queue.Ack, q.take("m")...)
		q.wantResult("m", &queue.Result{State: queue.Done})
	})

	behaviour(t, "a new message of the same id never shows the old one's result", func(q *fixture) {
		q.put(keeping("m"))
		q.settleAnswering(q.take("m")[0], queue.Ack, textAnswer(200, "old"))
		q.publish("m")
		q.wantNoResult("m")
	})

	behaviour(t, "a waiter never gets the result of a later message of the same id", func(q *fixture) {
		receipt, err := q.Messages.Publish(q.ctx, q.name, keeping("m"))
		q.ok(err)
		waiter := q.Results.NewWaiter()
		defer waiter.Close()
		waiter.Expect(receipt)
		q.settle(queue.Ack, q.take("m")...)
		q.advance(time.Millisecond)
		q.put(keeping("m"))
		q.settle(queue.Ack, q.take("m")...)
		q.wantErr(second(waiter.Wait(q.ctx, q.name, "m", 0)), queue.ErrNoResult)
	})

	behaviour(t, "a followed run's answer reaches an early waiter at once, and is the result later", func(q *fixture) {
		q.put(keeping("m"))
		early, patient := q.waitFor(q.ctx, "m", true), q.waitFor(q.ctx, "m", false)
		run, answer := q.follow(q.pusher(1).next(), queue.Run{}), textAnswer(200, "thanks")
		q.ok(run.Answered(q.ctx, &answer))
		result, err := early()
		q.ok(err)
		q.equal(result, &queue.Result{State: queue.Unacked, Answer: answer})
		q.wantSound()
		q.ok(run.Settle(q.ctx, queue.Settlement{Verb: queue.Ack}))
		result, err = patient()
		q.ok(err)
		q.equal(result, &queue.Result{State: queue.Done, Answer: answer})
	})

	behaviour(t, "a wait also ends if the message expires, is deleted, or loses its queue", func(q *fixture) {
		q.put(expiring(keeping("late"), time.Second), keeping("deleted"), keeping("dropped"))
		late, deleted := q.waitFor(q.ctx, "late", false), q.waitFor(q.ctx, "deleted", false)
		dropped := q.waitFor(q.ctx, "dropped", false)
		q.advance(time.Second)
		q.ok(q.Messages.Delete(q.ctx, q.name, "deleted"))
		lateResult, _ := late()
		deletedResult, _ := deleted()
		q.equal([]queue.State{lateResult.State, deletedResult.State}, []queue.State{queue.Dead, queue.Deleted})
		q.ok(q.Queues.Drop(q.ctx, q.name))
		q.wantErr(second(dropped()), queue.ErrNoResult)
	})

	behaviour(t, "a caller who leaves cancels nothing, and is no longer counted", func(q *fixture) {
		q.put(keeping("m"))
		ctx, leave := context.WithCancel(q.ctx)
		over := q.waitFor(ctx, "m", false)
		q.equal(q.Results.Waiting(), 1)
		leave()
		q.ok(second(over()))
		q.equal(q.Results.Waiting(), 0)
		q.take("m")
	})

	behaviour(t, "a purge of what is done leaves the result of a dead message", func(q *fixture) {
		q.put(keeping("m"))
		q.settle(queue.Bury, q.take("m")...)
		_, _, err := q.Messages.Purge(q.ctx, q.name, queue.Filter{State: queue.Done}, "")
		q.ok(err)
		result, err := q.Results.Get(q.ctx, q.name, "m")
		q.ok(err)
		q.equal(result.State, queue.Dead)
	})

	behaviour(t, "a purge erases results, even those that the history no longer has", func(q *fixture) {
		q.configure(func(s *queue.Settings) { s.History.Count = 1 })
		q.put(keeping("a"), keeping("b"), keeping("dead"))
		leases := q.take("a b dead")
		q.settle(queue.Ack, leases[:2]...)
		q.settle(queue.Bury, leases[2])
		q.ok(q.Messages.Delete(q.ctx, q.name, "dead"))
		q.wantNoResult("dead")
		_, _, err := q.Messages.Purge(q.ctx, q.name, queue.Filter{}, "")
		q.ok(err)
		q.wantEmpty([]string{record.Results, record.Payloads})
	})

	behaviour(t, "debounce refuses such a message, unless it is to pass debounce by", func(q *fixture) {
		q.debounce("all")
		q.wantErr(second(q.Messages.Publish(q.ctx, q.name, keeping("m"))), queue.ErrDebounced)
		message := keeping("m")
		message.SkipDebounce = true
		q.put(message)
		q.take("m")
	})
}

func TestThen(t *testing.T) {
	t.Parallel()
	const head = `{"type":"message.finished","queue":"jobs","messageId":"m","result":`
	behaviour(t, "its queue gets the result, in the message's group, whatever that queue's limits", func(q *fixture) {
		next := q.reports()
		next.configure(func(s *queue.Settings) { s.MaxDepth, s.MaxMessageBytes = 1, 10 })
		next.put(delayed("full", time.Hour))
		q.put(then("m/acme", "next"))
		answer := queue.Answer{Status: 200, ContentType: "application/json", Body: `{"n": 1.0}`}
		q.settleAnswering(q.take("m")[0], queue.Ack, answer)
		report := next.wantReport(head +
			`{"state":"done","status":200,"contentType":"application/json","data":{"n": 1.0}}}`)
		q.equal(report.Group, "acme")
	})

	behaviour(t, "reports pass debounce by, and their ids are soon forgotten", func(q *fixture) {
		next := q.reports()
		next.debounce("last")
		q.put(then("a", "next"), then("b", "next"))
		q.settle(queue.Ack, q.take("a b")...)
		q.settle(queue.Ack, next.await(), next.await())
		rig.Await(q.t.(*testing.T), "the reports' ids to be forgotten", func() (int, bool) {
			next.clock.Add(time.Minute.Milliseconds())
			next.stats()
			return 0, len(next.command("HGETALL", record.Seen)) == 0
		})
		q.equal(q.now() < epoch+24*time.Hour.Milliseconds(), true)
	})

	behaviour(t, "an upsert keeps it, and each ending is reported", func(q *fixture) {
		next := q.reports()
		q.put(then("m", "next"), upsert(draft("m"), "1"))
		q.settleWith(q.take("m")[0], queue.Settlement{Verb: queue.Bury, Response: "no"})
		next.wantReport(head + `{"state":"dead","status":null,"contentType":null,"data":null,"reason":"no"}}`)
		q.ok(second(q.Messages.Replay(q.ctx, q.name, "m")))
		q.ok(q.Messages.Delete(q.ctx, q.name, "m"))
		next.wantReport(head + `{"state":"deleted","status":null,"contentType":null,"data":null}}`)
	})
}

func TestACallerOnOneGatewayGetsAResultThatAnotherSettled(t *testing.T) {
	one, two := twoGateways(t)
	one.put(keeping("m"))
	over := two.waitFor(two.ctx, "m", false)
	one.settleAnswering(one.take("m")[0], queue.Ack, textAnswer(200, "hello"))
	result, err := over()
	one.ok(err)
	one.equal(result.Body, "hello")
}

func TestTwoGatewaysSendEachReportOnce(t *testing.T) {
	one, two := twoGateways(t)
	next := one.reports()
	one.fill(1200, "m%d", func(d *queue.Draft) { d.Then = "next" })
	go func() { _ = two.Queues.CheckExists(two.ctx, two.name) }()
	_, _, err := one.Messages.Purge(one.ctx, one.name, queue.Filter{}, "")
	one.ok(err)
	rig.Await(t, "the outbox to empty", func() (any, bool) {
		waiting := one.command("ZRANGE", record.Reports, "-", "+", "BYLEX")
		return len(waiting), len(waiting) == 0
	})
	one.equal(next.stats().Published, int64(1200))
}
