package e2e_test

import (
	"bufio"
	"fmt"
	"io"
	"net"
	"net/http"
	"strings"
	"syscall"
	"testing"

	"sluice/test/redistest"
	"sluice/test/rig"
)

// wantRefusal checks the status, and that the error has a code and names its cause.
func wantRefusal(t *testing.T, reply rig.Reply, status int, cause string) {
	t.Helper()
	refusal := rig.As[rig.Refusal](reply).Error
	if reply.Status != status || refusal.Code == "" ||
		!strings.Contains(strings.ToLower(refusal.Message), strings.ToLower(cause)) {
		t.Errorf("got %s, want %d with a message about %q", reply, status, cause)
	}
}

const sizeLimit = 10 << 20

func messageOfSize(size int) string { return `{"data":"` + strings.Repeat("x", size) + `"}` }

func TestBadInputGetsAClearRefusalAndChangesNothing(t *testing.T) {
	cases := []struct {
		name, method, path, body string
		status                   int
		cause                    string
	}{
		{"JSON that is cut short", "POST", "/messages", `{"data": {"total": 1`, 400, "JSON"},
		{"text after the JSON", "POST", "/messages", `{"data": 1} and more`, 400, "JSON"},
		{"a batch that is cut short after a good message", "POST", "/batch", `{"messages": [{"data": 1}, {"da`, 400,
			"JSON"},
		{"a delay given as text", "POST", "/messages", `{"data": 1, "delayMs": "soon"}`, 400, "delayMs"},
		{"an upsert with a key that is a list", "POST", "/messages",
			`{"id": "order-0", "upsert": true, "data": 2, "key": []}`, 400, "key"},
		{"a good setting beside one of the wrong type", "PATCH", "", `{"delayMs": 5, "concurrency": "many"}`, 400,
			"concurrency"},
		{"a body just over the limit", "POST", "/messages", messageOfSize(sizeLimit + 1), 413, fmt.Sprint(sizeLimit)},
		{"a URL that is only words", "PUT", "/targets/shop", `{"url": "my n8n"}`, 400, "url"},
		{"a URL without a host", "PUT", "/targets/shop", `{"url": "http:///webhook"}`, 400, "url"},
		{"a URL that is not HTTP", "PUT", "/targets/shop", `{"url": "mailto:shop"}`, 400, "url"},
	}
	rig.EachStore(t, func(t *testing.T, store rig.Store) {
		gateway, receiver := rig.Start(t, store), rig.NewReceiver(t, rig.Accept)
		gateway.Put(targetPath, rig.JSON{"url": receiver.URL, "paused": true})
		gateway.Publish(queue, order(0))

		for _, c := range cases {
			t.Run(c.name, func(t *testing.T) {
				api := gateway.In(t)
				before := everything(api)
				// A refused request must not even declare the queue that it names.
				for _, path := range []string{queuePath, "/queues/undeclared"} {
					wantRefusal(t, api.Do(c.method, path+c.path, c.body), c.status, c.cause)
				}
				if after := everything(api); after != before {
					t.Errorf("the state changed from\n%s\nto\n%s", before, after)
				}
			})
		}
	})
}

// Python's HTTP clients, among others, read nothing until they have sent the whole
// body. Hanging up on them shows as a broken pipe, which looks worth retrying.
func TestAClientThatSendsAllOfAHugeBodyBeforeReadingSeesTheRefusal(t *testing.T) {
	t.Parallel()
	gateway := rig.Start(t, rig.Embedded)
	request, err := http.NewRequest(http.MethodPost, gateway.URL+messagesPath,
		strings.NewReader(messageOfSize(4*sizeLimit)))
	if err != nil {
		t.Fatal(err)
	}
	request.Header.Set("Authorization", "Bearer "+gateway.Token)
	conn, err := net.Dial("tcp", request.URL.Host)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = conn.Close() })

	if err := request.Write(conn); err != nil {
		t.Fatalf("the gateway hung up before the client could read its answer: %v", err)
	}
	response, err := http.ReadResponse(bufio.NewReader(conn), request)
	if err != nil {
		t.Fatal(err)
	}
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	if response.StatusCode != http.StatusRequestEntityTooLarge || !strings.Contains(string(body), "MAX_MESSAGE_BYTES") {
		t.Errorf("got %d %s (%v), want 413 and the setting to raise", response.StatusCode, body, err)
	}
}

func everything(api *rig.Client) string {
	var state []string
	for _, path := range []string{"/queues", queuePath, targetPath, messagesPath + "/" + orderID(0)} {
		state = append(state, string(api.Get(path).Body))
	}
	return strings.Join(state, "\n")
}

func TestAPublishThatGot503IsSafeToRepeat(t *testing.T) {
	t.Parallel()
	outages := map[string]struct{ begin, end func(*redistest.Server) }{
		"Redis is dead": {(*redistest.Server).Kill, (*redistest.Server).Restart},
		// A frozen Redis runs the refused publish when it thaws.
		"Redis is frozen": {
			func(s *redistest.Server) { s.Signal(syscall.SIGSTOP) },
			func(s *redistest.Server) { s.Signal(syscall.SIGCONT) },
		},
	}
	for name, outage := range outages {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			redis := redistest.Start(t, "--appendfsync", "always")
			gateway, receiver := rig.Start(t, rig.RedisAt(redis.URL)), rig.NewReceiver(t, rig.Accept)
			gateway.Put(targetPath, rig.JSON{"url": receiver.URL, "paused": true})
			gateway.Publish(queue, order(0))

			outage.begin(redis)
			wantRefusal(t, gateway.Do(http.MethodPost, messagesPath, order(1)), http.StatusServiceUnavailable,
				"unavailable")
			wantRefusal(t, gateway.Do(http.MethodGet, "/health/ready", nil), http.StatusServiceUnavailable, "not ready")
			gateway.Get("/health/live")
			outage.end(redis)

			repeated := rig.Await(t, "the repeated publish to reach Redis", func() (rig.Reply, bool) {
				reply := gateway.Do(http.MethodPost, messagesPath, order(1))
				return reply, reply.Status != http.StatusServiceUnavailable
			})
			if repeated.Status != http.StatusCreated {
				wantRefusal(t, repeated, http.StatusConflict, "already exists")
			}
			gateway.AwaitReady()
			gateway.Patch(targetPath, rig.JSON{"paused": false})
			wantAllAcked(t, gateway, 2)
			wantPushes(t, receiver, 2)
		})
	}
}
