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
	// followDepth is the most messages in an unfinished state that are read on every poll.
	followDepth = 1000
)

// A change is a message's entry into a state.
type change struct {
	id        string
	updatedAt int64
}

// A watch polls one state of a queue.
type watch struct {
	filter  filterFlags
	seen    map[change]bool // on the last poll; nil if there was none
	tooDeep bool
}

// follow prints what has changed between polls, until ctx ends.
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
	if _, err := f.poll(ctx); err != nil {
		return err
	}
	remark("Following queue %q. Ctrl-C stops it.", queueName)

	list := newMessageList(s)
	tick := time.Tick(followEvery)
	unreachable := false
	for {
		select {
		case <-ctx.Done():
			return nil
		case <-tick:
		}
		changed, err := f.poll(ctx)
		if err := list.print(changed); err != nil {
			return err
		}
		switch {
		case err == nil || ctx.Err() != nil:
		case exitCodeOf(err) != exitTryAgain:
			return err
		case !unreachable:
			remark("Still trying: %v", err)
		}
		unreachable = err != nil
	}
}

type follower struct {
	session
	queue   string
	watches []*watch
}

// poll gives the messages that have entered a state since the last poll, oldest first.
func (f *follower) poll(ctx context.Context) (changed []answer[messageSummary], err error) {
	var depths queueSummary
	if err := f.get(ctx, client.Path("queues", f.queue), &depths); err != nil {
		return nil, err
	}
	depthOf := map[queue.State]int{
		queue.Ready: depths.Ready, queue.Delayed: depths.Delayed, queue.Unacked: depths.Unacked,
	}
	for i := 0; i < len(f.watches) && err == nil; i++ {
		w := f.watches[i]
		depth, unfinished := depthOf[queue.State(w.filter.State)]
		if depth > followDepth && !w.tooDeep {
			remark("Over %d messages are %s, so new ones in that state are not shown.", followDepth, w.filter.State)
		}
		w.tooDeep = depth > followDepth
		if w.tooDeep {
			w.seen = nil
			continue
		}
		var found []answer[messageSummary]
		found, err = f.pollState(ctx, w, unfinished)
		changed = append(changed, found...)
	}
	slices.SortStableFunc(changed, func(a, b answer[messageSummary]) int {
		return cmp.Compare(a.value.UpdatedAt, b.value.UpdatedAt)
	})
	return changed, err
}

func (f *follower) pollState(
	ctx context.Context, w *watch, unfinished bool,
) (changed []answer[messageSummary], err error) {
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

	seen := make(map[change]bool, len(found))
	for _, m := range found {
		entry := change{m.value.ID, m.value.UpdatedAt}
		seen[entry] = true
		if w.seen != nil && !w.seen[entry] {
			changed = append(changed, m)
		}
	}
	w.seen = seen
	return changed, nil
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
