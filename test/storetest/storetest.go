// Package storetest gives tests a running broker on each store.
//
// A package that uses it needs redistest.Main in its TestMain.
package storetest

import (
	"context"
	"errors"
	"os"
	"testing"

	"sluice/queue"
	"sluice/queue/embedded"
	"sluice/queue/redis"
	"sluice/queue/scripts"
	"sluice/test/redistest"
	"sluice/test/rig"
	"sluice/webhooks"
)

// A Store is an empty store that lasts as long as its test.
type Store struct {
	scripts.Store
	Prefix string
}

// Embedded gives a new embedded store.
func Embedded(t testing.TB) Store {
	t.Helper()
	store, err := embedded.Open(t.TempDir())
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = store.Close() })
	return Store{Store: store}
}

// Redis gives a new prefix on the Redis that this process's tests share.
// With TEST_REDIS_CLUSTER set, that is a Cluster of three masters.
func Redis(t testing.TB) Store {
	t.Helper()
	if os.Getenv("TEST_REDIS_CLUSTER") != "" {
		return RedisWith(t, redis.Config{URL: redistest.ClusterURL(t)})
	}
	return RedisWith(t, redis.Config{URL: redistest.URL(t), AllowLoss: true})
}

// RedisWith gives a new prefix on a particular Redis.
func RedisWith(t testing.TB, cfg redis.Config) Store {
	t.Helper()
	store, err := redis.Open(t.Context(), cfg)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = store.Close() })
	return Store{Store: store, Prefix: redistest.Prefix(t)}
}

// InOneSlot gives the prefix a hash tag, which limits need on a Cluster.
func (s Store) InOneSlot() Store {
	if s.Prefix != "" {
		s.Prefix = "{" + s.Prefix + "}"
	}
	return s
}

// Each runs a test on both stores, in parallel with other tests.
func Each(t *testing.T, test func(t *testing.T, store Store)) {
	t.Parallel()
	for name, open := range map[string]func(testing.TB) Store{"embedded": Embedded, "redis": Redis} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			test(t, open(t))
		})
	}
}

// Broker runs a broker on the store until the test ends. On Redis, each call is another gateway.
func (s Store) Broker(t testing.TB, cfg queue.Config) *queue.Broker {
	t.Helper()
	cfg.Prefix, cfg.AppendResult = s.Prefix, webhooks.AppendResult
	var broker *queue.Broker
	// Opening writes, and a replica on a busy machine may be late to confirm that.
	if err := DespiteStalls(t, func() (err error) {
		broker, err = queue.Open(t.Context(), s.Store, cfg)
		return err
	}); err != nil {
		t.Fatal(err)
	}
	Background(t, broker.Run)
	return broker
}

// DespiteStalls repeats a call for as long as the store is unavailable, and gives its first real answer.
func DespiteStalls(t testing.TB, call func() error) error {
	t.Helper()
	var err error
	rig.Await(t, "the store to answer", func() (any, bool) {
		err = call()
		return err, !errors.Is(err, queue.ErrUnavailable)
	})
	return err
}

// Background runs a loop until the test ends, or until stop is called.
func Background(t testing.TB, run func(context.Context) error) (stop func()) {
	ctx, cancel := context.WithCancel(context.Background())
	done := make(chan struct{})
	go func() {
		defer close(done)
		if err := run(ctx); err != nil {
			t.Error(err)
		}
	}()
	stop = func() {
		cancel()
		<-done
	}
	t.Cleanup(stop)
	return stop
}
