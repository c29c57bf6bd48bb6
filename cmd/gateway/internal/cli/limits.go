package cli

import (
	"cmp"
	"context"
	"fmt"
	"net/http"
	"strconv"
	"strings"

	"sluice/queue"
	"sluice/web/client"
)

type limitCommands struct {
	Set    setLimitCommand    `cmd:"" help:"Create a limit, or change the numbers that are given."`
	List   listLimitsCommand  `cmd:"" help:"List the limits, with their use."`
	Show   showLimitCommand   `cmd:"" help:"Show a limit, with the queues and the groups that are using it."`
	Remove removeLimitCommand `cmd:"" aliases:"delete" help:"Remove a limit that no queue names."`
}

type limitSummary struct {
	Name string `json:"name"`
	queue.LimitSettings
	Missing    bool       `json:"missing"`
	InUse      int        `json:"inUse"`
	RateFreeAt int64      `json:"rateFreeAt"`
	Queues     []limitUse `json:"queues"`
	Groups     []limitUse `json:"groups"`
}

// A limitUse is that of a queue or of a group.
type limitUse struct {
	Queue    string `json:"queue"`
	Group    string `json:"group"`
	InUse    int    `json:"inUse"`
	RateUsed int    `json:"rateUsed"`
	Waiting  bool   `json:"waiting"`
}

func (u limitUse) String() string {
	text := fmt.Sprintf("%s has %d in use", cmp.Or(u.Queue, u.Group), u.InUse)
	if u.RateUsed > 0 {
		text += fmt.Sprintf(", has used %d of its rate", u.RateUsed)
	}
	if u.Waiting {
		text += ", and is waiting"
	}
	return text
}

func formatCap(concurrency int) string {
	if concurrency == 0 {
		return "-"
	}
	return strconv.Itoa(concurrency)
}

func (s session) showLimit(limit answer[limitSummary]) error {
	if s.json {
		return printJSON(limit.text)
	}
	l, t := &limit.value, newTable()
	t.row("Limit", l.Name)
	if l.Missing {
		t.row("  error", `Its settings cannot be read; "gateway limit set" saves them again.`)
	}
	t.row("  concurrency", formatCap(l.Concurrency))
	t.row("  rate", formatRate(l.Rate))
	t.row("  group concurrency", formatCap(l.PerGroup.Concurrency))
	t.row("  group rate", formatRate(l.PerGroup.Rate))
	t.row("In use", l.InUse)
	if l.RateFreeAt != 0 {
		t.row("Rate", "used up until "+formatTime(l.RateFreeAt))
	}
	for _, use := range l.Queues {
		t.row("Queue", use)
	}
	for _, use := range l.Groups {
		t.row("Group", use)
	}
	if err := t.Flush(); err != nil {
		return err
	}
	if len(l.Queues) == 0 {
		remark(`No queue names it. "gateway configure QUEUE --limit %s" puts one under it.`, l.Name)
	}
	return nil
}

type limitArgs struct {
	Name string `arg:"" help:"The limit's name."`
}

func (a *limitArgs) path() string { return client.Path("limits", a.Name) }

type setLimitCommand struct {
	limitArgs
	Concurrency      *int  `short:"c" placeholder:"N" help:"How many messages may run at once; 0 is any number."`
	Rate             *rate `placeholder:"N/DURATION" help:"How often one may begin, such as 60/1m; or none."`
	GroupConcurrency *int  `placeholder:"N" help:"As --concurrency, for each group."`
	GroupRate        *rate `placeholder:"N/DURATION" help:"As --rate, for each group."`

	clientFlags
}

func (c *setLimitCommand) Run(ctx context.Context) error {
	return c.withSession(ctx, func(s session) error {
		var limit answer[limitSummary]
		if err := s.get(ctx, c.path(), &limit); err != nil && client.StatusOf(err) != http.StatusNotFound {
			return err
		}
		settings := limit.value.LimitSettings
		changeAllowance(&settings.Allowance, c.Concurrency, c.Rate)
		changeAllowance(&settings.PerGroup, c.GroupConcurrency, c.GroupRate)
		var saved answer[limitSummary]
		if err := s.Do(ctx, http.MethodPut, c.path(), settings, &saved); err != nil {
			return err
		}
		return s.showLimit(saved)
	})
}

// changeAllowance keeps what was not given.
func changeAllowance(a *queue.Allowance, concurrency *int, r *rate) {
	a.Concurrency = *cmp.Or(concurrency, &a.Concurrency)
	switch {
	case r == nil:
	case *r == rate{}:
		a.Rate = nil
	default:
		a.Rate = (*queue.Rate)(r)
	}
}

type listLimitsCommand struct{ clientFlags }

func (c *listLimitsCommand) Run(ctx context.Context) error {
	return c.withSession(ctx, func(s session) error {
		var reply struct {
			Limits []answer[limitSummary] `json:"limits"`
		}
		if err := s.get(ctx, "/limits", &reply); err != nil {
			return err
		}
		if len(reply.Limits) == 0 && !s.json {
			remark(`There are no limits. "gateway limit set" makes one.`)
		}
		return newList(s, func(l *limitSummary) []any {
			var queues []string
			for _, use := range l.Queues {
				queues = append(queues, use.Queue)
			}
			return []any{
				l.Name, l.InUse, formatCap(l.Concurrency), formatRate(l.Rate),
				formatCap(l.PerGroup.Concurrency), formatRate(l.PerGroup.Rate), cmp.Or(strings.Join(queues, ","), "-"),
			}
		}, "LIMIT", "IN-USE", "CONCURRENCY", "RATE", "GROUP-CONCURRENCY", "GROUP-RATE", "QUEUES").print(reply.Limits)
	})
}

type showLimitCommand struct {
	limitArgs
	clientFlags
}

func (c *showLimitCommand) Run(ctx context.Context) error {
	return c.withSession(ctx, func(s session) error {
		var limit answer[limitSummary]
		if err := s.get(ctx, c.path(), &limit); err != nil {
			return err
		}
		return s.showLimit(limit)
	})
}

type removeLimitCommand struct {
	limitArgs
	clientFlags
}

func (c *removeLimitCommand) Run(ctx context.Context) error {
	return c.withSession(ctx, func(s session) error { return s.remove(ctx, c.path(), "limit", c.Name) })
}
