package api

import (
	"errors"
	"fmt"

	"github.com/gofiber/fiber/v2"

	"sluice/dispatch"
	"sluice/dispatch/n8n"
	"sluice/queue"
	"sluice/queue/budget"
	"sluice/queue/encryption"
	"sluice/web/auth"
	"sluice/webhooks"
	"sluice/webhooks/source"
)

const (
	codeInvalid         = "VALIDATION_ERROR"
	codeUnauthenticated = "UNAUTHENTICATED"
	codeForbidden       = "FORBIDDEN"
	codeNotFound        = "NOT_FOUND"
	codeConflict        = "CONFLICT"
	codeQueueFull       = "QUEUE_FULL"
	codeUnavailable     = "SERVICE_UNAVAILABLE"
	codeInternal        = "INTERNAL_ERROR"
)

// An Error is a refusal as the caller sees it.
type Error struct {
	Status   int       `json:"-"`
	Code     string    `json:"code"`
	Message  string    `json:"message"`
	Resource *Resource `json:"resource,omitzero"`
	Details  fiber.Map `json:"details,omitzero"`
}

// A Resource is the thing that an [Error] is about.
type Resource struct {
	Type  string `json:"type"`
	ID    string `json:"id"`
	Queue string `json:"queue,omitzero"`
}

func (e *Error) Error() string { return e.Message }

func forbidden(format string, args ...any) *Error {
	return &Error{Status: fiber.StatusForbidden, Code: codeForbidden, Message: fmt.Sprintf(format, args...)}
}

func unauthenticated(message string) *Error {
	return &Error{Status: fiber.StatusUnauthorized, Code: codeUnauthenticated, Message: message}
}

func unavailable(message string) *Error {
	return &Error{Status: fiber.StatusServiceUnavailable, Code: codeUnavailable, Message: message}
}

func notFound(kind, name string) *Error {
	return &Error{
		Status: fiber.StatusNotFound, Code: codeNotFound, Message: fmt.Sprintf("%s '%s' not found.", kind, name),
		Resource: &Resource{Type: kind, ID: name},
	}
}

// The parts of a request, as a refusal begins.
const (
	invalidPath  = "Invalid path parameters."
	invalidQuery = "Invalid query."
	invalidBody  = "Invalid request body."
)

// invalidIn says in which part of the request a field is wrong. Other errors pass through.
func invalidIn(part string, err error) error {
	invalid, ok := errors.AsType[*queue.InvalidError](err)
	if !ok {
		return err
	}
	return &Error{
		Status: fiber.StatusBadRequest, Code: codeInvalid, Message: part + " " + invalid.Error(),
		Details: fiber.Map{"issues": []fiber.Map{{"path": invalid.Field, "message": invalid.Problem}}},
	}
}

// ErrorOf is the one place where errors get their status, code and wording.
func ErrorOf(err error) *Error {
	if e, ok := errors.AsType[*Error](invalidIn(invalidBody, err)); ok {
		return e
	}
	if refusal, ok := errors.AsType[*queue.Error](err); ok {
		return errorOfRefusal(refusal)
	}
	if missing, ok := errors.AsType[*source.NotFoundError](err); ok {
		return notFound("source", missing.Name)
	}
	if e, ok := errors.AsType[*n8n.Error](err); ok {
		return &Error{Status: fiber.StatusBadGateway, Code: codeUnavailable, Message: e.Error()}
	}
	if e, ok := errors.AsType[*fiber.Error](err); ok {
		code := codeInvalid
		if e.Code >= fiber.StatusInternalServerError {
			code = codeUnavailable
		}
		return &Error{Status: e.Code, Code: code, Message: e.Message}
	}
	switch {
	case errors.Is(err, queue.ErrTooLarge):
		return &Error{Status: fiber.StatusRequestEntityTooLarge, Code: codeInvalid, Message: err.Error()}
	case errors.Is(err, auth.ErrUnauthenticated):
		return unauthenticated("Missing or invalid Bearer token.")
	case errors.Is(err, webhooks.ErrBadLeaseToken):
		return unauthenticated("This is not a lease URL from this Sluice. " +
			"Use the delivery's leaseUrl as it is, followed by /ack or another verb.")
	case errors.Is(err, dispatch.ErrNotOwner):
		return forbidden("A key can manage only the targets that it made; choose another name.")
	case errors.Is(err, encryption.ErrNoKey):
		return unavailable("Another gateway has encrypted the store's secrets. Restart this one with ENCRYPTION_KEY.")
	case errors.Is(err, queue.ErrUnavailable):
		return unavailable("Backend temporarily unavailable. Retry; a publish is safe to repeat with the same id.")
	case errors.Is(err, budget.ErrNoRoom), errors.Is(err, queue.ErrBusy):
		return unavailable("Too much is under way in this gateway, and this request was not carried out. " +
			"Retry shortly.")
	}
	return &Error{Status: fiber.StatusInternalServerError, Code: codeInternal, Message: "Internal server error."}
}

func errorOfRefusal(refusal *queue.Error) *Error {
	e := &Error{Status: fiber.StatusConflict, Code: codeConflict, Message: refusal.Error()}
	about := func(kind string) { e.Resource = &Resource{Type: kind, ID: refusal.Name, Queue: refusal.Queue} }
	missing := func(kind string) {
		e.Status, e.Code = fiber.StatusNotFound, codeNotFound
		about(kind)
	}
	switch refusal.Kind {
	case queue.ErrNoQueue:
		return notFound("queue", refusal.Queue)
	case queue.ErrNoMessage:
		missing("message")
	case queue.ErrNoTarget:
		missing("target")
	case queue.ErrNoSchedule:
		missing("schedule")
	case queue.ErrNoResult:
		missing("result")
	case queue.ErrNoJob:
		missing("job")
	case queue.ErrNoLimit:
		missing("limit")
	case queue.ErrForeignThen:
		e.Status, e.Code = fiber.StatusForbidden, codeForbidden
		about("message")
	case queue.ErrLimitInUse:
		about("limit")
	case queue.ErrJobDiffers, queue.ErrJobFull, queue.ErrJobClosed:
		about("job")
	case queue.ErrExpiresFirst:
		return ErrorOf(queue.Invalid("expiresAt", "%s", refusal))
	case queue.ErrDebounced:
		return ErrorOf(queue.Invalid("keepResult", "%s", refusal))
	case queue.ErrTooLarge:
		e.Status, e.Code = fiber.StatusRequestEntityTooLarge, codeInvalid
	case queue.ErrQueueFull, queue.ErrTooManyJobs:
		e.Status, e.Code, e.Details = fiber.StatusTooManyRequests, codeQueueFull, fiber.Map{"retryable": true}
	case queue.ErrStoreFull, queue.ErrBusy:
		e.Status, e.Code = fiber.StatusServiceUnavailable, codeUnavailable
	case queue.ErrNameTaken, queue.ErrTooMany:
	default:
		about("message")
	}
	return e
}

// Refusal is [ErrorOf] for a request: it also sets the headers that go with the status,
// and logs what is Sluice's own fault.
func (a *API) Refusal(c *fiber.Ctx, err error) *Error {
	e := ErrorOf(err)
	switch e.Status {
	case fiber.StatusInternalServerError:
		// The route's pattern, because a path may hold a credential.
		a.Logger.Error("a request failed", "method", c.Method(), "route", c.Route().Path, "error", err)
	case fiber.StatusTooManyRequests, fiber.StatusServiceUnavailable:
		c.Set(fiber.HeaderRetryAfter, c.GetRespHeader(fiber.HeaderRetryAfter, "1"))
	case fiber.StatusUnauthorized:
		c.Set(fiber.HeaderWWWAuthenticate, "Bearer")
	}
	return e
}

// HandleError answers with the error envelope.
func (a *API) HandleError(c *fiber.Ctx, err error) error {
	e := a.Refusal(c, err)
	body, err := marshal(fiber.Map{"error": e})
	if err != nil {
		return err
	}
	return sendJSON(c, e.Status, body)
}
