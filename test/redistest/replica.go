package redistest

import (
	"context"
	"fmt"
	"net"
	"strings"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"

	"sluice/test/rig/child"
)

// quickSync spares a new replica the wait for others that might want the same snapshot.
var quickSync = []string{"--repl-diskless-sync-delay", "0"}

func dial(addr string) *redis.Client {
	return redis.NewClient(&redis.Options{Addr: addr, Protocol: 2, ReadTimeout: child.Patience})
}

func do(addr string, args ...any) *redis.Cmd {
	client := dial(addr)
	defer func() { _ = client.Close() }()
	return client.Do(context.Background(), args...)
}

// Do runs a command, and fails the test on an error.
func (s *Server) Do(args ...any) *redis.Cmd {
	s.t.Helper()
	reply := do(s.Addr, args...)
	if err := reply.Err(); err != nil {
		s.t.Fatalf("%v: %v", args, err)
	}
	return reply
}

// await repeats try until it succeeds.
func await(try func() error) error {
	for deadline := time.Now().Add(child.Patience); ; time.Sleep(50 * time.Millisecond) {
		err := try()
		if err == nil {
			return nil
		}
		if time.Now().After(deadline) {
			return fmt.Errorf("after %s: %w", child.Patience, err)
		}
	}
}

// awaitReply repeats a command until its reply has the text that many times.
func awaitReply(addr, text string, times int, args ...any) error {
	return await(func() error {
		if reply, err := do(addr, args...).Result(); strings.Count(fmt.Sprint(reply), text) < times {
			return fmt.Errorf("%v does not say %q %d times, but %v", args, text, times, []any{reply, err})
		}
		return nil
	})
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func (s *Server) hostPort() (host, port string) {
	host, port, _ = net.SplitHostPort(s.Addr) // launch made it
	return host, port
}

// AwaitReplicas waits until that many replicas confirm writes. In a Cluster, tag must
// have a hash tag whose slot the server owns.
func (s *Server) AwaitReplicas(n int, tag string) {
	s.t.Helper()
	must(s.t, awaitReply(s.Addr, "state=online", n, "info", "replication"))
	// A replica is listed as online up to a second before it is sent anything. WAIT shows that
	// only after a write on its own connection.
	client := dial(s.Addr)
	defer func() { _ = client.Close() }()
	pipe := client.Pipeline()
	pipe.Set(s.t.Context(), tag+"probe", "", time.Millisecond)
	pipe.Do(s.t.Context(), "wait", n, 0)
	_, err := pipe.Exec(s.t.Context())
	must(s.t, err)
}

// StartReplica runs a replica of the server, and returns once it is in step.
func (s *Server) StartReplica(args ...string) *Server {
	s.t.Helper()
	replica := s.AttachReplica(args...)
	s.AwaitReplicas(s.onlineReplicas(), "")
	return replica
}

// AttachReplica runs a replica of the server, and returns once the server lists it.
func (s *Server) AttachReplica(args ...string) *Server {
	s.t.Helper()
	s.Do("config", "set", "repl-diskless-sync-delay", "0")
	before := s.onlineReplicas()
	replica := Start(s.t, append(args, quickSync...)...)
	host, port := s.hostPort()
	replica.Do("replicaof", host, port)
	must(s.t, awaitReply(s.Addr, "state=online", before+1, "info", "replication"))
	return replica
}

func (s *Server) onlineReplicas() int {
	return strings.Count(s.Do("info", "replication").String(), "state=online")
}
