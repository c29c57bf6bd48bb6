package dispatch

import (
	"context"
	"time"

	"github.com/go-json-experiment/json"

	"sluice/queue"
)

// connectionOf gives the connection that follows an endpoint's pushes, if any. Without the
// store that cannot be known, and it gives a settlement instead.
func (d *Dispatcher) connectionOf(ctx context.Context, e *endpoint) (*connection, *queue.Settlement) {
	if !e.followable {
		return nil, nil
	}
	c, err := d.Connections.covering(ctx, e.url)
	if err != nil {
		return nil, notSent("The stored connections cannot be read.", err.Error())
	}
	return c, nil
}

// pushFollowed returns when the push is over, and leaves a goroutine to settle its run. The run
// is stored before anything is sent, so that a gateway's death at any moment loses nothing.
// If it has sent nothing, it gives the settlement that says why.
func (p *pusher) pushFollowed(
	c *connection, lease *queue.Lease, id queue.LeaseID, options pushOptions,
) *queue.Settlement {
	r, refusal := p.endpoint.newRun(p.pushing, c, lease)
	if refusal != nil {
		return refusal
	}
	followed, err := p.Broker.Leases.Follow(p.pushing, id, r.stored(""))
	if err != nil {
		return &queue.Settlement{Verb: queue.Withhold, Response: "Not sent yet: the store did not answer."}
	}

	options.header = r.header()
	traits := r.Traits
	ctx, hangUp := context.WithCancel(p.pushing)
	defer hangUp()
	replies, over := make(chan *reply), make(chan struct{})
	p.runs.Go(func() {
		defer close(over)
		if p.follow(followed, r, replies) {
			hangUp()
		}
	})
	answer := p.endpoint.send(ctx, lease, options)
	reply := p.endpoint.replyTo(answer, traits)
	if reply.answer != nil {
		p.keepAnswer(followed, reply, options.result, over)
	}
	select {
	case replies <- reply:
	case <-over:
	}
	return nil
}

// keepAnswer stores a followed push's answer at once, for a caller who waits and in case this gateway dies.
// A stored 2xx is passed on as a success, so one that may be none stays in memory until the run is over.
func (p *pusher) keepAnswer(followed *queue.Followed, r *reply, result *resultReader, over <-chan struct{}) {
	isDoubtful := r.Status/100 == 2 && r.Verb != queue.Ack
	if r.final == nil && !isDoubtful && p.endpoint.Ack != AckLater {
		p.persist(func() error { return followed.Answered(context.Background(), r.answer) })
		r.answer = nil
		return
	}
	memory := result.handOver()
	p.runs.Go(func() {
		<-over
		memory.Release()
	})
}

// adopt takes over a run from a gateway that has stopped.
func (d *Dispatcher) adopt(followed *queue.Followed) {
	d.runs.Go(func() {
		var r run
		if err := json.Unmarshal([]byte(followed.Run.State), &r); err != nil {
			d.settleFollowed(followed, queue.Settlement{
				Verb: dead.verb, Verdict: dead.name, Response: "What was stored of this run cannot be read.",
			})
			return
		}
		if r.Parked != nil {
			d.followParked(followed, &r)
		} else {
			d.follow(followed, &r, nil)
		}
	})
}

// follow settles a run when it ends, and reports whether it did. It gives up if the lease is settled
// through its URL, and leaves the run to another gateway if this one stops.
func (d *Dispatcher) follow(followed *queue.Followed, r *run, replies <-chan *reply) (settled bool) {
	ctx, cancel := d.whileFollowing(followed)
	defer cancel()
	defer followed.Leave()

	t := &tracker{
		run: r, connections: d.Connections, replies: replies, executionURL: followed.Run.ExecutionURL,
		save: func(known queue.Run) {
			_ = followed.Update(context.WithoutCancel(ctx), known) // without it, the execution is sought again
		},
	}
	how, err := t.await(ctx)
	if err != nil && d.following.Err() != nil {
		return false
	}
	if err != nil {
		how = queue.Settlement{Verb: accepted.verb, Verdict: accepted.name}
	} else {
		how.Response = d.redactFor(followed, how.Response)
		how.Answer = r.Reply.answerFor(how.Verb)
		settled = d.settleFollowed(followed, how)
	}
	how.Response = "" // a node's error may hold anything, so it stays out of the log
	d.report(followed.LeaseID, followed.ConsumerID, how, time.Since(time.UnixMilli(r.BeganAt)), settled)
	return settled
}

// whileFollowing gives a context that ends when this gateway no longer follows the lease.
func (d *Dispatcher) whileFollowing(followed *queue.Followed) (context.Context, context.CancelFunc) {
	ctx, cancel := context.WithCancel(d.following)
	go func() {
		<-followed.Ended()
		cancel()
	}()
	return ctx, cancel
}

func (d *Dispatcher) settleFollowed(followed *queue.Followed, how queue.Settlement) bool {
	return d.persist(func() error { return followed.Settle(context.Background(), how) })
}

// redactFor hides a target's secrets in a node's error, which may quote the request.
func (d *Dispatcher) redactFor(followed *queue.Followed, text string) string {
	d.mu.Lock()
	defer d.mu.Unlock()
	if p := d.pushers[followed.Queue][followed.ConsumerID]; p != nil {
		text = p.endpoint.redactor.Replace(text)
	}
	return withoutAuthorization(text)
}
