package ui

import (
	"fmt"
	"net/url"
	"strings"

	"github.com/go-json-experiment/json"

	"sluice/queue"
	"sluice/web/api"
	"sluice/web/words"
)

type activity struct {
	Flow      health
	Oldest    string
	LastDeath *messageRow
	Day       bool
	Charts    []chart
	Targets   []targetRow
	Others    []queue.Consumer // subscribers and pullers
	Limits    []limitRow
	Schedules []scheduleRow
	Command   string // that publishes a first message
}

func (u *UI) showQueue(r *request) error {
	if err := r.loadQueue(queue.Recent); err != nil {
		return err
	}
	s := r.stats
	a := activity{
		Flow: u.flowOf(s), Oldest: oldestOf(s), Day: r.query.Get("over") == "day",
		Command: publishCommand(r.origin(), r.queue), Limits: limitRowsOf(s.Limits),
	}
	over := queue.Recent
	if a.Day {
		over = queue.Day
		if err := r.loadQueue(over); err != nil {
			return err
		}
	}
	a.Charts = chartsOf(r.stats.Trend(), over, r.zone())

	var err error
	if a.Targets, err = u.targetRows(s); err != nil {
		return err
	}
	for _, c := range s.Consumers {
		if !c.IsTarget && len(a.Others) < rowsPerPage {
			a.Others = append(a.Others, c)
		}
	}
	if a.Schedules, err = u.scheduleRows(r.ctx, r.queue); err != nil {
		return err
	}
	a.Schedules = a.Schedules[:min(len(a.Schedules), rowsPerPage)]
	if s.Dead > 0 {
		if _, err := u.ReservePage(r.Ctx); err != nil {
			return err
		}
		dead, _, err := u.Broker.Messages.List(r.ctx, r.queue, queue.Filter{State: queue.Dead}, 1, "")
		if err != nil {
			return err
		} else if len(dead) > 0 {
			a.LastDeath = new(messageRowOf(&dead[0]))
		}
	}
	return r.show("queue", r.queue, a)
}

// publishCommand quotes the URL for a shell. Escaping has left no quote in the queue's name.
func publishCommand(origin, queueName string) string {
	target := strings.ReplaceAll(origin, "'", "%27") + "/queues/" + url.PathEscape(queueName) + "/messages"
	return fmt.Sprintf(`curl '%s' -H "Authorization: Bearer $(gateway token)" -d '{"data": {"hello": "world"}}'`,
		target)
}

// queueNames are suggestions, which a form can do without if they cannot be read.
func (r *request) queueNames() []option {
	const mostOffered = 200
	names, _ := r.ui.Broker.Queues.Names(r.ctx)
	return plainOptions(names[:min(len(names), mostOffered)]...)
}

// queueField asks for the queue of something new.
func (r *request) queueField(into *string) *field {
	f := text("queue", "Queue", into).example("orders").hint("A new name creates its queue.")
	f.Options = r.queueNames()
	return f
}

func (u *UI) newQueue(r *request) error {
	var name string
	f := &form{Submit: "Create queue", Cancel: home, Sections: []section{{Fields: []*field{
		text("queue", "Name", &name).example("orders").
			hint("Publishing to a name, or adding a target to it, creates its queue too.").wide(),
	}}}}
	if r.submit(f, func() error {
		created, err := u.Broker.Queues.Declare(r.ctx, name)
		if err == nil && !created {
			return queue.Invalid("queue", "There is already a queue of this name; choose another.")
		}
		return err
	}) {
		return r.done(link("queue", "queue", name), "Created the queue.")
	}
	return r.show("form", "New queue", f)
}

func (u *UI) pauseQueue(paused bool) handler {
	return func(r *request) error {
		// Configure would bring back a queue that has been deleted.
		if err := r.loadQueue(queue.Recent); err != nil {
			return err
		}
		if _, _, err := u.Broker.Queues.Configure(r.ctx, r.queue, func(s *queue.Settings) error {
			s.Paused = paused
			return nil
		}); err != nil {
			return err
		}
		return r.done(r.back(), "%s %s.", pastTenseOf(paused), r.queue)
	}
}

func pastTenseOf(paused bool) string {
	if paused {
		return "Paused"
	}
	return "Resumed"
}

func (u *UI) deleteQueue(r *request) error {
	if err := r.loadQueue(queue.Recent); err != nil {
		return err
	}
	s := r.stats
	if !r.confirmed() {
		consequence := fmt.Sprintf("This deletes %s, its history, %s and its schedules. It cannot be undone.",
			words.Plural(s.Ready+s.Delayed+s.Unacked+s.Dead, "unfinished message"),
			words.Plural(len(s.Targets), "target"))
		if s.OpenJobs > 0 {
			consequence += fmt.Sprintf(" Its %s will be reported as finished.", words.Plural(s.OpenJobs, "open job"))
		}
		return r.confirm("Delete this queue?", consequence, "Delete queue")
	}
	if err := u.Broker.Queues.Drop(r.ctx, r.queue); err != nil {
		return err
	}
	return r.done(home, "Deleted %s.", r.queue)
}

func (u *UI) editSettings(r *request) error {
	if err := r.loadQueue(queue.Recent); err != nil {
		return err
	}
	limits, err := u.Broker.Limits.List(r.ctx)
	if err != nil {
		return err
	}
	f := settingsForm(new(r.stats.Settings), limits)
	if r.submit(f, func() error {
		_, _, err := u.Broker.Queues.Configure(r.ctx, r.queue, func(s *queue.Settings) error {
			edited := *s
			if err := settingsForm(&edited, limits).read(r.form); err != nil {
				return err
			}
			patch, err := json.Marshal(edited)
			if err != nil {
				return err
			}
			return api.PatchSettings(patch, s, u.Broker.Queues.DefaultSettings())
		})
		return err
	}) {
		return r.done(r.here(), "Saved the settings.")
	}
	return r.show("settings", "Settings", f)
}

func rateFields(rate *queue.Rate) []*field {
	return []*field{
		number("rate.limit", "Rate limit", &rate.Limit).example("No limit").
			hint("The most deliveries in any one window."),
		duration("rate.perMs", "Rate window", &rate.PerMs),
	}
}

// rateOf takes a blank limit for no rate, whatever the window says.
func rateOf(rate queue.Rate) *queue.Rate {
	if rate.Limit == 0 {
		return nil
	}
	return &rate
}

func settingsForm(s *queue.Settings, limits []queue.Limit) *form {
	rate, debounce := copyOf(s.Rate), copyOf(s.Debounce)
	const debouncing = "debounce.keep=all,last"
	return &form{
		Submit: "Save settings",
		finish: func() {
			s.Rate = rateOf(rate)
			s.Debounce = nil
			if debounce.Keep != "" {
				s.Debounce = &debounce
			}
		},
		Sections: []section{
			{Title: "Pace", Open: true, Fields: append([]*field{
				number("concurrency", "Concurrency", &s.Concurrency).example("No cap").
					hint("A cap over all consumers together."),
				duration("delayMs", "Delay", &s.DelayMs).hint("For messages that name none."),
			}, rateFields(&rate)...)},
			{Title: "Limits and expiry", Open: len(limits) > 0 || s.ExpireAfterMs != 0, Fields: []*field{
				limitsField(&s.Limits, limits),
				duration("expireAfterMs", "Expire after", &s.ExpireAfterMs).unit("min").example("Never").
					hint("A message goes dead if it still waits this long after it fell due. It may give its own."),
			}},
			{Title: "Retries", Open: true, Fields: []*field{
				number("retry.maxAttempts", "Attempts", &s.Retry.MaxAttempts).example("Unlimited").
					hint("Counts the first. After the last, a message is dead."),
				choice("retry.strategy", "Growth of the wait", &s.Retry.Strategy,
					plainOptions("exponential", "linear", "fixed")...),
				duration("retry.baseMs", "First wait", &s.Retry.BaseMs),
				duration("retry.maxMs", "Longest wait", &s.Retry.MaxMs),
				number("retry.jitter", "Jitter", &s.Retry.Jitter).
					hint("From 0 to 1: how much chance may lengthen a wait."),
				number("retry.factor", "Factor", &s.Retry.Factor).when("retry.strategy=exponential"),
			}},
			{Title: "Debounce and duplicates", Open: s.Debounce != nil || s.DedupeMs != 0, Fields: []*field{
				choice("debounce.keep", "Debounce", &debounce.Keep,
					option{"", "Off"}, option{"all", "Deliver a key's messages together"},
					option{"last", "Deliver only a key's newest"}),
				duration("dedupeMs", "Remember done ids for", &s.DedupeMs).
					hint("Publishing one again meanwhile is a conflict."),
				duration("debounce.quietMs", "Quiet time", &debounce.QuietMs).
					hint("A key goes after this long without news.").when(debouncing),
				duration("debounce.maxWaitMs", "Longest hold", &debounce.MaxWaitMs).example("No limit").
					when(debouncing),
			}},
			{Title: "Sizes and notices", Fields: []*field{
				number("maxDepth", "Most messages", &s.MaxDepth).example("No limit").
					hint("Past this, publishers get 429."),
				number("maxMessageBytes", "Largest message, in bytes", &s.MaxMessageBytes).
					example("The server's limit"),
				duration("visibilityTimeoutMs", "Visibility timeout", &s.VisibilityTimeoutMs).
					hint("The lease of a message that is pulled."),
				text("notify", "Notify queue", &s.Notify).example("None").
					hint("Gets an event when a message dies or a target is in trouble."),
			}},
			{Title: "History", Fields: []*field{
				number("history.count", "Done messages to keep", &s.History.Count),
				duration("history.ageMs", "Keep them for", &s.History.AgeMs),
				number("history.maxBytes", "Most bytes", &s.History.MaxBytes),
			}},
		},
	}
}
