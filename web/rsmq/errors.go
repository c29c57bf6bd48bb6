package rsmq

import (
	"errors"
	"fmt"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"github.com/gofiber/fiber/v2"

	"sluice/queue"
	"sluice/web/api"
)

// A libraryError is one that RSMQ itself has. Clients expect each as a 500, though all
// are the caller's mistakes.
type libraryError struct {
	Name    string `json:"name"`
	Message string `json:"message"`
}

func (e *libraryError) Error() string { return e.Message }

var (
	errNoAttribute = &libraryError{"noAttributeSupplied", "No attribute was supplied"}
	errNotString   = &libraryError{"messageNotString", "Message must be a string"}
	errTooLong     = &libraryError{"messageTooLong", "Message too long"}
	errNoQueue     = &libraryError{"queueNotFound", "Queue not found"}
	errQueueExists = &libraryError{"queueExists", "Queue exists"}
)

func invalidFormat(field string) error {
	return &libraryError{"invalidFormat", "Invalid " + field + " format"}
}

func invalidValue(field string, least, most int64) error {
	return &libraryError{"invalidValue", fmt.Sprintf("%s must be between %d and %d", field, least, most)}
}

var errKeyChoseAttributes = &api.Error{
	Status: fiber.StatusForbidden, Code: "FORBIDDEN",
	Message: "Only the API token can choose vt, delay or maxsize; a scoped key must leave them out.",
}

func noRoute(c *fiber.Ctx) error {
	return &api.Error{
		Status: fiber.StatusNotFound, Code: "NOT_FOUND", Message: "Cannot " + c.Method() + " " + c.OriginalURL(),
	}
}

// handleError gives what RSMQ has no name for the API's status and code, in RSMQ's shape.
func (s *Server) handleError(c *fiber.Ctx, err error) error {
	switch {
	case errors.Is(err, queue.ErrNoQueue):
		err = errNoQueue
	case errors.Is(err, queue.ErrTooLarge):
		err = errTooLong
	}
	if known, ok := errors.AsType[*libraryError](err); ok {
		return sendJSON(c, fiber.StatusInternalServerError, known)
	}
	refusal := s.API.Refusal(c, err)
	return sendJSON(c, refusal.Status, libraryError{refusal.Code, refusal.Message})
}

// verbatim keeps a message as its sender wrote it, even half a surrogate pair.
var verbatim = json.JoinOptions(jsontext.PreserveRawStrings(true), jsontext.AllowInvalidUTF8(true))

func sendJSON(c *fiber.Ctx, status int, value any) error {
	body, err := json.Marshal(value, verbatim)
	if err != nil {
		return err
	}
	c.Set(fiber.HeaderCacheControl, "no-store") // a receive is a GET
	c.Status(status).Response().Header.SetContentType(fiber.MIMEApplicationJSONCharsetUTF8)
	return c.Send(body)
}
