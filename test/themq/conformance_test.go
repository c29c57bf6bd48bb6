package themq_test

import (
	"fmt"
	"net/http"
	"net/url"
	"strings"
	"testing"

	"sluice/test/redistest"
	"sluice/test/rig"
)

// A step is a request and TheMQ's answer to it. "$Q" is the queue's name, a path that
// does not begin with "/" is under the queue's, and the reply is a [matchesJSON] pattern.
type step struct {
	call, body string
	status     int
	reply      string
}

func (q *fixture) play(steps []step) {
	q.t.Helper()
	named := strings.NewReplacer("$Q", q.name).Replace
	for i, s := range steps {
		method, path, _ := strings.Cut(s.call, " ")
		if path == "" {
			path = q.path
		} else if path[0] != '/' {
			path = q.path + "/" + path
		}
		var body any
		if s.body != "" {
			body = s.body
		}
		reply := q.Do(method, named(path), body)
		fits := len(reply.Body) == 0
		if s.reply != "" {
			fits = matchesJSON(q.t, reply.Body, named(s.reply)) &&
				reply.Header.Get("Content-Type") == "application/json; charset=utf-8"
		}
		if reply.Status != s.status || !fits {
			q.t.Errorf("step %d, %.100s %.100s:\ngot  %s\nwant %d %s", i+1, s.call, s.body, reply, s.status, s.reply)
		}
	}
}

func playEach(t *testing.T, table map[string][]step, settings ...string) {
	cases := map[string]func(*testing.T, *fixture){}
	for name, steps := range table {
		cases[name] = func(_ *testing.T, q *fixture) { q.play(steps) }
	}
	eachCase(t, cases, settings...)
}

func aboutMessage(code, id, message string) string {
	return fmt.Sprintf(`{"error":{"code":%q,"message":%q,"resource":{"type":"message","id":%q,"queue":"$Q"}}}`,
		code, message, id)
}

func invalid(sentence, path, issue string) string {
	return fmt.Sprintf(
		`{"error":{"code":"VALIDATION_ERROR","message":%q,"details":{"issues":[{"path":%q,"message":%q}]}}}`,
		sentence+"…", path, issue)
}

func badBody(path, issue string) string { return invalid("Invalid request body.", path, issue) }
func badPath(path, issue string) string { return invalid("Invalid path parameters.", path, issue) }

func noRoute(path string) string {
	return fmt.Sprintf(
		`{"error":{"code":"NOT_FOUND","message":"Route '%s' not found.","resource":{"type":"route","id":%[1]q}}}`, path)
}

func publishing(id string) step {
	return step{"POST messages", fmt.Sprintf(`{"id":%q,"data":1}`, id), 201, `{"state":"ready"}`}
}

// consuming takes all that is ready, which must be these messages in this order.
func consuming(ids ...string) step {
	messages := make([]string, len(ids))
	for i, id := range ids {
		messages[i] = fmt.Sprintf(`{"id":%q}`, id)
	}
	return step{
		"POST consume", `{"consumerId":"c","count":10}`, 200, `{"messages":[` + strings.Join(messages, ",") + `]}`,
	}
}

const (
	noQueue = `{"error":{"code":"NOT_FOUND","message":"queue '$Q' not found.","resource":{"type":"queue",` +
		`"id":"$Q"}}}`
	badRequest = `{"error":{"code":"VALIDATION_ERROR","message":"Invalid request…"}}`
)

var (
	noMessage = aboutMessage("NOT_FOUND", "a", "message 'a' not found.")
	exists    = aboutMessage("CONFLICT", "a", "Message 'a' already exists.")
	unacked   = aboutMessage("CONFLICT", "a", "Message 'a' is unacked; ack or requeue it first.")
	dropping  = step{"DELETE", ``, 204, ``}
)

func TestQueueRoutesConform(t *testing.T) {
	playEach(t, map[string][]step{
		"declaring is always 200 and ignores its body": {
			dropping,
			{"PUT", `{"any":"thing"}`, 400, `{"error":{"code":"VALIDATION_ERROR"}}`},
			{"PUT", `{}`, 200, `{"queue":"$Q","created":true}`},
			{"PUT", ``, 200, `{"queue":"$Q","created":false}`},
			{"GET", ``, 200,
				`{"queue":"$Q","ready":0,"delayed":0,"unacked":0,"consumers":[],"published":0,"delivered":0,` +
					`"acked":0,"requeued":0,"deleted":0,"updated":0,"createdAt":"#"}`},
			{"HEAD", ``, 200, ``},
		},
		"each event moves its own counter": {
			publishing("a"), publishing("b"), publishing("c"), publishing("d"),
			{"POST messages", `{"id":"d","data":2,"upsert":true,"ttlMs":60000}`, 200, `{}`},
			{"DELETE messages/c", ``, 204, ``},
			consuming("a", "b"),
			{"POST messages/a/ack", ``, 200, `{}`},
			{"POST messages/b/requeue", ``, 200, `{}`},
			{"PUT messages/b/ttl", `{"ttl":0}`, 200, `{}`},
			{"GET", ``, 200,
				`{"ready":1,"delayed":1,"unacked":0,"published":4,"delivered":2,"acked":1,"requeued":1,"deleted":1,` +
					`"updated":1}`},
		},
		"deleting takes leased messages too": {
			publishing("a"), consuming("a"), dropping,
			{"POST messages/a/ack", ``, 404, noMessage},
			publishing("a"),
			{"GET", ``, 200, `{"ready":1,"unacked":0,"published":1}`},
		},
		"deleting a queue spares one whose name continues it": {
			{"POST /queues/$Q:msg/messages", `{"id":"a","data":1}`, 201, `{}`},
			dropping,
			{"GET /queues/$Q:msg/messages/a", ``, 200, `{"data":1}`},
		},
		"an unknown queue gives the queue's 404, or the message's": {
			dropping,
			{"GET", ``, 404, noQueue},
			{"DELETE", ``, 404, noQueue},
			{"POST consume", ``, 404, noQueue},
			{"GET messages/a", ``, 404, noMessage},
			{"DELETE messages/a", ``, 404, noMessage},
			{"PUT messages/a/ttl", `{"ttl":0}`, 404, noMessage},
			{"POST messages/a/ack", ``, 404, noMessage},
			{"POST messages/a/requeue", ``, 404, noMessage},
			{"POST consumers/c/cancel", ``, 200, `{"queue":"$Q","consumerId":"c","cancelled":true,"requeued":0}`},
		},
		"what is not a route is 404, whatever the method": {
			{"GET /nowhere?x=1", ``, 404, noRoute("/nowhere?x=1")},
			{"GET consume", ``, 404, noRoute("/queues/$Q/consume")},
			{"GET /queues/$Q/", ``, 404, noRoute("/queues/$Q/")},
			{"GET subscribe", ``, 404, ``},
		},
		"names are checked, and before the body": {
			{"PUT /queues/" + strings.Repeat("é", 200), ``, 200, `{"created":true}`},
			{"PUT /queues/" + url.PathEscape("$ a*[b]:c/d+"), ``, 200, `{"queue":"$ a*[b]:c/d+"}`},
			{"PUT /queues/" + strings.Repeat("q", 201), ``, 400,
				badPath("queue", "Queue name must be at most 200 characters.")},
			{"POST /queues/a%0Ab/messages", `{}`, 400,
				badPath("queue", "Queue name must not contain control characters.")},
			{"GET messages/" + strings.Repeat("m", 501), ``, 400,
				badPath("id", "Message id must be at most 500 characters.")},
			{"POST consumers/a%7F/cancel", ``, 400,
				badPath("consumerId", "Consumer id must not contain control characters.")},
		},
	})
}

func TestMessageRoutesConform(t *testing.T) {
	playEach(t, map[string][]step{
		"a publish creates the queue and the message": {
			dropping,
			{"POST messages", `{"id":"a","data":{"n":[1,null]}}`, 201,
				`{"id":"a","queue":"$Q","state":"ready","availableAt":"#","createdAt":"#","upserted":false,` +
					`"skipped":false,"deliveryCount":0}`},
			{"GET messages/a", ``, 200,
				`{"id":"a","queue":"$Q","data":{"n":[1,null]},"state":"ready","consumerId":null,"deliveryCount":0,` +
					`"availableAt":"#","visibleAt":0,"createdAt":"#","updatedAt":"#"}`},
			{"POST messages", `{"id":"b","data":null,"ttlMs":2592000000}`, 201, `{"state":"delayed"}`},
			consuming("a"),
			{"GET messages/a", ``, 200, `{"state":"unacked","consumerId":"c","deliveryCount":1,"visibleAt":"#"}`},
		},
		"an absent id is created whatever the options": {
			{"POST messages", `{"id":"a","data":1,"upsert":true}`, 201, `{"upserted":false,"skipped":false}`},
			{"POST messages", `{"id":"b","data":1,"onConflict":"skip"}`, 201, `{"upserted":false,"skipped":false}`},
			{"POST messages", `{"id":"c","data":1,"upsert":true,"onConflict":"skip"}`, 201,
				`{"upserted":false,"skipped":false}`},
		},
		"a waiting id conflicts, is skipped or is replaced": {
			publishing("a"),
			{"POST messages", `{"id":"a","data":2,"onConflict":"error"}`, 409, exists},
			{"POST messages", `{"id":"a","data":2,"onConflict":"skip","ttlMs":60000}`, 200,
				`{"state":"ready","upserted":false,"skipped":true}`},
			{"GET messages/a", ``, 200, `{"data":1}`},
			{"POST messages", `{"id":"a","data":3,"upsert":true,"ttlMs":60000}`, 200,
				`{"state":"delayed","upserted":true,"skipped":false}`},
			{"POST messages", `{"id":"a","data":4}`, 409, exists},
			{"POST messages", `{"id":"a","data":5,"upsert":true,"onConflict":"skip"}`, 200,
				`{"state":"ready","upserted":true,"skipped":false}`},
			{"GET messages/a", ``, 200, `{"data":5}`},
		},
		"a leased id conflicts or is skipped": {
			publishing("a"), consuming("a"),
			{"POST messages", `{"id":"a","data":2}`, 409, exists},
			{"POST messages", `{"id":"a","data":2,"upsert":true}`, 409, unacked},
			{"POST messages", `{"id":"a","data":2,"onConflict":"skip"}`, 200,
				`{"state":"unacked","skipped":true,"deliveryCount":1}`},
			{"POST messages", `{"id":"a","data":2,"upsert":true,"onConflict":"skip"}`, 200,
				`{"upserted":false,"skipped":true}`},
			{"DELETE messages/a", ``, 409, unacked},
			{"PUT messages/a/ttl", `{"ttl":0}`, 409, unacked},
		},
		"an upsert goes to the tail and forgets deliveries": {
			publishing("a"), consuming("a"),
			{"POST messages/a/requeue", ``, 200, `{"deliveries":1}`},
			publishing("b"),
			{"POST messages", `{"id":"a","data":2,"upsert":true}`, 200, `{"deliveryCount":0}`},
			consuming("b", "a"),
		},
		"a ttl delays, and 0 moves to the tail": {
			publishing("a"), publishing("b"), publishing("c"),
			{"PUT messages/a/ttl", `{"ttl":0}`, 200, `{"id":"a","queue":"$Q","state":"ready","availableAt":"#"}`},
			{"PUT messages/b/ttl", `{"ttl":60000}`, 200, `{"state":"delayed"}`},
			consuming("c", "a"),
		},
		"a deleted message is gone": {
			publishing("a"),
			{"DELETE messages/a", ``, 204, ``},
			{"DELETE messages/a", ``, 404, noMessage},
			{"GET messages/a", ``, 404, noMessage},
		},
		"bodies are strict": {
			{"POST messages", `{"id":"a"}`, 400, badBody("data", "…")},
			{"POST messages", `{"id":"","data":1}`, 400, badBody("id", "Message id must not be empty.")},
			{"POST messages", `{"id":5,"data":1}`, 400,
				badBody("id", "Invalid input: expected string, received number")},
			{"POST messages", `{"id":"a","data":1,"x":1}`, 400, badBody("", `Unrecognized key: "x"`)},
			{"POST messages", `{"id":"a","data":1,"ttlMs":"5"}`, 400,
				badBody("ttlMs", "Invalid input: expected number, received string")},
			{"POST messages", `{"id":"a","data":1,"ttlMs":null}`, 400,
				badBody("ttlMs", "Invalid input: expected number, received null")},
			{"POST messages", `{"id":"a","data":1,"ttlMs":1.5}`, 400, badBody("ttlMs", "Invalid input…")},
			{"POST messages", `{"id":"a","data":1,"ttlMs":-1}`, 400,
				badBody("ttlMs", "Too small: expected number to be >=0")},
			{"POST messages", `{"id":"a","data":1,"ttlMs":2592000001}`, 400,
				badBody("ttlMs", "Too big: expected number to be <=2592000000")},
			{"POST messages", `{"id":"a","data":1,"upsert":1}`, 400,
				badBody("upsert", "Invalid input: expected boolean, received number")},
			{"POST messages", `{"id":"a","data":1,"onConflict":"no"}`, 400, badBody("onConflict", "Invalid option…")},
			{"POST messages", `[]`, 400, badBody("", "Invalid input: expected object, received array")},
			{"POST messages", `{"id":`, 400, badRequest},
			{"POST messages", `{"id":"a","data":"` + strings.Repeat("x", 2000) + `"}`, 413,
				`{"error":{"code":"VALIDATION_ERROR","message":"Message payload exceeds the 1024 byte limit…"}}`},
			{"POST messages", `{"id":"a","data":"` + strings.Repeat("x", 50_000) + `"}`, 413, badRequest},
			{"PUT messages/a/ttl", `{}`, 400, badBody("ttl", "…")},
			{"PUT messages/a/ttl", `{"ttl":0,"ttlMs":0}`, 400, badBody("", `Unrecognized key: "ttlMs"`)},
			{"PUT messages/a/ttl", `{"ttl":2592000001}`, 400,
				badBody("ttl", "Too big: expected number to be <=2592000000")},
			{"GET", ``, 200, `{"published":0}`},
		},
	}, "MAX_MESSAGE_BYTES=1024")
}

func TestConsumerRoutesConform(t *testing.T) {
	playEach(t, map[string][]step{
		"a bare consume takes one message and never waits": {
			{"POST consume", ``, 200, `{"consumerId":"cons_…","messages":[]}`},
			publishing("a"), publishing("b"),
			{"POST consume", ``, 200,
				`{"messages":[{"id":"a","queue":"$Q","data":1,"deliveryCount":1,"redelivered":false,"visibleAt":"#",` +
					`"leaseUrl":"http://…"}]}`},
			{"GET", ``, 200, `{"ready":1,"unacked":1,"consumers":[]}`},
		},
		"an ack erases the message and frees its id": {
			publishing("a"),
			{"POST messages/a/ack", ``, 409,
				aboutMessage("CONFLICT", "a", "Cannot ack message 'a' while it is ready.")},
			consuming("a"),
			{"POST messages/a/ack", `{"any":"keys"}`, 200, `{"id":"a","queue":"$Q","acked":true,"deliveries":1}`},
			{"POST messages/a/ack", ``, 404, noMessage},
			{"GET messages/a", ``, 404, noMessage},
			publishing("a"),
		},
		"a requeue goes to the tail, at once however often": {
			publishing("a"), consuming("a"), publishing("b"),
			{"POST messages/a/requeue", `{}`, 200,
				`{"id":"a","queue":"$Q","requeued":true,"state":"ready","availableAt":"#","deliveries":1}`},
			consuming("b", "a"),
			{"POST messages/a/requeue", ``, 200, `{"state":"ready","deliveries":2}`},
			{"POST consume", ``, 200, `{"messages":[{"id":"a","data":1,"deliveryCount":3,"redelivered":true}]}`},
		},
		"a requeue can delay and replace the data, even with null": {
			publishing("a"), consuming("a"),
			{"POST messages/a/requeue", `{"data":null,"ttlMs":60000}`, 200, `{"state":"delayed"}`},
			{"GET messages/a", ``, 200, `{"data":null,"deliveryCount":1,"consumerId":null,"visibleAt":0}`},
			{"POST messages/a/requeue", ``, 409,
				aboutMessage("CONFLICT", "a", "Cannot requeue message 'a' while it is delayed.")},
		},
		"a prefetch is remembered until a cancel": {
			publishing("a"), publishing("b"), publishing("c"),
			{"POST consume", `{"consumerId":"c","prefetch":1,"count":10}`, 200,
				`{"consumerId":"c","messages":[{"id":"a"}]}`},
			consuming(),
			{"GET", ``, 200, `{"consumers":[{"id":"c","prefetch":1,"unacked":1}]}`},
			{"POST consume", `{"consumerId":"c","prefetch":2,"count":10}`, 200, `{"messages":[{"id":"b"}]}`},
			{"POST consumers/c/cancel", `{"any":"keys"}`, 200,
				`{"queue":"$Q","consumerId":"c","cancelled":true,"requeued":2}`},
			{"GET", ``, 200, `{"ready":3,"consumers":[],"requeued":2}`},
			{"POST consume", `{"consumerId":"c","count":10}`, 200, `{"messages":[{"id":"c"},{},{}]}`},
		},
		"a cancel spares other consumers, and they are listed by id": {
			publishing("a"),
			{"POST consume", `{"consumerId":"z","prefetch":1}`, 200, `{"messages":[{}]}`},
			{"POST consume", `{"consumerId":"x/y","prefetch":7}`, 200, `{"messages":[]}`},
			{"GET", ``, 200, `{"consumers":[{"id":"x/y","prefetch":7,"unacked":0},{"id":"z"}]}`},
			{"POST consumers/x%2Fy/cancel", ``, 200, `{"consumerId":"x/y","requeued":0}`},
			{"GET", ``, 200, `{"unacked":1,"consumers":[{"id":"z"}]}`},
		},
		"MAX_CONSUME_COUNT lowers a count, and DEFAULT_PREFETCH caps the sum": {
			publishing("a"), publishing("b"), publishing("c"), publishing("d"), publishing("e"),
			consuming("a", "b", "c"), consuming("d"), consuming(),
		},
		"bodies are strict": {
			{"POST consume", `{"count":0}`, 400, badBody("count", "Too small: expected number to be >=1")},
			{"POST consume", `{"count":1001}`, 400, badBody("count", "Too big: expected number to be <=1000")},
			{"POST consume", `{"count":"5"}`, 400, badBody("count", "Invalid input: expected number, received string")},
			{"POST consume", `{"prefetch":0}`, 400, badBody("prefetch", "Too small: expected number to be >=1")},
			{"POST consume", `{"prefetch":1001}`, 400, badBody("prefetch", "Too big: expected number to be <=1000")},
			{"POST consume", `{"visibilityTimeoutMs":99}`, 400,
				badBody("visibilityTimeoutMs", "Too small: expected number to be >=100")},
			{"POST consume", `{"visibilityTimeoutMs":43200001}`, 400,
				badBody("visibilityTimeoutMs", "Too big: expected number to be <=43200000")},
			{"POST consume", `{"waitMs":60001}`, 400, badBody("waitMs", "Too big: expected number to be <=60000")},
			{"POST consume", `{"consumerId":""}`, 400, badBody("consumerId", "Consumer id must not be empty.")},
			{"POST consume", `{"consumerId":null}`, 400,
				badBody("consumerId", "Invalid input: expected string, received null")},
			{"POST consume", `{"x":1}`, 400, badBody("", `Unrecognized key: "x"`)},
			{"POST messages/a/requeue", `{"ttlMs":-1}`, 400, badBody("ttlMs", "Too small: expected number to be >=0")},
			{"POST messages/a/requeue", `{"x":1}`, 400, badBody("", `Unrecognized key: "x"`)},
			{"POST messages/a/requeue", `{"data":"` + strings.Repeat("x", 2000) + `"}`, 413,
				`{"error":{"code":"VALIDATION_ERROR"}}`},
		},
	}, "MAX_CONSUME_COUNT=3", "DEFAULT_PREFETCH=4", "MAX_MESSAGE_BYTES=1024")
}

func TestAnyIDCanBeAddressed(t *testing.T) {
	table := map[string][]step{}
	for name, id := range map[string]string{
		"a slash": "a/b/ack", "spaces": " a b ", "a plus": "a+b", "an escape": "a%2Fb", "a query": "a?b#c",
		"500 letters": strings.Repeat("m", 500), "500 emoji": strings.Repeat("🚰", 500),
	} {
		path, same := "messages/"+url.PathEscape(id), fmt.Sprintf(`{"id":%q}`, id)
		table[name] = []step{
			publishing(id), {"GET " + path, ``, 200, same}, {"PUT " + path + "/ttl", `{"ttl":0}`, 200, same},
			consuming(id), {"POST " + path + "/requeue", ``, 200, same},
			consuming(id), {"POST " + path + "/ack", ``, 200, same},
			publishing(id), {"DELETE " + path, ``, 204, ``},
		}
	}
	playEach(t, table)
}

func TestOnlyHealthNeedsNoTokenAndQueuesAreListedByName(t *testing.T) {
	rig.EachStore(t, func(t *testing.T, store rig.Store) {
		q := newQueue(t, rig.Start(t, store))
		q.play([]step{
			publishing("a"),
			{"POST consume", `{"prefetch":1}`, 200, `{}`},
			{"PUT /queues/!first", ``, 200, `{}`},
			{"GET /queues", ``, 200,
				`{"queues":[{"queue":"!first"},{"queue":"$Q","ready":0,"delayed":0,"unacked":1,"consumers":1}]}`},
		})

		pulling := []string{
			"POST consume", "POST messages/a/ack", "POST messages/a/requeue", "POST consumers/c/cancel",
			"GET subscribe",
		}
		for _, token := range []string{"", "wrong"} {
			stranger := q.through(q.WithToken(token))
			stranger.play([]step{{"GET /health/live", ``, 200, `{"status":"ok","service":"sluice"}`}})
			wantJSON(t, stranger.awaitReady().Body,
				`{"status":"ok","service":"sluice","checks":[{"name":"…","ok":true}]}`)
			for _, call := range append([]string{
				"GET /queues", "GET /nowhere", "PUT", "GET", "DELETE", "POST messages", "GET messages/a",
				"DELETE messages/a", "PUT messages/a/ttl",
			}, pulling...) {
				stranger.play([]step{
					{call, ``, 401,
						`{"error":{"code":"UNAUTHENTICATED","message":"Missing or invalid Bearer token."}}`},
				})
			}
		}
		unable, _ := q.withKey("publish", "subscribe", "read")
		for _, call := range pulling {
			unable.play([]step{{call, ``, http.StatusForbidden, `{"error":{"code":"FORBIDDEN"}}`}})
		}
	})
}

func TestWithoutRedisEveryRouteIsUnavailable(t *testing.T) {
	t.Parallel()
	redis := redistest.Start(t)
	q := newQueue(t, rig.Start(t, rig.RedisAt(redis.URL)))
	redis.Kill()

	const unavailable = `{"error":{"code":"SERVICE_UNAVAILABLE","message":"Backend temporarily unavailable…"}}`
	q.play([]step{
		{"GET /health/live", ``, 200, `{"status":"ok"}`},
		{"GET /health/ready", ``, 503,
			`{"error":{"code":"SERVICE_UNAVAILABLE","message":"Service is not ready.",` +
				`"details":{"checks":[{"name":"redis","ok":false,"error":"unavailable"}]}}}`},
		{"POST messages", `{"id":"a","data":1}`, 503, unavailable},
		{"PUT messages/a/ttl", `{"ttl":0}`, 503, unavailable},
	})
	for _, call := range []string{
		"GET /queues", "PUT", "GET", "DELETE", "GET messages/a", "DELETE messages/a",
		"POST consume", "POST messages/a/ack", "POST messages/a/requeue", "POST consumers/c/cancel",
	} {
		q.play([]step{{call, ``, 503, unavailable}})
	}
	q.connect().wantClose(1011, "Internal error")
}

func TestASettingOutOfRangeStopsTheGatewayAndIsNamed(t *testing.T) {
	t.Parallel()
	for _, setting := range []string{
		"DEFAULT_PREFETCH=0", "MAX_CONSUME_COUNT=1001", "DEFAULT_VISIBILITY_TIMEOUT_MS=99", "MAX_CONSUMERS=0",
		"SOCKET_PING_MS=1",
	} {
		name, _, _ := strings.Cut(setting, "=")
		result := rig.Run(t, []string{setting, "API_PORT=0", "DATA_DIR=" + t.TempDir()})
		if result.Code == 0 || !strings.Contains(result.Stderr, name) {
			t.Errorf("%s gave %+v", setting, result)
		}
	}
}
