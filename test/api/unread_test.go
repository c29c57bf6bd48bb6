package api_test

import (
	"net/http"
	"strings"
	"testing"

	"sluice/test/rig"
)

func TestWhatARouteWouldNotReadIsRefused(t *testing.T) {
	t.Parallel()
	gateway := rig.Start(t, rig.Embedded)
	gateway.Put("/queues/q/targets/t", JSON{"url": rig.NewReceiver(t, nil).URL, "paused": true})
	gateway.Publish("q", JSON{"id": "dead", "data": 1})
	gateway.Publish("q", JSON{"id": "leased", "data": 1})
	type consumed struct{ Messages []struct{ LeaseURL string } }
	leases := rig.As[consumed](gateway.Post("/queues/q/consume", `{"count":2,"visibilityTimeoutMs":600000}`)).Messages
	gateway.Post(leases[0].LeaseURL+"/dead", nil)
	before := string(gateway.Get("/queues").Body)

	for _, c := range []struct{ call, body, advice string }{
		{"PUT /queues/new", `{"concurrency":2}`, "PATCH"},
		{"PUT /queues/q", `{"settings":{"paused":true}}`, "PATCH"},
		{"PUT /queues/new", `concurrency=2`, "PATCH"},
		{"PUT /queues/new?concurrency=2", ``, "concurrency"},
		{"DELETE /queues/q", `{"state":"dead"}`, "purge"},
		{"DELETE /queues/q?state=dead", ``, "state"},
		{"POST /queues/q/messages?delayMs=5000", `{"data":1}`, "delayMs"},
		{"POST /queues/q/consume?waitMs=5000", ``, "waitMs"},
		{"POST /queues/q/messages/leased/requeue?delayMs=5000", ``, "delayMs"},
		{"POST /queues/q/messages/dead/replay", `{"data":2}`, "upsert"},
		{"POST /queues/q/targets/t/rotate", `{"secret":"whsec_c2VjcmV0"}`, "PATCH"},
		{"POST " + leases[1].LeaseURL + "/requeue?delayMs=5000", ``, "body"},
		{"POST " + leases[1].LeaseURL + "/extend?leaseMs=5000", ``, "body"},
		{"GET /queues/q/messages/dead?history=perhaps", ``, "true or false"},
	} {
		method, path, _ := strings.Cut(c.call, " ")
		reply := gateway.Do(method, path, c.body)
		if reply.Status != http.StatusBadRequest || !strings.Contains(string(reply.Body), c.advice) {
			t.Errorf("%s %s: got %s, want 400 with %q", c.call, c.body, reply, c.advice)
		}
	}
	after := string(gateway.Get("/queues").Body)
	if after != before {
		t.Errorf("the refusals changed\n%s\ninto\n%s", before, after)
	}

	// TheMQ's trigger declares with {}, and its older nodes ack with a consumerId.
	for _, body := range []string{``, `{}`, " { }\n", `null`} {
		gateway.Put("/queues/q", body)
	}
	gateway.Post(leases[1].LeaseURL+"/extend?utm_source=zapier", nil)
	gateway.Post("/queues/q/messages/leased/ack", `{"consumerId":"c"}`)
	gateway.Post("/queues/q/purge?state=dead", nil)
}
