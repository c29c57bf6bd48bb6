package socket

import (
	"context"
	"errors"
	"time"

	"sluice/queue"
)

// undoRetryEvery is how often an undo is tried while the store cannot take it.
const undoRetryEvery = time.Second

// An undo is a failure or a requeue of a delivery whose lease an older delivery's ack may have ended.
type undo struct {
	queue.Settling
	draft *queue.Draft // nil if no copy was kept
}

// undoAck takes the store's answer to the settle, and puts the message back if it is gone.
// It keeps the undo if the store cannot take it now, since TheMQ's n8n trigger never repeats a settle.
func (s *socket) undoAck(u undo, result queue.Outcome) queue.Outcome {
	if errors.Is(result.Err, queue.ErrNoMessage) {
		result = s.putBack(u, result)
	}
	if errors.Is(result.Err, queue.ErrUnavailable) || errors.Is(result.Err, queue.ErrStoreFull) {
		s.pendingUndos = append(s.pendingUndos, u)
		if s.undosDue == nil {
			s.undosDue = time.After(undoRetryEvery)
		}
	}
	return result
}

// retryUndos stops at the first that fails, so that an outage does not hold up the socket for each.
func (s *socket) retryUndos() {
	undos := s.pendingUndos
	s.pendingUndos = nil
	s.undosDue = nil
	for i, u := range undos {
		s.undoAck(u, s.subscription.SettleAll(context.Background(), []queue.Settling{u.Settling})[0])
		if len(s.pendingUndos) > 0 {
			s.pendingUndos = append(s.pendingUndos, undos[i+1:]...)
			return
		}
	}
}

// putBack replays the message from the history, or else publishes its copy.
func (s *socket) putBack(u undo, result queue.Outcome) queue.Outcome {
	if u.How.Verb != queue.Requeue { // a replay cannot take a delay or new data
		result.Receipt, result.Err = s.api.Broker.Messages.Replay(context.Background(), s.queue, u.MessageID)
	}
	notInHistory := errors.Is(result.Err, queue.ErrNoMessage) || errors.Is(result.Err, queue.ErrUnreadable)
	if !notInHistory || u.draft == nil {
		return result
	}
	draft := *u.draft
	draft.DelayMs = &u.How.Ms
	if u.How.NewData != "" {
		draft.Payload = queue.Payload{Bytes: u.How.NewData}
	}
	result = s.publish(draft)
	if errors.Is(result.Err, queue.ErrExists) && result.State == queue.Done { // only its id is remembered
		draft.Upsert = true
		result = s.publish(draft)
	}
	return result
}

func (s *socket) publish(draft queue.Draft) queue.Outcome {
	results, err := s.api.Broker.Messages.PublishDeclared(context.Background(), s.queue, []queue.Draft{draft})
	if err != nil {
		return queue.Outcome{Err: err}
	}
	return results[0]
}
