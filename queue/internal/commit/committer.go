// Package commit carries operations to the store, and leases back to their consumers.
//
// A caller's operations on one queue are a [Request]. The requests that wait for a queue go to the
// store as one call, and the calls of many queues go together as a round. This is group commit
// without timers: while one round is at the store, the next one gathers.
package commit

import (
	"context"
	"errors"
	"log/slog"
	"maps"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"sluice/queue/scripts"
)

// Reasons for which a request or a consumer is refused.
var (
	ErrBusy      = errors.New("too many publishes are waiting")
	ErrNoQueue   = errors.New("there is no such queue")
	ErrNameTaken = errors.New("the consumer is not the target of that name")
)

// Config sets up a [Committer].
type Config struct {
	Store           scripts.Store
	Prefix          string // of every key
	Sender          string // names this gateway to a shared store; empty on any other
	Channel         string // for wake-ups
	MaxMessageBytes int
	RenewedLease    time.Duration
	Now             func() time.Time // if set, it replaces the store's clock
	// MaxTimer is the longest wait that is worth a timer. Longer ones are left to [Committer.WakeAll].
	MaxTimer time.Duration
	Logger   *slog.Logger

	// Observe, if set, hears how long each round took, and how it went.
	Observe func(took time.Duration, err error)
	// Changed hears of a queue that is new to the committer, has other targets, or is gone.
	Changed func(queue string)
	// HasTasks hears of a queue in which a schedule is due or an event waits.
	HasTasks func(queue string)
	// Answered hears of messages that have a new result or answer.
	Answered func(queue string, ids []string)
	// Adopter gives a name for this gateway while it adopts followed leases, and otherwise "".
	Adopter func() string
	// Offered hears of the followed leases that a sweep has offered to this gateway.
	Offered func(queue string, offers []Offer)
	// Repair mends a queue whose stored data made a call fail. Unlike the others, it may block.
	Repair func(ctx context.Context, queue, damage string) error
}

// A Committer sends requests while [Committer.Run] runs.
type Committer struct {
	Config

	mu         sync.Mutex
	queues     map[string]*queueState
	dirty      []*queueState // those that need a call, oldest first
	publishing []*queueState // those with publishes waiting, oldest first
	waiting    load          // of all publishes
	sequence   int64         // of the last call
	stopped    bool

	hasWork chan struct{}
	repairs sync.WaitGroup
	failing atomic.Bool
}

// New gives a committer that is not yet running.
func New(cfg Config) *Committer {
	return &Committer{Config: cfg, queues: map[string]*queueState{}, hasWork: make(chan struct{}, 1)}
}

// Run makes rounds until ctx ends. It then fails all that waits, and all that comes later.
func (c *Committer) Run(ctx context.Context) {
	var loops sync.WaitGroup
	loops.Go(func() { c.loop(ctx) })
	if c.Sender != "" {
		// With a second round under way, for other queues, the store never waits for the network.
		loops.Go(func() { c.loop(ctx) })
	}
	loops.Wait()
	c.repairs.Wait()
	c.stop()
}

func (c *Committer) loop(ctx context.Context) {
	var round []*call
	for ctx.Err() == nil {
		round = c.nextRound(round)
		if len(round) > 0 {
			c.send(ctx, round)
			continue
		}
		select {
		case <-ctx.Done():
		case <-c.hasWork:
		}
	}
}

// send makes a round's calls, and hands out their replies.
func (c *Committer) send(ctx context.Context, round []*call) {
	scriptCalls := make([]scripts.Call, len(round))
	for i, call := range round {
		scriptCalls[i] = c.encode(call)
	}
	began := time.Now()
	c.Store.Run(ctx, scriptCalls)
	took := time.Since(began)

	var failure error
	for i, call := range round {
		if err := c.conclude(ctx, call, &scriptCalls[i]); err != nil {
			c.planRetry(call)
			c.refuse(call, err)
			failure = err
		}
		close(call.done)
	}
	if c.Observe != nil {
		c.Observe(took, failure)
	}
	if ctx.Err() == nil {
		c.logHealth(failure)
	}
}

// logHealth writes one line when the store begins to fail, and one when it is back.
func (c *Committer) logHealth(failure error) {
	failing := failure != nil
	wasFailing := c.failing.Swap(failing)
	switch {
	case failing && !wasFailing:
		c.Logger.Error("the store is failing", "error", failure)
	case wasFailing && !failing:
		c.Logger.Info("the store is back")
	}
}

func (c *Committer) signal() {
	select {
	case c.hasWork <- struct{}{}:
	default:
	}
}

func (c *Committer) stop() {
	for _, q := range c.stopTimers() {
		c.failWaiting(q, scripts.ErrUnavailable)
	}
}

// stopTimers also makes the committer refuse whatever comes later. It gives all its queues.
func (c *Committer) stopTimers() []*queueState {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.stopped = true
	for _, q := range c.queues {
		if q.timer != nil {
			q.timer.Stop()
		}
	}
	return slices.Collect(maps.Values(c.queues))
}
