package faults_test

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"time"

	"sluice/test/redistest"
	"sluice/test/rig"
)

// A fault breaks something, and returns once it has mended it. Where it sleeps, the
// sleep is the fault's length.
type fault struct {
	name    string
	weight  int           // how often a long plan has it; those that take long are rare
	promise time.Duration // how soon after its end delivery must resume
	inject  func(*trial)
}

const afterOutage = 5 * time.Second

// afterDeath is longer, as the leases of a dead gateway keep their slots until they expire.
func afterDeath() time.Duration { return *leaseLength*3/2 + afterOutage }

func (r *trial) anyGateway() int { return r.random.IntN(len(r.gateways)) }

func (r *trial) freeze(i int, length time.Duration) {
	gateway := r.gateways[i]
	r.frozen.Store(gateway)
	gateway.Signal(syscall.SIGSTOP)
	over := time.After(length)
	if length > *leaseLength && len(r.gateways) > 1 {
		time.Sleep(time.Second) // a signal takes a moment to stop every thread
		r.markLeasesStale(i)
	}
	<-over
	gateway.Signal(syscall.SIGCONT)
	r.frozen.Store(nil)
}

// markLeasesStale asks another gateway which leases stand while one is frozen. Only those can
// be the frozen one's: each was granted before the freeze, and has not yet expired.
func (r *trial) markLeasesStale(frozen int) {
	other := r.gateways[(frozen+1)%len(r.gateways)]
	for _, w := range r.workloads {
		for serial, m := range r.list(other, w, "unacked") {
			r.ledger.markStale(lease{serial, m.DeliveryCount, frozen})
		}
	}
}

func gatewayFaults() []fault {
	return []fault{
		{"a gateway is killed", 2, afterDeath(), func(r *trial) { r.gateways[r.anyGateway()].Restart() }},
		{"a gateway is frozen for 1 s", 4, afterOutage, func(r *trial) { r.freeze(r.anyGateway(), time.Second) }},
		{"a gateway is frozen for longer than a lease", 0, afterOutage, func(r *trial) {
			r.freeze(r.anyGateway(), *leaseLength+2*time.Second)
		}},
		{"each gateway is restarted in turn", 6, afterOutage, func(r *trial) {
			for _, gateway := range r.gateways {
				gateway.Stop()
				gateway.Restart()
			}
		}},
	}
}

var redisFaults = []fault{
	{"Redis is killed and restarted", 6, afterOutage, func(r *trial) {
		r.redis.Kill()
		r.wantOutage()
		r.redis.Restart()
	}},
	{"Redis is frozen", 2, afterOutage, func(r *trial) {
		r.redis.Signal(syscall.SIGSTOP)
		r.wantOutage()
		r.redis.Signal(syscall.SIGCONT)
	}},
	{"SCRIPT FLUSH", 10, afterOutage, func(r *trial) { r.redis.Do("script", "flush") }},
	{"replies are lost after their scripts ran", 12, afterOutage, func(r *trial) {
		r.network.LoseReplies(1 + r.random.IntN(8))
		r.await("the replies to be lost", func() bool { return r.network.RepliesToLose() == 0 })
	}},
	{"every connection stalls in silence", 5, afterOutage, func(r *trial) { r.network.Stall() }},
	{"Redis is read-only", 5, afterOutage, func(r *trial) {
		r.redis.Do("replicaof", "127.0.0.1", rig.FreePort(r))
		r.wantOutage()
		r.redis.Do("replicaof", "no", "one")
	}},
	{"Redis is at maxmemory", 8, afterOutage, func(r *trial) {
		r.redis.Do("config", "set", "maxmemory", 1)
		r.wantFull()
		r.redis.Do("config", "set", "maxmemory", 0)
	}},
}

// wantFull checks that the store refuses messages, and goes on delivering those that it has.
func (r *trial) wantFull() {
	r.wantOutage()
	r.await("the backlog to be delivered", func() bool { return r.ledger.progressOf(plainQueue).backlog == 0 })
}

var embeddedFaults = []fault{
	{"a second process tries the directory", 3, afterOutage, func(r *trial) {
		wantRefusal(r.T, rig.Run(r, []string{"API_PORT=0", "DATA_DIR=" + r.dataDir}), "in use by another process")
	}},
}

var fullDisk = fault{"the disk fills up", 8, afterOutage, func(r *trial) {
	filler, err := os.Create(filepath.Join(r.dataDir, "filler"))
	must(r, err)
	var size int64
	for err == nil {
		var n int
		n, err = filler.Write(megabyte())
		size += int64(n)
	}
	// For a moment not a byte was free. Now there is room to drain, and no more.
	must(r, filler.Truncate(size-16<<20))
	r.wantFull()
	must(r, filler.Close())
	must(r, os.Remove(filler.Name()))
}}

var sentinelFaults = []fault{
	{"the master is killed, and Sentinel promotes a replica", 1, afterOutage, func(r *trial) {
		r.replaceMaster((*redistest.Server).Kill)
	}},
	{"the master is frozen, and Sentinel promotes a replica", 1, afterOutage, func(r *trial) {
		r.replaceMaster(func(master *redistest.Server) { master.Signal(syscall.SIGSTOP) })
	}},
}

func (r *trial) replaceMaster(stop func(*redistest.Server)) {
	old := r.sentinel.Master()
	stop(old)
	r.sentinel.AwaitSuccessor(old)
	r.afterwards = func() { r.sentinel.Rejoin(old) }
}

// anySlotKey is a key in the Cluster slot of one of the queues.
func (r *trial) anySlotKey() string {
	return fmt.Sprintf("{q:%s}", r.workloads[r.random.IntN(len(r.workloads))].queue)
}

var clusterFaults = []fault{
	{"a queue's slot moves to another master", 4, afterOutage, func(r *trial) {
		migration := r.cluster.BeginMigration(r.anySlotKey())
		for migration.Move(2) > 0 {
			time.Sleep(50 * time.Millisecond)
		}
		migration.Finish()
	}},
	{"a master is killed, and the Cluster promotes its replica", 1, afterOutage, func(r *trial) {
		key := r.anySlotKey()
		old := r.cluster.MasterOf(key)
		r.cluster.SetNodeTimeout(2 * time.Second)
		old.Kill()
		r.cluster.MasterOf(key)
		r.cluster.SetNodeTimeout(15 * time.Second)
		// Until the old master is back as its replica, the new one has none, and accepts nothing.
		old.Restart()
		r.await("the old master to follow", func() bool {
			return strings.Contains(old.Do("info").String(), "master_link_status:up")
		})
		r.cluster.MasterOf(key).AwaitReplicas(1, key)
	}},
}
