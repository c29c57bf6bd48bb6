package socket

import (
	"context"
	"fmt"
	"time"

	"github.com/fasthttp/websocket"
	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"sluice/queue"
	"sluice/web/api"
	"sluice/web/intake"
)

func protocolError(format string, args ...any) *api.Error {
	return &api.Error{Code: "PROTOCOL_ERROR", Message: fmt.Sprintf(format, args...)}
}

// frameHead is what every frame of a client has. Its members may be of any type, so that
// each mistake gets TheMQ's answer.
type frameHead struct {
	Action any `json:"action"`
	ID     any `json:"id"`
}

// handle answers frames in order. Settles that follow one another share a round trip.
func (s *socket) handle(frames [][]byte) {
	settles := make([]queue.Settling, 0, len(frames))
	for _, frame := range frames {
		var head frameHead
		isJSON := (intake.DecodeKnown(frame, &head) == nil && head.Action != nil) || jsontext.Value(frame).IsValid()
		action, _ := head.Action.(string)
		id, _ := head.ID.(string)

		var refusal *api.Error
		if s.subscription != nil && (action == "ack" || action == "requeue" || action == "fail") && isJSON {
			var how queue.Settlement
			how, refusal = readSettle(action, id, frame)
			if refusal == nil {
				settles = append(settles, queue.Settling{MessageID: id, How: how})
				continue
			}
		}
		s.settle(settles)
		settles = settles[:0]

		switch {
		case refusal != nil:
			s.sendError(refusal, id)
		case !isJSON:
			s.sendError(protocolError("Frame must be JSON."), "")
		case s.subscription == nil:
			s.handleHello(frame)
		default:
			s.control(action)
		}
		if len(s.endings) > 0 && (s.subscription == nil || action == "cancel") {
			return
		}
	}
	s.settle(settles)
}

// control handles the actions that are about the socket rather than a message.
func (s *socket) control(action string) {
	type reply struct {
		Type     string `json:"type"`
		Requeued *int   `json:"requeued,omitzero"`
	}
	switch action {
	case "ping":
		s.send(reply{Type: "pong"})
	case "drain":
		s.subscription.Stop()
		s.deliverWithheld(s.tracker.takeAllWithheld(time.Now()))
		s.send(reply{Type: "draining"})
	case "cancel":
		s.server.releaseName(s)
		s.subscription.Stop()
		s.applyAcks(s.tracker.finalAcks(true))
		requeued, err := s.subscription.Close(context.Background(), queue.Release)
		if err != nil {
			s.sendError(api.ErrorOf(err), "")
		} else {
			s.send(reply{Type: "cancelled", Requeued: &requeued})
		}
		s.end(closeCancelled)
	default:
		s.sendError(protocolError("Unknown action '%.100s'.", action), "")
	}
}

func (s *socket) sendError(e *api.Error, messageID string) {
	s.send(struct {
		Type    string `json:"type"`
		Code    string `json:"code"`
		Message string `json:"message"`
		ID      string `json:"id,omitzero"`
	}{"error", e.Code, e.Message, messageID})
}

func (s *socket) send(value any) {
	frame, _ := json.Marshal(value, jsontext.AllowInvalidUTF8(true)) // strings and numbers always encode
	s.conn.send(websocket.TextMessage, frame)
}
