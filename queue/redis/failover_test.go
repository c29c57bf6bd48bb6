package redis_test

import (
	"bytes"
	"context"
	"net"
	"strings"
	"sync"
	"testing"

	"sluice/queue/redis"
	"sluice/test/redistest"
	"sluice/test/rig"
)

// A watchedConn shows what is about to be written to it.
type watchedConn struct {
	net.Conn
	beforeWrite func([]byte)
}

func (c watchedConn) Write(b []byte) (int, error) {
	c.beforeWrite(b)
	return c.Conn.Write(b)
}

func TestAStartThatIsSentToAFormerMasterTriesAgain(t *testing.T) {
	t.Parallel()
	cluster := redistest.StartCluster(t, 1)
	masters := cluster.Masters()
	for i, command := range []string{"info", "wait"} {
		master := masters[i]
		failOver := sync.OnceFunc(func() {
			cluster.ReplicaOf(master).Do("cluster", "failover", "takeover")
			rig.Await(t, "the master to step down", func() (string, bool) {
				info := master.Do("info", "replication").String()
				return info, strings.Contains(info, "role:slave")
			})
		})
		dial := func(ctx context.Context, network, address string) (net.Conn, error) {
			conn, err := new(net.Dialer).DialContext(ctx, network, address)
			if err != nil || address != master.Addr {
				return conn, err
			}
			return watchedConn{conn, func(b []byte) {
				if bytes.Contains(b, []byte("$4\r\n"+command+"\r\n")) {
					failOver()
				}
			}}, nil
		}

		store, err := redis.Open(t.Context(), redis.Config{URL: cluster.URL, MinReplicas: new(1), Dial: dial})
		if err != nil {
			t.Errorf("after a failover just before %s: %v", command, err)
			continue
		}
		ok(t, store.Close())
	}
}
