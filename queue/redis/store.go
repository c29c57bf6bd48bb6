// Package redis runs the queue's scripts on Redis or Valkey: standalone, Sentinel or Cluster.
package redis

import (
	"context"
	"errors"
	"fmt"
	"net"
	"sync"
	"sync/atomic"
	"time"

	"github.com/redis/go-redis/v9"
)

// Config says which Redis to use, and how.
type Config struct {
	// URL is redis:// or rediss://, perhaps with +sentinel or +cluster after the scheme.
	URL string
	// AllowLoss accepts a Redis that has no append-only file.
	AllowLoss bool
	// MinReplicas is how many replicas must have a call's writes before it succeeds.
	// Nil is 1 if every master has a replica now, and else 0.
	MinReplicas *int
	// Dial, if set, opens the connections.
	Dial func(ctx context.Context, network, address string) (net.Conn, error)
}

// A Store is a connection to Redis. It implements scripts.SharedStore.
type Store struct {
	client      redis.UniversalClient
	dialer      *dialer
	masters     masters
	minReplicas int
	wrapped     sync.Map // *scripts.Script to *wrappedScript
	// sharded is set once it is known that the keys of one command must share a slot.
	sharded  atomic.Bool
	gaveUpAt atomic.Pointer[time.Time]
}

// masters says where calls go.
type masters interface {
	// of gives the master of a key. An address, if not empty, is where a redirection points.
	of(ctx context.Context, key, address string) (*redis.Client, error)
	each(ctx context.Context, visit func(context.Context, *redis.Client) error) error
	// refresh hears that a key may have a new master.
	refresh(ctx context.Context)
	// avoid hears that a master keeps its callers waiting, until it passes the probe.
	avoid(master *redis.Client, cause error, probe func(context.Context) error)
	Close() error
}

// A loneMaster is a standalone server, or the one that Sentinel names at each dial.
type loneMaster struct{ *redis.Client }

func (m loneMaster) of(context.Context, string, string) (*redis.Client, error) { return m.Client, nil }

func (m loneMaster) each(ctx context.Context, visit func(context.Context, *redis.Client) error) error {
	return visit(ctx, m.Client)
}

func (loneMaster) refresh(context.Context) {}

func (loneMaster) avoid(*redis.Client, error, func(context.Context) error) {}

// Open connects, and checks that the server will keep what it accepts.
func Open(ctx context.Context, cfg Config) (_ *Store, err error) {
	s := &Store{dialer: &dialer{open: cfg.Dial}}
	if s.client, err = connect(cfg.URL, s.dialer, noRetries); err != nil {
		return nil, err
	}
	switch client := s.client.(type) {
	case *redis.ClusterClient:
		s.masters = newCluster(client, s.dialer)
		s.sharded.Store(true)
	case *redis.Client:
		s.masters = loneMaster{client}
	}
	if s.minReplicas, err = s.checkDespiteFailover(ctx, cfg); err != nil {
		return nil, errors.Join(err, s.Close())
	}
	return s, nil
}

// MinReplicas is how many replicas each call waits for.
func (s *Store) MinReplicas() int { return s.minReplicas }

// Establish stores a value under a plain key unless it has one, and gives the one that stands.
func (s *Store) Establish(ctx context.Context, key, value string) (string, error) {
	var stored string
	err := despiteStalls(func() (err error) {
		if stored, err = s.client.Get(ctx, key).Result(); errors.Is(err, redis.Nil) {
			if err = s.client.SetNX(ctx, key, value, 0).Err(); err == nil {
				stored, err = s.client.Get(ctx, key).Result()
			}
		}
		return err
	})
	if err != nil {
		return "", fmt.Errorf("read %s from Redis: %w", key, err)
	}
	return stored, nil
}

// Close closes the connections.
func (s *Store) Close() error { return s.masters.Close() }
