package cli

import (
	"cmp"
	"context"
	"fmt"
	"net/http"
	"net/url"
	"os"
	"time"

	"github.com/go-json-experiment/json/jsontext"

	"sluice/dispatch"
	"sluice/web/client"
)

type queueSummary struct {
	Queue         string           `json:"queue"`
	Ready         int              `json:"ready"`
	Delayed       int              `json:"delayed"`
	Unacked       int              `json:"unacked"`
	Dead          int              `json:"dead"`
	OldestReadyAt int64            `json:"oldestReadyAt"`
	Waiting       dispatch.Waiting `json:"waiting"`

	// A list leaves these out.
	Published int64          `json:"published"`
	Acked     int64          `json:"acked"`
	Failed    int64          `json:"failed"`
	Settings  jsontext.Value `json:"settings"`

	Limited  int `json:"limited"`
	Results  int `json:"results"`
	OpenJobs int `json:"openJobs"`
}

func (q *queueSummary) oldest() string {
	if q.OldestReadyAt == 0 {
		return "-"
	}
	return max(0, time.Since(time.UnixMilli(q.OldestReadyAt))).Round(time.Second).String()
}

type queuesCommand struct{ clientFlags }

func (c *queuesCommand) Run(ctx context.Context) error {
	return c.withSession(ctx, func(s session) error {
		var all []answer[queueSummary]
		for cursor, more := "", true; more; more = cursor != "" {
			var page struct {
				Queues []answer[queueSummary] `json:"queues"`
				Cursor string                 `json:"cursor"`
			}
			if err := s.get(ctx, "/queues?cursor="+url.QueryEscape(cursor), &page); err != nil {
				return err
			}
			all, cursor = append(all, page.Queues...), page.Cursor
		}
		if len(all) == 0 && !s.json {
			remark(`There are no queues. "gateway publish" and "gateway target add" each make one.`)
			return nil
		}
		list := newList(s, func(q *queueSummary) []any {
			return []any{q.Queue, q.Ready, q.Delayed, q.Unacked, q.Dead, q.oldest(), cmp.Or(q.Waiting.Reason, "-")}
		}, "QUEUE", "READY", "DELAYED", "UNACKED", "DEAD", "OLDEST", "WAITING")
		return list.print(all)
	})
}

type inspectCommand struct {
	Queue string `arg:"" help:"The queue's name."`
	ID    string `arg:"" optional:"" help:"The id of a message that is not done."`

	clientFlags
}

func (c *inspectCommand) Run(ctx context.Context) error {
	return c.withSession(ctx, func(s session) error {
		if c.ID != "" {
			return s.showMessage(ctx, c.Queue, c.ID)
		}
		return s.showQueue(ctx, c.Queue)
	})
}

func (s session) showQueue(ctx context.Context, name string) error {
	var summary answer[queueSummary]
	var targets answer[struct {
		Targets []answer[targetSummary] `json:"targets"`
	}]
	var schedules answer[struct {
		Schedules []scheduleSummary `json:"schedules"`
	}]
	if err := s.get(ctx, client.Path("queues", name), &summary); err != nil {
		return err
	}
	if err := s.get(ctx, client.Path("queues", name, "targets"), &targets); err != nil {
		return err
	}
	if err := s.get(ctx, client.Path("queues", name, "schedules"), &schedules); err != nil {
		return err
	}
	if s.json {
		return say(os.Stdout, "{%s,%s,%s}", membersOf(summary.text), membersOf(targets.text), membersOf(schedules.text))
	}

	q, t := &summary.value, newTable()
	t.row("Queue", q.Queue)
	t.row("Messages", fmt.Sprintf("%d ready, %d delayed, %d unacked, %d dead", q.Ready, q.Delayed, q.Unacked, q.Dead))
	if q.Limited > 0 {
		t.row("Limited", fmt.Sprintf("%d of the ready ones, by their group's allowance", q.Limited))
	}
	if q.Results > 0 {
		t.row("Results", q.Results)
	}
	if q.OpenJobs > 0 {
		t.row("Open jobs", q.OpenJobs)
	}
	t.row("Oldest", q.oldest())
	t.row("Waiting", cmp.Or(q.Waiting.Message, "-"))
	t.row("Totals", fmt.Sprintf("%d published, %d acked, %d failed", q.Published, q.Acked, q.Failed))
	t.row("Settings", compact(q.Settings))
	for _, target := range targets.value.Targets {
		target.value.describe(t)
	}
	for _, schedule := range schedules.value.Schedules {
		schedule.describe(t)
	}
	return t.Flush()
}

// membersOf gives an object without its braces.
func membersOf(object jsontext.Value) string {
	text := compact(object)
	return text[1 : len(text)-1]
}

type pauseFlags struct {
	Queue  string `arg:"" help:"The queue's name."`
	Target string `placeholder:"NAME" help:"Only this target of the queue."`

	clientFlags
}

type (
	pauseCommand  struct{ pauseFlags }
	resumeCommand struct{ pauseFlags }
)

func (c *pauseCommand) Run(ctx context.Context) error  { return c.set(ctx, true, "Paused") }
func (c *resumeCommand) Run(ctx context.Context) error { return c.set(ctx, false, "Resumed") }

func (f *pauseFlags) set(ctx context.Context, paused bool, did string) error {
	path, what := client.Path("queues", f.Queue), fmt.Sprintf("queue %q", f.Queue)
	if f.Target != "" {
		path, what = path+client.Path("targets", f.Target), fmt.Sprintf("target %q of %s", f.Target, what)
	}
	return f.withSession(ctx, func(s session) error {
		// A PATCH would declare a mistyped queue, and leave the real one running.
		if err := s.get(ctx, path, nil); err != nil {
			return err
		}
		var changed jsontext.Value
		if err := s.Do(ctx, http.MethodPatch, path, map[string]bool{"paused": paused}, &changed); err != nil {
			return err
		}
		return s.report(changed, "%s %s.", did, what)
	})
}
