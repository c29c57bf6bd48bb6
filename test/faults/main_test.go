// Package faults_test keeps a ledger of what the built gateway accepts and delivers,
// while it, its store and its receivers are made to fail. docs/faults.md describes it.
package faults_test

import (
	"flag"
	"runtime"
	"slices"
	"testing"
	"time"

	"sluice/test/redistest"
	"sluice/test/rig"
)

var (
	messageCount = flag.Int("messages", 3000, "how many messages must be accepted, at least")
	faultCount   = flag.Int("faults", -1, "how many faults to inject; by default each kind once")
	only         = flag.String("only", "", "inject only the faults whose names have this text")
	seed         = flag.Uint64("seed", 1, "decides the order of the faults, and whom they strike")
	slack        = flag.Duration("slack", 40*time.Second, "how much later than promised delivery may resume")
	burstSize    = flag.Int("burst", 20, "how many batches of 1,000 messages a burst sends at once")
	rateWindow   = flag.Duration("window", 3*time.Second, "in which the test of a shared rate allows 60 deliveries")
	// With less than the gateway's own default, a burst on a busy machine could outlast a lease.
	leaseLength = flag.Duration("lease", 10*time.Second, "the length of every lease")
)

func TestMain(m *testing.M) { rig.Main(m) }

// With any other setting, Redis may answer before a write has left its process.
var syncAlways = []string{"--appendfsync", "always"}

// setUps start a store and its gateways, and give the faults that apply to them.
var setUps = map[string]func(*trial) []fault{
	"embedded": func(r *trial) []fault {
		faults := slices.Concat(faultsOfBothStores(), embeddedFaults)
		r.dataDir = r.TempDir()
		if runtime.GOOS == "linux" {
			r.dataDir = smallDisk(r.T, 256<<20)
			faults = append(faults, fullDisk)
		}
		r.startGateways(1, rig.Embedded, "DATA_DIR="+r.dataDir)
		return faults
	},
	"redis": func(r *trial) []fault {
		r.redis = redistest.Start(r, syncAlways...)
		r.network = redistest.StartProxy(r, r.redis)
		r.startGateways(3, redisAt(r.network.URL))
		return slices.Concat(faultsOfBothStores(), redisFaults)
	},
	"sentinel": func(r *trial) []fault {
		r.sentinel = redistest.StartSentinel(r)
		r.startGateways(2, redisAt(r.sentinel.URL))
		return sentinelFaults
	},
	"cluster": func(r *trial) []fault {
		r.workloads = unlimitedWorkloads // a limit would need all the queues in one slot
		r.cluster = redistest.StartCluster(r, 1, syncAlways...)
		r.startGateways(2, redisAt(r.cluster.URL))
		return clusterFaults
	},
}

func faultsOfBothStores() []fault {
	return slices.Concat(gatewayFaults(), receiverFaults(), []fault{overload, management, noDescriptors})
}

// redisAt is a server of the test's own, so the default prefix will do.
func redisAt(url string) rig.Store {
	return func(testing.TB) []string { return []string{"REDIS_URL=" + url} }
}

func TestThePromisesHoldThroughFaults(t *testing.T) {
	t.Parallel()
	for name, setUp := range setUps {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			r := newTrial(t)
			faults := setUp(r)
			r.withConsumers(func() { r.run(faults) })
			r.judge(name)
		})
	}
}
