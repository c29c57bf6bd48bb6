package importer

import (
	"context"
	"errors"
	"log/slog"
	"maps"
	"slices"
	"sync"
	"time"
)

// PollEvery is how long a message can wait that nobody announced: one whose sender lacks
// the realtime option, or whose delay has ended.
const PollEvery = time.Second

// ErrDenied, from a [Destination], ends a follower: no retry would help.
var ErrDenied = errors.New("the gateway refused the import")

// A Follower drains a live RSMQ. It takes a message once that is due, as a consumer
// does, so until then its sender can still delete it or change its time.
type Follower struct {
	From    RSMQ
	To      Destination
	Only    []string
	Refused func(queue, id, reason string)
	Logger  *slog.Logger
	// Poll delivers the moments at which to look at every queue.
	Poll <-chan time.Time

	moves   map[string]*move
	failing map[string]bool // by queue; "" is the list of queues
	resting map[string]bool // failed since the last poll, so that announcements do not hurry a retry

	mu    sync.Mutex
	dirty map[string]bool // the queues that may have something to move
	wake  chan struct{}
}

// Run follows until ctx ends, through outages on either side. It fails only if the source
// cannot be read at the start, or with [ErrDenied].
func (f *Follower) Run(ctx context.Context) error {
	f.moves, f.failing, f.resting = map[string]*move{}, map[string]bool{}, map[string]bool{}
	f.dirty, f.wake = map[string]bool{}, make(chan struct{}, 1)
	var listener sync.WaitGroup
	defer listener.Wait()
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	listener.Go(func() { f.From.listen(ctx, f.markDirty) })

	im := &Import{From: f.From, To: f.To, Only: f.Only, Refused: f.Refused}
	if err := f.markAllDirty(ctx); err != nil {
		return err
	}
	for {
		select {
		case <-ctx.Done():
			return nil
		case <-f.Poll:
			clear(f.resting)
			f.note(ctx, "", f.markAllDirty(ctx))
		case <-f.wake:
			if err := f.round(ctx, im); err != nil {
				return err
			}
		}
	}
}

func (f *Follower) markDirty(name string) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.dirty[name] = true
	select {
	case f.wake <- struct{}{}:
	default:
	}
}

func (f *Follower) markAllDirty(ctx context.Context) error {
	names, err := f.From.names(ctx)
	for _, name := range names {
		f.markDirty(name)
	}
	return err
}

// round moves one batch of each dirty queue, so a deep one holds up no other.
func (f *Follower) round(ctx context.Context, im *Import) error {
	f.mu.Lock()
	names := slices.Sorted(maps.Keys(f.dirty))
	clear(f.dirty)
	f.mu.Unlock()

	for _, name := range names {
		if im.skips(name) || f.resting[name] {
			continue
		}
		more, err := f.step(ctx, im, name)
		if errors.Is(err, ErrDenied) {
			return err
		}
		f.note(ctx, name, err)
		if more && err == nil {
			f.markDirty(name)
		}
	}
	return nil
}

func (f *Follower) step(ctx context.Context, im *Import, name string) (more bool, err error) {
	m := f.moves[name]
	if m == nil {
		if m, err = im.begin(ctx, name, reading{claim: true, dueOnly: true}); err != nil {
			return false, err
		}
		f.moves[name] = m
		f.Logger.Info("following", "queue", name, "created", m.Created)
	}
	return m.step(ctx)
}

// note logs when an outage begins and when it ends.
func (f *Follower) note(ctx context.Context, name string, err error) {
	failing := err != nil
	switch {
	case ctx.Err() != nil, failing == f.failing[name]:
	case failing:
		f.Logger.Warn("messages wait at the source; retrying", "queue", name, "error", err)
	default:
		f.Logger.Info("moving again", "queue", name)
	}
	f.failing[name], f.resting[name] = failing, failing
}
