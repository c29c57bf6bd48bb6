package queue_test

import (
	"encoding/base64"
	"slices"

	"sluice/queue"
)

// These are the mixed calls that an operator makes.

func (c *caller) filter() queue.Filter {
	return queue.Filter{
		State: pick(c, "", queue.Ready, queue.Delayed, queue.Unacked, queue.Dead, queue.Done, queue.Done),
		Key:   pick(c, "", "", "a"), Text: pick(c, "", "", "mark-1"),
	}
}

// list reads a page of a search, and then the next. It also tries the cursor with each of its bytes mangled.
func (c *caller) list(name string) error {
	filter := c.filter()
	_, cursor, err := c.Messages.List(c.ctx, name, filter, 1+c.IntN(3), "")
	if err == nil && cursor != "" {
		_, _, err = c.Messages.List(c.ctx, name, filter, 20, cursor)
	}
	packed, _ := base64.RawURLEncoding.DecodeString(cursor)
	if err != nil || c.IntN(4) > 0 {
		return err
	}
	for i := range packed {
		mangled := slices.Clone(packed)
		mangled[i] = pick[byte](c, 0xd9, 0xdb, 0xa0, 0xff)
		c.clock.Add(50)
		_, _, err := c.Messages.List(c.ctx, name, filter, 2, base64.RawURLEncoding.EncodeToString(mangled))
		if isFault(err) {
			return err
		}
	}
	return nil
}

func (c *caller) change(name string) (err error) {
	switch c.IntN(4) {
	case 0:
		_, err = c.Messages.Replay(c.ctx, name, c.anyID())
	case 1:
		_, _, err = c.Messages.ReplayAll(c.ctx, name, queue.Filter{Key: c.key()}, "")
	case 2:
		_, err = c.Leases.Cancel(c.ctx, name, pick(c, "x", "socket"))
	default:
		id := c.anyID()
		to := queue.Retiming{DelayMs: pick[int64](c, 0, 1000), ToBack: c.IntN(2) == 0}
		_, err = c.Messages.Retime(c.ctx, name, id, to)
	}
	return err
}

func (c *caller) remove(name string) (err error) {
	switch {
	case name == droppedQueue:
		err = c.Queues.Drop(c.ctx, name)
	case name == keptQueue || name == reportedQueue:
		_, _, err = c.Messages.Purge(c.ctx, name, queue.Filter{State: queue.Done}, "")
	case c.IntN(2) == 0:
		_, _, err = c.Messages.Purge(c.ctx, name, c.filter(), "")
	default:
		err = c.Messages.Delete(c.ctx, name, c.anyID())
	}
	return err
}

func (c *caller) configure(name string) error {
	settings := c.Queues.DefaultSettings()
	settings.Retry = queue.RetryPolicy{MaxAttempts: pick(c, 2, 5), Strategy: "fixed", BaseMs: 1000, Factor: 1}
	settings.Debounce = &queue.Debounce{QuietMs: pick[int64](c, 1, 500), MaxWaitMs: 1000, Keep: "all"}
	settings.Rate = pick(c, nil, nil, &queue.Rate{Limit: 10, PerMs: 1000})
	settings.Concurrency, settings.DedupeMs = pick(c, 0, 0, 8), pick[int64](c, 0, 2000)
	settings.History = queue.History{Count: pick(c, 0, 5, 1000), AgeMs: pick[int64](c, 5000, 60_000), MaxBytes: 50_000}
	if c.IntN(6) == 0 {
		settings.Debounce = nil
	}
	if name != keptQueue {
		settings.Debounce = pick(c, settings.Debounce, &queue.Debounce{QuietMs: 500, Keep: "last"})
	}
	if name != "churned" {
		settings.Notify = pick(c, "", "churned")
	}
	if c.withOptions {
		c.addOptionsTo(&settings)
	}
	_, _, err := c.Queues.Configure(c.ctx, name, func(s *queue.Settings) error {
		*s = settings
		return nil
	})
	return err
}

func (c *caller) editTarget(name string) error {
	target := pick(c, "hook", "x")
	if c.IntN(4) == 0 {
		return c.Targets.Delete(c.ctx, name, target)
	}
	spec, rate := "spec"+c.text(), pick(c, nil, &queue.Rate{Limit: 4, PerMs: 1000})
	return c.Targets.Edit(c.ctx, name, target, func(t *queue.Target) error {
		t.Spec, t.Cap, t.Rate = spec, 3, rate
		return nil
	})
}

func (c *caller) schedule(name string) error {
	if c.IntN(2) == 0 {
		return c.Schedules.Delete(c.ctx, name, "tick")
	}
	schedule := queue.Schedule{
		Name: "tick", Timing: queue.Timing{Every: "PT2S"}, Key: c.key(), Data: `"` + c.text() + `"`,
	}
	if c.withOptions {
		o := c.options(name)
		schedule.Group, schedule.Priority, schedule.Then = o.Group, o.Level(), o.Then
	}
	_, _, err := c.Schedules.Save(c.ctx, name, schedule)
	return err
}
