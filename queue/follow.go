package queue

import (
	"cmp"
	"context"
	"strings"
	"sync"

	"sluice/queue/internal/commit"
)

// Run is what is known of the work that a lease began.
type Run struct {
	State string // only package dispatch reads it
	// ExecutionURL is where the run can be seen. Setting it also tells the target's health that the push arrived.
	ExecutionURL string
}

// maxRunState bounds what a sweep's reply carries for each lease.
const maxRunState = 4096

// A Followed is a lease whose run this gateway watches. The broker renews it. It has no deadline, and
// if the renewals stop, another gateway adopts it. Update must not be called by two goroutines at once.
type Followed struct {
	LeaseID
	ConsumerID string
	Run        Run // as last stored

	renewer *renewer
	ended   chan struct{}
	endOnce sync.Once
}

// Follow stores a run with a live lease, of a target or of any other consumer. A target's subscription
// then no longer holds the lease. If the gateway follows it already, the earlier [Followed] ends.
func (ls Leases) Follow(ctx context.Context, lease LeaseID, run Run) (*Followed, error) {
	result, err := ls.storeRun(ctx, "follow", lease, run)
	if err != nil {
		return nil, err
	}
	lease.Token = result.Token
	return ls.following.follow(lease, result.ConsumerID, run), nil
}

// Adopt has take called with each followed lease that no gateway renews any longer, which this one then
// follows. The function must not block. With nil, the gateway adopts no more.
func (ls Leases) Adopt(take func(*Followed)) { ls.following.setTaker(take) }

// runFields are those of follow and updateRun, in scripts/lease/follow.lua.
type runFields struct {
	ID                         string
	Token, State, ExecutionURL string `wire:"optional"`
}

func (c *core) storeRun(ctx context.Context, operation string, lease LeaseID, run Run) (commit.Result, error) {
	err := cmp.Or(
		checkLength("state", run.State, maxRunState), checkLength("executionUrl", run.ExecutionURL, maxExcerpt),
	)
	if err != nil {
		return commit.Result{}, err
	}
	fields := runFields{
		ID: lease.MessageID, Token: lease.Token, State: run.State, ExecutionURL: Excerpt(run.ExecutionURL),
	}
	return c.doOnMessage(ctx, commit.NewRequest(lease.Queue).Add(operation, fields), lease.MessageID, "follow")
}

func checkLength(field, text string, most int) error {
	if len(text) > most {
		return Invalid(field, "A run's %s can have at most %d bytes.", field, most)
	}
	return nil
}

// newFollowed copies its strings, which would otherwise keep a whole reply in memory for as long as the run lasts.
func newFollowed(lease LeaseID, consumerID string, run Run) *Followed {
	return &Followed{
		LeaseID:    LeaseID{lease.Queue, strings.Clone(lease.MessageID), strings.Clone(lease.Token)},
		ConsumerID: strings.Clone(consumerID),
		Run:        Run{State: strings.Clone(run.State), ExecutionURL: strings.Clone(run.ExecutionURL)},
		ended:      make(chan struct{}),
	}
}

// Update replaces the stored run.
func (f *Followed) Update(ctx context.Context, run Run) error {
	_, err := f.renewer.core.storeRun(ctx, "updateRun", f.LeaseID, run)
	if err == nil {
		f.Run = run
	} else if isOver(err) {
		f.renewer.end(f.LeaseID, err)
	}
	return err
}

// Answered keeps the answer to the run's push, which is the result unless the settlement brings another.
func (f *Followed) Answered(ctx context.Context, answer *Answer) error {
	_, err := f.renewer.core.leases().Settle(ctx, f.LeaseID, Settlement{Verb: Answered, Answer: answer})
	return err
}

// Settle is [Leases.Settle] with any verb, after which the lease is no longer followed or renewed.
// After [ErrUnavailable] it still is, and the call can be repeated.
func (f *Followed) Settle(ctx context.Context, how Settlement) error {
	how.follower = true
	_, err := f.renewer.core.leases().Settle(ctx, f.LeaseID, how)
	if err == nil || isOver(err) {
		f.renewer.end(f.LeaseID, err)
	}
	return err
}

// Leave stops renewing the lease, and offers it to other gateways at once. It does not wait for the store.
func (f *Followed) Leave() {
	select {
	case <-f.ended:
	default:
		f.renewer.end(f.LeaseID, nil)
		f.renewer.core.following.leave(f.LeaseID)
	}
}

// Ended is closed when the gateway no longer follows the lease: it has settled it or left it, or a
// renewal has found that it is over.
func (f *Followed) Ended() <-chan struct{} { return f.ended }

func (f *Followed) end(error) { f.endOnce.Do(func() { close(f.ended) }) }
