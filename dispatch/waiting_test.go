package dispatch

import (
	"strings"
	"testing"

	"sluice/queue"
	"sluice/queue/budget"
	"sluice/test/storetest"
)

// A sharedLimit is the queues "mine" and "theirs" under the limit "api". Nothing is pushed.
type sharedLimit struct {
	*testing.T
	*Dispatcher
}

func newSharedLimit(t *testing.T, limit queue.LimitSettings) sharedLimit {
	broker := storetest.Embedded(t).Broker(t, queue.Config{})
	f := sharedLimit{t, New(Config{Broker: broker, Budget: budget.New(0)})}
	_, err := broker.Limits.Save(t.Context(), "api", limit)
	f.check(err)
	settings := broker.Queues.DefaultSettings()
	settings.Limits = []string{"api"}
	for _, name := range []string{"mine", "theirs"} {
		_, err := broker.Queues.Create(t.Context(), name, settings)
		f.check(err)
	}
	return f
}

func (f sharedLimit) check(err error) {
	f.Helper()
	if err != nil {
		f.Fatal(err)
	}
}

func (f sharedLimit) publish(queueName string, groups ...string) {
	f.Helper()
	for _, group := range groups {
		draft := queue.Draft{Payload: queue.Payload{Bytes: "1"}, Options: queue.Options{Group: group}}
		_, err := f.Broker.Messages.Publish(f.Context(), queueName, draft)
		f.check(err)
	}
}

// pull asks for all that it can get. The queue lists the consumer if it has a prefetch.
func (f sharedLimit) pull(queueName string, prefetch int) {
	f.Helper()
	pull := queue.Pull{ConsumerID: "worker", Count: 10, Cap: prefetch, Remember: prefetch > 0, VisibilityMs: 600_000}
	_, err := f.Broker.Leases.Pull(f.Context(), queueName, pull)
	f.check(err)
}

func (f sharedLimit) stats() *queue.Stats {
	f.Helper()
	s, err := f.Broker.Queues.Stats(f.Context(), "mine")
	f.check(err)
	return &s
}

func TestALimitIsTheReasonOnlyWhenItIsTheObstacle(t *testing.T) {
	t.Parallel()
	hourly := &queue.Rate{Limit: 2, PerMs: 3_600_000}
	capOfTwo := queue.LimitSettings{Allowance: queue.Allowance{Concurrency: 2}}
	twoPerGroup := queue.LimitSettings{PerGroup: queue.Allowance{Concurrency: 2}}
	theyTakeTwo := func(f sharedLimit) {
		f.publish("theirs", "acme", "acme")
		f.pull("theirs", 0)
		f.publish("mine", "acme")
	}
	refused := func(prefetch int) func(sharedLimit) {
		return func(f sharedLimit) {
			theyTakeTwo(f)
			f.pull("mine", prefetch)
		}
	}
	eachTakesOne := func(f sharedLimit, prefetch int) {
		f.publish("theirs", "")
		f.pull("theirs", 0)
		f.publish("mine", "", "")
		f.pull("mine", prefetch)
	}

	for name, c := range map[string]struct {
		limit        queue.LimitSettings
		arrange      func(sharedLimit)
		reason, says string
	}{
		"the cap": {capOfTwo, refused(5), "limit", `"api" has reached its cap of 2 at once. It is used by "theirs" (2`},
		"the cap, for a puller that is not listed": {capOfTwo, refused(0), "limit", "cap of 2"},
		"the cap, of which it has a share": {
			capOfTwo, func(f sharedLimit) { eachTakesOne(f, 5) }, "limit", `"mine" (1 running), "theirs" (1 running).`,
		},
		"the rate": {
			queue.LimitSettings{Allowance: queue.Allowance{Rate: hourly}}, refused(5), "limit", "rate of 2 in 1h",
		},
		"a group's cap": {
			twoPerGroup, refused(5), "limit", `Group "acme" has used up its allowance under limit "api", which is 2 at`,
		},
		"a group's rate": {
			queue.LimitSettings{PerGroup: queue.Allowance{Rate: hourly}}, refused(0), "limit", "which is 2 in 1h.",
		},
		"another group can go": {twoPerGroup, func(f sharedLimit) {
			refused(5)(f)
			f.publish("mine", "globex")
		}, "", ""},
		"there is room": {capOfTwo, func(f sharedLimit) {
			f.pull("mine", 5)
			f.publish("mine", "")
		}, "", ""},
		"nobody consumes":      {capOfTwo, theyTakeTwo, "no_consumer", ""},
		"the consumer is full": {capOfTwo, func(f sharedLimit) { eachTakesOne(f, 1) }, "at_capacity", ""},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			f := newSharedLimit(t, c.limit)
			c.arrange(f)
			var got Waiting
			if w := f.Waiting(f.stats()); w != nil {
				got = *w
			}
			isTrouble := c.reason == "no_consumer"
			if got.Reason != c.reason || !strings.Contains(got.Message, c.says) || got.Trouble != isTrouble {
				t.Errorf("got %+v, want %q with %q", got, c.reason, c.says)
			}
		})
	}

	// These change a real queue's figures, where the real cause would need pushes or a damaged store.
	for name, c := range map[string]struct {
		change    func(*queue.Stats)
		reason    string
		isTrouble bool
	}{
		"it is paused":          {func(s *queue.Stats) { s.Settings.Paused = true }, "paused", false},
		"its own cap is in use": {func(s *queue.Stats) { s.Settings.Concurrency = 1 }, "concurrency", false},
		"its target is down": {func(s *queue.Stats) {
			s.Targets = []queue.Target{{Name: "worker", State: queue.TargetDown}}
		}, "target_down", true},
		"the limit is missing": {func(s *queue.Stats) {
			s.Limits[0] = queue.Limit{Name: "api", IsMissing: true}
		}, "limit", true},
		"the free place is another queue's": {func(s *queue.Stats) { s.Limits[0].Concurrency++ }, "limit", false},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			f := newSharedLimit(t, capOfTwo)
			eachTakesOne(f, 5)
			s := f.stats()
			c.change(s)
			if w := f.Waiting(s); w == nil || w.Reason != c.reason || w.Trouble != c.isTrouble {
				t.Errorf("got %+v, want %q", w, c.reason)
			}
		})
	}
}
