package openapi_test

import (
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/fasthttp/websocket"

	"sluice/test/rig"
)

type object = rig.JSON

func TestRealTrafficMatchesTheDescription(t *testing.T) {
	t.Parallel()
	gateway := rig.Start(t, rig.Embedded)
	a, c := audit(t, gateway)

	useMessages(c)
	useLeases(c)
	useConsumers(t, c)
	useTargets(t, a, c)
	useConnections(t, c)
	useSources(t, c)
	useSchedulesAndKeys(c)
	useLimits(c)
	useResults(a, c)
	useJobs(a, c)
	for _, path := range []string{"/queues", "/health/live", "/metrics", "/openapi.json"} {
		c.Get(path)
	}
	rig.Await(t, "a probe that the store answers in time", func() (rig.Reply, bool) {
		reply := c.Do(http.MethodGet, "/health/ready", nil)
		return reply, reply.OK()
	})
	c.WithToken("wrong").Do(http.MethodGet, "/queues", nil)

	file := filepath.Join(t.TempDir(), "backup.jsonl")
	if err := os.WriteFile(file, c.Get("/export").Body, 0o600); err != nil {
		t.Fatal(err)
	}
	if result := gateway.Run("restore", file, "--url", c.URL); result.Code != 0 {
		t.Errorf("restore: %+v", result)
	}
	for _, path := range []string{
		"/sources/shop", "/queues/pushed/targets/shop", "/queues/timed/schedules/nightly", "/queues/orders",
		"/connections/main", "/queues/limited", "/limits/api",
	} {
		c.Delete(path)
	}
	a.wantEveryStatusSeen()
}

func useMessages(c *rig.Client) {
	const queue, messages = "/queues/orders", "/queues/orders/messages"
	c.Put(queue, nil)
	c.Patch(queue, object{
		"paused": true, "concurrency": 5, "rate": object{"limit": 5, "perMs": 1000}, "delayMs": 0,
		"visibilityTimeoutMs": 1000,
		"retry": object{
			"maxAttempts": 3, "strategy": "linear", "baseMs": 1, "maxMs": 2, "factor": 1.5, "jitter": true,
		},
		"debounce": nil, "dedupeMs": 1, "maxDepth": 3, "maxMessageBytes": 100, "notify": "events", "maxsize": 2048,
		"history": object{"count": 1, "ageMs": 1, "maxBytes": 1},
	})
	c.Post(messages, object{
		"id": "a", "key": "k", "data": nil, "runAt": "2100-01-01T00:00:00Z", "retry": object{"maxAttempts": 2},
	})
	c.Post(messages, object{"id": "a", "data": []int{1}, "ttlMs": 5000, "upsert": true})
	c.Do(http.MethodPost, messages, object{"id": "a", "data": 1})
	c.Do(http.MethodPost, messages, object{"data": strings.Repeat("x", 200)})
	c.Do(http.MethodPost, messages, object{"dta": 1})
	c.Post(queue+"/batch",
		object{
			"messages": []object{
				{"data": 1, "delayMs": 1}, {"data": 2}, {"id": "a", "data": 3, "onConflict": "skip"}, {"data": 4},
			},
		})
	c.Do(http.MethodPost, messages, object{"data": 1})
	c.Get(messages + "?limit=1")
	c.Get(messages + "?state=delayed&key=k&q=1&from=1&to=2101-01-01T00:00:00Z")
	c.Get(messages + "/a")
	c.Get(queue)
	c.Put(messages+"/a/ttl", object{"ttl": 0})
	c.Delete(messages + "/a")
	c.Do(http.MethodGet, messages+"/a", nil)
	c.Post(queue+"/purge", object{"q": "2", "from": 1})
}

func lease(c *rig.Client, queue string) rig.Envelope {
	pull := object{"consumerId": "worker", "count": 1, "prefetch": 10, "visibilityTimeoutMs": 600_000, "waitMs": 60_000}
	return rig.As[struct{ Messages []rig.Envelope }](c.Post("/queues/"+queue+"/consume", pull)).Messages[0]
}

func useLeases(c *rig.Client) {
	c.Publish("leased", object{"id": "a", "data": 1, "retry": object{"baseMs": 0}})
	stale := lease(c, "leased").LeaseURL
	c.Post(stale+"/extend", object{"leaseMs": 600_000, "anything": "else"})
	c.Post(stale+"/requeue", object{"newData": 2, "delayMs": 0})
	current := lease(c, "leased").LeaseURL
	for _, verb := range []string{"ack", "fail", "requeue", "dead", "extend"} {
		c.Do(http.MethodPost, stale+"/"+verb, nil)
	}
	for _, leaseURL := range []string{current, stale} {
		c.Do(http.MethodPost, leaseURL+"/follow", object{"workflowId": "w", "beganAt": 1, "ack": "success"})
	}
	c.Post(current+"/fail", object{"error": "no"})
	c.Post(lease(c, "leased").LeaseURL+"/dead", nil)
	c.Get("/queues/leased/messages/a")
	c.Post("/queues/leased/messages/a/replay", nil)
	c.Post(lease(c, "leased").LeaseURL+"/ack", nil)
	c.Post("/queues/leased/replay?state=done", nil)
}

func useConsumers(t *testing.T, c *rig.Client) {
	t.Helper()
	const queue = "/queues/pulled"
	c.Patch(queue, object{"debounce": object{"quietMs": 1, "maxWaitMs": 10, "keep": "all"}})
	c.Publish("pulled", object{"id": "a", "data": 1})
	lease(c, "pulled")
	c.Get(queue)
	c.Post(queue+"/consumers/worker/cancel", nil)
	lease(c, "pulled")
	c.Post(queue+"/messages/a/requeue", object{"data": 2, "delayMs": 0})
	lease(c, "pulled")
	c.Post(queue+"/messages/a/ack", nil)

	c.Do(http.MethodGet, queue+"/subscribe", nil)
	socket, response, err := websocket.DefaultDialer.Dial("ws"+strings.TrimPrefix(c.URL, "http")+queue+"/subscribe",
		http.Header{"Authorization": {"Bearer " + c.Token}})
	if err != nil {
		t.Fatal(err)
	}
	_, _ = response.Body.Close(), socket.Close()
}

func useTargets(t *testing.T, a *auditor, c *rig.Client) {
	t.Helper()
	const target = "/queues/pushed/targets/shop"
	receiver := rig.NewReceiver(t, func(rig.Push) rig.Answer { return rig.Answer{Status: http.StatusGone} })
	c.Put(target, object{
		"url":  receiver.URL,
		"auth": object{"type": "aws", "region": "eu-west-1", "accessKeyId": "AKID", "secretAccessKey": "secret"},
	})
	c.Put(target, object{
		"url": receiver.URL, "method": "POST", "concurrency": 2, "rate": object{"limit": 5, "perMs": 1000},
		"ack": "finished", "format": "envelope",
		"timeoutMs": 0, "leaseMs": 0, "headers": object{"X-A": "b"},
		"auth": object{"type": "jwt", "secret": strings.Repeat("s", 32)}, "paused": false,
	})
	c.Patch(target, object{"headers": object{"X-A": nil}, "rate": nil})
	c.Post(target+"/rotate", nil)
	c.Publish("pushed", object{"data": 1})
	a.checkPush(receiver.Next())
	c.AwaitQueue("pushed", "the target to be gone", func(q rig.Queue) bool { return q.Waiting.Reason == "target_gone" })
	c.Post(target+"/test", object{"data": 1})
	c.Get(target)
	c.Get("/queues/pushed/targets")
}

func useSources(t *testing.T, c *rig.Client) {
	t.Helper()
	settings := object{
		"routes": []object{{"queue": "inbound", "when": "query.skip == nil"}}, "id": "query.id", "key": "query.key",
		"group": "query.key", "priority": "5",
	}
	url := rig.As[struct{ URL string }](c.Put("/sources/shop", settings)).URL
	c.Post(url+"?id=1", "\x00\xff")
	c.Put(url+"?id=1", object{})
	c.Patch(url+"?skip=1", object{})
	c.Get(url + "?id=2")
	c.Delete(url + "?id=3")
	c.Do(http.MethodOptions, url, nil)
	c.Post(url+"?id=4", "{\"name\":\"\xf6\"}")
	c.Patch("/sources/shop", object{"split": "body.events", "dedupeMs": 1000, "reply": object{"body": "ok"}})
	c.Post(url, object{})
	c.Post("/sources/shop/test", object{"query": "id=5&key=k", "body": object{"events": []int{1}}})
	c.Post("/sources/shop/test", object{"body": "text"})
	lease(c, "inbound")
	c.Get("/queues/inbound/messages")

	settings["verify"] = object{
		"scheme": "hmac", "secret": "secret", "header": "x-signature", "algorithm": "sha256", "encoding": "hex",
		"prefix": "v=",
	}
	c.Put("/sources/shop", settings)
	c.Do(http.MethodPost, url, object{})
	rig.Await(t, "the source to show its refusal", func() (rig.Reply, bool) {
		reply := c.Get("/sources/shop")
		return reply, len(rig.As[struct{ LastRefused []any }](reply).LastRefused) > 0
	})
	c.Get("/sources")
}

func useSchedulesAndKeys(c *rig.Client) {
	const schedule = "/queues/timed/schedules/nightly"
	c.Put(schedule, object{"cron": "0 3 * * *", "timezone": "Europe/Berlin", "paused": true})
	c.Put(schedule, object{
		"every": "P1D", "startAt": "2100-01-01T00:00:00Z", "data": object{}, "key": "k", "overlap": "allow",
		"group": "acme", "priority": -1, "expireAfterMs": 1000, "keepResult": true, "then": "reports",
	})
	c.Get(schedule)
	c.Get("/queues/timed/schedules")
	c.Post("/schedules/preview", object{"cron": "0 3 * * *", "from": "2030-01-01T00:00:00Z", "count": 2})

	settings := object{"name": "reader", "queues": []string{"p*"}, "can": []string{"read"}}
	c.Post("/keys", settings)
	key := rig.As[struct{ ID, Token string }](c.Post("/keys", settings))
	c.WithToken(key.Token).Get("/queues/pushed/targets")
	c.WithToken(key.Token).Do(http.MethodGet, "/keys", nil)
	c.Get("/keys")
	c.Delete("/keys/" + key.ID)
}
