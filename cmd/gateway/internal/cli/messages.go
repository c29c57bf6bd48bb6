package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"net/url"
	"strconv"

	"github.com/go-json-experiment/json/jsontext"

	"sluice/queue"
	"sluice/web/client"
	"sluice/web/words"
)

type messageSummary struct {
	ID            string          `json:"id"`
	Key           string          `json:"key"`
	State         queue.State     `json:"state"`
	DeliveryCount int             `json:"deliveryCount"`
	AvailableAt   int64           `json:"availableAt"`
	CreatedAt     int64           `json:"createdAt"`
	UpdatedAt     int64           `json:"updatedAt"`
	Attempts      []queue.Attempt `json:"attempts"`
	ExecutionURL  string          `json:"executionUrl"`
	Data          jsontext.Value  `json:"data"`

	optionFlags
	ExpiresAt int64       `json:"expiresAt"`
	Job       *membership `json:"job"`
}

func newMessageList(s session) *list[messageSummary] {
	return newList(s, func(m *messageSummary) []any {
		at := (&queue.Message{State: m.State, AvailableAt: m.AvailableAt, UpdatedAt: m.UpdatedAt}).At()
		return []any{
			formatTime(at), fmt.Sprintf("%-7s", m.State), m.ID, cmp.Or(m.Key, "-"), m.DeliveryCount,
			cmp.Or(m.Group, "-"), *cmp.Or(m.Priority, new(priority)), words.Clip(compact(m.Data), 80),
		}
	}, "TIME", "STATE", "ID", "KEY", "RUNS", "GROUP", "PRIORITY", "DATA")
}

func (s session) showMessage(ctx context.Context, queueName, id string) error {
	var message answer[messageSummary]
	if err := s.get(ctx, client.Path("queues", queueName, "messages", id)+"?history=true", &message); err != nil {
		return err
	}
	if s.json {
		return printJSON(message.text)
	}
	m, t := &message.value, newTable()
	t.row("Message", m.ID)
	t.row("Key", cmp.Or(m.Key, "-"))
	t.row("State", m.State)
	t.row("Created", formatTime(m.CreatedAt))
	t.row("Due", formatTime(m.AvailableAt))
	if m.ExpiresAt != 0 {
		t.row("Expires", formatTime(m.ExpiresAt))
	}
	for _, row := range m.rows() {
		t.row(row.label, row.value)
	}
	if m.Job != nil {
		t.row("Job", *m.Job)
	}
	t.row("Data", compact(m.Data))
	for _, a := range m.Attempts {
		t.row("Attempt",
			fmt.Sprintf("%s  %s: %s after %d ms  %s",
				formatTime(a.At), a.ConsumerID, a.Verdict, a.DurationMs, statusAndText(a.Status, a.Response)))
		if a.ExecutionURL != "" {
			t.row("  execution", a.ExecutionURL)
		}
	}
	if m.ExecutionURL != "" {
		t.row("Execution", m.ExecutionURL)
	}
	return t.Flush()
}

// filterFlags pick messages.
type filterFlags struct {
	State  string `short:"s" help:"ready, delayed, unacked, dead or done."`
	Key    string `help:"Only those with this key."`
	Group  string `help:"Only those of this group."`
	Job    string `placeholder:"ID" help:"Only those of this job."`
	Search string `placeholder:"TEXT" help:"Only those with this text in their payload."`
	From   string `placeholder:"TIME" help:"Only from this time on: RFC 3339, or epoch milliseconds."`
	To     string `placeholder:"TIME" help:"Only up to this time."`
}

func (f *filterFlags) query(cursor string) url.Values {
	query := url.Values{
		"state": {f.State}, "key": {f.Key}, "group": {f.Group}, "job": {f.Job},
		"q": {f.Search}, "from": {f.From}, "to": {f.To}, "cursor": {cursor},
	}
	maps.DeleteFunc(query, func(_ string, values []string) bool { return values[0] == "" })
	return query
}

// eachPage visits up to limit messages, or all if that is 0. It reports whether it stopped early.
func (s session) eachPage(
	ctx context.Context, queueName string, filter filterFlags, limit int, visit func([]answer[messageSummary]) error,
) (bool, error) {
	for cursor, seen := "", 0; ; {
		query, size := filter.query(cursor), queue.MaxBatch
		if limit > 0 {
			size = min(size, limit-seen)
		}
		query.Set("limit", strconv.Itoa(size))
		var page struct {
			Messages []answer[messageSummary] `json:"messages"`
			Cursor   string                   `json:"cursor"`
		}
		if err := s.get(ctx, client.Path("queues", queueName, "messages")+"?"+query.Encode(), &page); err != nil {
			return false, err
		}
		cursor, seen = page.Cursor, seen+len(page.Messages)
		if err := visit(page.Messages); err != nil || cursor == "" || (limit > 0 && seen >= limit) {
			return cursor != "", err
		}
	}
}

type messagesCommand struct {
	Queue string `arg:"" help:"The queue's name."`
	filterFlags
	Limit  *uint32 `short:"n" xor:"follow" placeholder:"N" help:"How many; 0 is all. By default 50, all with --json."`
	Follow bool    `short:"f" xor:"follow" help:"Print messages as they come and change state, until interrupted."`

	clientFlags
}

func (c *messagesCommand) Run(ctx context.Context) error {
	return c.withSession(ctx, func(s session) error {
		if c.Follow {
			return s.follow(ctx, c.Queue, c.filterFlags)
		}
		limit := 50
		if c.Limit != nil {
			limit = int(*c.Limit)
		} else if s.json {
			limit = 0 // a script would take a part for the whole
		}
		list := newMessageList(s)
		more, err := s.eachPage(ctx, c.Queue, c.filterFlags, limit, list.print)
		switch {
		case err != nil || s.json:
		case more:
			remark("There may be more; --limit 0 lists all.")
		case list.heading != nil:
			remark("No messages.")
		}
		return err
	})
}

type replayCommand struct {
	Queue string   `arg:"" help:"The queue's name."`
	IDs   []string `arg:"" optional:"" name:"id" help:"The messages to replay."`
	All   bool     `help:"Replay every dead message that the filters pick, or with --state done, every done one."`
	filterFlags

	clientFlags
}

func (c *replayCommand) Validate() error {
	if c.All == (len(c.IDs) > 0) || (!c.All && c.filterFlags != filterFlags{}) {
		return errors.New("give either the ids of messages, or --all with any filters")
	}
	return nil
}

func (c *replayCommand) Run(ctx context.Context) error {
	return c.withSession(ctx, func(s session) error {
		replay := c.replayEach
		if c.All {
			replay = c.replayAll
		}
		count, err := replay(ctx, s)
		if err != nil && count == 0 {
			return err
		}
		outcome := map[string]any{"queue": c.Queue, "replayed": count}
		return cmp.Or(err, s.report(outcome, "Replayed %s.", words.Plural(count, "message")))
	})
}

func (c *replayCommand) replayEach(ctx context.Context, s session) (int, error) {
	for count, id := range c.IDs {
		path := client.Path("queues", c.Queue, "messages", id, "replay")
		if err := s.Do(ctx, http.MethodPost, path, nil, nil); err != nil {
			return count, err
		}
	}
	return len(c.IDs), nil
}

func (c *replayCommand) replayAll(ctx context.Context, s session) (count int, err error) {
	for cursor, more := "", true; more && err == nil; more = cursor != "" {
		var reply struct {
			Replayed int    `json:"replayed"`
			Cursor   string `json:"cursor"`
		}
		path := client.Path("queues", c.Queue, "replay") + "?" + c.query(cursor).Encode()
		err = s.Do(ctx, http.MethodPost, path, nil, &reply)
		count, cursor = count+reply.Replayed, reply.Cursor
	}
	return count, err
}
