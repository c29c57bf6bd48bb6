package dispatch

import (
	"context"
	"log/slog"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"sluice/queue"
	"sluice/queue/budget"
)

const (
	// With ack "immediately" a message is acked this long after it was sent, at the
	// latest. A refusal comes sooner, and keeps the message.
	refusalWindow = 500 * time.Millisecond

	retryEvery = 500 * time.Millisecond
)

// A pusher takes leases for one revision of one target.
type pusher struct {
	*Dispatcher
	queue, name string
	revision    int64
	endpoint    *endpoint
	logger      *slog.Logger

	subscription *queue.Subscription
	subscribed   chan struct{}

	unsettled sync.WaitGroup
	retired   atomic.Bool

	// The rest is for room.go.
	open, unsent *budget.Account // pushes, and bytes of payloads
	asked        int             // what room last said; only the broker's calls use it
	hadLarge     atomic.Bool     // its last leases counted against unsent
	outOfRoom    atomic.Bool     // the subscription needs a Wake
	watching     atomic.Bool     // watchRoom is planned
	warned       atomic.Bool
}

func (d *Dispatcher) start(queueName string, t queue.Target) (*pusher, error) {
	endpoint, err := d.endpointOf(queueName, t)
	if err != nil {
		return nil, err
	}
	p := &pusher{
		Dispatcher: d, queue: queueName, name: t.Name, revision: t.Revision, endpoint: endpoint,
		logger: d.Logger.With("queue", queueName, "target", t.Name), subscribed: make(chan struct{}),
		open: d.Budget.OpenPushes.NewAccount(), unsent: d.Budget.Pushes.NewAccount(),
	}
	t.TimeoutMs = endpoint.longestRunMs()
	subscriber := queue.Subscriber{Target: &t, Room: p.room, Deliver: p.deliver}
	p.subscription, err = d.Broker.Leases.Subscribe(d.pushing, queueName, subscriber)
	close(p.subscribed)
	return p, err
}

// retire takes no more leases, and returns when those that it has are settled.
func (p *pusher) retire() {
	p.retired.Store(true)
	p.subscription.Stop()
	p.unsettled.Wait()
	p.subscription.Abandon()
	p.endpoint.client.closeIdle()
}

func (p *pusher) deliver(leases []queue.Lease) {
	p.unsettled.Add(len(leases))
	hadLarge := false
	for _, lease := range leases {
		bytes := countedBytes(&lease)
		hadLarge = hadLarge || bytes > 0
		if p.admit(bytes) {
			go p.push(&lease) // a copy, so that a slow push does not keep the others' payloads
		} else {
			go p.handBack(lease.LeaseID())
		}
	}
	p.hadLarge.Store(hadLarge)
	if len(leases) >= p.asked {
		go p.askAgain()
	}
}

// askAgain is for a delivery that may have been cut short by room, and not by the cap.
func (p *pusher) askAgain() {
	<-p.subscribed
	p.subscription.Wake()
}

func (p *pusher) handBack(lease queue.LeaseID) {
	defer p.unsettled.Done()
	<-p.subscribed
	p.settle(lease, queue.Settlement{
		Verb: queue.Withhold, Response: "Not sent yet: the gateway's memory or connections for pushes were in use.",
	})
}

// push sends one lease, and settles it unless its run is followed.
func (p *pusher) push(lease *queue.Lease) {
	defer p.unsettled.Done()
	<-p.subscribed
	// These outlive the payload, with which the lease's own strings may share memory.
	id := lease.LeaseID()
	id.MessageID, id.Token = strings.Clone(id.MessageID), strings.Clone(id.Token)
	lease.ID = id.MessageID

	var result *resultReader
	if lease.KeepResult {
		result = &resultReader{share: p.Budget.Answers}
		defer result.release()
	}

	began := time.Now()
	how := p.attempt(lease, id, result)
	p.release(p.open, 1) // first, so that the call which settles it can bring the next
	if how != nil {
		took := time.Since(began)
		p.report(id, p.name, *how, took, p.settle(id, *how))
	}
}

// attempt gives nil if the lease is no longer the pusher's to settle.
func (p *pusher) attempt(lease *queue.Lease, id queue.LeaseID, result *resultReader) *queue.Settlement {
	bytes := countedBytes(lease)
	releasePayload := sync.OnceFunc(func() {
		if bytes > 0 {
			p.release(p.unsent, bytes)
		}
	})
	defer releasePayload()
	if !p.subscription.Stands(p.pushing, lease) {
		return nil
	}

	options := pushOptions{leaseURL: p.Leases.URL(p.endpoint.origin, id), onSent: releasePayload, result: result}
	c, refusal := p.connectionOf(p.pushing, p.endpoint)
	if refusal != nil {
		return refusal
	} else if c != nil {
		return p.pushFollowed(c, lease, id, options)
	}

	cancelAck := func() {}
	if p.endpoint.Ack == AckImmediately && result == nil { // an early ack would leave a result without its answer
		options.onSent = func() {
			releasePayload()
			cancelAck = p.ackUnlessRefused(id)
		}
	}
	ctx, hangUp := context.WithCancelCause(p.pushing)
	defer hangUp(nil)
	p.subscription.OnLost(id, func() { hangUp(queue.ErrLeaseLost) })
	answer := p.endpoint.send(ctx, lease, options)
	cancelAck()
	how := p.endpoint.settlement(answer)
	if result != nil && how.Verb == queue.Ack && how.Answer == nil {
		how.Answer = lostAnswer
	}
	return &how
}

// ackUnlessRefused acks a lease after refusalWindow, unless it is cancelled first.
func (p *pusher) ackUnlessRefused(lease queue.LeaseID) (cancel func()) {
	p.unsettled.Add(1)
	timer := time.AfterFunc(refusalWindow, func() {
		defer p.unsettled.Done()
		p.settle(lease, queue.Settlement{Verb: queue.Ack})
	})
	return func() {
		if timer.Stop() {
			p.unsettled.Done()
		}
	}
}

func (p *pusher) settle(lease queue.LeaseID, how queue.Settlement) bool {
	return p.persist(func() error {
		_, err := p.subscription.Settle(context.Background(), lease, how)
		return err
	})
}
