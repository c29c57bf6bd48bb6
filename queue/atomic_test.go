package queue_test

import (
	"context"
	_ "embed"
	"strings"
	"sync"
	"testing"
	"time"

	"sluice/queue"
	"sluice/queue/scripts"
	"sluice/test/storetest"
)

//go:embed testdata/fail_each_step.lua
var failEachStep string

var failingScript = &scripts.Script{Name: "failing", Source: sync.OnceValue(func() string {
	return "local function define(redis, cmsgpack) " + scripts.Queue.Source() + "\nend\n" + failEachStep
})}

// A failingStore makes each call fail at its first step, then at its second, and so on until it gets through.
type failingStore struct{ scripts.Store }

func (s failingStore) Run(ctx context.Context, calls []scripts.Call) {
	for i := range calls {
		if calls[i].Script == scripts.Queue {
			calls[i].Script = failingScript
		}
	}
	s.Store.Run(ctx, calls)
}

type failingSharedStore struct{ scripts.SharedStore }

func (s failingSharedStore) Run(ctx context.Context, calls []scripts.Call) {
	failingStore{s.SharedStore}.Run(ctx, calls)
}

func failingAtEachStep(store storetest.Store) storetest.Store {
	if shared, ok := store.Store.(scripts.SharedStore); ok {
		store.Store = failingSharedStore{shared}
	} else {
		store.Store = failingStore{store.Store}
	}
	return store
}

func TestAnErrorAtAnyStepLeavesNoPartOfACall(t *testing.T) {
	storetest.Each(t, func(t *testing.T, store storetest.Store) {
		newMix(t, failingAtEachStep(store)).run(*mixedRounds/4, 3, 15)
	})
}

func TestAnErrorAtAnyStepLeavesNoPartOfACallWithOptions(t *testing.T) {
	storetest.Each(t, func(t *testing.T, store storetest.Store) {
		newMix(t, failingAtEachStep(store.InOneSlot())).runWithOptions(*mixedRounds/7, 3, 15)
	})
}

func TestAtomicCalls(t *testing.T) {
	t.Parallel()
	behaviour(t, "an operation that raises an error fails alone, and names its file and line", func(q *fixture) {
		q.publish("a@k")
		errs := q.PublishAroundABadOperation(q.ctx, q.name, draft("before@k"), draft("after@k"))
		q.equal([]error{errs[0], errs[2]}, []error{nil, nil})
		if text := errs[1].Error(); !strings.Contains(text, "scripts/message/line.lua:") {
			q.t.Fatalf("the error is %q", text)
		}
		q.equal(q.drain(), []string{"a", "before", "after"})
	})

	behaviour(t, "a cursor that is not an entry is refused, and strands nothing", func(q *fixture) {
		q.fill(20, "m%d", func(d *queue.Draft) { d.DelayMs = new(int64(1500)) })
		q.clock.Add(1500)
		for _, cursor := range []string{"pGRvbmWh2QA", "pGRvbmWh2QAA"} {
			_, _, err := q.Messages.List(q.ctx, q.name, queue.Filter{State: queue.Done}, 10, cursor)
			q.wantInvalid(err, "cursor")
		}
		q.equal(len(q.drain()), 20)
	})

	behaviour(t, "listing and searching change nothing, even when a sweep is due", func(q *fixture) {
		q.fill(3, "m%d", func(d *queue.Draft) { d.DelayMs = new(int64(3_600_000)) })
		q.stoppedGatewayIn(time.Hour).wantListed(queue.Filter{Text: "m"}, "m0 m1 m2")
		q.wantDepths(depths{delayed: 3})
	})
}
