package ship_test

import (
	"io"
	"net"
	"strings"
	"testing"

	"sluice/test/rig"
)

func withFewDescriptors(t *testing.T, store rig.Store) *rig.Gateway {
	return rig.StartProgram(t, []string{"/bin/sh", "-c", `ulimit -n 1024 && exec "$0"`, released(t)}, store)
}

func dial(t *testing.T, gateway *rig.Gateway) net.Conn {
	conn, err := net.Dial("tcp", strings.TrimPrefix(gateway.URL, "http://"))
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = conn.Close() })
	return conn
}

func TestIdleConnectionsGiveWayWhenDescriptorsAreFew(t *testing.T) {
	t.Parallel()
	gateway := withFewDescriptors(t, rig.Embedded)
	const probe = "GET /health/live HTTP/1.1\r\nHost: sluice\r\n"
	for i := range 1100 {
		_, _ = io.WriteString(dial(t, gateway), []string{"", probe, probe + "\r\n"}[i%3])
	}
	wantPushedElsewhere(t, gateway, 100)
	gateway.Stop()
}

func TestBusyConnectionsTakeTurnsWhenDescriptorsAreFew(t *testing.T) {
	t.Parallel()
	gateway := withFewDescriptors(t, rig.Embedded)
	gateway.Put("/queues/q", nil)
	// More long polls than there are connections: those that are refused must make room.
	polls := atOnce(t, gateway.Client, 600, "/queues/q/consume", []byte(`{"waitMs":60000}`))
	refused := tally(polls, 600-336)
	gateway.PublishMany("q", 336, func(i int) rig.JSON { return rig.JSON{"data": i} })
	served := tally(polls, 336)
	if refused[503] != 600-336 || served[200] != 336 {
		t.Errorf("600 long polls got %v and then %v", refused, served)
	}
}

func TestAHangingTargetLeavesDescriptorsForOtherQueuesAndTheStore(t *testing.T) {
	rig.EachStore(t, func(t *testing.T, store rig.Store) {
		gateway, target := withFewDescriptors(t, store), newSlowTarget(t)
		gateway.PublishMany("q", 1100, func(i int) rig.JSON { return rig.JSON{"data": i} })
		gateway.Put("/queues/q/targets/hanging", rig.JSON{"url": target.url, "concurrency": 1100})
		gateway.AwaitLog("pushes wait for file descriptors")
		wantPushedElsewhere(t, gateway, 100)
		gateway.AwaitReady()

		target.release()
		q := gateway.AwaitDrained("q")
		if q.Acked != 1100 || q.Delivered != 1100 {
			t.Errorf("the queue ended as %+v", q)
		}
	})
}
