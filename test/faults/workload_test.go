package faults_test

import (
	"fmt"
	"maps"
	"net/http"
	"net/url"
	"strconv"
	"time"

	"sluice/test/rig"
)

// A lane is a queue with one target, and the traffic that it gets.
type lane struct {
	queue string
	cap   int
	keys  int           // of each publisher; 0 is no keys
	batch int           // messages in one request
	work  time.Duration // that each push takes, so that the slots fill
}

var lanes = []*lane{
	{queue: "plain", cap: 64, batch: 100, work: 2 * time.Millisecond},
	{queue: "keyed", cap: 64, keys: 100, batch: 100, work: 2 * time.Millisecond},
	{queue: "narrow", cap: 3, keys: 3, batch: 4, work: 4 * time.Millisecond},
}

const (
	pushTimeout = 2 * time.Second
	// An unanswered push keeps its slot for as long as a dead gateway's does. With less,
	// a receiver that stalls would still count a push that the gateway has rightly given up.
	leaseLength = 10 * time.Second
)

// insist repeats a request that is refused with 503, as any may be on a busy machine.
func (r *trial) insist(gateway *rig.Gateway, method, path string, body any) rig.Reply {
	r.Helper()
	reply := rig.Await(r, "the store to answer", func() (rig.Reply, bool) {
		reply := gateway.Do(method, path, body)
		return reply, reply.Status != http.StatusServiceUnavailable
	})
	if !reply.OK() {
		r.Fatalf("%s %s: %s", method, path, reply)
	}
	return reply
}

func (r *trial) queue(lane *lane) rig.Queue {
	return rig.As[rig.Queue](r.insist(r.gateways[0], http.MethodGet, "/queues/"+lane.queue, nil))
}

func (r *trial) putTarget(lane *lane, receiverURL string, timeout time.Duration) {
	r.insist(r.gateways[0], http.MethodPut, "/queues/"+lane.queue+"/targets/receiver", rig.JSON{
		"url": receiverURL, "format": "raw", "concurrency": lane.cap, "timeoutMs": timeout.Milliseconds(), "leaseMs": leaseLength.Milliseconds(),
	})
}

// fill takes each lane to its limits, which traffic reaches only by chance: every lease
// that the store will grant is open at the receiver, and each key has a line behind it.
func (r *trial) fill(receiverURL string) {
	const lineLength = 4
	for _, lane := range lanes {
		// A receiver's faults may all strike one message, which must not die of them.
		retry := rig.JSON{"strategy": "fixed", "baseMs": 10, "maxAttempts": 0}
		r.insist(r.gateways[0], http.MethodPatch, "/queues/"+lane.queue, rig.JSON{"retry": retry})

		width := lane.cap + 2
		keys := make([]string, width*lineLength)
		for i := range keys {
			if lane.keys > 0 {
				keys[i] = fmt.Sprint(lane.queue, "-fill-", i%width)
			}
		}
		r.soon("a backlog to be accepted", func() bool { return r.publishBatch(r.gateways[0], lane, keys) })

		r.putTarget(lane, receiverURL, 0)
		rig.Await(r, "every slot of "+lane.queue+" to fill", func() (rig.Queue, bool) {
			q := r.queue(lane)
			return q, q.Unacked >= lane.cap && r.ledger.progressOf(lane).open >= q.Unacked
		})
	}
	close(r.filled)
	r.drain()
}

// drain waits until only dead and parked messages are left.
func (r *trial) drain() {
	for _, lane := range lanes {
		rig.Await(r, lane.queue+" to drain", func() (rig.Queue, bool) {
			before := r.queue(lane)
			if before.Ready+before.Unacked > 0 {
				return before, false
			}
			// A message between two attempts is delayed too, and may move on during the listing.
			for serial := range r.list(r.gateways[0], lane, "delayed") {
				if fateOf(serial) != parked {
					return before, false
				}
			}
			after := r.queue(lane)
			return after, after.Ready == 0 && after.Delivered == before.Delivered
		})
	}
}

// list gives a queue's messages that are in one state, by serial.
func (r *trial) list(gateway *rig.Gateway, lane *lane, state string) map[int]rig.Message {
	found := map[int]rig.Message{}
	for cursor := ""; ; {
		query := url.Values{"limit": {"100"}, "state": {state}, "cursor": {cursor}}
		page := rig.As[struct {
			Messages []rig.Message
			Cursor   string
		}](r.insist(gateway, http.MethodGet, "/queues/"+lane.queue+"/messages?"+query.Encode(), nil))
		for _, m := range page.Messages {
			serial, err := strconv.Atoi(m.ID)
			if err != nil || string(m.Data) != dataOf(serial) {
				r.ledger.breach(altered, "message %s is listed with %s", m.ID, m.Data)
			}
			found[serial] = m
		}
		if cursor = page.Cursor; cursor == "" {
			return found
		}
	}
}

// visible gives every message that is left once the queues have drained.
func (r *trial) visible() map[int]rig.Message {
	all := map[int]rig.Message{}
	for _, lane := range lanes {
		maps.Copy(all, r.list(r.gateways[0], lane, "dead"))
		maps.Copy(all, r.list(r.gateways[0], lane, "delayed"))
	}
	return all
}
