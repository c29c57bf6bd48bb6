package queue_test

import (
	"cmp"
	"encoding/base64"
	"errors"
	"flag"
	"fmt"
	"math/rand/v2"
	"regexp"
	"slices"
	"strings"
	"sync"
	"testing"

	"sluice/queue"
	"sluice/test/storetest"
)

var (
	mixedSeed   = flag.Uint64("mixed.seed", 2, "seed of the mixed calls")
	mixedRounds = flag.Int("mixed.rounds", 30, "rounds of mixed calls")
)

// Faults hide where features meet, so several callers use all of them at once, on the same few queues.
func TestMixedCallsLeaveTheStoreSound(t *testing.T) {
	storetest.Each(t, func(t *testing.T, store storetest.Store) {
		newMix(t, store).run(*mixedRounds, 8, 15)
	})
}

const (
	// Nothing is ever removed from keptQueue on request, so all that it accepts must be accounted for.
	keptQueue    = "kept"
	droppedQueue = "dropped"
)

// A mix is what the callers share.
type mix struct {
	*fixture
	t           *testing.T
	queues      []string
	withOptions bool // see mixedoptions_test.go

	mu     sync.Mutex
	leases []queue.Lease
	owed   map[string]bool   // whether the payload with a mark must still be in keptQueue
	latest map[string]string // message id to its last mark
	jobs   map[jobName]bool  // that have accepted a message, but for those of droppedQueue
}

func newMix(t *testing.T, store storetest.Store) *mix {
	return &mix{
		fixture: newFixture(t, store), t: t, queues: []string{keptQueue, "churned", droppedQueue},
		owed: map[string]bool{}, latest: map[string]string{}, jobs: map[jobName]bool{},
	}
}

func (m *mix) run(rounds, callers, callsEach int) {
	m.Leases.Adopt(func(*queue.Followed) {})
	for _, name := range m.queues {
		m.ok((&caller{mix: m, Rand: rand.New(rand.NewPCG(*mixedSeed, 0))}).configure(name))
	}
	for round := range rounds {
		focus := m.newFocus(round)
		var running sync.WaitGroup
		for number := range callers {
			random := rand.New(rand.NewPCG(*mixedSeed, uint64(round*callers+number)))
			c := &caller{mix: m, Rand: random, focus: focus, number: number, round: round}
			running.Go(func() { c.makeCalls(callsEach) })
		}
		running.Wait()

		m.wantSound()
		if file, ok := m.store.Store.(interface{ Check() error }); ok {
			m.ok(file.Check())
		}
		m.wantNothingLost()
		if m.withOptions {
			m.wantLimitsToAgree()
		}
		m.equal(m.repairs.String(), "")
	}
}

var markPattern = regexp.MustCompile(`mark-[0-9-]+`)

func (m *mix) wantNothingLost() {
	present := map[string]bool{}
	for _, message := range m.named(keptQueue).export(nil) {
		for _, mark := range markPattern.FindAllString(message.Payload.Bytes, -1) {
			present[mark] = true
		}
	}
	for mark, owed := range m.owed {
		if owed && !present[mark] {
			m.t.Fatalf("the payload %s was accepted, and has vanished", mark)
		}
	}
}

type caller struct {
	*mix
	*rand.Rand
	focus
	number, round, marks int
}

func pick[T any](c *caller, choices ...T) T { return choices[c.IntN(len(choices))] }

type call func(c *caller, queue string) error

// A focus is the calls that one round makes, and the queue that gets most of them. With only a few
// kinds at a time, they meet far more often than they would among all.
type focus struct {
	queue string
	calls []call
	ids   int  // that each caller uses
	large bool // every value is over 4 KiB
}

func (m *mix) newFocus(round int) focus {
	random := rand.New(rand.NewPCG(*mixedSeed, ^uint64(round)))
	f := focus{queue: m.queues[round%len(m.queues)], ids: 1 + random.IntN(2)*11}
	f.calls = []call{(*caller).publish, (*caller).publish, (*caller).work, (*caller).list, (*caller).passTime}
	for _, optional := range []call{
		(*caller).pull, (*caller).push, (*caller).settle, (*caller).change, (*caller).remove,
		(*caller).configure, (*caller).editTarget, (*caller).schedule, (*caller).follow,
	} {
		if random.IntN(2) == 0 {
			f.calls = append(f.calls, optional)
		}
	}
	if m.withOptions && random.IntN(2) == 0 {
		f.calls = append(f.calls, (*caller).editLimit)
	}
	if f.queue == droppedQueue {
		f.calls = append(f.calls, (*caller).remove)
		f.large = random.IntN(3) > 0
	}
	return f
}

func (c *caller) makeCalls(count int) {
	for range count {
		name := c.queue
		if c.IntN(5) == 0 {
			name = pick(c, c.queues...)
		}
		err := pick(c, c.calls...)(c, name)
		if isFault(err) {
			c.t.Errorf("round %d: %v", c.round, err)
		}
	}
}

// isFault reports whether an error is anything but a refusal that says why.
func isFault(err error) bool {
	_, refused := errors.AsType[*queue.Error](err)
	_, invalid := errors.AsType[*queue.InvalidError](err)
	return err != nil && !refused && !invalid
}

// Each caller publishes under its own ids, so that it knows what an upsert has replaced.
func (c *caller) ownID() string { return fmt.Sprintf("%d.%d", c.number, c.IntN(c.ids)) }
func (c *caller) anyID() string { return fmt.Sprintf("%d.%d", c.IntN(8), c.IntN(c.ids)) }
func (c *caller) key() string   { return pick(c, "", "a", "a", "b") }

// text is on either side of 4 KiB, where a value outgrows a page of the embedded store.
func (c *caller) text() string {
	if c.large {
		return strings.Repeat("x", 8000)
	}
	return strings.Repeat("x", pick(c, 0, 10, 1000, 4000, 4200, 8000))
}

func (c *caller) publish(name string) error {
	drafts := make([]queue.Draft, 1+c.IntN(4))
	for i := range drafts {
		c.marks++
		data := fmt.Sprintf(`"mark-%d-%d-%d %s"`, c.round, c.number, c.marks, c.text())
		drafts[i] = queue.Draft{
			ID: c.ownID(), Key: c.key(), Payload: queue.Payload{Bytes: data},
			DelayMs: pick(c, nil, nil, new(int64(1500))), Upsert: c.IntN(3) > 0,
			DedupeMs: pick[int64](c, 0, 0, 0, 3000),
		}
		if c.withOptions {
			drafts[i].Options = c.options(name)
		}
	}
	results, err := c.Messages.PublishAll(c.ctx, name, drafts)
	c.mu.Lock()
	defer c.mu.Unlock()
	for i, result := range results {
		if job := drafts[i].Job; job != nil && result.Err == nil && name != droppedQueue {
			c.jobs[jobName{name, job.ID}] = true
		}
		if name != keptQueue || result.Err != nil {
			continue
		}
		if result.Upserted {
			c.owed[c.latest[result.ID]] = false
		}
		mark := markPattern.FindString(drafts[i].Payload.Bytes)
		c.latest[result.ID] = mark
		if _, acked := c.owed[mark]; !acked {
			c.owed[mark] = true
		}
	}
	return err
}

func (c *caller) hold(leases []queue.Lease) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.leases = append(c.leases, leases...)
}

func (c *caller) pull(name string) error {
	leases, err := c.Leases.Pull(c.ctx, name, queue.Pull{
		ConsumerID: pick(c, "x", "y"), Count: 1 + c.IntN(5), Cap: c.IntN(6),
		Remember: c.IntN(4) == 0, VisibilityMs: 4000,
	})
	c.hold(leases)
	return err
}

// push takes one round of leases for each target of the queue, and for a subscriber.
func (c *caller) push(name string) error {
	stats, err := c.Queues.Stats(c.ctx, name)
	subscribers := []queue.Subscriber{{ID: "socket", Cap: 3}}
	for _, target := range stats.Targets {
		target.TimeoutMs = 3000
		subscribers = append(subscribers, queue.Subscriber{Target: &target})
	}
	for _, sub := range subscribers {
		sub.Room, sub.Deliver = func() int { return 3 }, c.hold
		if subscription, err := c.Leases.Subscribe(c.ctx, name, sub); err == nil {
			defer subscription.Abandon()
		}
	}
	return cmp.Or(err, c.Queues.CheckExists(c.ctx, name))
}

func (c *caller) takeLeases() []queue.Lease {
	c.mu.Lock()
	defer c.mu.Unlock()
	count := min(len(c.leases), 1+c.IntN(6))
	taken := slices.Clone(c.leases[len(c.leases)-count:])
	c.leases = c.leases[:len(c.leases)-count]
	return taken
}

func (c *caller) settle(string) (err error) {
	for _, lease := range c.takeLeases() {
		how := queue.Settlement{
			Verb: pick(c, queue.Ack, queue.Ack, queue.Ack, queue.Fail, queue.Fail, queue.Requeue, queue.Bury,
				queue.Extend, queue.Bounce, queue.Release, queue.Withhold, queue.Lose, queue.Later,
				queue.Timeout, queue.NotReached, queue.Throttle, queue.Interrupt, queue.Interrupt,
				queue.Misconfigure, queue.Unconfirmed),
			Ms: pick[int64](c, 500, 2000), Status: pick(c, 0, 200, 500), Response: c.text(),
			HungUp: c.IntN(2) == 0, Blameless: c.IntN(2) == 0,
		}
		if c.withOptions {
			how.Answer = c.answer()
		}
		if how.Verb == queue.Requeue && lease.Queue != keptQueue {
			how.NewData = `"` + c.text() + `"`
		}
		_, err = c.Leases.Settle(c.ctx, lease.LeaseID(), how)
		if isFault(err) {
			return err
		}
		if err == nil && how.Verb == queue.Ack {
			c.acked(lease)
		}
	}
	return err
}

// follow puts the leases back, so that they are also settled by other means.
func (c *caller) follow(string) error {
	leases := c.takeLeases()
	defer c.hold(leases)
	for _, lease := range leases {
		followed, err := c.Leases.Follow(c.ctx, lease.LeaseID(), queue.Run{State: "sent"})
		if err != nil {
			return err
		}
		if c.withOptions {
			err = followed.Answered(c.ctx, &queue.Answer{Status: 200, Body: c.text()})
		}
		if err != nil {
			return err
		}
		switch c.IntN(4) {
		case 0:
			followed.Leave()
		case 1:
			err = followed.Update(c.ctx, parked)
		case 2:
			verb := pick(c, queue.Later, queue.Fail, queue.Release, queue.Extend, queue.Interrupt, queue.NotReached)
			err = followed.Settle(c.ctx, queue.Settlement{Verb: verb, Ms: 500})
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// work settles a queue's messages soon after it has taken them, as most consumers do.
func (c *caller) work(name string) error { return cmp.Or(c.pull(name), c.settle(name)) }

// acked may come before the publisher has noted what it is owed.
func (c *caller) acked(lease queue.Lease) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, mark := range markPattern.FindAllString(lease.Payload.Bytes, -1) {
		c.owed[mark] = false
	}
}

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

func (c *caller) passTime(string) error {
	c.clock.Add(pick[int64](c, 1, 100, 700))
	return nil
}
