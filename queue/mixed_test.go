package queue_test

import (
	"cmp"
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

func (c *caller) passTime(string) error {
	c.clock.Add(pick[int64](c, 1, 100, 700))
	return nil
}
