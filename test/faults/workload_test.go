package faults_test

import (
	"fmt"
	"maps"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"time"

	"sluice/test/rig"
)

// A transport is how a queue's messages reach their consumers.
type transport int

const (
	byPush transport = iota
	bySocket
	byREST
)

// A workload is a queue, its consumers and the traffic that it gets.
type workload struct {
	queue     string
	transport transport
	cap       int           // the target's, or for pull consumers the queue's
	keys      int           // of each publisher; 0 is no keys
	batch     int           // messages in one request
	work      time.Duration // that each delivery takes, so that the slots fill
	groups    []string      // that its messages have in turn; a queue with any is under the shared limit
}

var (
	plainQueue  = &workload{queue: "plain", cap: 64, batch: 100, work: 2 * time.Millisecond}
	keyedQueue  = &workload{queue: "keyed", cap: 64, keys: 100, batch: 100, work: 2 * time.Millisecond}
	narrowQueue = &workload{queue: "narrow", cap: 3, keys: 3, batch: 4, work: 4 * time.Millisecond}

	socketQueue = &workload{
		queue: "socket", transport: bySocket, cap: 8, keys: 8, batch: 10, work: 2 * time.Millisecond,
	}
	restQueue = &workload{
		queue: "rest", transport: byREST, cap: 8, keys: 8, batch: 10, work: 2 * time.Millisecond,
	}

	unlimitedWorkloads = []*workload{plainQueue, keyedQueue, narrowQueue, socketQueue, restQueue}
)

const pushTimeout = 2 * time.Second

func (w *workload) path() string { return "/queues/" + w.queue }

func (w *workload) targetPath() string { return w.path() + "/targets/receiver" }

// call repeats a request that is refused with 503, as any may be on a busy machine.
func (r *trial) call(gateway *rig.Gateway, method, path string, body any) rig.Reply {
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

func (r *trial) queue(w *workload) rig.Queue {
	return rig.As[rig.Queue](r.call(r.gateways[0], http.MethodGet, w.path(), nil))
}

func (r *trial) putTarget(w *workload, timeout time.Duration) {
	r.call(r.gateways[0], http.MethodPut, w.targetPath(), rig.JSON{
		"url": r.receiverURL, "format": "raw", "concurrency": w.cap, "timeoutMs": timeout.Milliseconds(),
		// An unanswered push keeps its slot for as long as a dead gateway's does. With less,
		// a receiver that stalls would still count a push that the gateway has rightly given up.
		"leaseMs": leaseLength.Milliseconds(),
	})
}

// fill starts each queue's consumers, and takes it to its limits, which traffic reaches only by chance:
// every lease that the store will grant is open at a consumer, and each key has messages waiting.
func (r *trial) fill() {
	release := r.hold(r.workloads...)
	var sharers []*workload // of the limit, so far
	for _, w := range r.workloads {
		// A receiver's faults may all strike one message, which must not die of them.
		settings := rig.JSON{"retry": rig.JSON{"strategy": "fixed", "baseMs": 10, "maxAttempts": 0}}
		if w.transport != byPush {
			settings["concurrency"] = w.cap
		}
		if w.isLimited() {
			r.putLimit()
			settings["limits"] = []string{limitName}
		}
		r.call(r.gateways[0], http.MethodPatch, w.path(), settings)
		r.await("a backlog to be accepted", func() bool { return r.publishBatch(r.gateways[0], w, firstKeys(w)) })
		r.startConsumers(w)
		if w.isLimited() {
			sharers = append(sharers, w)
			r.awaitOpen(min(limitCap, groupCap*len(w.groups)), sharers...)
		} else {
			r.awaitOpen(w.cap, w)
		}
	}
	release()
	r.drain()
}

// awaitOpen waits until some queues have at least n leases between them, and each of those is open at a consumer.
func (r *trial) awaitOpen(n int, held ...*workload) {
	rig.Await(r, fmt.Sprint(n, " deliveries to be open"), func() (map[string]int, bool) {
		leased, total, arrived := map[string]int{}, 0, true
		for _, w := range held {
			leased[w.queue] = r.queue(w).Unacked
			total += leased[w.queue]
			arrived = arrived && r.ledger.progressOf(w).open >= leased[w.queue]
		}
		return leased, total >= n && arrived
	})
}

// firstKeys gives the key of each message in a backlog that has more keys than the queue has slots.
func firstKeys(w *workload) []string {
	const messagesPerKey = 4
	keyCount := w.cap + 2
	keys := make([]string, keyCount*messagesPerKey)
	for i := range keys {
		if w.keys > 0 {
			keys[i] = fmt.Sprint(w.queue, "-fill-", i%keyCount)
		}
	}
	return keys
}

// drain waits until only dead and postponed messages are left.
func (r *trial) drain() {
	for _, w := range r.workloads {
		rig.Await(r, w.queue+" to drain", func() (rig.Queue, bool) {
			before := r.queue(w)
			if before.Ready+before.Unacked > 0 {
				return before, false
			}
			// A message between two attempts is delayed too, and may move on during the listing.
			for serial := range r.list(r.gateways[0], w, "delayed") {
				if kindOf(serial) != postponed {
					return before, false
				}
			}
			after := r.queue(w)
			return after, after.Ready == 0 && after.Delivered == before.Delivered
		})
	}
}

// A page is one reply to a listing.
type page struct {
	Messages []rig.Message
	Cursor   string
}

// list gives a queue's messages that are in one state, by serial.
func (r *trial) list(gateway *rig.Gateway, w *workload, state string) map[int]rig.Message {
	found := map[int]rig.Message{}
	for cursor := ""; ; {
		query := url.Values{"limit": {"100"}, "state": {state}, "cursor": {cursor}}
		listed := rig.As[page](r.call(gateway, http.MethodGet, w.path()+"/messages?"+query.Encode(), nil))
		maps.Copy(found, r.bySerial(listed))
		if listed.Cursor == "" {
			return found
		}
		cursor = listed.Cursor
	}
}

// bySerial gives the ledger's messages on a page, and checks their bytes.
func (r *trial) bySerial(listed page) map[int]rig.Message {
	found := map[int]rig.Message{}
	for _, m := range listed.Messages {
		if strings.HasPrefix(m.ID, fillerPrefix) {
			continue
		}
		serial, err := strconv.Atoi(m.ID)
		if err != nil || string(m.Data) != dataOf(serial) {
			r.ledger.violate(altered, "message %s is listed with %s", m.ID, m.Data)
		}
		found[serial] = m
	}
	return found
}

// remaining gives every message that is left once the queues have drained.
func (r *trial) remaining() map[int]rig.Message {
	all := map[int]rig.Message{}
	for _, w := range r.workloads {
		maps.Copy(all, r.list(r.gateways[0], w, "dead"))
		maps.Copy(all, r.list(r.gateways[0], w, "delayed"))
	}
	return all
}
