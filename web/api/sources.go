package api

import (
	"errors"
	"strings"

	"github.com/gofiber/fiber/v2"

	"sluice/queue"
	"sluice/web/intake"
	"sluice/webhooks/provider"
	"sluice/webhooks/source"
)

func (a *API) sourceRoutes() []Route {
	const one, inbound = "/sources/:name", "/in/:name/:slug"
	return []Route{
		{fiber.MethodPost, inbound, public, a.receive},
		{fiber.MethodGet, inbound, public, a.receive},
		{fiber.MethodPut, inbound, public, a.receive},
		{fiber.MethodPatch, inbound, public, a.receive},
		{fiber.MethodDelete, inbound, public, a.receive},
		{fiber.MethodGet, "/sources", operator, a.listSources},
		{fiber.MethodGet, one, operator, a.getSource},
		{fiber.MethodPut, one, operator, a.putSource},
		{fiber.MethodDelete, one, operator, a.deleteSource},
	}
}

type sourceView struct {
	Name string `json:"name"`
	URL  string `json:"url"`
	source.Settings
	CreatedAt int64 `json:"createdAt"`
	source.Activity
}

func (a *API) sourceView(r *Request, src source.Source) (sourceView, error) {
	activity, err := a.Sources().Activity(r.ctx(), src)
	return sourceView{src.Name, src.URL(a.PublicURL), src.Public(), src.CreatedAt, activity}, err
}

func (a *API) replyWithSource(r *Request, status int, src source.Source) error {
	view, err := a.sourceView(r, src)
	if err != nil {
		return err
	}
	return r.reply(status, view)
}

func (a *API) listSources(r *Request) error {
	all, err := a.Sources().List(r.ctx())
	if err != nil {
		return err
	}
	views := make([]sourceView, len(all))
	for i, src := range all {
		if views[i], err = a.sourceView(r, src); err != nil {
			return err
		}
	}
	return r.reply(fiber.StatusOK, fiber.Map{"sources": views})
}

func (a *API) getSource(r *Request) error {
	src, err := a.Sources().Get(r.ctx(), r.Name)
	if err != nil {
		return err
	}
	return a.replyWithSource(r, fiber.StatusOK, src)
}

func (a *API) putSource(r *Request) error {
	var settings source.Settings
	if err := r.decode(&settings, maxSettingsBytes); err != nil {
		return err
	}
	src, created, err := a.Sources().Save(r.ctx(), r.Name, settings, intake.Origin(r.Ctx))
	if err != nil {
		return err
	}
	return a.replyWithSource(r, createdOrOK(created), src)
}

func (a *API) deleteSource(r *Request) error {
	if err := a.Sources().Delete(r.ctx(), r.Name); err != nil {
		return err
	}
	return r.noContent()
}

func (a *API) receive(r *Request) error {
	if err := r.refuseIfDraining(); err != nil {
		return err
	}
	header := &r.Request().Header
	request := &provider.Request{
		Method: string(header.Method()), Query: string(r.Request().URI().QueryString()),
		Headers: make([]provider.Header, 0, 16),
	}
	for name, value := range header.All() {
		request.Headers = append(request.Headers,
			provider.Header{Name: strings.ToLower(string(name)), Value: string(value)})
	}
	reply, err := a.Sources().Receive(r.ctx(), r.Name, r.Params("slug"), request, func() (err error) {
		request.Body, request.Compressed, err = a.Bodies.ReadSent(r.Ctx, a.Broker.MaxMessageBytes)
		return err
	})
	switch {
	case err != nil:
		return refusalToProvider(err)
	case reply.Verbatim:
		r.Set(fiber.HeaderXContentTypeOptions, "nosniff")
		return r.Type("txt", "utf-8").SendString(reply.Text)
	}
	return sendJSON(r.Ctx, fiber.StatusOK, []byte(`{"outcome":"`+reply.Outcome+`"}`))
}

func refusalToProvider(err error) error {
	if partial, ok := errors.AsType[*source.PartialError](err); ok {
		// A 4xx would say that nothing is stored, and that a retry is of no use.
		refusal := ErrorOf(partial.Cause)
		retry := unavailable(refusal.Message + " Other queues may have their copy; a retry stores only the rest.")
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
