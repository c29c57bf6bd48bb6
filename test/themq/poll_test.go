package themq_test

import (
	"bufio"
	"fmt"
	"io"
	"net"
	"net/http"
	"strings"
	"syscall"
	"testing"
	"time"

	"sluice/test/rig"
	"sluice/test/rig/child"
)

// A caller is one HTTP connection, which a test can hang up or pipeline on.
type caller struct {
	*net.TCPConn
	q       *fixture
	replies *bufio.Reader
}

// longPoll returns once the gateway is holding the poll.
func (q *fixture) longPoll(consumerID string) *caller {
	q.t.Helper()
	conn, err := net.Dial("tcp", strings.TrimPrefix(q.URL, "http://"))
	if err != nil {
		q.t.Fatal(err)
	}
	q.t.Cleanup(func() { _ = conn.Close() })
	c := &caller{conn.(*net.TCPConn), q, bufio.NewReader(conn)}
	c.ask(fmt.Sprintf(`{"consumerId":%q,"prefetch":100,"waitMs":60000}`, consumerID))
	operator := q.WithToken(rig.Token)
	rig.Await(q.t, "the poll to be listed", func() (rig.Reply, bool) {
		reply := operator.Get(q.path)
		return reply, strings.Contains(string(reply.Body), fmt.Sprintf(`"id":%q`, consumerID))
	})
	return c
}

// hangUp shuts the connection down first. Close alone tells the gateway nothing while a
// process that another test is starting has a copy of the socket.
func (c *caller) hangUp() {
	_ = c.CloseWrite()
	_ = c.Close()
}

func (c *caller) ask(body string) {
	c.q.t.Helper()
	const request = "POST %s/consume HTTP/1.1\r\nHost: sluice\r\nAuthorization: Bearer %s\r\nContent-Length: " +
		"%d\r\n\r\n%s"
	if _, err := fmt.Fprintf(c, request, c.q.path, c.q.Token, len(body), body); err != nil {
		c.q.t.Fatal(err)
	}
}

func (c *caller) want(pattern string) (closing bool) {
	c.q.t.Helper()
	_ = c.SetReadDeadline(time.Now().Add(child.Patience))
	response, err := http.ReadResponse(c.replies, nil)
	if err != nil {
		c.q.t.Fatal(err)
	}
	defer response.Body.Close()
	body, _ := io.ReadAll(response.Body)
	wantJSON(c.q.t, body, pattern)
	return response.Close
}

func TestALongPoll(t *testing.T) {
	eachCase(t, map[string]func(*testing.T, *fixture){
		"ends with the first message, and its connection can be used again": func(_ *testing.T, q *fixture) {
			c := q.longPoll("c")
			q.publish("a", "b")
			c.want(`{"messages":[{"id":"a"}]}`)
			c.ask(`{"waitMs":60000}`)
			c.want(`{"messages":[{"id":"b"}]}`)
			c.ask(`{"waitMs":1}`)
			c.want(`{"messages":[]}`)
		},
		"waits its whole time for nothing": func(t *testing.T, q *fixture) {
			began := time.Now()
			if got := q.consume(`{"waitMs":300}`); len(got) > 0 || time.Since(began) < 300*time.Millisecond {
				t.Fatalf("got %v after %s", got, time.Since(began))
			}
		},
		"gets a message whose lease expires, and the old lease cannot settle it": func(t *testing.T, q *fixture) {
			q.publish("a")
			stale := q.consume(`{"visibilityTimeoutMs":100}`)[0]
			wantJSON(t, q.Post(q.path+"/consume", `{"waitMs":60000}`).Body,
				`{"messages":[{"id":"a","deliveryCount":2,"redelivered":true}]}`)
			if reply := q.Do(http.MethodPost, stale.LeaseURL+"/ack", nil); reply.Status != http.StatusConflict {
				t.Fatalf("the stale ack got %s", reply)
			}
		},
		"never leases to a caller who has left": func(_ *testing.T, q *fixture) {
			for i, id := range numbered(25) {
				q.longPoll(id).hangUp()
				q.publish(id)
				q.wantQueue(fmt.Sprintf(`{"ready":1,"delivered":0,"published":%d}`, i+1))
				q.Delete(q.messagePath(id))
			}
		},
		"tells a caller who pipelines to send the next request again": func(_ *testing.T, q *fixture) {
			c := q.longPoll("c")
			c.ask(`{}`)
			q.publish("a", "b")
			if closing := c.want(`{"messages":[{"id":"a"}]}`); !closing {
				c.want(`{"messages":[{"id":"b"}]}`) // the poll ended before the request was noticed
			}
		},
		"ends when its queue is deleted": func(_ *testing.T, q *fixture) {
			c := q.longPoll("c")
			q.Delete(q.path)
			c.want(`{"error":{"code":"NOT_FOUND"}}`)
		},
		"gives nothing to a key that was revoked meanwhile": func(_ *testing.T, q *fixture) {
			scoped, key := q.withKey("consume")
			c := scoped.longPoll("c")
			q.Delete(key)
			q.publish("a")
			c.want(`{"error":{"code":"UNAUTHENTICATED"}}`)
			q.wantQueue(`{"ready":1,"unacked":0}`)
		},
	})
}

func TestShutdownEndsALongPollEmpty(t *testing.T) {
	t.Parallel()
	gateway := rig.Start(t, rig.Embedded)
	c := newQueue(t, gateway).longPoll("c")
	gateway.Signal(syscall.SIGTERM)
	c.want(`{"consumerId":"c","messages":[]}`)
	gateway.AwaitExit()
}
