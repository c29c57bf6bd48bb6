package api

import (
	"bytes"
	"errors"

	"github.com/gofiber/fiber/v2"

	"sluice/queue"
	"sluice/queue/budget"
	"sluice/web/intake"
)

// This file reads the answer that an ack brings for its message's result. No fault in that stops the ack.

// answerInBody takes the whole body as the answer. It gives nil if there is none, or if it would not be kept.
func (r *Request) answerInBody(queueName, id string) *queue.Answer {
	body, omitted := r.ackBody(queueName, id, queue.MaxResultBytes)
	if len(body) == 0 && omitted == "" {
		return nil
	}
	return &queue.Answer{ContentType: string(r.Request().Header.ContentType()), Body: string(body), Omitted: omitted}
}

// answerInMember is for an ack by id, whose body TheMQ's clients use for other fields.
func (r *Request) answerInMember() *queue.Answer {
	body, omitted := r.ackBody(r.Queue, r.ID, queue.MaxResultBytes+envelopeBytes)
	if omitted != "" {
		return &queue.Answer{Omitted: omitted}
	}
	return AnswerOf(body)
}

// AnswerOf takes the `result` of an ack by id, in a body or a frame, as the answer. It gives nil if there is none.
func AnswerOf(text []byte) *queue.Answer {
	if !bytes.Contains(text, []byte(`"result"`)) {
		return nil
	}
	var body struct {
		Result intake.Raw `json:"result"`
	}
	switch {
	case intake.DecodeKnown(text, &body) != nil:
		return &queue.Answer{Omitted: queue.OmittedUnreadable}
	case body.Result == "":
		return nil
	case len(body.Result) > queue.MaxResultBytes:
		return &queue.Answer{ContentType: fiber.MIMEApplicationJSON, Omitted: queue.OmittedTooLarge}
	}
	return &queue.Answer{ContentType: fiber.MIMEApplicationJSON, Body: string(body.Result)}
}

// ackBody gives the body of an ack, or why it cannot be kept.
func (r *Request) ackBody(queueName, id string, limit int) ([]byte, queue.Omission) {
	const chunked = -1
	length := r.Request().Header.ContentLength()
	if length > limit {
		return nil, queue.OmittedTooLarge
	}
	// No-code tools forward whatever they have. Only a message that keeps its result waits for that, or for memory.
	if length > budget.Free || length == chunked {
		if _, err := r.api.Broker.Results.Get(r.ctx(), queueName, id); errors.Is(err, queue.ErrNoResult) {
			return nil, ""
		}
	}
	body, err := r.api.settleBodies.Read(r.Ctx, limit)
	switch {
	case err == nil:
		return body, ""
	case ErrorOf(err).Status == fiber.StatusRequestEntityTooLarge:
		return nil, queue.OmittedTooLarge
	}
	return nil, queue.OmittedUnreadable
}
