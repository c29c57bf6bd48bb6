package queue

import (
	"context"
	"errors"
	"slices"
	"time"

	"sluice/queue/internal/commit"
)

// renewEvery leaves a lease room for a short outage.
func (s *Subscription) renewEvery() time.Duration { return s.core.cfg.RenewedLease / 4 }

// planRenewal runs under s.mu. An idle target has no timer, and so costs nothing.
func (s *Subscription) planRenewal(wait time.Duration) {
	if s.renewal == nil && !s.closed && (len(s.held) > 0 || !s.isTarget()) {
		s.renewal = time.AfterFunc(wait, s.renew)
	}
}

func (s *Subscription) isListingDue() bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return !s.isTarget() && !s.closed && time.Since(s.listedAt) >= 2*s.renewEvery()
}

// leaseFields are those of renew and adopt, in scripts/lease/extend.lua.
type leaseFields struct {
	ID                              string
	Token, ConsumerID, Subscription string `wire:"optional"`
	Working                         bool   `wire:"optional"`
}

// renew keeps the subscription's leases alive, and its place in the queue's list of consumers.
// It lets go only of a lease that the store says is over.
func (s *Subscription) renew() {
	s.settleOwed()
	leases := s.Held()
	refusals, err := s.applyToEach(context.Background(), "renew", leases, leaseFields{Working: true})
	for i, refusal := range refusals {
		if isOver(refusal) {
			s.forget(leases[i])
		}
	}

	wait := s.renewEvery()
	if errors.Is(err, ErrNoQueue) {
		for _, lease := range leases {
			s.forget(lease)
		}
	} else if err != nil {
		wait = min(wait, commit.RetryEvery)
	}
	s.planNextRenewal(wait)
	if s.isListingDue() {
		s.Wake()
	}
}

func (s *Subscription) planNextRenewal(wait time.Duration) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.renewal = nil
	s.planRenewal(wait)
}

// adopt takes back those of an earlier subscription's leases that nobody else has taken.
// It runs before the subscription is attached.
func (s *Subscription) adopt(ctx context.Context, leases []LeaseID) error {
	refusals, err := s.applyToEach(ctx, "adopt", leases, leaseFields{ConsumerID: s.subscriber.ID, Subscription: s.id})
	for i, refusal := range refusals {
		if refusal == nil {
			s.held[leases[i].MessageID] = leases[i].Token
		}
	}
	return err
}

// applyToEach runs an operation on each lease. It gives the refusal, or nil, for as many as it reached.
func (s *Subscription) applyToEach(
	ctx context.Context, operation string, leases []LeaseID, fields leaseFields,
) (refusals []error, err error) {
	for some := range slices.Chunk(leases, MaxBatch) {
		request := commit.NewRequest(s.queue)
		for _, lease := range some {
			fields.ID, fields.Token = lease.MessageID, lease.Token
			request.Add(operation, &fields)
		}
		results, err := s.core.do(ctx, request)
		if err != nil {
			return refusals, err
		}
		for i := range results {
			refusals = append(refusals, errorOf(&results[i], s.queue, some[i].MessageID, operation))
		}
	}
	return refusals, nil
}

// Stands reports whether work on a lease may begin. A gateway that was frozen wakes with
// leases in hand that may have gone to others, so the store is asked about any that is not fresh.
func (s *Subscription) Stands(ctx context.Context, lease *Lease) bool {
	if time.Since(lease.askedAt) < 2*s.renewEvery() {
		return true
	}
	refusals, err := s.applyToEach(ctx, "renew", []LeaseID{lease.LeaseID()}, leaseFields{})
	if err != nil || refusals[0] != nil {
		s.forget(lease.LeaseID())
		return false
	}
	return true
}
