package api

import (
	"bytes"

	"github.com/gofiber/fiber/v2"

	"sluice/queue"
	"sluice/web/intake"
)

// limitRoutes are the operator's, as a limit reaches over queues that a key may not see.
func (a *API) limitRoutes() []Route {
	const limit = "/limits/:name"
	return []Route{
		{fiber.MethodGet, "/limits", operator, a.listLimits},
		{fiber.MethodGet, limit, operator, a.getLimit},
		{fiber.MethodPut, limit, operator, a.putLimit},
		{fiber.MethodDelete, limit, operator, a.deleteLimit},
	}
}

type limitView struct {
	Name string `json:"name"`
	queue.LimitSettings
	Missing    bool           `json:"missing,omitzero"`
	InUse      int            `json:"inUse"`
	RateFreeAt *int64         `json:"rateFreeAt"`
	Queues     []queueUseView `json:"queues"`
	Groups     []groupUseView `json:"groups"`
}

type queueUseView struct {
	Queue   string `json:"queue"`
	InUse   int    `json:"inUse"`
	Waiting bool   `json:"waiting"`
}

type groupUseView struct {
	Group    string `json:"group"`
	InUse    int    `json:"inUse"`
	RateUsed int    `json:"rateUsed"`
	Waiting  bool   `json:"waiting"`
}

func limitViewOf(l *queue.Limit) limitView {
	view := limitView{
		Name: l.Name, LimitSettings: l.LimitSettings, Missing: l.IsMissing,
		InUse: l.InUse, RateFreeAt: orNull(l.RateFreeAt),
	}
	for _, use := range l.Queues {
		view.Queues = append(view.Queues, queueUseView(use))
	}
	for _, use := range l.Groups {
		view.Groups = append(view.Groups, groupUseView(use))
	}
	return view
}

func (a *API) listLimits(r *Request) error {
	all, err := a.Broker.Limits.List(r.ctx())
	if err != nil {
		return err
	}
	views := make([]limitView, len(all))
	for i := range all {
		views[i] = limitViewOf(&all[i])
	}
	return r.reply(fiber.StatusOK, fiber.Map{"limits": views})
}

func (a *API) getLimit(r *Request) error { return a.replyLimit(r, fiber.StatusOK) }

func (a *API) replyLimit(r *Request, status int) error {
	limit, err := a.Broker.Limits.Get(r.ctx(), r.Name)
	if err != nil {
		return err
	}
	return r.reply(status, limitViewOf(&limit))
}

func (a *API) putLimit(r *Request) error {
	body, err := r.body(maxSettingsBytes)
	if err != nil {
		return err
	}
	// A file that a failed export has left empty must not take all the bounds away.
	if len(bytes.TrimSpace(body)) == 0 {
		return queue.Invalid("", "Give the limit's settings, or {} for a limit with no bounds.")
	}
	var settings queue.LimitSettings
	if err := intake.Decode(body, &settings); err != nil {
		return err
	}
	created, err := a.Broker.Limits.Save(r.ctx(), r.Name, settings)
	if err != nil {
		return err
	}
	return a.replyLimit(r, createdOrOK(created))
}

func (a *API) deleteLimit(r *Request) error {
	if err := a.Broker.Limits.Delete(r.ctx(), r.Name); err != nil {
		return err
	}
	return r.noContent()
}
