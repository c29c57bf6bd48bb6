package e2e_test

import (
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/fasthttp/websocket"

	"sluice/test/rig"
)

// A consumerKind starts a consumer of a queue. It gives a function that asks for a message, if that kind has to ask.
type consumerKind func(t *testing.T, gateway, rsmq *rig.Client, name string) (ask func())

var consumerKinds = map[string]consumerKind{
	"push": func(t *testing.T, gateway, _ *rig.Client, name string) func() {
		receiver := rig.NewReceiver(t, rig.Hold(nil))
		gateway.Put("/queues/"+name+"/targets/shop", rig.JSON{"url": receiver.URL, "concurrency": 10})
		return func() {}
	},
	"rest": func(_ *testing.T, gateway, _ *rig.Client, name string) func() {
		return func() { gateway.Post("/queues/"+name+"/consume", rig.JSON{"count": 10}) }
	},
	"socket":        bySocket(rig.JSON{"action": "hello", "prefetch": 10, "leases": []string{}}),
	"themq-trigger": bySocket(rig.JSON{"action": "hello", "prefetch": 10}),
	"rsmq": func(_ *testing.T, _, rsmq *rig.Client, name string) func() {
		return func() { rsmq.Get("/messages/" + name) }
	},
}

func bySocket(hello rig.JSON) consumerKind {
	return func(t *testing.T, gateway, _ *rig.Client, name string) func() {
		address := "ws" + strings.TrimPrefix(gateway.URL, "http") + "/queues/" + name + "/subscribe"
		header := http.Header{"Authorization": {"Bearer " + rig.Token}}
		conn, response, err := new(websocket.Dialer).Dial(address, header)
		if err != nil {
			t.Fatal(err)
		}
		defer response.Body.Close()
		t.Cleanup(func() { _ = conn.Close() })
		if err := conn.WriteJSON(hello); err != nil {
			t.Fatal(err)
		}
		go func() { // reading answers the gateway's pings
			for open := true; open; {
				open = conn.ReadJSON(new(any)) == nil
			}
		}()
		return func() {}
	}
}

// Another queue holds one of the two places. So the consumer gets one message, and a second when that place is free.
func TestALimitHoldsForEveryKindOfConsumer(t *testing.T) {
	allowances := map[string]rig.JSON{"all": {"concurrency": 2}, "group": {"perGroup": rig.JSON{"concurrency": 2}}}
	rig.EachStore(t, func(t *testing.T, store rig.Store) {
		rsmqAddress := fmt.Sprint("127.0.0.1:", rig.FreePort(t))
		gateway := rig.Start(t, store, "RSMQ_LISTEN="+rsmqAddress, "DEFAULT_VISIBILITY_TIMEOUT_MS=600000")
		rsmq := rig.NewClient(t, "http://"+rsmqAddress).WithToken(rig.Token)
		for kind, start := range consumerKinds {
			for scope, allowance := range allowances {
				name := kind + "-" + scope
				t.Run(name, func(t *testing.T) {
					gateway, rival := gateway.In(t), name+"-rival"
					gateway.Put("/limits/"+name, allowance)
					for _, each := range []string{name, rival} {
						gateway.Patch("/queues/"+each, rig.JSON{"limits": []string{name}})
					}
					gateway.Publish(rival, rig.JSON{"id": "held", "group": "acme", "data": 1})
					gateway.Post("/queues/"+rival+"/consume", nil)
					gateway.PublishMany(name, 5, func(i int) rig.JSON { return rig.JSON{"group": "acme", "data": i} })

					ask := start(t, gateway, rsmq.In(t), name)
					wantHeldAt(t, gateway, name, ask, 1)
					gateway.Post("/queues/"+rival+"/messages/held/ack", nil)
					wantHeldAt(t, gateway, name, ask, 2)
				})
			}
		}
	})
}

// wantHeldAt has a consumer ask until its queue has n leases and waits for the limit, and then once more.
func wantHeldAt(t *testing.T, gateway *rig.Client, name string, ask func(), n int) {
	t.Helper()
	rig.Await(t, "the limit to hold "+name, func() (rig.Queue, bool) {
		ask()
		q := gateway.Queue(name)
		return q, q.Unacked > n || q.Unacked == n && q.Waiting.Reason == "limit"
	})
	ask()
	if q := gateway.Queue(name); q.Delivered != n {
		t.Fatalf("the queue is %+v, want %d delivered", q, n)
	}
}
