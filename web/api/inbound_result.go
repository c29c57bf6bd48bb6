package api

import (
	"cmp"
	"errors"
	"net/http"

	"github.com/gofiber/fiber/v2"

	"sluice/queue"
	"sluice/webhooks"
	"sluice/webhooks/source"
)

const (
	codeNoAnswer    = "NO_ANSWER"
	messageIDHeader = "Sluice-Message-Id"
	// pageSandbox lets a receiver's page keep its forms and links. It runs no script, and has an origin of its own.
	pageSandbox = "sandbox allow-forms allow-popups allow-popups-to-escape-sandbox allow-downloads"
)

// replyWithResult gives a source's caller the answer to its message.
func (r *Request) replyWithResult(waiter *queue.Waiter, outcome source.Outcome, message source.Awaited) error {
	r.Set(messageIDHeader, webhooks.HeaderText(message.ID))
	r.Set(fiber.HeaderAccessControlExposeHeaders, messageIDHeader)
	r.Set(fiber.HeaderCacheControl, "no-store")
	if outcome == source.Failed {
		return noAnswer("The request is stored, but reading it failed.")
	}

	waiter.Early = true
	waiter.Expect(message.Receipt)
	result, err := r.awaitResult(waiter, message.Queue, message.ID, message.Longest)
	isGone := errors.Is(err, queue.ErrNoResult)
	// An id may be easy to guess, so a duplicate gets the answer only if it is the same request.
	isAnothers := result != nil && result.Publisher != message.Fingerprint
	switch {
	case outcome == source.Duplicate && (isGone || isAnothers):
		return sendOutcome(r, outcome)
	case isGone:
		return noAnswer(wasRemoved)
	case result == nil: // also after an error, since a refusal would invite a repeat of what is stored
		r.logUnreadResult(message.Queue, err)
		reply := webhooks.AppendString([]byte(`{"outcome":"`+outcome+`","messageId":`), message.ID)
		return sendJSON(r.Ctx, fiber.StatusAccepted, append(reply, '}'))
	}
	if why := whyNoAnswer(result); why != "" {
		return noAnswer(why)
	}
	return sendAnswer(r, &result.Answer)
}

const wasRemoved = "The request was removed before it was answered."

// whyNoAnswer is empty if the result's answer can be passed on. Anyone may be the caller, so it gives no reason
// of the message's own, which may name hosts and settings.
func whyNoAnswer(result *queue.Result) string {
	isError := result.Status >= http.StatusBadRequest
	switch {
	case result.State == queue.Deleted:
		return wasRemoved
	case result.State == queue.Dead && (!isError || result.Omitted != ""):
		return "The request is stored, but handling it failed."
	case result.Omitted == queue.OmittedTooLarge:
		return "The request was handled, but its answer is over 1 MiB."
	case result.Omitted != "", result.Status/100 == 1:
		return "The request was handled, but its answer could not be kept."
	case result.Status/100 == 3:
		return "The request was handled, but its answer is a redirect, which is not passed on."
	}
	return ""
}

func noAnswer(why string) *Error {
	return &Error{Status: fiber.StatusBadGateway, Code: codeNoAnswer, Message: why}
}

// sendAnswer passes on none of the receiver's headers but the content type.
func sendAnswer(r *Request, answer *queue.Answer) error {
	forbidScripts(r, pageSandbox)
	if answer.Status == 0 && answer.Body == "" { // an ack with nothing to say
		return r.noContent()
	}
	r.Response().Header.SetNoDefaultContentType(true)
	r.Set(fiber.HeaderContentType, answer.ContentType)
	return r.Status(cmp.Or(answer.Status, fiber.StatusOK)).SendString(answer.Body)
}
