package queue

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"maps"
	"slices"
	"sync"
	"time"
)

// A Subscriber takes messages as they come, under leases that the broker keeps renewing.
type Subscriber struct {
	ID string
	// Cap bounds the leases held under this ID, across all gateways. A target has its own.
	Cap int
	// Target, if set, makes this the pusher for that revision of the target.
	Target *Target
	// Resume names leases that this subscriber held before it reconnected.
	Resume []LeaseID

	// The broker calls these one at a time. They must not block or call the subscription.

	// Room says how many leases it can take now. After saying 0, call Wake.
	Room    func() int
	Deliver func([]Lease)
	// Ended, if set, reports that the queue was deleted or a target has taken the ID.
	Ended func(error)
}

// A Subscription is an attached [Subscriber].
type Subscription struct {
	// Resumed has the message ids of the leases that were taken back.
	Resumed []string

	broker   *Broker
	consumer consumer
	nonce    string // tells it from an earlier subscription that held the same leases
	first    chan error
	answered bool // only the committer uses it

	mu       sync.Mutex
	held     map[string]string // message id to token
	owed     map[LeaseID]Verb  // settles that the store was away for
	renewal  *time.Timer       // nil while there is nothing to renew
	listedAt time.Time
	closed   bool
}

// Subscribe attaches a subscriber. A backlog is delivered before it returns.
func (b *Broker) Subscribe(ctx context.Context, queue string, sub Subscriber) (*Subscription, error) {
	s := &Subscription{broker: b, nonce: rand.Text(), first: make(chan error, 1), held: map[string]string{}, owed: map[LeaseID]Verb{}}
	s.consumer = consumer{
		queue: queue, id: sub.ID, cap: sub.Cap, leaseMs: renewedLease,
		wants:  func() (int, int64) { return sub.Room(), s.listing() },
		answer: func(leases []Lease, err error) { s.receive(sub, leases, err) },
	}
	if sub.Target != nil {
		s.consumer.id, s.consumer.revision = sub.Target.Name, sub.Target.Revision
		return s, b.attach(&s.consumer)
	}

	err := cmp.Or(CheckQueue(queue), CheckConsumerID(sub.ID))
	if err == nil {
		err = s.confirm(ctx, "adopt", sub.Resume, sub.ID, s.nonce)
		s.Resumed = slices.Sorted(maps.Keys(s.held))
	}
	if err == nil {
		err = b.attach(&s.consumer)
	}
	if err == nil {
		select {
		case err = <-s.first:
		case <-ctx.Done():
			err = ErrUnavailable
		}
	}
	if err != nil {
		s.Abandon()
		return nil, err
	}
	return s, nil
}

func (s *Subscription) isTarget() bool { return s.consumer.revision != 0 }

// listing says for how long to put the subscriber on the roster, when that is due.
func (s *Subscription) listing() int64 {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.isTarget() || time.Since(s.listedAt) < s.broker.RenewedLease/2 {
		return 0
	}
	s.listedAt = time.Now()
	return s.broker.RenewedLease.Milliseconds() * 3 / 2
}

func (s *Subscription) receive(sub Subscriber, leases []Lease, err error) {
	s.mu.Lock()
	for i := range leases {
		s.held[leases[i].ID] = leases[i].token
	}
	s.planRenewal(s.broker.RenewedLease / 4)
	s.mu.Unlock()

	if len(leases) > 0 {
		sub.Deliver(leases)
	}
	if !s.answered && !s.isTarget() {
		s.answered = true
		s.first <- err // for Subscribe to report
		if err != nil {
			s.consumer.detached.Store(true)
		}
	} else if err != nil && !errors.Is(err, ErrUnavailable) && sub.Ended != nil {
		s.consumer.detached.Store(true)
		sub.Ended(err)
	}
}

// planRenewal runs under s.mu. An idle target has no timer, and so costs nothing.
func (s *Subscription) planRenewal(wait time.Duration) {
	if s.renewal == nil && !s.closed && (len(s.held) > 0 || !s.isTarget()) {
		s.renewal = time.AfterFunc(wait, s.renew)
	}
}

func (s *Subscription) renew() {
	s.settleOwed()
	wait := s.broker.RenewedLease / 4
	if err := s.confirm(context.Background(), "renew", s.Held()); errors.Is(err, ErrUnavailable) {
		wait = retryEvery
	}
	s.mu.Lock()
	s.renewal = nil
	s.planRenewal(wait)
	relist := !s.isTarget() && !s.closed && time.Since(s.listedAt) >= s.broker.RenewedLease/2
	s.mu.Unlock()
	if relist {
		s.Wake()
	}
}

// confirm runs an operation on each lease, and goes on holding those for which it succeeds.
func (s *Subscription) confirm(ctx context.Context, verb string, leases []LeaseID, args ...any) error {
	for some := range slices.Chunk(leases, maxCallOps) {
		request := newRequest(s.consumer.queue)
		for _, lease := range some {
			request.add(verb, lease.MessageID, append([]any{lease.Token}, args...)...)
		}
		results, err := s.broker.do(ctx, request)
		if err != nil {
			return err
		}
		for _, lease := range some {
			if _, err := readReceipt(results, lease.Queue, lease.MessageID, verb); err != nil {
				s.forget(lease)
			} else if verb == "adopt" {
				s.mu.Lock()
				s.held[lease.MessageID] = lease.Token
				s.mu.Unlock()
			}
		}
	}
	return nil
}

func (s *Subscription) forget(lease LeaseID) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.held[lease.MessageID] == lease.Token {
		delete(s.held, lease.MessageID)
	}
}

// Stands reports whether work on a lease may begin. A gateway that was frozen wakes with
// leases in hand that may have gone to others, so the store is asked about any that is not fresh.
func (s *Subscription) Stands(ctx context.Context, lease *Lease) bool {
	if time.Since(lease.askedAt) < s.broker.RenewedLease/2 {
		return true
	}
	_, err := s.broker.change(ctx, newRequest(lease.Queue).add("renew", lease.ID, lease.token), lease.ID, "renew")
	if err != nil {
		s.forget(lease.LeaseID())
	}
	return err == nil
}

// Wake asks for leases again, after Room has said 0.
func (s *Subscription) Wake() { s.broker.stirQueue(s.consumer.queue) }

// Held lists the leases that the subscription is renewing.
func (s *Subscription) Held() []LeaseID {
	s.mu.Lock()
	defer s.mu.Unlock()
	leases := make([]LeaseID, 0, len(s.held))
	for _, id := range slices.Sorted(maps.Keys(s.held)) {
		leases = append(leases, LeaseID{Queue: s.consumer.queue, MessageID: id, Token: s.held[id]})
	}
	return leases
}

// Stop ends deliveries. The leases held are still renewed, and can be settled.
func (s *Subscription) Stop() { s.broker.detach(&s.consumer) }

// Abandon ends the subscription and leaves its leases to run out, unless another resumes them.
func (s *Subscription) Abandon() {
	s.Stop()
	s.mu.Lock()
	defer s.mu.Unlock()
	s.closed = true
	if s.renewal != nil {
		s.renewal.Stop()
	}
}

// Close ends the subscription and gives up its leases at once, with [Release] or [Lose].
// It says how many messages came back.
func (s *Subscription) Close(ctx context.Context, verb Verb) (int, error) {
	s.Abandon()
	if !s.isTarget() {
		s.broker.send(newRequest(s.consumer.queue).add("dismiss", "", s.consumer.id))
	}
	return s.broker.giveUp(ctx, s.consumer.queue, s.Held(), Settlement{Verb: verb, Advice: s.nonce})
}
