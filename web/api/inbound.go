package api

import (
	"cmp"
	"errors"
	"strings"

	"github.com/gofiber/fiber/v2"

	"sluice/queue"
	"sluice/webhooks/provider"
	"sluice/webhooks/source"
)

// inboundMethods are those of a source's URL, beside HEAD.
var inboundMethods = []string{
	fiber.MethodPost, fiber.MethodGet, fiber.MethodPut, fiber.MethodPatch, fiber.MethodDelete, fiber.MethodOptions,
}

// inboundRoutes also take what follows the URL. People add a slash, and some providers the event's name.
func (a *API) inboundRoutes() (routes []Route) {
	for _, method := range inboundMethods {
		routes = append(routes, Route{method, "/in/:name/:slug/*", public, a.receive})
	}
	return routes
}

func (a *API) receive(r *Request) error {
	// The URL is the only credential and no cookie is read, so any page may call it.
	r.Set(fiber.HeaderAccessControlAllowOrigin, "*")
	request := inboundRequest(r)
	var waiter *queue.Waiter
	result, err := a.Sources().Receive(r.ctx(), r.Name, r.Params("slug"), request, source.Caller{
		ReadBody: func() (err error) {
			request.Body, request.Compressed, err = a.Bodies.ReadSent(r.Ctx, a.Broker.MaxMessageBytes)
			return err
		},
		PrepareToWait: func() (err error) {
			waiter, err = r.newWaiter()
			return err
		},
	})
	switch {
	case err != nil:
		return refusalToProvider(err)
	case request.Method == fiber.MethodOptions:
		return allowBrowser(r)
	case result.Awaited != nil:
		return r.replyWithResult(waiter, result.Outcome, *result.Awaited)
	case result.Reply != nil:
		return sendReply(r, result)
	}
	return sendOutcome(r, result.Outcome)
}

func sendOutcome(r *Request, outcome source.Outcome) error {
	return sendJSON(r.Ctx, fiber.StatusOK, []byte(`{"outcome":"`+outcome+`"}`))
}

// inboundRequest copies what it takes, since a source keeps its recent requests.
func inboundRequest(r *Request) *provider.Request {
	header := &r.Request().Header
	request := &provider.Request{
		Method: string(header.Method()), URL: r.origin() + r.OriginalURL(),
		Query: string(r.Request().URI().QueryString()), Headers: make([]provider.Header, 0, 16),
	}
	if rest := r.Params("*"); rest != "" {
		request.Path = "/" + rest
	}
	for name, value := range header.All() {
		request.Headers = append(request.Headers,
			provider.Header{Name: strings.ToLower(string(name)), Value: string(value)})
	}
	return request
}

// allowBrowser answers a CORS preflight.
func allowBrowser(r *Request) error {
	r.Set(fiber.HeaderAccessControlAllowMethods, strings.Join(inboundMethods, ", "))
	r.Set(fiber.HeaderAccessControlAllowHeaders, cmp.Or(r.Get(fiber.HeaderAccessControlRequestHeaders), "*"))
	r.Set(fiber.HeaderAccessControlMaxAge, "7200")
	return r.noContent()
}

// forbidScripts is for a body that may echo what anyone sent, since it is served in the UI's origin.
func forbidScripts(r *Request, sandbox string) {
	r.Set(fiber.HeaderXContentTypeOptions, "nosniff")
	r.Set(fiber.HeaderContentSecurityPolicy, sandbox)
}

func sendReply(r *Request, result source.Result) error {
	for name, value := range result.Headers {
		r.Set(name, value)
	}
	forbidScripts(r, "sandbox")
	r.Set(fiber.HeaderContentType, cmp.Or(result.Reply.ContentType, fiber.MIMETextPlainCharsetUTF8))
	return r.Status(cmp.Or(result.Reply.Status, fiber.StatusOK)).SendString(result.Reply.Body)
}

func refusalToProvider(err error) error {
	if partial, ok := errors.AsType[*source.PartialError](err); ok {
		// A 4xx would say that nothing is stored, and that a retry is of no use.
		refusal := ErrorOf(partial.Cause)
		retry := unavailable(refusal.Message + " Part of the request may be stored; a retry stores only the rest.")
		if refusal.Code == codeQueueFull {
			retry.Code, retry.Details = refusal.Code, refusal.Details
		}
		return retry
	}
	switch {
	case errors.Is(err, provider.ErrUnverified):
		return unauthenticated("The request is " + err.Error() + ".")
	case errors.Is(err, queue.ErrQueueFull):
		// Some providers retry only a 5xx.
		refusal := ErrorOf(err)
		refusal.Status = fiber.StatusServiceUnavailable
		return refusal
	}
	return err
}
