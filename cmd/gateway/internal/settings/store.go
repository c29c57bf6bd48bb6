package settings

import (
	"context"
	"errors"
	"io"
	"log/slog"

	"sluice/queue"
	"sluice/queue/embedded"
	"sluice/queue/redis"
	"sluice/queue/scripts"
)

// StoreFlags say where the messages are.
type StoreFlags struct {
	DataDir          string `env:"DATA_DIR" default:"./sluice-data" help:"Directory of the embedded store."`
	RedisURL         string `env:"REDIS_URL" placeholder:"URL" help:"Use this Redis or Valkey instead."`
	RedisKeyPrefix   string `env:"REDIS_KEY_PREFIX" default:"sluice" help:"Start of every Redis key."`
	RedisAllowLoss   bool   `env:"REDIS_ALLOW_LOSS" help:"Start even on a Redis that has no append-only file."`
	RedisMinReplicas *uint8 `env:"REDIS_MIN_REPLICAS" placeholder:"N" help:"Replicas that must confirm each write."`
}

// A Store is an open store of either kind.
type Store interface {
	scripts.Store
	io.Closer
}

func (f *StoreFlags) openRedis(ctx context.Context) (*redis.Store, error) {
	cfg := redis.Config{URL: f.RedisURL, AllowLoss: f.RedisAllowLoss}
	if f.RedisMinReplicas != nil {
		cfg.MinReplicas = new(int(*f.RedisMinReplicas))
	}
	return redis.Open(ctx, cfg)
}

func (f *StoreFlags) openShared(ctx context.Context, logger *slog.Logger) (Store, error) {
	s, err := f.openRedis(ctx)
	if err != nil {
		return nil, err
	}
	if err := s.CheckChannel(ctx, f.RedisKeyPrefix+":wake"); err != nil {
		return nil, errors.Join(err, s.Close())
	}
	logger.Info("connected to Redis", "minReplicas", s.MinReplicas())
	return s, nil
}

// OpenStore gives the store, and a broker over it that is not yet running.
func (f *StoreFlags) OpenStore(ctx context.Context, cfg queue.Config) (s Store, broker *queue.Broker, err error) {
	if f.RedisURL == "" {
		s, err = embedded.Open(f.DataDir)
	} else {
		cfg.Prefix = f.RedisKeyPrefix
		s, err = f.openShared(ctx, cfg.Logger)
	}
	if err != nil {
		return nil, nil, err
	}
	if broker, err = queue.Open(ctx, s, cfg); err != nil {
		_ = s.Close() // the first error is the one to act on
		return nil, nil, err
	}
	return s, broker, nil
}
