package faults_test

import (
	"context"
	"net/http"
	"strings"
	"sync"

	"github.com/fasthttp/websocket"

	"sluice/test/rig"
)

// A frame is what a gateway sends on a socket.
type frame struct {
	pulledMessage
	Type, Code string
}

// A settle is a finished delivery, for which a socket has sent a frame.
type settle struct {
	message  pulledMessage
	delivery *delivery
}

// A socket is one connection of a consumer.
type socket struct {
	*websocket.Conn
	mu         sync.Mutex
	unanswered []settle // in the order of their frames, which is the order of the replies
}

// consumeBySocket consumes until its connection ends.
func (r *trial) consumeBySocket(w *workload, name string, gateway int) error {
	address := "ws" + strings.TrimPrefix(r.gateways[gateway].URL, "http") + w.path() + "/subscribe"
	header := http.Header{"Authorization": {"Bearer " + rig.Token}}
	conn, response, err := new(websocket.Dialer).DialContext(r.consuming, address, header)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	s := &socket{Conn: conn}
	defer context.AfterFunc(r.consuming, func() { _ = s.Close() })()

	var running sync.WaitGroup
	// The prefetch is above the cap, so that only the cap holds the consumer back.
	err = s.WriteJSON(rig.JSON{"action": "hello", "consumerId": name, "prefetch": 2 * w.cap, "leases": []string{}})
	for err == nil {
		var f frame
		err = s.ReadJSON(&f)
		if err == nil && f.Type == "message" {
			if d := r.beginPulled(w, gateway, f.pulledMessage); d != nil {
				running.Go(func() { r.finishOnSocket(s, w, settle{f.pulledMessage, d}) })
			}
		} else if err == nil && f.Type != "ready" {
			r.readReply(s, f)
		}
	}
	_ = s.Close()

	// A socket's leases may end with it, and its consumer is the last to know. So a delivery
	// is excused unless the socket was still there to answer the frame that followed its end.
	running.Wait()
	for _, left := range s.unanswered {
		r.ledger.excuse(left.delivery)
		r.consumers.Go(func() { r.settleByURL(left.message, left.delivery.verb()) })
	}
	return err
}

func (r *trial) finishOnSocket(s *socket, w *workload, finished settle) {
	r.process(w, finished.delivery)
	request := rig.JSON{"action": finished.delivery.verb(), "id": finished.message.ID}
	if finished.delivery.verb() == "dead" {
		// Sockets have no such action, but a frame must still follow the delivery's end.
		r.settleByURL(finished.message, "dead")
		request = rig.JSON{"action": "ping"}
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.unanswered = append(s.unanswered, finished)
	_ = s.WriteJSON(request) // the reader sees a broken connection too
}

func (r *trial) readReply(s *socket, reply frame) {
	s.mu.Lock()
	defer s.mu.Unlock()
	unavailable := reply.Code == "SERVICE_UNAVAILABLE"
	if reply.Type == "error" && reply.ID == "" {
		// This is about the socket and not a settle, as when the store was down for the hello.
		if !unavailable {
			r.ledger.violate(wrongAnswer, "a socket got %+v", reply)
		}
		return
	}
	if len(s.unanswered) == 0 || reply.ID != "" && reply.ID != s.unanswered[0].message.ID {
		r.ledger.violate(wrongAnswer, "a socket got %+v out of turn", reply)
		return
	}
	answered := s.unanswered[0]
	s.unanswered = s.unanswered[1:]
	// The gateway itself repeats an ack.
	if unavailable && answered.delivery.verb() != "ack" {
		r.consumers.Go(func() { r.settleByURL(answered.message, answered.delivery.verb()) })
	}
}
