package redis

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"strings"
	"sync/atomic"
	"time"

	"github.com/redis/go-redis/v9"
)

// News of a failover takes seconds to reach every node of a Cluster. A start waits this long for it.
const failoverPatience, recheckEvery = 20 * time.Second, 250 * time.Millisecond

var (
	errUnreachable  = errors.New("reach Redis")
	errFormerMaster = errors.New("a node that the Cluster names as a master is a replica")
)

// checkDespiteFailover repeats [Store.checkServers] while a Cluster names a master that cannot serve.
// Each try reads the map of the slots afresh, as go-redis's ForEachMaster does that first.
func (s *Store) checkDespiteFailover(ctx context.Context, cfg Config) (minReplicas int, err error) {
	_, clustered := s.masters.(*cluster)
	giveUpAt := time.Now().Add(failoverPatience)
	for {
		err = despiteStalls(func() (err error) {
			minReplicas, err = s.checkServers(ctx, cfg)
			return err
		})
		if !clustered || !suggestsFailover(err) {
			return minReplicas, err
		}
		if time.Now().After(giveUpAt) || !sleep(ctx, recheckEvery) {
			return 0, fmt.Errorf("%w; check that `redis-cli cluster nodes` shows the same running masters "+
				"on every node", err)
		}
	}
}

// suggestsFailover reports whether a master is down, starting or demoted, in a Cluster that answers.
func suggestsFailover(err error) bool {
	if errors.Is(err, errUnreachable) {
		return false
	}
	_, disconnected := errors.AsType[net.Error](err)
	return disconnected || errors.Is(err, io.EOF) || errors.Is(err, errFormerMaster) || isNotServing(err)
}

// isNotServing reports whether Redis refused a command because of its present state, and not its settings.
func isNotServing(err error) bool {
	return hasCode(err, "ERR WAIT cannot be used with replica", "UNBLOCKED", "LOADING", "BUSY",
		"MASTERDOWN", "CLUSTERDOWN", "TRYAGAIN")
}

// checkServers judges every master, and gives the number of replicas to wait for. It
// reads INFO, which hosted services allow even where they forbid CONFIG.
func (s *Store) checkServers(ctx context.Context, cfg Config) (minReplicas int, err error) {
	_, clustered := s.masters.(*cluster)
	var reached, unreplicated atomic.Bool
	err = s.masters.each(ctx, func(ctx context.Context, master *redis.Client) error {
		info := master.InfoMap(ctx)
		if err := info.Err(); err != nil {
			return err
		}
		reached.Store(true)
		if !hasReplica(info) {
			unreplicated.Store(true)
		}
		return judgeServer(info, clustered, cfg.AllowLoss)
	})
	switch {
	case hasCode(err, "NOAUTH", "WRONGPASS", "NOPERM"):
		return 0, fmt.Errorf("sign in to Redis: %w; "+
			"check the user and password in REDIS_URL, and that user's ACL rule", err)
	case err != nil && !reached.Load():
		return 0, fmt.Errorf("%w: %w; check REDIS_URL, and that the server is running", errUnreachable, err)
	case err != nil:
		return 0, err
	case !reached.Load():
		return 0, errors.New("no node of this Cluster serves a slot; finish creating it")
	case cfg.MinReplicas != nil:
		minReplicas = *cfg.MinReplicas
	case !unreplicated.Load():
		minReplicas = 1
	}
	if minReplicas == 0 {
		return 0, nil
	}
	return minReplicas, s.masters.each(ctx, checkWait)
}

// checkWait fails on a server that lists replicas but will not wait for them, as some hosted ones do.
func checkWait(ctx context.Context, master *redis.Client) error {
	err := master.Do(ctx, "wait", 0, 1).Err()
	_, answered := errors.AsType[redis.Error](err)
	if answered && !isNotServing(err) {
		return fmt.Errorf("this Redis refuses WAIT (%w), so its replicas cannot confirm a write; allow that command, "+
			"or set REDIS_MIN_REPLICAS=0 and accept that a failover may lose the last writes", err)
	}
	return err
}

func hasReplica(info *redis.InfoCmd) bool {
	for _, value := range info.Val()["Replication"] {
		if strings.Contains(value, "state=online") {
			return true
		}
	}
	return false
}

func judgeServer(info *redis.InfoCmd, clustered, allowLoss bool) error {
	var major, minor int
	version := info.Item("Server", "redis_version")
	_, err := fmt.Sscanf(version, "%d.%d", &major, &minor)

	policy := info.Item("Memory", "maxmemory_policy")

	switch {
	case info.Item("Sentinel", "sentinel_masters") != "":
		return errors.New("this server is a Sentinel; use redis+sentinel://HOST:PORT?master_name=NAME")
	case info.Item("Cluster", "cluster_enabled") == "1" && !clustered:
		return errors.New("this server is part of a Cluster; add +cluster to the scheme of REDIS_URL")
	case info.Item("Replication", "role") == "slave" && clustered:
		return errFormerMaster
	case info.Item("Replication", "role") == "slave":
		return fmt.Errorf("this Redis is a replica of %s; point REDIS_URL at the master",
			info.Item("Replication", "master_host"))
	case err == nil && (major < 6 || (major == 6 && minor < 2)):
		return fmt.Errorf("this Redis is version %s; upgrade it to 6.2 or later", version)
	case strings.HasPrefix(policy, "allkeys-"):
		return fmt.Errorf("this Redis may evict accepted messages (maxmemory-policy %s); "+
			"set `maxmemory-policy noeviction`", policy)
	case info.Item("Persistence", "aof_enabled") == "0" && !allowLoss:
		return errors.New("this Redis loses accepted messages when it restarts (appendonly no); " +
			"set `appendonly yes`, or set REDIS_ALLOW_LOSS=true to accept the risk")
	}
	return nil
}

// CheckChannel fails unless the user may publish on the channel. A script that may not
// would stop there, with its writes made and its answer lost.
func (s *Store) CheckChannel(ctx context.Context, channel string) error {
	// Listeners ignore what is not a wake-up.
	if err := despiteStalls(func() error { return s.client.Publish(ctx, channel, "?").Err() }); err != nil {
		return fmt.Errorf("publish on the Redis channel %s: %w; add +publish and &%s to the user's ACL rule",
			channel, err, channel)
	}
	return nil
}
