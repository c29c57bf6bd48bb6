package socket

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strconv"
	"time"

	"github.com/fasthttp/websocket"

	"sluice/queue"
	"sluice/web/api"
	"sluice/web/intake"
	"sluice/webhooks"
)

func readSettle(action, id string, frame []byte) (queue.Settlement, *api.Error) {
	if id == "" {
		return queue.Settlement{}, protocolError("Action frames need a message id.")
	}
	switch action {
	case "fail":
		return readFail(frame)
	case "requeue":
		return readRequeue(frame)
	}
	return queue.Settlement{Verb: queue.Ack, Answer: api.AnswerOf(frame)}, nil
}

func readFail(frame []byte) (queue.Settlement, *api.Error) {
	var body api.RequeueBody
	if intake.DecodeKnown(frame, &body) != nil || body.DelayMs.Given || body.TTLMs.Given {
		return queue.Settlement{}, protocolError("A fail waits as the retry policy says. To choose the delay, requeue.")
	}
	how, _ := api.SettlementOf(queue.Fail, frame) // its error may be any value
	return how, nil
}

func readRequeue(frame []byte) (queue.Settlement, *api.Error) {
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

// settle applies a client's settles in one call to the store, and answers them in order.
func (s *socket) settle(settles []queue.Settling) {
	if len(settles) == 0 {
		return
	}
	// The same call refills the socket, and the replies must leave before those deliveries.
	s.conn.cork()
	defer s.conn.uncork()

	now := time.Now()
	matches := make([]match, len(settles))
	toApply := make([]queue.Settling, 0, len(settles))
	for i, settle := range settles {
		matches[i] = s.tracker.match(settle.MessageID, settle.How.Verb, now)
		if matches[i].deferred {
			s.tracker.keepAnswer(settle.MessageID, settle.How.Answer)
		} else {
			settle.Token = matches[i].token
			toApply = append(toApply, settle)
		}
	}
	results := s.subscription.SettleAll(context.Background(), toApply)

	for i, settle := range settles {
		id := settle.MessageID
		if matches[i].deferred {
			s.sendReceipt(queue.Ack, queue.Receipt{ID: id, Deliveries: matches[i].deliveries})
			continue
		}
		settle.Token = matches[i].token
		s.finishSettle(settle, matches[i], results[0])
		results = results[1:]
	}
}

// finishSettle acts on the store's answer to a settle, and passes it to the client.
func (s *socket) finishSettle(settle queue.Settling, found match, result queue.Outcome) {
	if found.undoesAck {
		result = s.undoAck(undo{settle, found.draft}, result)
	}
	switch {
	case result.Err == nil:
		s.sendReceipt(settle.How.Verb, result.Receipt)
		return
	case errors.Is(result.Err, queue.ErrUnavailable):
		s.tracker.allowRepeat(settle.MessageID, settle.Token)
	case errors.Is(result.Err, queue.ErrNotLeased), errors.Is(result.Err, queue.ErrLeaseLost):
		s.tracker.noteLateSettle(settle.MessageID, settle.Token, time.Now())
	}
	s.sendError(api.ErrorOf(result.Err), settle.MessageID)
}

// applyAcks applies acks that were deferred. They have been answered, and the subscription
// repeats those that the store is unavailable for.
func (s *socket) applyAcks(acks []queue.Settling) {
	for some := range slices.Chunk(acks, queue.MaxBatch) {
		s.subscription.SettleAll(context.Background(), some)
	}
}

func (s *socket) sendReceipt(verb queue.Verb, receipt queue.Receipt) {
	switch verb {
	case queue.Ack: // written by hand, as every message pays for it
		frame := webhooks.AppendString(append(make([]byte, 0, 128), `{"type":"acked","id":`...), receipt.ID)
		frame = strconv.AppendInt(append(frame, `,"deliveries":`...), int64(receipt.Deliveries), 10)
		s.conn.send(websocket.TextMessage, append(frame, '}'))
	case queue.Fail:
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
