package socket

import (
	"cmp"
	"context"
	"fmt"
	"strconv"

	"github.com/fasthttp/websocket"
	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"sluice/queue"
	"sluice/web/api"
	"sluice/web/intake"
	"sluice/webhooks"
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
			if how, refusal = readSettle(action, id, frame); refusal == nil {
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

// A hello is a client's first frame, checked.
type hello struct {
	consumerID string
	prefetch   int
	resumes    bool // it named its leases, even if there were none
	leases     []queue.LeaseID
}

type readyFrame struct {
	Type       string   `json:"type"`
	Queue      string   `json:"queue"`
	ConsumerID string   `json:"consumerId"`
	Prefetch   int      `json:"prefetch"`
	Resumed    []string `json:"resumed,omitzero"`
}

func (s *socket) handleHello(frame []byte) {
	h, err := s.readHello(frame)
	if err != nil {
		s.sendError(protocolError(`First frame must be {"action":"hello", ...}. %v`, err), "")
		return
	}
	s.subscribe(h)
}

func (s *socket) readHello(frame []byte) (h hello, err error) {
	var body struct {
		api.ConsumerFields
		Action string              `json:"action"`
		Leases intake.Each[string] `json:"leases"`
		// Clients from before TheMQ 3.3 send this. A socket's leases have no deadline.
		VisibilityMs int64 `json:"visibilityTimeoutMs"`
	}
	body.Leases.Limit = queue.MaxBatch
	if err = intake.Decode(frame, &body); body.Action != "hello" && err == nil {
		err = queue.Invalid("action", `Invalid input: expected "hello"`)
	}
	if err != nil {
		return h, err
	}
	h.resumes = body.Leases.Members != nil
	for _, token := range body.Leases.Members {
		// A token that is not for this queue is simply not resumed.
		if lease, err := s.api.Leases.Parse(token.Value); err == nil && lease.Queue == s.queue {
			h.leases = append(h.leases, lease)
		}
	}
	h.consumerID, h.prefetch, err = body.Read(s.api.Pulls)
	return h, err
}

func readSettle(action, id string, frame []byte) (queue.Settlement, *api.Error) {
	if id == "" {
		return queue.Settlement{}, protocolError("Action frames need a message id.")
	}
	switch action {
	case "fail":
		how, _ := api.SettlementOf(queue.Fail, frame) // a failure has no field that can be wrong
		return how, nil
	case "requeue":
		var body struct {
			frameHead
			api.RequeueBody
			ConsumerID string `json:"consumerId"` // from clients before TheMQ 3.3
		}
		decodeErr := intake.Decode(frame, &body)
		how, err := body.Settlement()
		if err := cmp.Or(decodeErr, err); err != nil {
			return how, protocolError("Invalid requeue options. %v", err)
		}
		// TheMQ's n8n trigger reports a failure so, and would otherwise spin on it.
		if body.RequeueBody == (api.RequeueBody{}) {
			how.Verb = queue.Bounce
		}
		return how, nil
	}
	return queue.Settlement{Verb: queue.Ack}, nil
}

func (s *socket) settle(settles []queue.Settling) {
	if len(settles) == 0 {
		return
	}
	// The same call to the store refills the socket, perhaps with a message just requeued.
	s.conn.cork()
	defer s.conn.uncork()
	var frame []byte
	for i, result := range s.subscription.SettleAll(context.Background(), settles) {
		receipt := result.Receipt
		switch verb := settles[i].How.Verb; {
		case result.Err != nil:
			s.sendError(api.ErrorOf(result.Err), settles[i].MessageID)
		case verb == queue.Ack: // by hand, as every message pays for it
			frame = webhooks.AppendString(append(frame[:0], `{"type":"acked","id":`...), receipt.ID)
			frame = append(strconv.AppendInt(append(frame, `,"deliveries":`...), int64(receipt.Deliveries), 10), '}')
			s.conn.send(websocket.TextMessage, frame)
		case verb == queue.Fail:
			s.send(struct {
				Type        string      `json:"type"`
				ID          string      `json:"id"`
				State       queue.State `json:"state"`
				AvailableAt int64       `json:"availableAt"`
			}{"failed", receipt.ID, receipt.State, receipt.AvailableAt})
		default:
			s.send(struct {
				Type string `json:"type"`
				api.Requeued
			}{"requeued", api.RequeuedOf(s.queue, receipt)})
		}
	}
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
		s.send(reply{Type: "draining"})
	case "cancel":
		s.server.releaseName(s)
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
