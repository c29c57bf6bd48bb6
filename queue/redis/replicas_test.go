package redis_test

import (
	"errors"
	"syscall"
	"testing"

	"sluice/queue"
	"sluice/test/redistest"
	"sluice/test/rig/child"
	"sluice/test/storetest"
)

const shortfall = "too few replicas"

func TestNothingIsConfirmedThatTheReplicaLacks(t *testing.T) {
	t.Parallel()
	master := redistest.Start(t)
	replica := master.StartReplica()
	network := redistest.StartProxy(t, master)
	g := open(t, network.URL)
	g.awaitPublish("jobs", "a")

	replica.Signal(syscall.SIGSTOP)
	g.wantUnpublished("jobs", "b", shortfall)
	g.wantUnready(shortfall)

	// The repeat has a new connection, which has written nothing, and answers from memory.
	network.LoseReplies(1)
	g.wantUnpublished("jobs", "c", shortfall)
	// Nor does this write: it finds its id present.
	network.Stall()
	g.wantUnpublished("jobs", "b", shortfall)

	replica.Signal(syscall.SIGCONT)
	g.awaitPublish("jobs", "b")
	g.wantReady("jobs", 3)
}

func TestNoLeaseIsHandedOutThatTheReplicaLacks(t *testing.T) {
	t.Parallel()
	master := redistest.Start(t)
	replica := master.StartReplica()
	g := open(t, master.URL)
	g.awaitPublish("jobs", "a")

	replica.Kill()
	wantUnavailable(t, shortfall, func() error {
		leases, err := g.Leases.Pull(t.Context(), "jobs", queue.Pull{ConsumerID: "worker", Count: 1})
		if len(leases) > 0 {
			t.Fatalf("got %+v", leases)
		}
		return err
	})
}

func TestAFullMasterWithAReplicaStillDrains(t *testing.T) {
	t.Parallel()
	master := redistest.Start(t)
	master.StartReplica()
	g := open(t, master.URL)
	g.awaitPublish("jobs", "a")

	master.Do("config", "set", "maxmemory", 1)
	err := storetest.DespiteStalls(t, func() error { return g.publish("jobs", "b") })
	if !errors.Is(err, queue.ErrStoreFull) {
		t.Fatalf("got %v, want the store to be full", err)
	}
	var leases []queue.Lease
	await(t, func() (err error) {
		pull := queue.Pull{ConsumerID: "worker", Count: 1, Wait: child.Patience}
		leases, err = g.Leases.Pull(t.Context(), "jobs", pull)
		return err
	})
	// An ack that the replica was late to confirm has taken effect all the same.
	if err := storetest.DespiteStalls(t, func() error {
		_, err := g.Leases.Settle(t.Context(), leases[0].LeaseID(), queue.Settlement{Verb: queue.Ack})
		return err
	}); !errors.Is(err, queue.ErrNoMessage) {
		ok(t, err)
	}
	g.wantReady("jobs", 0)
}
