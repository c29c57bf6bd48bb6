// Package themq_test holds the gateway to TheMQ's protocol, and to what Sluice adds to it.
package themq_test

import (
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"path"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/fasthttp/websocket"

	"sluice/test/rig"
	"sluice/test/rig/child"
)

func TestMain(m *testing.M) { rig.Main(m) }

// A fixture is a queue of one test's own.
type fixture struct {
	*rig.Client
	t    *testing.T
	name string
	path string
}

func newQueue(t *testing.T, gateway *rig.Gateway) *fixture {
	t.Helper()
	q := &fixture{Client: gateway.In(t), t: t, name: rand.Text()}
	q.path = "/queues/" + q.name
	q.Put(q.path, nil)
	return q
}

// through gives the same queue as another client reaches it.
func (q *fixture) through(client *rig.Client) *fixture {
	return &fixture{Client: client.In(q.t), t: q.t, name: q.name, path: q.path}
}

// withKey gives the same queue as a new scoped key reaches it, and the key's path.
func (q *fixture) withKey(abilities ...string) (_ *fixture, keyPath string) {
	q.t.Helper()
	key := rig.As[struct{ ID, Token string }](q.Post("/keys", rig.JSON{
		"name": q.name, "queues": []string{q.name}, "can": abilities,
	}))
	return q.through(q.WithToken(key.Token)), "/keys/" + key.ID
}

func (q *fixture) publish(ids ...string) {
	q.t.Helper()
	q.PublishMany(q.name, len(ids), func(i int) rig.JSON { return rig.JSON{"id": ids[i], "data": 1} })
}

func numbered(n int) []string {
	ids := make([]string, n)
	for i := range ids {
		ids[i] = fmt.Sprint("m", i)
	}
	return ids
}

func (q *fixture) messagePath(id string) string { return q.path + "/messages/" + url.PathEscape(id) }

func (q *fixture) consume(body any) []frame {
	q.t.Helper()
	return rig.As[struct{ Messages []frame }](q.Post(q.path+"/consume", body)).Messages
}

// wantQueue checks some members of the queue's description.
func (q *fixture) wantQueue(pattern string) {
	q.t.Helper()
	wantJSON(q.t, q.Get(q.path).Body, pattern)
}

func (q *fixture) awaitQueue(pattern string) {
	q.t.Helper()
	rig.Await(q.t, pattern, func() (string, bool) {
		body := q.Get(q.path).Body
		return string(body), matchesJSON(q.t, body, pattern)
	})
}

// awaitReady repeats the probe, which gives up on a store that is slow for a moment.
func (q *fixture) awaitReady() rig.Reply {
	q.t.Helper()
	return rig.Await(q.t, "readiness", func() (rig.Reply, bool) {
		reply := q.Do(http.MethodGet, "/health/ready", nil)
		return reply, reply.OK()
	})
}

// patient makes leases and silent sockets outlast the slowest test.
var patient = []string{"DEFAULT_VISIBILITY_TIMEOUT_MS=600000", "SOCKET_PING_MS=600000"}

// eachCase runs cases side by side on both stores, each in a queue of its own.
func eachCase(t *testing.T, cases map[string]func(*testing.T, *fixture), settings ...string) {
	rig.EachStore(t, func(t *testing.T, store rig.Store) {
		gateway := rig.Start(t, store, slices.Concat(patient, settings)...)
		for name, run := range cases {
			t.Run(name, func(t *testing.T) {
				t.Parallel()
				run(t, newQueue(t, gateway))
			})
		}
	})
}

// A frame is what the gateway sent on a socket, or one message of a consume.
type frame struct {
	Type, ID, Code, ConsumerID, LeaseURL string
	DeliveryCount                        int
}

func (f frame) token() string { return path.Base(f.LeaseURL) }

// A socket is a client that reads only when it is told to.
type socket struct {
	*websocket.Conn
	t *testing.T
}

func (q *fixture) dial(header http.Header) (_ *websocket.Conn, status int, err error) {
	return q.dialWith(&websocket.Dialer{}, header)
}

func (q *fixture) dialWith(dialer *websocket.Dialer, header http.Header) (_ *websocket.Conn, status int, err error) {
	if q.Token != "" {
		header.Set("Authorization", "Bearer "+q.Token)
	}
	conn, response, err := dialer.Dial("ws"+strings.TrimPrefix(q.URL, "http")+q.path+"/subscribe", header)
	if response == nil {
		return nil, 0, err
	}
	defer response.Body.Close()
	return conn, response.StatusCode, err
}

func (q *fixture) connect() *socket {
	q.t.Helper()
	conn, status, err := q.dial(http.Header{})
	if err != nil {
		q.t.Fatalf("connect: status %d, %v", status, err)
	}
	q.t.Cleanup(func() { _ = conn.Close() })
	return &socket{conn, q.t}
}

func (q *fixture) wantUpgrade(header http.Header, want int) {
	q.t.Helper()
	conn, status, err := q.dial(header)
	if err == nil {
		_ = conn.Close()
	}
	if status != want {
		q.t.Fatalf("the upgrade got %d (%v), not %d", status, err, want)
	}
}

// subscribe says hello to an empty queue, as a client that can resume.
func (q *fixture) subscribe(consumerID string, prefetch int) *socket {
	q.t.Helper()
	s := q.resume(consumerID, prefetch)
	s.want(`{"type":"ready"}`)
	return s
}

// resume says hello and names leases. It leaves the answer unread.
func (q *fixture) resume(consumerID string, prefetch int, tokens ...string) *socket {
	q.t.Helper()
	s := q.connect()
	hello, _ := json.Marshal(rig.JSON{
		"action": "hello", "consumerId": consumerID, "prefetch": prefetch, "leases": append([]string{}, tokens...),
	})
	s.say(string(hello))
	return s
}

func (s *socket) say(frames ...string) {
	s.t.Helper()
	for _, text := range frames {
		if err := s.WriteMessage(websocket.TextMessage, []byte(text)); err != nil {
			s.t.Fatalf("send %.100s: %v", text, err)
		}
	}
}

func action(verb, id string) string {
	text, _ := json.Marshal(rig.JSON{"action": verb, "id": id})
	return string(text)
}

func (s *socket) read() ([]byte, error) {
	_ = s.SetReadDeadline(time.Now().Add(child.Patience))
	_, text, err := s.ReadMessage()
	return text, err
}

// want checks the next frames, and gives the last.
func (s *socket) want(patterns ...string) (last frame) {
	s.t.Helper()
	for _, pattern := range patterns {
		text, err := s.read()
		if err == nil {
			err = json.Unmarshal(text, &last)
		}
		if err != nil {
			s.t.Fatalf("waiting for %s: %v", pattern, err)
		}
		wantJSON(s.t, text, pattern)
	}
	return last
}

func (s *socket) wantMessage(id string) frame {
	s.t.Helper()
	return s.want(fmt.Sprintf(`{"type":"message","id":%q}`, id))
}

// wantNothing shows that no frame was waiting, by a question and its answer.
func (s *socket) wantNothing() {
	s.t.Helper()
	s.say(`{"action":"ping"}`)
	s.want(`{"type":"pong"}`)
}

func (s *socket) wantClose(code int, reason string) {
	s.t.Helper()
	text, err := s.read()
	if closed, ok := errors.AsType[*websocket.CloseError](err); !ok || closed.Code != code || closed.Text != reason {
		s.t.Fatalf("got %.200s, %v; want close %d %q", text, err, code, reason)
	}
}

func wantJSON(t *testing.T, text []byte, pattern string) {
	t.Helper()
	if !matchesJSON(t, text, pattern) {
		t.Fatalf("got  %.2000s\nwant %s", text, pattern)
	}
}

// matchesJSON holds a value to a pattern. An object may have more members than its
// pattern. "#" stands for a positive number, and a string that ends in "…" for its start.
func matchesJSON(t *testing.T, text []byte, pattern string) bool {
	t.Helper()
	var got, want any
	if err := json.Unmarshal([]byte(pattern), &want); err != nil {
		t.Fatalf("the pattern %s: %v", pattern, err)
	}
	return json.Unmarshal(text, &got) == nil && matches(got, want)
}

func matches(got, want any) bool {
	switch want := want.(type) {
	case map[string]any:
		object, ok := got.(map[string]any)
		for name, member := range want {
			value, present := object[name]
			ok = ok && present && matches(value, member)
		}
		return ok
	case []any:
		array, ok := got.([]any)
		ok = ok && len(array) == len(want)
		for i := range want {
			ok = ok && matches(array[i], want[i])
		}
		return ok
	case string:
		if number, ok := got.(float64); ok {
			return want == "#" && number > 0
		}
		if start, cut := strings.CutSuffix(want, "…"); cut {
			text, ok := got.(string)
			return ok && strings.HasPrefix(text, start)
		}
	}
	return reflect.DeepEqual(got, want)
}
