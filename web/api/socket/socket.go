package socket

import (
	"context"
	"errors"
	"fmt"
	"sync/atomic"
	"time"

	"github.com/fasthttp/websocket"

	"sluice/queue"
	"sluice/web/api"
	"sluice/web/auth"
	"sluice/webhooks"
)

const (
	helloTimeout = 10 * time.Second
	// keyCheckEvery is how soon a socket notices that its key was revoked.
	keyCheckEvery = time.Second
	// readyPause backs up the pong that follows ready, which a proxy may have sent.
	readyPause = 50 * time.Millisecond
)

// A closeReason is why a socket ends, as its close frame says. The zero closeReason sends no frame.
type closeReason struct {
	code   int
	reason string
}

// TheMQ's n8n trigger stops for good on 1000, 4400, 4404 and 4410, and reconnects after the rest.
var (
	closeCancelled       = closeReason{websocket.CloseNormalClosure, "Cancelled by consumer"}
	closeInternal        = closeReason{websocket.CloseInternalServerErr, "Internal error"}
	closeSubscribeFailed = closeReason{websocket.CloseInternalServerErr, "Subscribe failed"}
	closeRestarting      = closeReason{websocket.CloseServiceRestart, "Gateway shutting down"}
	closeTooMany         = closeReason{websocket.CloseTryAgainLater, "Too many consumers"}
	closeNoHello         = closeReason{4400, "No hello frame"}
	closeRevoked         = closeReason{4401, "Key revoked"}
	closeUnknownQueue    = closeReason{4404, "Unknown queue"}
	closeQueueDeleted    = closeReason{4410, "Queue deleted"}
)

// A socket is one subscriber's connection. One goroutine runs it, so its frames are
// handled and answered in order.
type socket struct {
	server        *Server
	api           *api.API
	caller        auth.Caller
	queue, origin string
	conn          *conn
	endings       chan closeReason
	done          chan struct{}

	// These are set by the hello.
	consumerID   string
	subscription *queue.Subscription

	// Either stops deliveries for a time.
	awaitingPong, superseded atomic.Bool
}

// end asks the socket to close. The first reason stands.
func (s *socket) end(why closeReason) {
	select {
	case s.endings <- why:
	default:
	}
}

func (s *socket) serve() {
	defer close(s.done)
	s.server.add(s)
	defer s.server.remove(s)
	if s.api.Consumers.Enter() != nil {
		s.close(closeTooMany) // others took the room during the upgrade
		return
	}
	defer s.api.Consumers.Leave()

	switch err := s.api.Broker.CheckExists(context.Background(), s.queue); {
	case errors.Is(err, queue.ErrNoQueue):
		s.close(s.refuseSubscriber(err))
	case err != nil:
		s.close(closeInternal)
	default:
		s.close(s.run())
	}
}

// refuseSubscriber tells the client why, and gives the closeReason that goes with it.
func (s *socket) refuseSubscriber(err error) closeReason {
	if !errors.Is(err, queue.ErrNoQueue) {
		s.sendError(api.ErrorOf(err), "")
		return closeSubscribeFailed
	}
	s.sendError(&api.Error{Code: "NOT_FOUND", Message: fmt.Sprintf("Queue '%s' not found.", s.queue)}, "")
	return closeUnknownQueue
}

// run runs the protocol until there is a reason to close.
func (s *socket) run() closeReason {
	helloDue, pings := time.After(helloTimeout), time.Tick(s.api.Pulls.PingEvery)
	var keyChecks, pauseOver <-chan time.Time
	if !s.caller.Operator {
		keyChecks = time.Tick(keyCheckEvery)
	}
	for len(s.endings) == 0 {
		select {
		case why := <-s.endings:
			return why
		case frame, open := <-s.conn.frames:
			if !open {
				return closeReason{code: s.conn.closeCode}
			}
			if frames := s.conn.takeFrames(frame); s.checkKey() {
				s.handle(frames)
			}
		case <-helloDue:
			if s.subscription == nil {
				s.sendError(protocolError("Expected a hello frame first."), "")
				return closeNoHello
			}
		case <-pings:
			s.conn.send(websocket.PingMessage, nil)
		case <-keyChecks:
			s.checkKey()
		case <-s.conn.caughtUp:
			pauseOver = time.After(readyPause)
		case <-pauseOver:
			s.awaitingPong.Store(false)
			s.wake()
		case <-s.conn.drained:
			s.wake()
		}
	}
	return <-s.endings
}

func (s *socket) checkKey() (valid bool) {
	if s.api.Auth.Revoked(context.Background(), s.caller) {
		s.end(closeRevoked)
		return false
	}
	return true
}

func (s *socket) wake() {
	if s.subscription != nil {
		s.subscription.Wake()
	}
}

// subscribe subscribes, sends the backlog, and then says ready.
//
// TheMQ's n8n trigger drops messages that reach it in the same read as ready. So unless
// the hello shows another client, deliveries stop after the backlog until the client
// answers a ping sent after ready, which proves that read to be over.
func (s *socket) subscribe(h hello) {
	var asked bool
	var frame []byte
	tail := append(webhooks.AppendString([]byte(`,"consumerId":`), h.consumerID), '}')
	s.awaitingPong.Store(!h.resumes)
	s.consumerID = h.consumerID
	s.server.claimName(s)

	subscription, err := s.api.Broker.Subscribe(context.Background(), s.queue, queue.Subscriber{
		ID: h.consumerID, Cap: h.prefetch, Resume: h.leases,
		Room: func() int {
			first := !asked
			if asked = true; (s.awaitingPong.Load() && !first) || s.superseded.Load() || !s.conn.hasRoom() || s.api.Draining() {
				return 0
			}
			return h.prefetch
		},
		Deliver: func(leases []queue.Lease) {
			s.conn.deliver(len(leases), func(i int) []byte {
				frame = append(s.api.AppendLease(append(frame[:0], `{"type":"message",`...), &leases[i], s.origin), tail...)
				return frame
			})
			frame = resetBuffer(frame)
		},
		Ended: func(err error) {
			if errors.Is(err, queue.ErrNoQueue) {
				s.end(closeQueueDeleted)
			} else {
				s.end(s.refuseSubscriber(err))
			}
		},
	})
	if err != nil {
		s.end(s.refuseSubscriber(err))
		return
	}

	s.subscription = subscription
	ready := readyFrame{Type: "ready", Queue: s.queue, ConsumerID: h.consumerID, Prefetch: h.prefetch}
	if h.resumes {
		ready.Resumed = append([]string{}, subscription.Resumed...)
	}
	s.send(ready)
	if !h.resumes {
		s.conn.sendBarrier()
	}
}

// close gives up the socket's leases, unless the gateway is stopping: then its client
// is still at work, and may resume them.
func (s *socket) close(why closeReason) {
	if s.subscription != nil {
		s.subscription.Stop()
	}
	s.server.releaseName(s)
	s.conn.shutdown(why)
	switch {
	case s.subscription == nil, why == closeCancelled: // nothing is held
	case why == closeRestarting:
		// A settle that crossed the close frame goes unanswered, but saves a second run.
		for frame := range s.conn.frames {
			s.handle(s.conn.takeFrames(frame))
		}
		s.subscription.Abandon()
	default:
		// Should the store be away, the leases run out by themselves.
		_, _ = s.subscription.Close(context.Background(), queue.Lose)
	}
	s.conn.wait()
}
