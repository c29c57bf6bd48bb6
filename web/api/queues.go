package api

import (
	"slices"

	"github.com/gofiber/fiber/v2"

	"sluice/dispatch"
	"sluice/queue"
	"sluice/web/auth"
	"sluice/web/intake"
)

const (
	queuesPerPage   = 1000
	minVisibilityMs = 100
)

func (a *API) queueRoutes() []Route {
	return []Route{
		{fiber.MethodGet, "/queues", anyKey, a.listQueues},
		{fiber.MethodPut, "/queues/:queue", can(auth.Publish, auth.Consume, auth.Subscribe), a.declareQueue},
		{fiber.MethodGet, "/queues/:queue", can(auth.Read), a.getQueue},
		{fiber.MethodPatch, "/queues/:queue", operator, a.configureQueue},
		{fiber.MethodDelete, "/queues/:queue", operator, a.deleteQueue},
	}
}

type depthView struct {
	Queue   string `json:"queue"`
	Ready   int    `json:"ready"`
	Delayed int    `json:"delayed"`
	Unacked int    `json:"unacked"`
	Dead    int    `json:"dead"`

	OldestReadyAt *int64            `json:"oldestReadyAt"`
	Waiting       *dispatch.Waiting `json:"waiting"`
}

func (r *Request) depthOf(s *queue.Stats) depthView {
	return depthView{s.Queue, s.Ready, s.Delayed, s.Unacked, s.Dead, orNull(s.OldestReadyAt), r.waitingOf(*s)}
}

// waitingOf keeps from a scoped key the names and addresses of connections, and the queues outside its scope.
func (r *Request) waitingOf(s queue.Stats) *dispatch.Waiting {
	d := r.api.Dispatcher
	if r.Caller.Operator {
		return d.Waiting(&s)
	}
	s.Targets = slices.Clone(s.Targets)
	for i, stored := range s.Targets {
		if stored.Advice != "" {
			t, _ := d.Describe(stored) // one that cannot be read is not followed
			s.Targets[i].Advice = adviceForKeys(t)
		}
	}
	s.Limits = slices.Clone(s.Limits)
	for i := range s.Limits {
		s.Limits[i].Queues = r.usesInScope(s.Limits[i].Queues)
	}
	waiting := d.Waiting(&s)
	if waiting != nil && waiting.Reason == "connection_down" {
		waiting.Message = "Sluice cannot find out how this queue's runs end. The operator can see why."
	}
	return waiting
}

// usesInScope puts the queues that the caller may not see together, as one without a name.
func (r *Request) usesInScope(all []queue.LimitUser) (seen []queue.LimitUser) {
	var others queue.LimitUser
	for _, use := range all {
		if r.Caller.Sees(use.Queue) {
			seen = append(seen, use)
		} else {
			others.InUse += use.InUse
		}
	}
	if len(seen) < len(all) {
		seen = append(seen, others)
	}
	return seen
}

// listQueues gives a page by name. Any key may call it, to test itself and to offer a choice.
func (a *API) listQueues(r *Request) error {
	names, err := a.Broker.Queues.Names(r.ctx())
	if err != nil {
		return err
	}
	after := r.Query("cursor")
	names = slices.DeleteFunc(names, func(name string) bool { return name <= after || !r.Caller.Sees(name) })

	type entry struct {
		depthView
		Consumers int `json:"consumers"`
	}
	var page struct {
		Queues []entry `json:"queues"`
		Cursor string  `json:"cursor,omitzero"`
	}
	if len(names) > queuesPerPage {
		names, page.Cursor = names[:queuesPerPage], names[queuesPerPage-1]
	}
	all, err := a.Broker.Queues.StatsOf(r.ctx(), names)
	if err != nil {
		return err
	}
	for i := range all {
		e := entry{r.depthOf(&all[i]), len(all[i].Consumers)}
		if !r.Caller.Has(auth.Read) {
			e.Waiting = nil // it quotes message ids and receivers' answers
		}
		page.Queues = append(page.Queues, e)
	}
	return r.reply(fiber.StatusOK, page)
}

func (a *API) declareQueue(r *Request) error {
	const advice = "PUT only declares a queue, and takes no settings. Send them with PATCH to the same URL."
	if err := r.refuseBody(advice); err != nil {
		return err
	}
	created, err := a.Broker.Queues.Declare(r.ctx(), r.Queue)
	if err != nil {
		return err
	}
	return r.reply(fiber.StatusOK, struct {
		Queue   string `json:"queue"`
		Created bool   `json:"created"`
	}{r.Queue, created})
}

type consumerView struct {
	ID       string `json:"id"`
	Prefetch int    `json:"prefetch"`
	Unacked  int    `json:"unacked"`
}

type queueView struct {
	depthView
	Consumers []consumerView `json:"consumers"`
	Published int64          `json:"published"`
	Delivered int64          `json:"delivered"`
	Acked     int64          `json:"acked"`
	Requeued  int64          `json:"requeued"`
	Deleted   int64          `json:"deleted"`
	Updated   int64          `json:"updated"`
	Failed    int64          `json:"failed"`
	CreatedAt int64          `json:"createdAt"`
	Settings  queue.Settings `json:"settings"`

	Limited     int   `json:"limited"`
	Results     int   `json:"results"`
	ResultBytes int64 `json:"resultBytes"`
	OpenJobs    int   `json:"openJobs"`
}

func (a *API) getQueue(r *Request) error {
	s, err := a.Broker.Queues.Stats(r.ctx(), r.Queue)
	if err != nil {
		return err
	}
	view := queueView{
		depthView: r.depthOf(&s), CreatedAt: s.CreatedAt, Settings: s.Settings,
		Published: s.Published, Delivered: s.Delivered, Acked: s.Acked, Requeued: s.Requeued,
		Deleted: s.Deleted, Updated: s.Updated, Failed: s.Failed,
		Limited: s.Limited, Results: s.Results, ResultBytes: s.ResultBytes, OpenJobs: s.OpenJobs,
	}
	for _, c := range s.Consumers {
		view.Consumers = append(view.Consumers, consumerView{c.ID, c.Cap, c.Held})
	}
	return r.reply(fiber.StatusOK, view)
}

// PatchSettings applies the body of a PATCH to a queue's settings.
func PatchSettings(body []byte, settings *queue.Settings, defaults queue.Settings) error {
	before := settings.VisibilityTimeoutMs
	if err := intake.Patch(body, settings, defaults); err != nil || settings.VisibilityTimeoutMs == before {
		return err // RSMQ's routes may have set it lower
	}
	return queue.CheckRange("visibilityTimeoutMs", settings.VisibilityTimeoutMs, minVisibilityMs, queue.MaxWaitMs)
}

func (a *API) configureQueue(r *Request) error {
	body, err := r.body(maxSettingsBytes)
	if err != nil {
		return err
	}
	if _, _, err := a.Broker.Queues.Configure(r.ctx(), r.Queue, func(s *queue.Settings) error {
		return PatchSettings(body, s, a.Broker.Queues.DefaultSettings())
	}); err != nil {
		return err
	}
	return a.getQueue(r)
}

func (a *API) deleteQueue(r *Request) error {
	const advice = "This deletes the whole queue, and takes no filter. To delete some messages, POST to its /purge."
	if err := r.refuseBody(advice); err != nil {
		return err
	}
	if err := a.Broker.Queues.Drop(r.ctx(), r.Queue); err != nil {
		return err
	}
	return r.noContent()
}
