package rig

import (
	"encoding/json"
	"net/http"
	"net/url"
	"slices"
)

// The API's replies are declared here afresh, not imported from the product,
// so that renaming a public field fails a test.
type (
	Queue struct {
		Ready, Delayed, Unacked, Dead         int
		Published, Delivered, Acked, Requeued int
		Waiting                               struct{ Reason, Message string }
	}

	Message struct {
		ID, Key, State string
		Data           json.RawMessage
		DeliveryCount  int
		Attempts       []Attempt
	}

	Attempt struct {
		ConsumerID, Verdict, Response string
		Status                        int
		At                            int64
	}

	Target struct {
		State, Secret string
		InFlight      int
	}

	// Refusal is the body of a 4xx or 5xx.
	Refusal struct {
		Error struct{ Code, Message string }
	}
)

const batchLimit = 1000

func queuePath(queue string) string { return "/queues/" + url.PathEscape(queue) }

func (c *Client) Publish(queue string, message JSON) Reply {
	c.t.Helper()
	return c.Post(queuePath(queue)+"/messages", message)
}

// PublishMany publishes message(0) to message(n-1), in order and in batches.
func (c *Client) PublishMany(queue string, n int, message func(i int) JSON) {
	c.t.Helper()
	messages := make([]JSON, n)
	for i := range messages {
		messages[i] = message(i)
	}
	for batch := range slices.Chunk(messages, batchLimit) {
		reply := c.Post(queuePath(queue)+"/batch", JSON{"messages": batch})
		for _, result := range As[struct{ Results []Refusal }](reply).Results {
			if result.Error.Code != "" {
				c.t.Fatalf("publish to %s: %+v", queue, result.Error)
			}
		}
	}
}

func (c *Client) Queue(queue string) Queue {
	c.t.Helper()
	return As[Queue](c.Get(queuePath(queue)))
}

func (c *Client) Message(queue, id string) Message {
	c.t.Helper()
	return As[Message](c.Get(queuePath(queue) + "/messages/" + url.PathEscape(id)))
}

func (c *Client) Target(queue, name string) Target {
	c.t.Helper()
	return As[Target](c.Get(queuePath(queue) + "/targets/" + url.PathEscape(name)))
}

// AwaitReady waits for the readiness probe, which gives the store only a moment to answer.
func (c *Client) AwaitReady() {
	c.t.Helper()
	Await(c.t, "readiness", func() (Reply, bool) {
		reply := c.Do(http.MethodGet, "/health/ready", nil)
		return reply, reply.OK()
	})
}

// AwaitQueue waits until the queue meets a condition, which what describes.
func (c *Client) AwaitQueue(queue, what string, met func(Queue) bool) Queue {
	c.t.Helper()
	return Await(c.t, queue+": "+what, func() (Queue, bool) {
		q := c.Queue(queue)
		return q, met(q)
	})
}

// AwaitDrained waits until every message is acked or dead.
func (c *Client) AwaitDrained(queue string) Queue {
	c.t.Helper()
	return c.AwaitQueue(queue, "nothing left to deliver", func(q Queue) bool {
		return q.Ready+q.Delayed+q.Unacked == 0
	})
}
