package themq_test

import (
	"errors"
	"net/http"
	"strings"
	"testing"

	"github.com/fasthttp/websocket"

	"sluice/test/rig"
)

func TestASocketIsBounded(t *testing.T) {
	eachCase(t, map[string]func(*testing.T, *fixture){
		"a reader that stalls is dealt no more, and gets the rest when it reads again": func(t *testing.T, q *fixture) {
			const count = 48
			s, data := q.subscribe("stalled", 1000), `"`+strings.Repeat("x", 1<<20)+`"`
			for range count {
				q.Post(q.path+"/messages", `{"data":`+data+`}`)
			}
			// The kernel's buffers take some megabytes beyond the gateway's own.
			if held := q.Queue(q.name).Unacked; held > count/2 {
				t.Fatalf("%d MiB were dealt to a client that reads nothing", held)
			}
			for range count {
				s.want(`{"type":"message","deliveryCount":1}`)
			}
		},
		"a client that never reads its replies is dropped": func(t *testing.T, q *fixture) {
			s, _ := q.holding("deaf")
			ack := []byte(action("ack", strings.Repeat("x", 100_000)))
			for sent := 0; s.WriteMessage(websocket.TextMessage, ack) == nil; sent++ {
				if sent > 2000 {
					t.Fatal("the gateway holds 200 MB of replies")
				}
			}
			q.awaitQueue(`{"ready":1,"consumers":[]}`)
		},
		"a frame over the limit closes with 1009": func(_ *testing.T, q *fixture) {
			s, _ := q.holding("c")
			// The write may be cut short, once the gateway has given its answer.
			_ = s.WriteMessage(websocket.TextMessage, make([]byte, 4<<20+1))
			s.wantClose(1009, "")
			q.awaitQueue(`{"ready":1}`)
		},
		"new data over the limit is refused, and the lease stands": func(_ *testing.T, q *fixture) {
			s, _ := q.holding("c")
			s.say(`{"action":"requeue","id":"a","data":"`+strings.Repeat("x", 2<<20)+`"}`, action("ack", "a"))
			s.want(`{"type":"error","code":"VALIDATION_ERROR","id":"a"}`, `{"type":"acked"}`)
		},
		"frames arrive whole on either side of the sizes at which their header grows": func(t *testing.T, q *fixture) {
			s := q.subscribe("c", 1)
			const frameOfNoID = len(`{"type":"error","code":"PROTOCOL_ERROR","message":"Invalid requeue options. ` +
				`Unrecognized key: \"x\"","id":""}`)
			for _, size := range []int{125, 126, 65535, 65536} {
				s.say(`{"action":"requeue","x":1,"id":"` + strings.Repeat("x", size-frameOfNoID) + `"}`)
				if text, err := s.read(); err != nil || len(text) != size {
					t.Fatalf("got %d bytes for %d: %v", len(text), size, err)
				}
			}
		},
	}, "MAX_MESSAGE_BYTES=2000000")
}

// A stall can get any client dropped, so each of these tries until one gets its chance.
func TestPings(t *testing.T) {
	t.Parallel()
	gateway := rig.Start(t, rig.Embedded, "SOCKET_PING_MS=1000")
	// listen says hello and nothing more, and gives what ends its reading.
	listen := func(q *fixture, onPing func(*socket, string) error) error {
		s := q.connect()
		s.SetPingHandler(func(text string) error { return onPing(s, text) })
		err := s.WriteMessage(websocket.TextMessage, []byte(`{"action":"hello","leases":[]}`))
		for err == nil {
			_, err = s.read()
		}
		return err
	}

	t.Run("a client that answers none is dropped without a close code, and loses its leases", func(t *testing.T) {
		t.Parallel()
		q := newQueue(t, gateway)
		q.publish("a")
		rig.Await(t, "a holder to be dropped", func() (string, bool) {
			err := listen(q, func(*socket, string) error { return nil })
			return err.Error(), websocket.IsCloseError(err, websocket.CloseAbnormalClosure) &&
				q.Queue(q.name).Delivered > 0
		})
		q.awaitQueue(`{"ready":1}`)
	})

	t.Run("a client that only answers them stays", func(t *testing.T) {
		t.Parallel()
		q, stayed := newQueue(t, gateway), errors.New("twice as long as a silence may last")
		rig.Await(t, "a client to hear four pings", func() (string, bool) {
			pings := 0
			err := listen(q, func(s *socket, text string) error {
				pings++
				if pings == 4 {
					return stayed
				}
				return s.WriteMessage(websocket.PongMessage, []byte(text))
			})
			return err.Error(), errors.Is(err, stayed)
		})
	})
}

// awaitRoom gives the answer to the first long poll that the gateway has room for.
func (q *fixture) awaitRoom() rig.Reply {
	q.t.Helper()
	return rig.Await(q.t, "room", func() (rig.Reply, bool) {
		reply := q.Do(http.MethodPost, q.path+"/consume", `{"waitMs":1}`)
		return reply, reply.OK()
	})
}

func TestSocketsAndLongPollsShareOneLimit(t *testing.T) {
	t.Parallel()
	q := newQueue(t, rig.Start(t, rig.Embedded, "MAX_CONSUMERS=2"))
	s, poll := q.subscribe("socket", 1), q.longPoll("poll")
	q.wantUpgrade(http.Header{}, http.StatusServiceUnavailable)
	q.play([]step{
		{"POST consume", `{"waitMs":1}`, 503,
			`{"error":{"code":"SERVICE_UNAVAILABLE",` +
				`"message":"This gateway is at its limit of 2 sockets and long polls…"}}`},
		{"POST consume", ``, 200, `{"messages":[]}`},
	})

	for _, leaver := range []interface{ Close() error }{s, poll} {
		_ = leaver.Close()
		q.awaitRoom()
		q.subscribe("next", 1)
	}
}

func TestWithoutAuthAnotherSitesPageCannotOpenASocket(t *testing.T) {
	t.Parallel()
	q := newQueue(t, rig.Start(t, rig.Embedded, "AUTH_DISABLED=true"))
	q = q.through(q.WithToken(""))
	q.wantUpgrade(http.Header{"Origin": {"https://elsewhere.example"}}, http.StatusForbidden)
	q.wantUpgrade(http.Header{"Origin": {q.URL}}, http.StatusSwitchingProtocols)
	q.wantUpgrade(http.Header{}, http.StatusSwitchingProtocols)
}

func TestARateLimitCountsOnlyRequestsThatCarryAToken(t *testing.T) {
	t.Parallel()
	q := newQueue(t, rig.Start(t, rig.Embedded, "RATE_LIMIT_MAX_PER_MINUTE=3"))
	q.through(q.WithToken("wrong")).play([]step{{"GET", ``, 401, `{}`}})
	q.publish("a")
	held := q.consume(nil)[0]

	reply := q.Do(http.MethodGet, q.path, nil)
	wantJSON(t, reply.Body,
		`{"error":{"code":"VALIDATION_ERROR","message":"Rate limit exceeded. Slow down and retry.",`+
			`"details":{"retryable":true}}}`)
	if h := reply.Header; reply.Status != http.StatusTooManyRequests || h.Get("X-RateLimit-Limit") != "3" ||
		h.Get("X-RateLimit-Remaining") != "0" || h.Get("Retry-After") != h.Get("X-RateLimit-Reset") {
		t.Fatalf("got %s with %v", reply, h)
	}
	q.Get("/health/live")
	q.Post(held.LeaseURL+"/ack", nil)
}
