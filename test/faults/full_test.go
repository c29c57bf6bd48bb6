package faults_test

import (
	"fmt"
	"net/http"
	"runtime"
	"strings"
	"testing"

	"sluice/test/redistest"
	"sluice/test/rig"
)

func TestAFullStoreRefusesMessagesUntilDeliveryHasFreedIt(t *testing.T) {
	t.Parallel()
	stores := map[string]func(*testing.T) []string{
		"redis": func(t *testing.T) []string {
			return []string{"REDIS_URL=" + redistest.Start(t, "--maxmemory", "12mb").URL}
		},
	}
	if runtime.GOOS == "linux" {
		stores["embedded"] = func(t *testing.T) []string { return []string{"DATA_DIR=" + smallDisk(t, 16<<20)} }
	}
	for name, store := range stores {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			gateway, receiver := rig.Start(t, rig.Embedded, store(t)...), rig.NewReceiver(t, rig.Accept)
			gateway.Put("/queues/orders/targets/shop", rig.JSON{"url": receiver.URL, "concurrency": 8, "paused": true})
			publish := func(i int) rig.Reply {
				message := rig.JSON{"id": fmt.Sprint(i), "data": strings.Repeat("x", 50_000)}
				return gateway.Do(http.MethodPost, "/queues/orders/messages", message)
			}

			accepted := 0
			reply := publish(accepted)
			for ; reply.OK() && accepted < 1000; reply = publish(accepted) {
				accepted++
			}
			full := reply.Status == http.StatusServiceUnavailable &&
				strings.Contains(string(reply.Body), "store is full")
			if !full || accepted < 100 {
				t.Fatalf("after %d messages came %s, want 503 because the store is full", accepted, reply)
			}

			gateway.Patch("/queues/orders/targets/shop", rig.JSON{"paused": false})
			q := gateway.AwaitDrained("orders")
			if q.Acked != accepted || len(receiver.Pushes()) != accepted {
				t.Fatalf("%d messages ended as %+v, after %d pushes", accepted, q, len(receiver.Pushes()))
			}
			// The history may have taken the room, and gives way at the first refusal.
			rig.Await(t, "a publish to be accepted again", func() (rig.Reply, bool) {
				reply := publish(accepted)
				return reply, reply.OK()
			})
			gateway.AwaitReady()
		})
	}
}
