package redis_test

import (
	"errors"
	"fmt"
	"strings"
	"testing"

	"sluice/queue"
	"sluice/queue/redis"
	"sluice/test/redistest"
	"sluice/test/rig"
	"sluice/test/storetest"
)

// A gateway is a running broker on one Redis.
type gateway struct {
	*queue.Broker
	t *testing.T
}

func open(t *testing.T, url string) gateway {
	t.Helper()
	return gateway{storetest.RedisWith(t, redis.Config{URL: url}).Broker(t, queue.Config{MaxMessageBytes: 16 << 20}), t}
}

func (g gateway) publish(name, id string) error {
	draft := queue.Draft{ID: id, Payload: queue.Payload{Bytes: "1"}, Skip: true}
	_, err := g.Messages.Publish(g.t.Context(), name, draft)
	return err
}

// await is for a store that has just come back, or may be slow to answer.
func await(t *testing.T, call func() error) {
	t.Helper()
	ok(t, storetest.DespiteStalls(t, call))
}

func (g gateway) awaitPublish(name, id string) {
	g.t.Helper()
	await(g.t, func() error { return g.publish(name, id) })
}

func (g gateway) wantReady(name string, n int) {
	g.t.Helper()
	await(g.t, func() error {
		stats, err := g.Queues.Stats(g.t.Context(), name)
		if err == nil && (stats.Ready != n || stats.Unacked != 0) {
			g.t.Fatalf("%s has %d ready and %d unacked, want %d ready", name, stats.Ready, stats.Unacked, n)
		}
		return err
	})
}

func (g gateway) slotKey(name string) string { return fmt.Sprintf("%s:{q:%s}:meta", g.Prefix, name) }

func ok(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// wantUnavailable repeats a call while a stall hides the cause. No try may succeed.
func wantUnavailable(t *testing.T, cause string, call func() error) {
	t.Helper()
	rig.Await(t, "the store to be unavailable because of "+cause, func() (string, bool) {
		err := call()
		if !errors.Is(err, queue.ErrUnavailable) {
			t.Fatalf("got %v, want the store to be unavailable because of %q", err, cause)
		}
		return err.Error(), strings.Contains(err.Error(), cause)
	})
}

func (g gateway) wantUnpublished(name, id, cause string) {
	g.t.Helper()
	wantUnavailable(g.t, cause, func() error { return g.publish(name, id) })
}

func (g gateway) wantUnready(cause string) {
	g.t.Helper()
	wantUnavailable(g.t, cause, func() error { return g.Ready(g.t.Context()) })
}

func TestALargeBatchOnASlowLinkIsNoStall(t *testing.T) {
	t.Parallel()
	network := redistest.StartProxy(t, redistest.Start(t))
	g := open(t, network.URL)
	ok(t, g.publish("other", "a"))
	network.Throttle(2 << 20) // eight seconds each way
	payload := `"` + strings.Repeat("x", 16<<20-2) + `"`
	// A busy machine may stall for real. With a deadline on the whole call, no try would succeed.
	await(t, func() error {
		draft := queue.Draft{ID: "big", Payload: queue.Payload{Bytes: payload}, Skip: true}
		_, err := g.Messages.Publish(t.Context(), "jobs", draft)
		return err
	})
	await(t, func() error {
		m, err := g.Messages.Get(t.Context(), "jobs", "big")
		if err == nil && m.Payload.Bytes != payload {
			t.Fatalf("the message came back with %d bytes", len(m.Payload.Bytes))
		}
		return err
	})
}

func TestAStallCostsOneWaitHoweverManyConnectionsWereIdle(t *testing.T) {
	t.Parallel()
	network := redistest.StartProxy(t, redistest.Start(t))
	g := open(t, network.URL)
	network.Throttle(2000) // so that the probes overlap, each on a connection of its own
	probed := make(chan error)
	for range 8 {
		go func() { probed <- g.Ready(t.Context()) }()
	}
	for range 8 {
		ok(t, <-probed)
	}
	network.Throttle(0)
	network.Stall()
	ok(t, g.publish("jobs", "a"))
}

func TestADemotedMasterIsLeftForTheOneThatItsNameNowMeans(t *testing.T) {
	t.Parallel()
	old, successor := redistest.Start(t), redistest.Start(t)
	network := redistest.StartProxy(t, old)
	g := open(t, network.URL)
	ok(t, g.publish("jobs", "a"))

	old.Do("replicaof", "127.0.0.1", rig.FreePort(t))
	g.wantUnpublished("jobs", "b", "READONLY")
	g.wantUnready("READONLY")
	network.PointAt(successor)
	g.awaitPublish("jobs", "c")
}

func TestTLSChecksBothCertificates(t *testing.T) {
	t.Parallel()
	server := redistest.StartTLS(t)
	url, trust := "rediss://"+server.Addr+"?", "&ca_file="+server.CertFile
	identity := "cert_file=" + server.CertFile + "&key_file=" + server.KeyFile
	ok(t, open(t, url+identity+trust).publish("jobs", "a"))
	wantRefused(t, url+identity, "certificate")
	wantRefused(t, url+trust, "reach Redis")
}

func wantRefused(t *testing.T, url, reason string) {
	t.Helper()
	store, err := redis.Open(t.Context(), redis.Config{URL: url})
	if err == nil {
		_ = store.Close()
	}
	if err == nil || !strings.Contains(err.Error(), reason) || strings.Contains(err.Error(), "hunter") {
		t.Errorf("%s gave %v, want a refusal that says %q and has no password", url, err, reason)
	}
}

func TestAURLThatCannotWorkIsRefusedWithItsFix(t *testing.T) {
	t.Parallel()
	nobody := fmt.Sprint(":hunter2@127.0.0.1:", rig.FreePort(t))
	sentinel := redistest.StartSentinel(t)
	for url, reason := range map[string]string{
		"http://" + nobody:                            "must start with redis://",
		"redis+ring://" + nobody:                      "+ring is not known",
		"redis://:hunter%zz@127.0.0.1":                "percent-encode",
		"redis://" + nobody:                           "that the server is running",
		"redis+cluster://" + nobody:                   "that the server is running",
		"redis+cluster://" + nobody + "/3":            "no numbered databases",
		"redis+sentinel://" + nobody:                  "needs ?master_name",
		"rediss://" + nobody + "?ca_file=/missing":    "read ca_file",
		"rediss://" + nobody + "?skip_verify=true":    "ca_file=PATH",
		sentinel.URL + "&route_randomly=true":         "must go to the master",
		"redis://" + sentinel.Addr:                    "use redis+sentinel://",
		sentinel.Master().StartReplica().URL:          "point REDIS_URL at the master",
		redistest.StartCluster(t, 0).Masters()[0].URL: "add +cluster",
	} {
		wantRefused(t, url, reason)
	}
}
