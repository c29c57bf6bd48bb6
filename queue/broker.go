// Package queue keeps messages and leases them to consumers. It knows nothing of HTTP.
//
// The state machine is in package scripts and runs inside a [Store]. A [Broker] turns
// method calls into operations of that machine, and sends all that have gathered in
// one round trip.
package queue

import (
	"cmp"
	"context"
	"crypto/rand"
	"fmt"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"
)

// Format is the version of the stored layout that this build reads and writes.
const Format = "1"

// DefaultMaxMessageBytes is the size that Zapier accepts.
const DefaultMaxMessageBytes = 10 << 20

// Config sets up a [Broker]. Every field may be left zero.
type Config struct {
	Prefix          string // of every key in the store
	MaxMessageBytes int
	VisibilityMs    int64 // the visibility timeout that new queues start with
	Logger          *slog.Logger
	Now             func() time.Time // replaces the store's clock
	// RenewedLease is how long the lease of a push or a socket outlives its last renewal.
	RenewedLease time.Duration
	// PollEvery is how often every queue is looked at, since wake-ups are only hints.
	PollEvery time.Duration
	// Observe hears how long each round trip to the store took, and how it went.
	Observe func(took time.Duration, err error)
}

// A Broker is one gateway's way to the queues. It serves calls while [Broker.Run] runs.
type Broker struct {
	Config
	store   Store
	sender  string // names this broker to a shared store; empty on any other
	channel string

	mu       sync.Mutex
	lanes    map[string]*lane
	stirred  []*lane // lanes with something to send, oldest first
	sequence int64   // of the last call
	stopped  bool
	watchers []func(queue string)
	shelves  map[string]*Shelf

	kick    chan struct{} // tells a committer that a lane is stirred
	repoll  chan struct{}
	chores  *Worklist
	failing atomic.Bool
}

// Open checks that the store holds a format that this build knows.
func Open(ctx context.Context, store Store, cfg Config) (*Broker, error) {
	cfg.Prefix = cmp.Or(cfg.Prefix, "sluice")
	cfg.MaxMessageBytes = cmp.Or(cfg.MaxMessageBytes, DefaultMaxMessageBytes)
	cfg.VisibilityMs = cmp.Or(cfg.VisibilityMs, 30_000)
	cfg.RenewedLease = cmp.Or(cfg.RenewedLease, 10*time.Second)
	cfg.PollEvery = cmp.Or(cfg.PollEvery, 30*time.Second)
	cfg.Logger = cmp.Or(cfg.Logger, slog.New(slog.DiscardHandler))
	b := &Broker{
		Config: cfg, store: store,
		lanes: map[string]*lane{}, shelves: map[string]*Shelf{},
		kick: make(chan struct{}, 1), repoll: make(chan struct{}, 1), chores: NewWorklist(),
	}
	if _, shared := store.(SharedStore); shared {
		b.sender, b.channel = rand.Text(), cfg.Prefix+":wake"
	}

	format, err := b.Shelf("about").Establish(ctx, "format", Format)
	if err != nil {
		return nil, fmt.Errorf("read the store's format: %w", err)
	}
	if format != Format {
		return nil, fmt.Errorf("the store has format %s, and this gateway knows only format %s; upgrade the gateway", format, Format)
	}
	return b, nil
}

// Run does the broker's work until ctx ends. Calls made after that fail with [ErrUnavailable].
func (b *Broker) Run(ctx context.Context) error {
	var committers, loops sync.WaitGroup
	committers.Go(func() { b.commit(ctx) })
	loops.Go(func() { b.poll(ctx) })
	loops.Go(func() { b.chores.Run(ctx, b.doChores) })
	if shared, ok := b.store.(SharedStore); ok {
		loops.Go(func() { shared.Listen(ctx, b.channel, b.hear) })
		// With a second round under way, for other queues, the store never waits for the network.
		committers.Go(func() { b.commit(ctx) })
	}
	committers.Wait()
	b.stop()
	loops.Wait()
	return nil
}

// Ready reports why the store would not take a new message now, if it would not.
func (b *Broker) Ready(ctx context.Context) error {
	_, err := b.Shelf("about").call(ctx, "probe", "format", Format, "")
	return err
}

// StoreName says which kind of store the broker has.
func (b *Broker) StoreName() string {
	if b.sender != "" {
		return "redis"
	}
	return "embedded"
}

// Watch calls changed with the name of each queue that the broker comes upon, and again
// when the queue's targets change or it is deleted. The function must not block.
func (b *Broker) Watch(changed func(queue string)) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.watchers = append(b.watchers, changed)
	for name := range b.lanes {
		changed(name)
	}
}

func signal(ch chan struct{}) {
	select {
	case ch <- struct{}{}:
	default:
	}
}
