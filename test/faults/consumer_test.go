package faults_test

import (
	"context"
	"encoding/json"
	"net/http"
	"path"
	"strconv"
	"time"
)

// retryPause is how long a consumer waits after a gateway has refused it or could not be reached.
const retryPause = 50 * time.Millisecond

// startConsumers gives a queue its target, or pull consumers on every gateway. A lone gateway gets two.
func (r *trial) startConsumers(w *workload) {
	if w.transport == byPush {
		r.putTarget(w, 0)
		return
	}
	consume := r.consumeByREST
	if w.transport == bySocket {
		consume = r.consumeBySocket
	}
	for i := range max(2, len(r.gateways)) {
		r.consumers.Go(func() {
			for r.consuming.Err() == nil {
				if err := consume(w, "consumer-"+strconv.Itoa(i), i%len(r.gateways)); err != nil {
					sleep(r.consuming, retryPause)
				}
			}
		})
	}
}

// hold keeps the deliveries of some queues open, from now until release is called.
func (r *trial) hold(held ...*workload) (release func()) {
	released := make(chan struct{})
	for _, w := range held {
		r.holds.Store(w, released)
	}
	return func() { close(released) }
}

// awaitRelease returns at once unless the queue is held.
func (r *trial) awaitRelease(ctx context.Context, w *workload) {
	released, _ := r.holds.Load(w)
	select {
	case <-released.(chan struct{}):
	case <-ctx.Done():
	}
}

// sleep reports false if the context ends first.
func sleep(ctx context.Context, d time.Duration) bool {
	select {
	case <-ctx.Done():
		return false
	case <-time.After(d):
		return true
	}
}

// duration is how long a consumer works on a message.
func (w *workload) duration(serial int) time.Duration {
	if kindOf(serial) == slow {
		return w.work + 10*time.Millisecond
	}
	return w.work
}

// verb is how a consumer settles the delivery.
func (d *delivery) verb() string {
	kind := kindOf(d.serial)
	switch {
	case kind == rejected:
		return "dead"
	case kind == flaky && d.deliveryCount == 1:
		return "fail"
	}
	return "ack"
}

// A pulledMessage is what a socket or a REST consumer is given.
type pulledMessage struct {
	ID, LeaseURL  string
	Data          json.RawMessage
	DeliveryCount int
	VisibleAt     int64
}

// beginPulled enters a delivery in the ledger. It gives nil for one that is not what was published.
func (r *trial) beginPulled(w *workload, gateway int, m pulledMessage) *delivery {
	var d *delivery
	serial, err := strconv.Atoi(m.ID)
	if err == nil && string(m.Data) == dataOf(serial) {
		d, _ = r.ledger.begin(lease{serial, m.DeliveryCount, gateway}, w.queue, "")
	}
	if d == nil {
		r.ledger.violate(altered, "%s gave message %s with %s", w.queue, m.ID, m.Data)
	}
	return d
}

// process does a pull consumer's work, and ends the delivery in the ledger.
func (r *trial) process(w *workload, d *delivery) {
	r.awaitRelease(r.consuming, w)
	time.Sleep(w.duration(d.serial))
	r.ledger.end(d, d.verb() == "ack")
}

// settleByURL tries the gateways until one answers. 409 means that another lease holds the message now.
func (r *trial) settleByURL(m pulledMessage, verb string) {
	// The URL's own host is only a label: see publicURL.
	route := "/leases/" + path.Base(m.LeaseURL) + "/" + verb
	for {
		reply, err := r.balance().Try(http.MethodPost, route, nil)
		if err == nil && reply.Status != http.StatusServiceUnavailable {
			if !reply.OK() && reply.Status != http.StatusConflict {
				r.ledger.violate(wrongAnswer, "%s of message %s: %s", verb, m.ID, reply)
			}
			return
		}
		if !sleep(r.consuming, retryPause) {
			return
		}
	}
}
