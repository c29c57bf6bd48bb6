package queue_test

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"pgregory.net/rapid"

	"sluice/queue"
)

// A contest is three queues that share two limits. Which of them gets a free place is left open, so it checks only
// that each lease was allowed, and that a message which is allowed gets its lease.
type contest struct {
	*fixture
	rivals    []*rival
	limits    map[string]*modelLimit
	names     []string // of the limits
	published int
}

// A rival is one of those queues, with what it should hold.
type rival struct {
	*fixture
	limits  []string
	waiting map[string]string // message id to group
	running []queue.Lease
}

func TestQueuesThatShareLimitsNeverExceedThemNorWaitInVain(t *testing.T) {
	property(t, func(t *rapid.T, q *fixture) {
		q.ok(second(q.Queues.Declare(q.ctx, q.name)))
		c := &contest{fixture: q, limits: map[string]*modelLimit{}, names: []string{q.name + "-x", q.name + "-y"}}
		for _, name := range c.names {
			c.limits[name] = &modelLimit{LimitSettings: anyLimit(t)}
			c.saveLimit(name, c.limits[name].LimitSettings)
		}
		for i := range 3 {
			r := &rival{fixture: q.named(fmt.Sprint(q.name, "-", i)), waiting: map[string]string{}}
			c.rivals = append(c.rivals, r)
			c.chooseLimits(t, r)
		}
		defer c.end() // a case that fails must leave nothing for the next
		t.Repeat(map[string]func(*rapid.T){
			"publish": c.publishSome, "pull": c.pullSome, "pull again": c.pullSome, "settle": c.settleOne,
			"settle again": c.settleOne, "operate": c.operate, "wait": c.wait, "catch up": c.catchUp, "": c.compare,
		})
	})
}

func (c *contest) anyRival(t *rapid.T) *rival { return c.rivals[oneOf(t, "queue", 0, 1, 2)] }

func (c *contest) chooseLimits(t *rapid.T, r *rival) {
	r.limits = oneOf(t, "limits", c.names[:1], c.names, c.names[1:], nil)
	r.under(r.name, r.limits...)
}

// runningUnder gives the group of each message that runs under a limit.
func (c *contest) runningUnder(limit string) (groups []string) {
	for _, r := range c.rivals {
		for _, lease := range r.running {
			if slices.Contains(r.limits, limit) {
				groups = append(groups, lease.Group)
			}
		}
	}
	return groups
}

func (c *contest) allows(r *rival, group string) bool {
	return !slices.ContainsFunc(r.limits, func(name string) bool {
		return !c.limits[name].allows(group, c.runningUnder(name), c.now())
	})
}

func (c *contest) publishSome(t *rapid.T) {
	r := c.anyRival(t)
	for range oneOf(t, "count", 3, 1) {
		c.published++
		message := draft(fmt.Sprint(c.published))
		message.Group, message.Priority = anyGroup(t), oneOf(t, "priority", nil, new(5))
		r.put(message)
		r.waiting[message.ID] = message.Group
	}
}

func (c *contest) pullFrom(r *rival, count int) {
	leases, err := r.Leases.Pull(r.ctx, r.name, queue.Pull{ConsumerID: "worker", Count: count, VisibilityMs: 3600_000})
	c.ok(err)
	for _, lease := range leases {
		if !c.allows(r, lease.Group) {
			c.t.Fatalf("message %s of %s, in group %q, went over a limit", lease.ID, r.name, lease.Group)
		}
		for _, name := range r.limits {
			c.limits[name].noteLease(lease.Group, c.now())
		}
		delete(r.waiting, lease.ID)
		r.running = append(r.running, lease)
	}
}

func (c *contest) pullSome(t *rapid.T) { c.pullFrom(c.anyRival(t), oneOf(t, "count", 5, 1)) }

func (c *contest) settleOne(t *rapid.T) {
	r := c.anyRival(t)
	if len(r.running) == 0 {
		return
	}
	lease, verb := r.running[0], oneOf(t, "verb", queue.Ack, queue.Bury, queue.Requeue)
	r.running = r.running[1:]
	r.settle(verb, lease)
	if verb == queue.Requeue {
		r.waiting[lease.ID] = lease.Group
	}
}

func (c *contest) operate(t *rapid.T) {
	r := c.anyRival(t)
	switch oneOf(t, "operation", "caps", "limits", "purge", "drop") {
	case "caps":
		name := c.names[oneOf(t, "limit", 0, 1)]
		c.limits[name].changeCaps(t)
		c.saveLimit(name, c.limits[name].LimitSettings)
	case "limits":
		c.chooseLimits(t, r)
	case "purge":
		_, _, err := r.Messages.Purge(r.ctx, r.name, queue.Filter{State: queue.Ready}, "")
		c.ok(err)
		clear(r.waiting)
	default:
		c.ok(r.Queues.Drop(r.ctx, r.name))
		clear(r.waiting)
		r.running = nil
		c.chooseLimits(t, r)
	}
}

func (c *contest) wait(t *rapid.T) { c.clock.Add(oneOf[int64](t, "wait", 1, 500, 1000, 2000)) }

// catchUp has every queue ask for work, until none has a message that its limits allow. A place that is kept for
// another queue may stand in the way, but only for a few seconds.
func (c *contest) catchUp(*rapid.T) {
	const longestWait = 6 * time.Second
	for lastLeaseAt := c.now(); ; c.clock.Add(500) {
		for _, r := range slices.Concat(c.rivals, c.rivals) {
			before := len(r.running)
			c.pullFrom(r, queue.MaxBatch)
			if len(r.running) > before {
				lastLeaseAt = c.now()
			}
		}
		allowed := c.allowedMessages()
		if len(allowed) == 0 {
			return
		}
		if c.now() > lastLeaseAt+longestWait.Milliseconds() {
			c.t.Fatalf("these could run, and have waited for %s: %v", longestWait, allowed)
		}
	}
}

func (c *contest) allowedMessages() (allowed []string) {
	for _, r := range c.rivals {
		for id, group := range r.waiting {
			if c.allows(r, group) {
				allowed = append(allowed, fmt.Sprintf("%s/%s of %s", id, group, r.name))
			}
		}
	}
	return slices.Sorted(slices.Values(allowed))
}

func (c *contest) compare(*rapid.T) {
	for _, name := range c.names {
		limit, err := c.Limits.Get(c.ctx, name)
		c.ok(err)
		c.equal(limit.InUse, len(c.runningUnder(name)))
	}
}

func (c *contest) end() {
	c.wantSound()
	var queues []string
	for _, r := range c.rivals {
		queues = append(queues, r.name)
	}
	c.deleteAll(queues, c.names)
}
