package api

import (
	"cmp"
	"context"
	"math"
	"strconv"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"github.com/gofiber/fiber/v2"

	"sluice/queue"
	"sluice/web/auth"
	"sluice/web/intake"
	"sluice/webhooks"
)

const (
	// maxSettingsBytes bounds a body that carries no message.
	maxSettingsBytes = 256 << 10
	// envelopeBytes is the room for a message's other fields, beside its data.
	envelopeBytes = 16 << 10
)

// A Request is a call that has been admitted, with its path decoded and checked.
type Request struct {
	*fiber.Ctx
	Caller          auth.Caller
	Queue, ID, Name string

	api *API
}

func (r *Request) readPath() (err error) {
	for _, param := range r.Route().Params {
		switch param {
		case "queue":
			r.Queue, err = intake.Param(r.Ctx, param)
			err = cmp.Or(err, queue.CheckQueue(r.Queue))
		case "id":
			r.ID, err = intake.Param(r.Ctx, param)
			err = cmp.Or(err, queue.CheckID(r.ID))
		case "name":
			r.Name, err = intake.Param(r.Ctx, param)
			err = cmp.Or(err, queue.CheckName("name", "Name", r.Name))
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// ctx never ends: Fiber cannot tell when a caller leaves, and the store bounds its own calls.
func (*Request) ctx() context.Context { return context.Background() }

// Origin gives the base of the URLs in a reply.
func (a *API) Origin(c *fiber.Ctx) string {
	if a.PublicURL != "" {
		return a.PublicURL
	}
	return intake.Origin(c)
}

func (r *Request) origin() string { return r.api.Origin(r.Ctx) }

func (r *Request) body(limit int) ([]byte, error) { return r.api.Bodies.Read(r.Ctx, limit) }

func (r *Request) settleBody() ([]byte, error) {
	return r.api.settleBodies.Read(r.Ctx, r.MessageLimit())
}

// MessageLimit bounds a body that carries one message.
func (r *Request) MessageLimit() int { return r.api.Broker.MaxMessageBytes + envelopeBytes }

// decode reads the body as JSON, whatever its content type.
func (r *Request) decode(into any, limit int) error {
	body, err := r.body(limit)
	if err != nil {
		return err
	}
	return intake.Decode(body, into)
}

// queryNumber reads a whole number from the query, in any spelling that a body may have. A blank one is not given.
func (r *Request) queryNumber(name string, least, most int) (_ int, given bool, _ error) {
	text := strings.TrimSpace(r.Query(name))
	if text == "" {
		return 0, false, nil
	}
	number, err := strconv.ParseFloat(text, 64)
	if err != nil || number != math.Trunc(number) || number < float64(least) || number > float64(most) {
		return 0, true, invalidIn(invalidQuery,
			queue.Invalid(name, "Invalid input: expected a whole number from %d to %d", least, most))
	}
	return int(number), true, nil
}

func (r *Request) reply(status int, value any) error {
	body, err := marshal(value)
	if err != nil {
		return err
	}
	return sendJSON(r.Ctx, status, body)
}

func (r *Request) noContent() error {
	r.Status(fiber.StatusNoContent)
	return nil
}

func createdOrOK(created bool) int {
	if created {
		return fiber.StatusCreated
	}
	return fiber.StatusOK
}

var marshalOptions = json.JoinOptions(jsontext.AllowInvalidUTF8(true), json.Deterministic(true))

func marshal(value any) ([]byte, error) { return json.Marshal(value, marshalOptions) }

func sendJSON(c *fiber.Ctx, status int, body []byte) error {
	c.Status(status).Response().Header.SetContentType(fiber.MIMEApplicationJSONCharsetUTF8)
	return c.Send(body)
}

// appendWithData appends an object and then splices a payload into it, which an encoder would rewrite.
func appendWithData(b []byte, object any, payload queue.Payload) ([]byte, error) {
	fields, err := marshal(object)
	if err != nil {
		return nil, err
	}
	return append(webhooks.AppendContent(append(b, fields[:len(fields)-1]...), payload), '}'), nil
}

// appendList appends a JSON array.
func appendList[T any](b []byte, items []T, appendItem func([]byte, *T) ([]byte, error)) (_ []byte, err error) {
	b = append(b, '[')
	for i := range items {
		if i > 0 {
			b = append(b, ',')
		}
		if b, err = appendItem(b, &items[i]); err != nil {
			return nil, err
		}
	}
	return append(b, ']'), nil
}

// orNull makes the zero value null.
func orNull[T comparable](value T) *T {
	var zero T
	if value == zero {
		return nil
	}
	return &value
}
