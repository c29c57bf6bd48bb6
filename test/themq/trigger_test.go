package themq_test

import (
	"context"
	"encoding/json"
	"fmt"
	"net"
	"net/http"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/fasthttp/websocket"

	"sluice/test/rig"
)

// A trigger behaves as the trigger node of n8n-nodes-themq does, faults included.
type trigger struct {
	q        *fixture
	prefetch int
	// run is the workflow. It gives the action that the trigger then sends.
	run func(frame) string
	// busy, if set, is how long each read waits, as it would behind other work in n8n.
	busy time.Duration

	mu       sync.Mutex
	socket   *websocket.Conn
	ran      []string
	problems []string
	stopped  bool
}

// A countedConn numbers its reads, which are the turns of n8n's event loop.
type countedConn struct {
	net.Conn
	reads int
	busy  time.Duration
}

func (c *countedConn) Read(b []byte) (int, error) {
	time.Sleep(c.busy)
	c.reads++
	return c.Conn.Read(b)
}

func (tr *trigger) activate() *trigger {
	t := tr.q.t
	tr.q.Put(tr.q.path, `{}`)
	var work sync.WaitGroup
	work.Go(func() {
		for t.Context().Err() == nil && tr.listen(t.Context(), &work) {
			time.Sleep(20 * time.Millisecond)
		}
		tr.note(func() { tr.stopped = true })
	})
	t.Cleanup(func() {
		work.Wait()
		if len(tr.problems) > 0 {
			t.Errorf("the trigger had problems: %q", tr.problems)
		}
	})
	return tr
}

func (tr *trigger) note(change func()) {
	tr.mu.Lock()
	defer tr.mu.Unlock()
	change()
}

func (tr *trigger) complain(problem string) {
	tr.note(func() { tr.problems = append(tr.problems, problem) })
}

// send uses the newest socket, even for a run that an older one began.
func (tr *trigger) send(text string) {
	tr.note(func() { _ = tr.socket.WriteMessage(websocket.TextMessage, []byte(text)) })
}

// listen serves one connection, and says whether the trigger would make another.
func (tr *trigger) listen(ctx context.Context, work *sync.WaitGroup) (reconnect bool) {
	conn := &countedConn{busy: tr.busy}
	socket, _, err := tr.q.dialWith(&websocket.Dialer{ReadBufferSize: 64 << 10,
		NetDial: func(network, address string) (_ net.Conn, err error) {
			conn.Conn, err = net.Dial(network, address)
			return conn, err
		}}, http.Header{})
	if err != nil {
		return true
	}
	defer func() { _ = socket.Close() }()
	defer context.AfterFunc(ctx, func() { _ = socket.Close() })()
	tr.note(func() { tr.socket = socket })
	tr.send(fmt.Sprintf(`{"action":"hello","prefetch":%d}`, tr.prefetch))

	start := func(message frame) {
		tr.note(func() { tr.ran = append(tr.ran, message.ID) })
		work.Go(func() { tr.send(action(tr.run(message), message.ID)) })
	}
	var early []frame
	readyIn := 0
	for {
		var f frame
		_, text, err := socket.ReadMessage()
		if err != nil {
			return !websocket.IsCloseError(err, 1000, 4400, 4404, 4410)
		}
		err = json.Unmarshal(text, &f)
		switch {
		case err != nil, f.Type == "error" && (readyIn == 0 || (f.Code != "NOT_FOUND" && f.Code != "CONFLICT")):
			tr.complain(string(text))
		case f.Type == "ready":
			readyIn = conn.reads
			for _, message := range early {
				start(message)
			}
		case f.Type != "message":
		case readyIn == 0:
			early = append(early, f)
		case readyIn == conn.reads:
			tr.complain("the handshake trap dropped " + f.ID)
		default:
			start(f)
		}
	}
}

func (tr *trigger) await(what string, met func() bool) {
	tr.q.t.Helper()
	rig.Await(tr.q.t, what, func() (runs int, ok bool) {
		tr.note(func() { runs, ok = len(tr.ran), met() || len(tr.problems) > 0 })
		return runs, ok
	})
}

// wantRuns waits until the queue is empty, and expects these runs in any order.
func (tr *trigger) wantRuns(ids ...string) {
	tr.q.t.Helper()
	tr.await("every run", func() bool { return len(tr.ran) >= len(ids) })
	var ran []string
	tr.note(func() { ran = slices.Sorted(slices.Values(tr.ran)) })
	if !slices.Equal(ran, slices.Sorted(slices.Values(ids))) {
		tr.q.t.Fatalf("it ran %q", ran)
	}
	tr.q.AwaitDrained(tr.q.name)
}

func succeed(frame) string { return "ack" }

func TestTheMQsTriggerWorksUnchanged(t *testing.T) {
	eachCase(t, map[string]func(*testing.T, *fixture){
		"it drains a backlog deeper than its prefetch": func(_ *testing.T, q *fixture) {
			ids := numbered(1500)
			q.publish(ids...)
			(&trigger{q: q, prefetch: 1000, run: succeed}).activate().wantRuns(ids...)
		},
		"the handshake trap drops nothing, however busy n8n is": func(_ *testing.T, q *fixture) {
			tr := (&trigger{q: q, prefetch: 1000, run: succeed, busy: 400 * time.Millisecond}).activate()
			q.awaitQueue(`{"consumers":[{}]}`)
			q.publish("a", "b")
			tr.wantRuns("a", "b")
		},
		"an ack by a later node refills it, and its second ack is harmless": func(t *testing.T, q *fixture) {
			ids := numbered(30)
			q.publish(ids...)
			(&trigger{q: q, prefetch: 1, run: func(message frame) string {
				if reply, err := q.Try(http.MethodPost, q.messagePath(message.ID)+"/ack", nil); !reply.OK() {
					t.Errorf("the node's ack got %s, %v", reply, err)
				}
				return "ack"
			}}).activate().wantRuns(ids...)
			q.wantQueue(`{"acked":30,"delivered":30}`)
		},
		"its ack after a node's delayed requeue does not erase the message": func(t *testing.T, q *fixture) {
			q.publish("a")
			(&trigger{q: q, prefetch: 1, run: func(message frame) string {
				if message.ID == "a" {
					reply, err := q.Try(http.MethodPost, q.messagePath("a")+"/requeue", `{"ttlMs":600000}`)
					if !reply.OK() {
						t.Errorf("the node's requeue got %s, %v", reply, err)
					}
				}
				return "ack"
			}}).activate()
			q.awaitQueue(`{"delayed":1}`)
			q.publish("b")
			q.awaitQueue(`{"delayed":1,"acked":1,"unacked":0}`)
		},
		"a failing workflow is retried until it succeeds": func(_ *testing.T, q *fixture) {
			q.Patch(q.path, `{"retry":{"maxAttempts":2,"strategy":"fixed","baseMs":20}}`)
			q.publish("a")
			(&trigger{q: q, prefetch: 1, run: func(message frame) string {
				if message.DeliveryCount < 4 {
					return "requeue"
				}
				return "ack"
			}}).activate().wantRuns("a", "a", "a", "a")
		},
		"it stops for good when its queue is deleted": func(_ *testing.T, q *fixture) {
			q.publish("a")
			tr := (&trigger{q: q, prefetch: 1, run: succeed}).activate()
			tr.wantRuns("a")
			q.Delete(q.path)
			tr.await("it to stop", func() bool { return tr.stopped })
		},
	})
}

func TestTheMQsTriggerReconnectsAfterAStopAndAfterACrash(t *testing.T) {
	rig.EachStore(t, func(t *testing.T, store rig.Store) {
		gateway := rig.Start(t, store)
		q := newQueue(t, gateway)
		tr := (&trigger{q: q, prefetch: 1, run: succeed}).activate()
		ids := numbered(3)
		for i, end := range []func(){gateway.Stop, gateway.Kill} {
			q.publish(ids[i])
			tr.wantRuns(ids[:i+1]...)
			end()
			gateway.Restart()
		}
		q.publish(ids[2])
		tr.wantRuns(ids...)
	})
}
