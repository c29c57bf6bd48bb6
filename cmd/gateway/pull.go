package main

import (
	"cmp"
	"time"

	"sluice/queue"
	"sluice/web/api"
)

// pullFlags are the settings for consumers that pull. The first four are TheMQ's.
type pullFlags struct {
	DefaultVisibilityTimeoutMs int64 `env:"DEFAULT_VISIBILITY_TIMEOUT_MS" default:"30000" help:"For new queues."`

	DefaultPrefetch int `env:"DEFAULT_PREFETCH" default:"100" help:"Most leases that a consumer holds, unless it says."`
	MaxConsumeCount int `env:"MAX_CONSUME_COUNT" default:"100" help:"Most messages from one consume."`

	RateLimitMaxPerMinute uint32 `env:"RATE_LIMIT_MAX_PER_MINUTE" placeholder:"N" help:"Most calls from one address."`

	MaxConsumers int   `env:"MAX_CONSUMERS" default:"5000" help:"Most WebSockets and long polls open at once."`
	SocketPingMs int64 `env:"SOCKET_PING_MS" default:"30000" help:"How often a WebSocket is pinged."`
}

func (f *pullFlags) config() (api.PullConfig, error) {
	cfg := api.PullConfig{
		Prefetch: f.DefaultPrefetch, MaxCount: f.MaxConsumeCount, MaxConsumers: f.MaxConsumers,
		PingEvery: time.Duration(f.SocketPingMs) * time.Millisecond, RequestsPerMinute: int(f.RateLimitMaxPerMinute),
	}
	return cfg, cmp.Or(
		queue.CheckRange("DEFAULT_VISIBILITY_TIMEOUT_MS", f.DefaultVisibilityTimeoutMs, 100, queue.MaxWaitMs),
		queue.CheckRange("DEFAULT_PREFETCH", f.DefaultPrefetch, 1, queue.MaxBatch),
		queue.CheckRange("MAX_CONSUME_COUNT", f.MaxConsumeCount, 1, queue.MaxBatch),
		queue.CheckRange("MAX_CONSUMERS", f.MaxConsumers, 1, 1_000_000),
		queue.CheckRange("SOCKET_PING_MS", f.SocketPingMs, 500, 600_000),
	)
}
