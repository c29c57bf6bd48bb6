package redistest

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"sluice/test/rig/child"
)

const masterName = "sluice"

// Sentinel is a master and two replicas, with one Sentinel over them.
type Sentinel struct {
	URL  string // redis+sentinel://…
	Addr string

	t       testing.TB
	servers []*Server
}

// StartSentinel runs the group until the test ends. The arguments go to each server.
func StartSentinel(t testing.TB, args ...string) *Sentinel {
	t.Helper()
	master := Start(t, slices.Concat(args, quickSync)...)
	port, err := child.FreePort()
	must(t, err)
	s := &Sentinel{Addr: fmt.Sprint("127.0.0.1:", port), t: t}
	s.URL = "redis+sentinel://" + s.Addr + "?master_name=" + masterName
	s.servers = []*Server{master, master.StartReplica(args...), master.StartReplica(args...)}

	config := filepath.Join(t.TempDir(), "sentinel.conf")
	host, masterPort := master.hostPort()
	must(t, os.WriteFile(config, fmt.Appendf(nil, `bind 127.0.0.1
port %d
sentinel monitor %[2]s %s %s 1
sentinel down-after-milliseconds %[2]s 60000
sentinel failover-timeout %[2]s 5000
`, port, masterName, host, masterPort), 0o600))
	process, err := child.Start(exec.Command(program, config, "--sentinel"))
	must(t, err)
	t.Cleanup(process.Kill)
	s.awaitReplicas()
	return s
}

// awaitReplicas waits until the Sentinel knows of two replicas that it could promote.
func (s *Sentinel) awaitReplicas() {
	s.t.Helper()
	must(s.t, awaitReply(s.Addr, "master-link-status ok", 2, "sentinel", "replicas", masterName))
}

// Master is the server that the Sentinel names now.
func (s *Sentinel) Master() *Server {
	s.t.Helper()
	address, err := do(s.Addr, "sentinel", "get-master-addr-by-name", masterName).StringSlice()
	must(s.t, err)
	isMaster := func(server *Server) bool { return server.Addr == strings.Join(address, ":") }
	return s.servers[slices.IndexFunc(s.servers, isMaster)]
}

// AwaitSuccessor waits until the Sentinel has replaced a master that is down, and the new one has a replica.
func (s *Sentinel) AwaitSuccessor(old *Server) {
	s.t.Helper()
	// Only now is the Sentinel hasty: on a busy machine it would also depose the living.
	must(s.t, do(s.Addr, "sentinel", "set", masterName, "down-after-milliseconds", 2000).Err())
	must(s.t, awaitReply(s.Addr, "name "+old.Addr, 1, "sentinel", "replicas", masterName))
	must(s.t, do(s.Addr, "sentinel", "set", masterName, "down-after-milliseconds", 60000).Err())
	s.Master().AwaitReplicas(1, "")
}

// Rejoin brings a former master back as a replica.
func (s *Sentinel) Rejoin(old *Server) {
	s.t.Helper()
	old.Restart()
	host, port := s.Master().hostPort()
	old.Do("replicaof", host, port) // the Sentinel would, ten seconds later
	s.Master().AwaitReplicas(2, "")
	s.awaitReplicas()
}
