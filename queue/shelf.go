package queue

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"sluice/queue/scripts"
)

// A Shelf holds small named documents that belong to no queue and that all gateways
// share. A document is never empty: "" stands for none.
type Shelf struct {
	broker  *Broker
	name    string
	version atomic.Int64 // moves whenever a document may have changed
}

// Shelf gives the shelf of that name.
func (b *Broker) Shelf(name string) *Shelf {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.shelves[name] == nil {
		b.shelves[name] = &Shelf{broker: b, name: name}
	}
	return b.shelves[name]
}

func (s *Shelf) expire() { s.version.Add(1) }

func (b *Broker) expireShelves() {
	b.mu.Lock()
	defer b.mu.Unlock()
	for _, shelf := range b.shelves {
		shelf.expire()
	}
}

func (s *Shelf) call(ctx context.Context, verb, name, value, expected string) ([]string, error) {
	b := s.broker
	calls := []scripts.Call{{
		Script: scripts.Catalog,
		Keys:   []string{b.Prefix + ":" + s.name},
		Args:   []string{verb, b.channel, string(pack(nil, b.sender, s.name)), name, value, expected},

		ReadOnly: verb != "set" && verb != "swap",
	}}
	b.store.Run(ctx, calls)
	if verb == "set" || verb == "swap" {
		s.expire()
	}
	switch err := calls[0].Err; {
	case err == nil:
		return calls[0].Reply, nil
	case strings.Contains(err.Error(), "OOM "): // Redis 6 buries the code inside its message
		return nil, &Error{Kind: ErrStoreFull}
	default:
		return nil, fmt.Errorf("%w: %w", ErrUnavailable, err)
	}
}

func (s *Shelf) previous(ctx context.Context, verb, name, value, expected string) (string, error) {
	reply, err := s.call(ctx, verb, name, value, expected)
	if err != nil {
		return "", err
	}
	return reply[0], nil
}

// Get gives one document.
func (s *Shelf) Get(ctx context.Context, name string) (string, error) {
	return s.previous(ctx, "get", name, "", "")
}

// All gives every document by name.
func (s *Shelf) All(ctx context.Context) (map[string]string, error) {
	reply, err := s.call(ctx, "all", "", "", "")
	all := make(map[string]string, len(reply)/2)
	for i := 0; i < len(reply); i += 2 {
		all[reply[i]] = reply[i+1]
	}
	return all, err
}

// Set stores a document and gives the one that it replaced.
func (s *Shelf) Set(ctx context.Context, name, document string) (old string, err error) {
	return s.previous(ctx, "set", name, document, "")
}

// Delete removes a document and gives it.
func (s *Shelf) Delete(ctx context.Context, name string) (old string, err error) {
	return s.Set(ctx, name, "")
}

// Swap stores a document only over the expected one, and reports whether it is now there.
func (s *Shelf) Swap(ctx context.Context, name, expected, document string) (bool, error) {
	old, err := s.previous(ctx, "swap", name, document, expected)
	return err == nil && (old == expected || old == document), err
}

// Establish stores a document unless there is one, and gives the one that stands. It is
// for a gateway's start, which can afford to wait for a slow store or a late replica.
func (s *Shelf) Establish(ctx context.Context, name, document string) (old string, err error) {
	for range 5 {
		if old, err = s.previous(ctx, "swap", name, document, ""); !errors.Is(err, ErrUnavailable) {
			break
		}
	}
	if old == "" {
		return document, err
	}
	return old, err
}

// cacheFor bounds how stale a cache can be when a wake-up is missed.
const cacheFor = 2 * time.Second

// A Cache keeps a shelf's documents in decoded form, for paths that read one on every request.
type Cache[T any] struct {
	shelf   *Shelf
	decode  func(document string) (T, error)
	entries sync.Map // name to *cached[T]
}

type cached[T any] struct {
	value    T
	document string
	version  int64
	readAt   time.Time
}

// NewCache gives an empty cache over a shelf.
func NewCache[T any](shelf *Shelf, decode func(document string) (T, error)) *Cache[T] {
	return &Cache[T]{shelf: shelf, decode: decode}
}

// Get gives a decoded document. Absence is never cached, so a new one is seen at once.
func (c *Cache[T]) Get(ctx context.Context, name string) (value T, found bool, err error) {
	old := &cached[T]{}
	if entry, ok := c.entries.Load(name); ok {
		old, _ = entry.(*cached[T])
	}
	version := c.shelf.version.Load()
	if old.version == version && time.Since(old.readAt) < cacheFor {
		return old.value, true, nil
	}

	fresh := &cached[T]{value: old.value, version: version, readAt: time.Now()}
	if fresh.document, err = c.shelf.Get(ctx, name); err != nil {
		return value, false, err
	}
	if fresh.document == "" {
		c.entries.Delete(name)
		return value, false, nil
	}
	if fresh.document != old.document {
		if fresh.value, err = c.decode(fresh.document); err != nil {
			return value, false, fmt.Errorf("read %q from the %s shelf: %w", name, c.shelf.name, err)
		}
	}
	c.entries.Store(strings.Clone(name), fresh)
	return fresh.value, true, nil
}
