package redis_test

import (
	"strings"
	"syscall"
	"testing"

	"sluice/test/redistest"
)

func TestAQueueWaitsWhileItsSlotMovesAndThenFollowsIt(t *testing.T) {
	t.Parallel()
	cluster := redistest.StartCluster(t, 0)
	g := open(t, cluster.URL)
	ok(t, g.publish("jobs", "a"))

	migration := cluster.BeginMigration(g.slotKey("jobs"))
	migration.Move(2)
	g.wantUnpublished("jobs", "b", "TRYAGAIN")
	migration.Move(100)
	g.wantUnpublished("jobs", "c", "TRYAGAIN")
	migration.Finish()
	g.awaitPublish("jobs", "d")
	g.wantReady("jobs", 2)
}

func TestARedirectedCallWaitsForTheReplicaOfTheMasterThatRanIt(t *testing.T) {
	t.Parallel()
	cluster := redistest.StartCluster(t, 1)
	g := open(t, cluster.URL)
	set := func() error {
		_, err := g.Catalog.Collection("things").Set(t.Context(), "name", "1")
		return err
	}
	migration := cluster.BeginMigration(g.Prefix + ":things")
	await(t, set)
	keys := migration.To.Do("keys", "*:things").String()
	if !strings.Contains(keys, g.Prefix) {
		t.Fatalf("the call did not follow ASK: %s", keys)
	}

	migration.Finish()
	cluster.ReplicaOf(migration.To).Kill()
	wantUnavailable(t, shortfall, set)
}

func TestAShardThatHangsHoldsUpNoOther(t *testing.T) {
	t.Parallel()
	// The other nodes must not declare it failed first, however slowly the test runs.
	cluster := redistest.StartCluster(t, 0, "--cluster-node-timeout", "120000")
	g := open(t, cluster.URL)
	sick, well := "plain", "keyed"
	ok(t, g.publish(sick, "a"))
	ok(t, g.publish(well, "a"))

	master := cluster.MasterOf(g.slotKey(sick))
	master.Signal(syscall.SIGSTOP)
	g.wantUnpublished(sick, "b", "out of use")
	g.awaitPublish(well, "b")

	master.Signal(syscall.SIGCONT)
	g.awaitPublish(sick, "b")
}

func TestOneStallDoesNotPutAShardOutOfUse(t *testing.T) {
	t.Parallel()
	cluster := redistest.StartCluster(t, 0)
	g := open(t, cluster.URL)
	ok(t, g.publish("jobs", "a"))
	cluster.MasterOf(g.slotKey("jobs")).Do("client", "pause", 2500)
	ok(t, g.publish("jobs", "b"))
}

func TestEveryMasterOfAClusterIsChecked(t *testing.T) {
	t.Parallel()
	cluster := redistest.StartCluster(t, 0)
	cluster.Masters()[2].Do("config", "set", "maxmemory-policy", "allkeys-lfu")
	wantRefused(t, cluster.URL, "maxmemory-policy noeviction")
}
