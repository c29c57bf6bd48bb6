package api

import (
	"cmp"
	"time"

	"github.com/gofiber/fiber/v2"

	"sluice/queue"
	"sluice/web/auth"
	"sluice/web/intake"
)

const defaultPreviewRuns = 5

func (a *API) scheduleRoutes() []Route {
	const schedule = "/queues/:queue/schedules/:name"
	return []Route{
		{fiber.MethodGet, "/queues/:queue/schedules", can(auth.Read), a.listSchedules},
		{fiber.MethodGet, schedule, can(auth.Read), a.getSchedule},
		{fiber.MethodPut, schedule, operator, a.putSchedule},
		{fiber.MethodDelete, schedule, operator, a.deleteSchedule},
		{fiber.MethodPost, "/schedules/preview", can(auth.Read), a.previewSchedule},
	}
}

type scheduleBody struct {
	Cron     string         `json:"cron"`
	Every    string         `json:"every"`
	Timezone string         `json:"timezone"`
	StartAt  intake.Instant `json:"startAt"`
	Data     intake.Raw     `json:"data"`
	Key      string         `json:"key"`
	Overlap  string         `json:"overlap"`
	Paused   bool           `json:"paused"`
	runOptions
}

// runOptions are what a schedule gives each of its messages.
type runOptions struct {
	Group         string `json:"group,omitzero"`
	Priority      int    `json:"priority,omitzero"`
	ExpireAfterMs int64  `json:"expireAfterMs,omitzero"`
	KeepResult    bool   `json:"keepResult,omitzero"`
	Then          string `json:"then,omitzero"`
}

func (b *scheduleBody) timing() queue.Timing {
	return queue.Timing{Cron: b.Cron, Every: b.Every, Timezone: b.Timezone, StartAt: int64(b.StartAt)}
}

// scheduleView is a schedule without its data, which is spliced in.
type scheduleView struct {
	Name  string `json:"name"`
	Queue string `json:"queue"`
	queue.Timing
	Key       *string `json:"key"`
	Overlap   string  `json:"overlap"`
	Paused    bool    `json:"paused"`
	NextRunAt *int64  `json:"nextRunAt"`
	LastRunAt *int64  `json:"lastRunAt"`
	runOptions
}

func (r *Request) appendSchedule(b []byte, s *queue.Schedule) ([]byte, error) {
	view := scheduleView{
		s.Name, r.Queue, s.Timing, orNull(s.Key), s.Overlap, s.Paused, orNull(s.NextAt), orNull(s.LastAt),
		runOptions{s.Group, s.Priority, s.ExpireAfterMs, s.KeepResult, s.Then},
	}
	return appendWithData(b, view, queue.Payload{Bytes: s.Data})
}

func (r *Request) replySchedule(status int, s queue.Schedule, err error) error {
	if err != nil {
		return err
	}
	body, err := r.appendSchedule(nil, &s)
	if err != nil {
		return err
	}
	return sendJSON(r.Ctx, status, body)
}

func (a *API) listSchedules(r *Request) error {
	if _, err := a.ReservePage(r.Ctx); err != nil {
		return err
	}
	all, err := a.Broker.Schedules.List(r.ctx(), r.Queue)
	if err != nil {
		return err
	}
	body, err := appendList([]byte(`{"schedules":`), all, r.appendSchedule)
	if err != nil {
		return err
	}
	return sendJSON(r.Ctx, fiber.StatusOK, append(body, '}'))
}

func (a *API) getSchedule(r *Request) error {
	s, err := a.Broker.Schedules.Get(r.ctx(), r.Queue, r.Name)
	return r.replySchedule(fiber.StatusOK, s, err)
}

func (a *API) putSchedule(r *Request) error {
	var body scheduleBody
	if err := r.decode(&body, maxSettingsBytes); err != nil {
		return err
	}
	s, created, err := a.Broker.Schedules.Save(r.ctx(), r.Queue, queue.Schedule{
		Name: r.Name, Timing: body.timing(), Data: string(body.Data), Key: body.Key, Overlap: body.Overlap,
		Paused: body.Paused, Group: body.Group, Priority: body.Priority, ExpireAfterMs: body.ExpireAfterMs,
		KeepResult: body.KeepResult, Then: body.Then,
	})
	return r.replySchedule(createdOrOK(created), s, err)
}

func (a *API) deleteSchedule(r *Request) error {
	if err := a.Broker.Schedules.Delete(r.ctx(), r.Queue, r.Name); err != nil {
		return err
	}
	return r.noContent()
}

func (a *API) previewSchedule(r *Request) error {
	body := struct {
		scheduleBody
		From  intake.Instant `json:"from"`
		Count int            `json:"count"`
	}{Count: defaultPreviewRuns}
	if err := r.decode(&body, maxSettingsBytes); err != nil {
		return err
	}
	if err := queue.CheckRange("count", body.Count, 1, queue.MaxBatch); err != nil {
		return err
	}
	runs, err := body.timing().Preview(cmp.Or(int64(body.From), time.Now().UnixMilli()), body.Count)
	if err != nil {
		return err
	}
	return r.reply(fiber.StatusOK, fiber.Map{"runs": runs})
}
