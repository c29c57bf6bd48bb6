package queue

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"sync"

	"sluice/queue/internal/commit"
)

// Settle is [Leases.Settle], after which the lease is no longer renewed.
func (s *Subscription) Settle(ctx context.Context, lease LeaseID, how Settlement) (Receipt, error) {
	receipt, err := s.core.leases().Settle(ctx, lease, how)
	s.settled(lease, err)
	return receipt, err
}

// settled forgets a lease, unless the error leaves it standing.
func (s *Subscription) settled(lease LeaseID, err error) {
	if err == nil || isOver(err) {
		s.held.forget(lease)
	}
}

// isOver reports whether an error says that a lease has ended.
func isOver(err error) bool {
	return errors.Is(err, ErrNoMessage) || errors.Is(err, ErrNotLeased) || errors.Is(err, ErrLeaseLost)
}

// A Settling is a settlement of the subscription's latest lease on a message.
type Settling struct {
	MessageID string
	Token     string // if set, it names the lease in place of the latest
	How       Settlement
}

// notHeld is the token of no lease, so that the store refuses it and says why.
const notHeld = "-"

// SettleAll applies up to [MaxBatch] settlements in order, in one call to the store. It
// never touches a lease that the subscription does not hold.
func (s *Subscription) SettleAll(ctx context.Context, settlings []Settling) []Outcome {
	queue := s.queue
	leases := make([]LeaseID, len(settlings))
	for i, settling := range settlings {
		token := cmp.Or(settling.Token, s.held.tokenOf(settling.MessageID), notHeld)
		leases[i] = LeaseID{queue, settling.MessageID, token}
	}

	results, retryInMs := make([]Outcome, len(settlings)), make([]int64, len(settlings))
	var reads sync.WaitGroup
	for i := range settlings {
		how := &settlings[i].How
		if how.mayFail() { // each reads its message, and they share a round
			reads.Go(func() { retryInMs[i], results[i].Err = s.core.prepare(ctx, leases[i], *how) })
		} else {
			retryInMs[i], results[i].Err = s.core.prepare(ctx, leases[i], *how)
		}
	}
	reads.Wait()

	request := commit.NewRequest(queue)
	for i, settling := range settlings {
		if results[i].Err == nil {
			settling.How.addTo(request, leases[i], retryInMs[i])
		}
	}
	stored, err := s.core.do(ctx, request)
	for i, settling := range settlings {
		result := &results[i]
		result.Err = cmp.Or(result.Err, err)
		if result.Err == nil {
			result.Receipt = receiptOf(&stored[0], settling.MessageID)
			result.Err = errorOf(&stored[0], queue, settling.MessageID, settling.How.Verb.public())
			stored = stored[1:]
		}
		s.settled(leases[i], result.Err)
		if errors.Is(result.Err, ErrUnavailable) {
			s.owe(leases[i], settling.How)
		}
	}
	return results
}

// owe keeps a settle for the next renewal. TheMQ's n8n trigger never repeats one, and
// the lease would hold its slot for as long as the socket lasts.
func (s *Subscription) owe(lease LeaseID, how Settlement) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if lease.Token != notHeld && (how.Verb == Ack || how.Verb == Bounce) {
		s.owed[lease] = how
	}
}

func (s *Subscription) settleOwed() {
	s.mu.Lock()
	owed := maps.Clone(s.owed)
	clear(s.owed)
	s.mu.Unlock()

	var settles sync.WaitGroup
	for lease, how := range owed {
		settles.Go(func() {
			if _, err := s.Settle(context.Background(), lease, how); errors.Is(err, ErrUnavailable) {
				s.owe(lease, how)
			}
		})
	}
	settles.Wait()
}
