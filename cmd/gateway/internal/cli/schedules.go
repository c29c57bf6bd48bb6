package cli

import (
	"cmp"
	"context"
	"fmt"
	"net/http"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"sluice/queue"
	"sluice/web/client"
)

type scheduleCommands struct {
	Add    addScheduleCommand    `cmd:"" help:"Publish a message at set times."`
	Remove removeScheduleCommand `cmd:"" help:"Remove a schedule. The messages that it has published stay."`
}

type scheduleSummary struct {
	Name string `json:"name"`
	queue.Timing
	Paused    bool  `json:"paused"`
	NextRunAt int64 `json:"nextRunAt"`
	optionFlags
}

func (s *scheduleSummary) describe(t table) {
	timing := "every " + s.Every
	if s.Cron != "" {
		timing = fmt.Sprintf("at %q", s.Cron)
	}
	t.row("Schedule", fmt.Sprintf("%s runs %s in %s", s.Name, timing, s.Timezone))
	if s.Paused {
		t.row("  next run", "none, as it is paused")
	} else if s.NextRunAt != 0 {
		t.row("  next run", formatTime(s.NextRunAt))
	}
	for _, row := range s.rows() {
		t.row("  "+strings.ToLower(row.label), row.value)
	}
}

type scheduleArgs struct {
	Queue string `arg:"" help:"The queue's name."`
	Name  string `arg:"" help:"The schedule's name."`
}

func (a *scheduleArgs) path() string { return client.Path("queues", a.Queue, "schedules", a.Name) }

// scheduleFlags marshal as the API's fields.
type scheduleFlags struct {
	Cron     string `json:"cron,omitzero" required:"" xor:"timing" help:"When it runs, such as '30 8 * * MON-FRI'."`
	Every    string `json:"every,omitzero" required:"" xor:"timing" help:"An ISO 8601 interval, such as PT15M."`
	Timezone string `json:"timezone,omitzero" help:"An IANA name. By default UTC."`
	StartAt  string `json:"startAt,omitzero" placeholder:"TIME" help:"No run is earlier: RFC 3339, or epoch ms."`
	Key      string `json:"key,omitzero" help:"The key of each message."`
	Overlap  string `json:"overlap,omitzero" help:"While the last run has yet to end: skip (the default) or allow."`
	optionFlags
}

type addScheduleCommand struct {
	scheduleArgs
	Data string `arg:"" optional:"" help:"Each message, as JSON. By default null."`

	scheduleFlags
	Replace bool `help:"Replace a schedule that has this name."`

	clientFlags
}

func (c *addScheduleCommand) Run(ctx context.Context) error {
	body := struct {
		scheduleFlags
		Data jsontext.Value `json:"data"`
	}{c.scheduleFlags, jsontext.Value(cmp.Or(c.Data, "null"))}
	if !body.Data.IsValid() {
		return exitWith(exitBadInput, "the schedule's message is refused: %v", notJSON(body.Data))
	}
	return c.withSession(ctx, func(s session) error {
		if err := s.checkFree(ctx, c.path(), "schedule", c.Name, c.Replace); err != nil {
			return err
		}
		var saved answer[scheduleSummary]
		if err := s.Do(ctx, http.MethodPut, c.path(), body, &saved); err != nil {
			return err
		}
		if s.json {
			return printJSON(saved.text)
		}
		t := newTable()
		saved.value.describe(t)
		return t.Flush()
	})
}

type removeScheduleCommand struct {
	scheduleArgs
	clientFlags
}

func (c *removeScheduleCommand) Run(ctx context.Context) error {
	return c.withSession(ctx, func(s session) error { return s.remove(ctx, c.path(), "schedule", c.Name) })
}
