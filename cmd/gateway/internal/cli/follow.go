package cli

import (
	"cmp"
	"context"
	"slices"
	"strconv"
	"time"

	"sluice/queue"
	"sluice/web/client"
)

const (
	followEvery = 500 * time.Millisecond
	// followDepth is the most messages in an unfinished state that are read on every look.
	followDepth = 1000
)

// A sighting is a message in one of its states.
type sighting struct {
	id        string
	updatedAt int64
}

// A watch looks at one state of a queue again and again.
type watch struct {
	filter filterFlags
	seen   map[sighting]bool // on the last look; nil if there was none
	deep   bool
}

// follow prints what has changed between looks, until ctx ends.
func (s session) follow(ctx context.Context, queueName string, filter filterFlags) error {
	if filter.From != "" || filter.To != "" {
		return exitWith(exitUsage, "--follow starts now, so it takes neither --from nor --to")
	}
	states := []queue.State{queue.Delayed, queue.Ready, queue.Unacked, queue.Dead, queue.Done}
	if state := queue.State(filter.State); state != "" {
		if err := queue.CheckChoice("--state", &state, states...); err != nil {
			return exitWith(exitBadInput, "%v", err)
		}
		states = []queue.State{state}
	}
	f := &follower{session: s, queue: queueName}
	for _, state := range states {
		filter.State = string(state)
		f.watches = append(f.watches, &watch{filter: filter})
	}
	if _, err := f.look(ctx); err != nil {
		return err
	}
	remark("Following queue %q. Ctrl-C stops it.", queueName)

	list := newMessageList(s)
	for tick, away := time.Tick(followEvery), false; ; {
		select {
		case <-ctx.Done():
			return nil
		case <-tick:
		}
		news, err := f.look(ctx)
		if err := list.print(news); err != nil {
			return err
		}
		switch {
		case err == nil || ctx.Err() != nil:
		case exitCodeOf(err) != exitTryAgain:
			return err
		case !away:
			remark("Still trying: %v", err)
		}
		away = err != nil
	}
}

type follower struct {
	session
	queue   string
	watches []*watch
}

// look gives the messages that have entered a state since the last look, oldest first.
func (f *follower) look(ctx context.Context) (news []answer[messageSummary], err error) {
	var depths queueSummary
	if err := f.get(ctx, client.Path("queues", f.queue), &depths); err != nil {
		return nil, err
	}
	for i := 0; i < len(f.watches) && err == nil; i++ {
		w := f.watches[i]
		depth, unfinished := map[queue.State]int{queue.Ready: depths.Ready, queue.Delayed: depths.Delayed, queue.Unacked: depths.Unacked}[queue.State(w.filter.State)]
		if depth > followDepth && !w.deep {
			remark("Over %d messages are %s, so new ones in that state are not shown.", followDepth, w.filter.State)
		}
		if w.deep = depth > followDepth; w.deep {
			w.seen = nil
			continue
		}
		var found []answer[messageSummary]
		found, err = f.lookAt(ctx, w, unfinished)
		news = append(news, found...)
	}
	slices.SortStableFunc(news, func(a, b answer[messageSummary]) int { return cmp.Compare(a.value.UpdatedAt, b.value.UpdatedAt) })
	return news, err
}

func (f *follower) lookAt(ctx context.Context, w *watch, unfinished bool) (news []answer[messageSummary], err error) {
	// Finished messages are listed newest first, and only those since the newest need be read.
	if !unfinished && w.seen == nil {
		newest, err := f.list(ctx, filterFlags{State: w.filter.State}, 1)
		if err != nil {
			return nil, err
		}
		w.advance(newest)
	}
	found, err := f.list(ctx, w.filter, 0)
	if err != nil {
		return nil, err
	}
	if !unfinished {
		w.advance(found)
		slices.Reverse(found)
	}

	seen := make(map[sighting]bool, len(found))
	for _, m := range found {
		this := sighting{m.value.ID, m.value.UpdatedAt}
		if seen[this] = true; w.seen != nil && !w.seen[this] {
			news = append(news, m)
		}
	}
	w.seen = seen
	return news, nil
}

func (f *follower) list(ctx context.Context, filter filterFlags, limit int) (all []answer[messageSummary], err error) {
	_, err = f.eachPage(ctx, f.queue, filter, limit, func(page []answer[messageSummary]) error {
		all = append(all, page...)
		return nil
	})
	return all, err
}

func (w *watch) advance(newestFirst []answer[messageSummary]) {
	if len(newestFirst) > 0 {
		w.filter.From = strconv.FormatInt(newestFirst[0].value.UpdatedAt, 10)
	}
}
