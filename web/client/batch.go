package client

import (
	"bytes"
	"context"
	"fmt"
	"net/http"
	"slices"

	"sluice/queue"
	"sluice/web/backup"
)

// BatchBytes is how much one request carries, unless a single message is larger.
const BatchBytes = 2 << 20

// A Result is the outcome for one message of a batch.
type Result struct {
	// Status is 201 for a new message, and 200 if its id was there already.
	Status   int         `json:"status"`
	ID       string      `json:"id,omitzero"`
	State    queue.State `json:"state,omitzero"`
	Upserted bool        `json:"upserted,omitzero"`
	Skipped  bool        `json:"skipped,omitzero"`
	Error    *Error      `json:"error,omitzero"`
}

// Err gives why the message was refused, or nil.
func (r *Result) Err() error {
	if r.Error == nil {
		return nil
	}
	r.Error.Status = r.Status
	return r.Error
}

// Publish stores messages in order. Each is the JSON body of a publish, and is sent as it is.
// With an error, it gives the results of those that were answered.
func (c *Client) Publish(ctx context.Context, queueName string, bodies [][]byte) ([]Result, error) {
	return c.sendBatches(ctx, Path("queues", queueName, "batch"), bodies)
}

// Restore stores messages with their origin, in order. One whose id is there already is Skipped.
// With an error, it gives the results of those that were answered.
func (c *Client) Restore(ctx context.Context, queueName string, messages []backup.Message) (_ []Result, err error) {
	bodies := make([][]byte, len(messages))
	for i := range messages {
		if bodies[i], err = messages[i].Append(nil); err != nil {
			return nil, err
		}
	}
	return c.sendBatches(ctx, Path("queues", queueName, "restore"), bodies)
}

// sendBatches makes as many requests as the limits of a batch ask for.
func (c *Client) sendBatches(ctx context.Context, path string, bodies [][]byte) (results []Result, err error) {
	for len(bodies) > 0 {
		count, size := 1, len(bodies[0])
		for count < min(len(bodies), queue.MaxBatch) && size+len(bodies[count]) <= BatchBytes {
			count, size = count+1, size+len(bodies[count])
		}
		var reply struct {
			Results []Result `json:"results"`
		}
		body := slices.Concat([]byte(`{"messages":[`), bytes.Join(bodies[:count], []byte(",")), []byte("]}"))
		if err := c.Do(ctx, http.MethodPost, path, body, &reply); err != nil {
			return results, err
		}
		if len(reply.Results) != count {
			return results, fmt.Errorf("%s gave %d results for %d messages", c.url, len(reply.Results), count)
		}
		results, bodies = append(results, reply.Results...), bodies[count:]
	}
	return results, nil
}
