package redistest

import (
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"sluice/test/rig/child"
)

const masterCount, slotCount = 3, 16384

// busOffset is how far above its own port a node listens for the others. Redis 6.2 has no setting for it.
const busOffset = 10000

// Cluster is a Redis Cluster of three masters.
type Cluster struct {
	URL string // redis+cluster://…

	t     testing.TB
	nodes []*Server
	dir   string
}

// StartCluster runs a Cluster until the test ends, with that many replicas for each master.
func StartCluster(t testing.TB, replicas int, args ...string) *Cluster {
	t.Helper()
	c := &Cluster{t: t, dir: t.TempDir()}
	t.Cleanup(c.kill)
	must(t, c.form(replicas, args))
	return c
}

var sharedCluster = sync.OnceValues(func() (string, error) {
	dir, err := os.MkdirTemp("", "sluice-cluster-")
	if err != nil {
		return "", err
	}
	c := &Cluster{dir: dir}
	stopCluster = func() error {
		c.kill()
		return os.RemoveAll(dir)
	}
	err = c.form(0, nil)
	return c.URL, err
})

var stopCluster = func() error { return nil }

// ClusterURL names a Cluster that this process's tests share.
func ClusterURL(t testing.TB) string {
	t.Helper()
	url, err := sharedCluster()
	must(t, err)
	return url
}

func (c *Cluster) kill() {
	for _, node := range c.nodes {
		node.Kill()
	}
}

func (c *Cluster) form(replicas int, args []string) error {
	count := masterCount * (1 + replicas)
	for i := range count {
		if err := c.addNode(i, args); err != nil {
			return err
		}
	}
	c.URL = "redis+cluster://" + c.nodes[0].Addr
	for i, node := range c.nodes {
		if err := awaitReply(node.Addr, fmt.Sprint("cluster_known_nodes:", count), 1, "cluster", "info"); err != nil {
			return err
		}
		master := c.nodes[i%masterCount]
		if master != node {
			id := do(master.Addr, "cluster", "myid").Val()
			if err := awaitReply(node.Addr, "OK", 1, "cluster", "replicate", id); err != nil {
				return err
			}
		}
	}
	var err error
	for i, node := range c.nodes {
		err = errors.Join(err,
			awaitReply(node.Addr, "cluster_state:ok", 1, "cluster", "info"),
			awaitReply(node.Addr, "slave", count-masterCount, "cluster", "nodes"),
			awaitReply(c.nodes[i%masterCount].Addr, "state=online", replicas, "info", "replication"))
	}
	return err
}

// addNode starts a node and introduces it to those before it. The first three share the slots.
func (c *Cluster) addNode(i int, args []string) error {
	dir, err := os.MkdirTemp(c.dir, "node-")
	if err != nil {
		return err
	}
	// By default a replica that has been cut off for ten node timeouts never stands for election.
	settings := []string{"--cluster-enabled", "yes", "--cluster-replica-validity-factor", "0"}
	node, err := launch(dir, slices.Concat(settings, quickSync, args), busOffset)
	if err != nil {
		return err
	}
	node.t, c.nodes = c.t, append(c.nodes, node)
	err = do(node.Addr, "cluster", "set-config-epoch", i+1).Err()
	if i < masterCount {
		add := []any{"cluster", "addslots"}
		for slot := i * slotCount / masterCount; slot < (i+1)*slotCount/masterCount; slot++ {
			add = append(add, slot)
		}
		err = errors.Join(err, do(node.Addr, add...).Err())
	}
	host, port := node.hostPort()
	for _, earlier := range c.nodes[:i] {
		err = errors.Join(err, do(earlier.Addr, "cluster", "meet", host, port).Err())
	}
	return err
}

// Masters are the nodes that run and call themselves masters.
func (c *Cluster) Masters() []*Server {
	return slices.DeleteFunc(slices.Clone(c.nodes), func(node *Server) bool {
		return node.process.Exited() || !strings.Contains(node.Do("info", "replication").String(), "role:master")
	})
}

// MasterOf waits until a node owns the key's slot, as after a failover, and gives that node.
func (c *Cluster) MasterOf(key string) (owner *Server) {
	c.t.Helper()
	must(c.t, await(func() error {
		for _, owner = range c.Masters() {
			if err := do(owner.Addr, "exists", key).Err(); err == nil || strings.HasPrefix(err.Error(), "ASK ") {
				return nil
			}
		}
		return fmt.Errorf("no master owns %s", key)
	}))
	return owner
}

// ReplicaOf is the replica that a master started with.
func (c *Cluster) ReplicaOf(master *Server) *Server {
	return c.nodes[slices.Index(c.nodes, master)+masterCount]
}

// SetNodeTimeout says how soon the nodes that run take another for dead. A short time
// is for a test that kills one: on a busy machine it would also depose the living.
func (c *Cluster) SetNodeTimeout(timeout time.Duration) {
	c.t.Helper()
	for _, node := range c.nodes {
		if !node.process.Exited() {
			node.Do("config", "set", "cluster-node-timeout", timeout.Milliseconds())
		}
	}
}

// A Migration moves one slot to another master, in the steps that redis-cli takes.
type Migration struct {
	From, To *Server

	cluster *Cluster
	slot    any
}

// BeginMigration opens the move of a key's slot.
func (c *Cluster) BeginMigration(key string) *Migration {
	c.t.Helper()
	masters, from := c.Masters(), c.MasterOf(key)
	to := masters[(slices.Index(masters, from)+1)%len(masters)]
	m := &Migration{From: from, To: to, cluster: c, slot: from.Do("cluster", "keyslot", key).Val()}
	m.To.Do("cluster", "setslot", m.slot, "importing", m.From.Do("cluster", "myid").Val())
	m.From.Do("cluster", "setslot", m.slot, "migrating", m.To.Do("cluster", "myid").Val())
	return m
}

// Move moves up to n keys, and says how many there were.
func (m *Migration) Move(n int) int {
	m.cluster.t.Helper()
	keys, _ := m.From.Do("cluster", "getkeysinslot", m.slot, n).Slice() // Do has checked it
	if len(keys) > 0 {
		host, port := m.To.hostPort()
		m.From.Do(append([]any{"migrate", host, port, "", 0, child.Patience.Milliseconds(), "keys"}, keys...)...)
	}
	return len(keys)
}

// Finish moves the keys that are left, and hands over the slot.
func (m *Migration) Finish() {
	m.cluster.t.Helper()
	for moved := 1; moved > 0; {
		moved = m.Move(100)
	}
	id := m.To.Do("cluster", "myid").Val()
	for _, master := range append([]*Server{m.To, m.From}, m.cluster.Masters()...) {
		master.Do("cluster", "setslot", m.slot, "node", id)
	}
}
