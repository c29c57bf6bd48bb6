package queue

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"sync"
	"time"

	"sluice/queue/internal/commit"
	"sluice/queue/internal/record"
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

	core       *core
	queue      string
	subscriber Subscriber
	id         string // tells it from an earlier subscription that held the same leases

	attached chan error // takes the answer to its first demand, for Subscribe to report
	// Only the committer uses these two.
	receiving bool // that answer has come
	listing   bool // its last demand told the queue what to store about it

	held *renewer

	mu       sync.Mutex
	owed     map[LeaseID]Settlement // settles that the store was unavailable for
	listedAt time.Time
	closed   bool
}

// Subscribe attaches a subscriber. A backlog is delivered before it returns, unless it is a target's.
func (ls Leases) Subscribe(ctx context.Context, queue string, sub Subscriber) (*Subscription, error) {
	s := &Subscription{
		core: ls.core, queue: queue, subscriber: sub, id: rand.Text(), attached: make(chan error, 1),
		held: ls.newRenewer(queue, "renew"), owed: map[LeaseID]Settlement{},
	}
	if s.isTarget() {
		s.subscriber.ID, s.receiving = sub.Target.Name, true
		ls.following.addPusher(s.held)
		return s, ls.committer.Attach(queue, receiver{s})
	}
	s.held.always, s.held.keepsFollowed = true, true
	s.held.before, s.held.after = s.settleOwed, s.stayListed
	if err := s.attach(ctx); err != nil {
		s.Abandon()
		return nil, err
	}
	return s, nil
}

func (s *Subscription) attach(ctx context.Context) error {
	if err := cmp.Or(CheckQueue(s.queue), CheckConsumerID(s.subscriber.ID)); err != nil {
		return err
	}
	if err := s.resume(ctx); err != nil {
		return err
	}
	for _, lease := range s.Held() {
		s.Resumed = append(s.Resumed, lease.MessageID)
	}
	if err := s.core.committer.Attach(s.queue, receiver{s}); err != nil {
		return err
	}
	select {
	case err := <-s.attached:
		return err
	case <-ctx.Done():
		return ErrUnavailable
	}
}

// resume takes back those of an earlier subscription's leases that nobody else has taken.
func (s *Subscription) resume(ctx context.Context) error {
	leases := make([]LeaseID, len(s.subscriber.Resume))
	for i, lease := range s.subscriber.Resume {
		leases[i] = LeaseID{s.queue, lease.MessageID, lease.Token}
	}
	fields := leaseFields{ConsumerID: s.subscriber.ID, Subscription: s.id}
	refusals, err := s.core.applyToEach(ctx, "adopt", leases, fields)
	for i, refusal := range refusals {
		if refusal == nil {
			s.held.add(leases[i].MessageID, leases[i].Token, nil)
		}
	}
	return err
}

func (s *Subscription) isTarget() bool { return s.subscriber.Target != nil }

// A receiver is a subscription as the committer sees it.
type receiver struct{ *Subscription }

func (s receiver) Demand() (commit.Demand, bool) {
	demand := commit.Demand{
		ConsumerID: s.subscriber.ID, Count: s.subscriber.Room(), Cap: s.subscriber.Cap, Renewed: true,
	}
	if s.isTarget() {
		demand.Revision = s.subscriber.Target.Revision
	}
	s.listing = s.isListingDue()
	if s.listing && s.isTarget() {
		demand.TimeoutMs = cmp.Or(s.subscriber.Target.TimeoutMs, record.Never)
	} else if s.listing {
		// If its gateway dies, the queue stops showing the subscriber after this long.
		demand.ListMs = s.core.cfg.RenewedLease.Milliseconds() * 3 / 2
	}
	return demand, demand.Count > 0 || s.listing
}

func (s receiver) Receive(grant commit.Grant) (stay bool) {
	leases, err := leasesOf(grant, s.queue, s.subscriber.ID)
	s.hold(leases, s.listing && err == nil)
	if len(leases) > 0 {
		s.subscriber.Deliver(leases)
	}

	if !s.receiving {
		s.receiving = true
		s.attached <- err
		return err == nil
	}
	if err != nil && !errors.Is(err, ErrUnavailable) && s.subscriber.Ended != nil {
		s.subscriber.Ended(err)
		return false
	}
	return true
}

// hold starts to renew leases.
func (s *Subscription) hold(leases []Lease, listed bool) {
	for i := range leases {
		s.held.add(leases[i].ID, leases[i].token, nil)
	}
	if !listed {
		return
	}
	s.held.start()
	s.mu.Lock()
	defer s.mu.Unlock()
	s.listedAt = time.Now()
}

func (s *Subscription) isListingDue() bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return !s.closed && time.Since(s.listedAt) >= 2*s.core.renewEvery()
}

// stayListed keeps the subscription's place in the queue's list of consumers.
func (s *Subscription) stayListed() {
	if s.isListingDue() {
		s.Wake()
	}
}

// Stands reports whether work on a lease may begin. A gateway that was frozen wakes with
// leases in hand that may have gone to others, so the store is asked about any that is not fresh.
func (s *Subscription) Stands(ctx context.Context, lease *Lease) bool {
	if time.Since(lease.askedAt) < 2*s.core.renewEvery() {
		return true
	}
	refusals, err := s.core.applyToEach(ctx, "renew", []LeaseID{lease.LeaseID()}, leaseFields{})
	if err != nil || refusals[0] != nil {
		s.held.forget(lease.LeaseID())
		return false
	}
	return true
}

// OnLost has lost called if the subscription finds that another lease now holds the message. That
// ends once the lease is settled or followed. The function must not block or call the subscription.
func (s *Subscription) OnLost(lease LeaseID, lost func()) {
	s.held.watch(lease, func(reason error) {
		if errors.Is(reason, ErrLeaseLost) {
			lost()
		}
	})
}

// Wake asks for leases again, after Room has said 0.
func (s *Subscription) Wake() { s.core.committer.Wake(s.queue) }

// Held lists the leases that the subscription is renewing.
func (s *Subscription) Held() []LeaseID { return s.held.list() }

// Stop ends deliveries. The leases held are still renewed, and can be settled.
func (s *Subscription) Stop() { s.core.committer.Detach(s.queue, receiver{s}) }

// Abandon ends the subscription and leaves its leases to run out, unless another resumes them.
func (s *Subscription) Abandon() {
	s.Stop()
	s.held.stop()
	s.core.following.removePusher(s.held)
	s.mu.Lock()
	defer s.mu.Unlock()
	s.closed = true
}

// Close ends the subscription and gives up its leases at once, with [Release] or [Lose].
// It says how many messages came back.
func (s *Subscription) Close(ctx context.Context, verb Verb) (int, error) {
	s.Abandon()
	if !s.isTarget() {
		s.core.committer.Send(dismissal(s.queue, s.subscriber.ID))
	}
	return s.core.settleEach(ctx, s.queue, s.Held(), Settlement{Verb: verb, subscription: s.id})
}
