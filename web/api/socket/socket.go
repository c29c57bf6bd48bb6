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
	tracker       *tracker
	endings       chan closeReason
	done          chan struct{}

	// These are set by the hello.
	consumerID   string
	subscription *queue.Subscription

	// pendingUndos wait for the store, and are tried again when undosDue fires.
	pendingUndos []undo
	undosDue     <-chan time.Time

	// frameBuffer is reused for each delivery, under the conn's lock.
	frameBuffer []byte

	// memoryCheck runs while deliveries wait for memory. Only the broker's calls use it.
	memoryCheck *time.Timer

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
	defer s.tracker.close()
	if s.api.Consumers.Enter() != nil {
		s.close(closeTooMany) // others took the room during the upgrade
		return
	}
	defer s.api.Consumers.Leave()

	err := s.api.Broker.Queues.CheckExists(context.Background(), s.queue)
	switch {
	case errors.Is(err, queue.ErrNoQueue):
		s.close(s.refuseSubscriber(err))
	case err != nil:
		s.close(closeInternal)
	default:
		s.close(s.run())
	}
}

// refuseSubscriber tells the client why, and gives the reason to close.
func (s *socket) refuseSubscriber(err error) closeReason {
	if !errors.Is(err, queue.ErrNoQueue) {
		s.sendError(api.ErrorOf(err), "")
		return closeSubscribeFailed
	}
	s.sendError(&api.Error{Code: "NOT_FOUND", Message: fmt.Sprintf("Queue '%s' not found.", s.queue)}, "")
	return closeUnknownQueue
}

// run handles frames and timers until there is a reason to close.
func (s *socket) run() closeReason {
	helloDue := time.After(helloTimeout)
	pings := time.Tick(s.api.Pulls.PingEvery)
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
				s.applyAcks(s.tracker.finalAcks(s.conn.closeCode != 0))
				return closeReason{code: s.conn.closeCode}
			}
			frames := s.conn.takeFrames(frame)
			if s.checkKey() {
				s.handle(frames)
			}
		case <-s.tracker.timer.C:
			s.endWaits()
		case <-s.undosDue:
			s.retryUndos()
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
		// Should the store be unavailable, the leases run out by themselves.
		_, _ = s.subscription.Close(context.Background(), queue.Lose)
	}
	s.conn.wait()
}
