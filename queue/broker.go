// Package queue keeps messages and leases them to consumers. It knows nothing of HTTP.
//
// The state machine is in package scripts, and runs inside a store. A [Broker] turns method
// calls into operations of that machine, which package commit carries to the store.
package queue

import (
	"cmp"
	"context"
	"crypto/rand"
	"log/slog"
	"sync"
	"time"

	"sluice/queue/catalog"
	"sluice/queue/encryption"
	"sluice/queue/internal/commit"
	"sluice/queue/internal/read"
	"sluice/queue/internal/record"
	"sluice/queue/internal/wire"
	"sluice/queue/scripts"
)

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
	// EncryptionKey encrypts the secrets that are stored. From then on, the store opens with no other.
	EncryptionKey *encryption.Key
	// AppendResult appends a result as JSON, for the message that `then` asks for. Its data is read as a source's
	// bodies are, which is not this package's business. A broker without it leaves such messages to others.
	AppendResult func(b []byte, result *Result) []byte
	// WithoutSecrets opens an encrypted store without its key, for work that reads and writes no secret.
	WithoutSecrets bool
}

// A Broker is one gateway's way to the queues. It serves calls while [Broker.Run] runs.
type Broker struct {
	Config
	Queues    Queues
	Messages  Messages
	Leases    Leases
	Targets   Targets
	Schedules Schedules
	Backups   Backups
	Limits    Limits
	Results   Results
	Jobs      Jobs
	Catalog   *catalog.Catalog

	core    *core
	pollNow chan struct{}

	mu       sync.Mutex
	watchers []func(queue string)
}

// The parts of a [Broker], by subject.
type (
	// Queues creates, configures, describes and deletes queues.
	Queues struct{ *core }
	// Messages publishes, finds and changes messages.
	Messages struct{ *core }
	// Leases gives messages to consumers, and takes their word on how the work went.
	Leases struct{ *core }
	// Targets keeps the consumers that are pushed to.
	Targets struct{ *core }
	// Schedules keeps what is published at set times.
	Schedules struct{ *core }
	// Backups exports and restores queues.
	Backups struct{ *core }
	// Limits keeps the caps and rates that queues share.
	Limits struct{ *core }
	// Results gives the answers that ended messages, and waits for them.
	Results struct{ *core }
	// Jobs describes the counted sets of messages.
	Jobs struct{ *core }
)

// core is what those parts share: the ways to the store.
type core struct {
	cfg       Config
	store     scripts.Store
	committer *commit.Committer // for changes
	reader    *read.Reader      // for questions
	catalog   *catalog.Catalog
	repairs   repairs
	tasks     *Worklist
	following *following
	waiters   waiters
}

func (c *core) queues() Queues     { return Queues{c} }
func (c *core) messages() Messages { return Messages{c} }
func (c *core) leases() Leases     { return Leases{c} }

// Open checks that the store holds a format that this build knows, and that the key is the store's.
func Open(ctx context.Context, store scripts.Store, cfg Config) (*Broker, error) {
	cfg.Prefix = cmp.Or(cfg.Prefix, "sluice")
	cfg.MaxMessageBytes = cmp.Or(cfg.MaxMessageBytes, DefaultMaxMessageBytes)
	cfg.VisibilityMs = cmp.Or(cfg.VisibilityMs, 30_000)
	cfg.RenewedLease = cmp.Or(cfg.RenewedLease, 10*time.Second)
	cfg.PollEvery = cmp.Or(cfg.PollEvery, 30*time.Second)
	cfg.Logger = cmp.Or(cfg.Logger, slog.New(slog.DiscardHandler))
	var sender, channel string
	if _, shared := store.(scripts.SharedStore); shared {
		sender, channel = rand.Text(), cfg.Prefix+":wake"
	}

	c := &core{cfg: cfg, store: store, reader: read.New(store, cfg.Prefix, cfg.Now), tasks: NewWorklist()}
	c.following = newFollowing(c)
	c.repairs.notBefore = map[string]time.Time{}
	c.catalog = catalog.New(catalog.Config{
		Run: c.runAlone, Prefix: cfg.Prefix, Sender: sender, Channel: channel,
		Key: cfg.EncryptionKey, CheckSecretWrite: c.checkSecretWrite,
	})
	b := &Broker{
		Config: cfg, Catalog: c.catalog, core: c, pollNow: make(chan struct{}, 1),
		Queues: Queues{c}, Messages: Messages{c}, Leases: Leases{c},
		Targets: Targets{c}, Schedules: Schedules{c}, Backups: Backups{c},
		Limits: Limits{c}, Results: Results{c}, Jobs: Jobs{c},
	}
	c.committer = commit.New(commit.Config{
		Store: store, Prefix: cfg.Prefix, Sender: sender, Channel: channel,
		MaxMessageBytes: cfg.MaxMessageBytes, RenewedLease: cfg.RenewedLease, MaxTimer: 2 * cfg.PollEvery,
		Now: cfg.Now, Logger: cfg.Logger, Observe: cfg.Observe,
		Changed: b.tellWatchers, HasTasks: c.tasks.Add, Answered: c.waiters.wake, Repair: c.repairDamage,
		Adopter: c.following.adopter, Offered: c.following.adopt,
	})

	if err := c.establishFormat(ctx); err != nil {
		return nil, err
	}
	return b, nil
}

// Run does the broker's work until ctx ends. Changes asked for after that fail with [ErrUnavailable].
func (b *Broker) Run(ctx context.Context) error {
	var loops sync.WaitGroup
	committing, stopCommitting := context.WithCancel(context.WithoutCancel(ctx))
	loops.Go(func() { b.core.committer.Run(committing) })
	loops.Go(func() { b.poll(ctx) })
	loops.Go(func() { b.core.tasks.Run(ctx, b.core.doTasks) })
	if shared, ok := b.core.store.(scripts.SharedStore); ok {
		loops.Go(func() { shared.Listen(ctx, b.core.committer.Channel, b.hear) })
	}
	<-ctx.Done()
	b.core.following.stop(committing)
	stopCommitting()
	loops.Wait()
	return nil
}

// poll gives every queue a call: at the start, after a reconnection, and now and then.
func (b *Broker) poll(ctx context.Context) {
	for {
		names, err := b.Queues.Names(ctx)
		b.core.committer.WakeAll(names)
		b.core.waiters.wakeAll()
		wait := b.PollEvery
		if err != nil {
			wait = commit.RetryEvery
		}
		select {
		case <-ctx.Done():
			return
		case <-b.pollNow:
		case <-time.After(wait):
		}
	}
}

// hear takes what another gateway has published: a change to a queue, or to the catalog.
func (b *Broker) hear(published string) {
	if published == "" { // the connection is new, and may have missed something
		b.Catalog.ExpireAll()
		signal(b.pollNow)
		return
	}
	var sender, collection string
	var news record.News
	if wire.Unpack(published, &news) == nil {
		// This gateway's own news counts too, since the reply that had it may have been lost.
		if news.Sender == b.core.committer.Sender {
			news.Woken = nil
		}
		b.core.committer.HearNews(news)
	} else if wakeUps, _ := wire.UnpackItems[record.WakeUp](published); len(wakeUps) == 1 {
		if wakeUps[0].Sender != b.core.committer.Sender {
			b.core.committer.Hear(wakeUps[0])
		}
	} else if wire.Unpack(published, &sender, &collection) == nil && sender != b.core.committer.Sender {
		b.Catalog.Collection(collection).Expire()
	}
}

// StoreName says which kind of store the broker has.
func (b *Broker) StoreName() string {
	if b.core.committer.Sender != "" {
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
	for _, name := range b.core.committer.Queues() {
		changed(name)
	}
}

func (b *Broker) tellWatchers(queue string) {
	b.core.waiters.wakeQueue(queue) // it may have been deleted
	b.mu.Lock()
	defer b.mu.Unlock()
	for _, changed := range b.watchers {
		changed(queue)
	}
}

func signal(ch chan struct{}) {
	select {
	case ch <- struct{}{}:
	default:
	}
}
