package queue

import (
	"cmp"
	"context"
	"errors"
	"sync/atomic"
	"time"

	"sluice/queue/internal/commit"
)

// A prefetch is remembered for this long after the consumer last named it.
const rememberPrefetchMs = 24 * 3600 * 1000

// A Pull asks once for messages, under leases that expire unless extended.
type Pull struct {
	ConsumerID string
	Count      int
	// Cap bounds the leases held under ConsumerID, unless a cap is remembered for it; 0 is none.
	Cap      int
	Remember bool
	// VisibilityMs is how long the leases last; 0 is the queue's setting.
	VisibilityMs int64
	// Wait is how long to wait if there is nothing to take.
	Wait time.Duration
	// Present, if set, is asked just before each attempt to lease, and must not block.
	// Once it says false, the pull ends with nothing.
	Present func() bool
}

// Pull leases up to p.Count messages. Once ctx has ended, it asks for no more.
func (ls Leases) Pull(ctx context.Context, queue string, p Pull) ([]Lease, error) {
	if err := cmp.Or(
		CheckQueue(queue), CheckConsumerID(p.ConsumerID), CheckRange("count", p.Count, 1, MaxBatch),
		CheckRange("visibilityTimeoutMs", p.VisibilityMs, 0, MaxWaitMs),
	); err != nil {
		return nil, err
	}

	waiter := &puller{
		Pull: p, ctx: ctx, queue: queue, answered: make(chan struct{}, 1), finished: make(chan struct{}, 1),
	}
	if err := ls.committer.Attach(queue, waiter); err != nil {
		return nil, err
	}
	if !waiter.wait() {
		ls.committer.Detach(queue, waiter)
	}
	if len(waiter.leases) > 0 && p.Present != nil && !p.Present() {
		ls.HandBack(waiter.leases) // the caller left while the store was leasing
		return nil, nil
	}
	return waiter.leases, waiter.err
}

// A puller is the consumer that waits for one call of [Leases.Pull].
type puller struct {
	Pull
	ctx   context.Context
	queue string

	answered chan struct{} // the store has been asked, or the caller has left
	finished chan struct{} // the puller has detached itself, and the two fields below are final
	left     atomic.Bool
	leases   []Lease
	err      error
}

func (p *puller) Demand() (commit.Demand, bool) {
	if p.ctx.Err() != nil || (p.Present != nil && !p.Present()) {
		p.left.Store(true)
		signal(p.answered)
		return commit.Demand{}, false
	}
	demand := commit.Demand{ConsumerID: p.ConsumerID, Count: p.Count, Cap: p.Cap, LeaseMs: p.VisibilityMs}
	if p.Remember {
		demand.ListMs = rememberPrefetchMs
	}
	return demand, true
}

func (p *puller) Receive(grant commit.Grant) (stay bool) {
	p.Remember = false
	p.leases, p.err = leasesOf(grant, p.queue, p.ConsumerID)
	stay = len(p.leases) == 0 && p.err == nil && p.Wait > 0
	if stay {
		signal(p.answered)
	} else {
		signal(p.finished)
	}
	return stay
}

// wait reports whether the puller has finished by itself. However short the wait, the store is asked once.
func (p *puller) wait() (finished bool) {
	deadline := time.Now().Add(p.Wait)
	var timeout <-chan time.Time
	for !p.left.Load() {
		select {
		case <-p.finished:
			return true
		case <-p.answered:
			timeout = time.After(time.Until(deadline))
		case <-timeout:
			return false
		case <-p.ctx.Done():
			return false
		}
	}
	return false
}

// HandBack releases leases of one queue that never reached their holder. Should the
// store be unavailable, they run out by themselves.
func (ls Leases) HandBack(leases []Lease) {
	ids := make([]LeaseID, len(leases))
	for i := range leases {
		ids[i] = leases[i].LeaseID()
	}
	if len(ids) > 0 {
		_, _ = ls.settleEach(context.Background(), ids[0].Queue, ids, Settlement{Verb: Withhold})
	}
}

func dismissal(queue, consumerID string) *commit.Request {
	return commit.NewRequest(queue).Add("dismiss", struct{ ConsumerID string }{consumerID})
}

// Cancel hands back every lease of a consumer and forgets its prefetch. It says how
// many messages came back.
func (ls Leases) Cancel(ctx context.Context, queue, consumerID string) (int, error) {
	if err := cmp.Or(CheckQueue(queue), CheckConsumerID(consumerID)); err != nil {
		return 0, err
	}
	dismissed, err := ls.doOne(ctx, dismissal(queue, consumerID), consumerID)
	if errors.Is(err, ErrNoQueue) {
		return 0, nil
	} else if err != nil {
		return 0, err
	}

	var leases []LeaseID
	search := ls.newSearch(queue, Filter{}, []section{unackedSection})
	for len(leases) < dismissed.Held && !search.finished() {
		messages, err := search.step(ctx, scanStep)
		if err != nil {
			return 0, err
		}
		for _, m := range messages {
			if m.ConsumerID == consumerID {
				leases = append(leases, Lease{Message: m.Message}.LeaseID())
			}
		}
	}
	return ls.settleEach(ctx, queue, leases, Settlement{Verb: Release})
}
