package catalog

import (
	"context"
	"fmt"
	"strings"
	"sync"
	"time"
)

// cacheFor bounds how stale a cache can be when a wake-up is missed.
const cacheFor = 2 * time.Second

// A Cache keeps a collection's documents in decoded form, for paths that read one on every request.
type Cache[T any] struct {
	collection *Collection
	decode     func(document string) (T, error)
	entries    sync.Map // name to *cached[T]
}

type cached[T any] struct {
	value    T
	document string
	version  int64
	readAt   time.Time
}

// NewCache gives an empty cache over a collection.
func NewCache[T any](collection *Collection, decode func(document string) (T, error)) *Cache[T] {
	return &Cache[T]{collection: collection, decode: decode}
}

// Get gives a decoded document. Absence is never cached, so a new one is seen at once.
func (c *Cache[T]) Get(ctx context.Context, name string) (value T, found bool, err error) {
	old := &cached[T]{}
	if entry, ok := c.entries.Load(name); ok {
		old, _ = entry.(*cached[T])
	}
	version := c.collection.version.Load()
	if old.version == version && time.Since(old.readAt) < cacheFor {
		return old.value, true, nil
	}

	fresh := &cached[T]{value: old.value, version: version, readAt: time.Now()}
	if fresh.document, err = c.collection.Get(ctx, name); err != nil {
		return value, false, err
	}
	if fresh.document == "" {
		c.entries.Delete(name)
		return value, false, nil
	}
	if fresh.document != old.document {
		if fresh.value, err = c.decode(fresh.document); err != nil {
			return value, false, fmt.Errorf("read %q from the stored %s: %w", name, c.collection.name, err)
		}
	}
	c.entries.Store(strings.Clone(name), fresh)
	return fresh.value, true, nil
}
