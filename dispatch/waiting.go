package dispatch

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"sluice/dispatch/n8n"
	"sluice/queue"
)

// Waiting says why a queue's messages are not moving, in words that a person can act on.
type Waiting struct {
	Reason  string `json:"reason"`
	Message string `json:"message"`
	// Trouble means that waiting longer may not help.
	Trouble bool `json:"-"`
	// Limit is the limit's name, when that is the reason.
	Limit string `json:"-"`
}

func waitingFor(reason, format string, args ...any) *Waiting {
	trouble := slices.Contains(
		[]string{"no_consumer", "target_down", "target_gone", "target_misconfigured", "connection_down"}, reason)
	return &Waiting{Reason: reason, Message: fmt.Sprintf(format, args...), Trouble: trouble}
}

// Waiting gives nil if nothing waits, or if the next message is about to leave.
func (d *Dispatcher) Waiting(s *queue.Stats) *Waiting {
	w := d.waitingToLeave(s)
	mayBeDueToParked := []string{"at_capacity", "concurrency", "limit", "key", "delayed"}
	if w == nil || (slices.Contains(mayBeDueToParked, w.Reason) && !w.Trouble) {
		return cmp.Or(waitingForParked(s), w)
	}
	return w
}

func (d *Dispatcher) waitingToLeave(s *queue.Stats) *Waiting {
	in := func(at int64) string { return roughly(at - s.Now) }
	probing := slices.ContainsFunc(s.Targets, func(t queue.Target) bool {
		return t.State == queue.TargetDown && t.InFlight > 0
	})
	leasable := s.Ready - s.Blocked
	if w := d.waitingForConnection(s); w != nil {
		return w
	}
	switch {
	case s.Ready+s.Delayed == 0 && !probing:
		return nil
	case s.Settings.Paused:
		return waitingFor("paused", "The queue is paused. Resume it to deliver its messages.")
	case leasable > 0 || probing:
		return d.waitingForRoom(s)
	case s.Settings.Debounce != nil && s.Delayed > 0:
		return waitingFor("debounce",
			"Messages wait for their key to go quiet, or for a retry. The next is due in %v.", in(s.NextDueAt))
	case s.Blocked > 0:
		return waitingFor("key",
			"Messages wait behind an earlier one of the same key, which is running or waits for a retry.")
	}
	return waitingFor("delayed",
		"Messages are scheduled for later, or wait for a retry. The next is due in %v.", in(s.NextDueAt))
}

// waitingForConnection also speaks when nothing but the runs under way is held up.
func (d *Dispatcher) waitingForConnection(s *queue.Stats) *Waiting {
	noWait, cancel := context.WithCancel(context.Background())
	cancel()
	for _, c := range d.connectionsNeededBy(s) {
		if trouble := c.Trouble(noWait); trouble != nil {
			return waitingFor("connection_down", "Runs cannot be followed through connection %q, "+
				"so those under way keep their slots. %v", c.name, trouble)
		}
	}
	return nil
}

// connectionsNeededBy knows of a trigger's parked runs only if this gateway follows them.
func (d *Dispatcher) connectionsNeededBy(s *queue.Stats) []*connection {
	needed := d.connectionsOfParked(s.Queue)
	for _, t := range s.Targets {
		isHeldUp := t.InFlight > 0 || (t.State == queue.TargetDown && s.Ready > 0 && !s.Settings.Paused)
		if isHeldUp && strings.Contains(t.Spec, n8n.WebhookPrefix) {
			spec, _ := specOf(t) // one that cannot be read is not followed
			needed = append(needed, d.followerOf(&spec))
		}
	}
	return slices.DeleteFunc(needed, func(c *connection) bool { return c == nil })
}

func roughly(ms int64) string { return inWords(max(1000, (min(ms, queue.MaxWaitMs)+500)/1000*1000)) }

var zeroUnits = strings.NewReplacer("h0m0s", "h", "m0s", "m")

func inWords(ms int64) string {
	return zeroUnits.Replace((time.Duration(ms) * time.Millisecond).String())
}

func (d *Dispatcher) waitingForRoom(s *queue.Stats) *Waiting {
	if w := waitingForMissingLimit(s); w != nil {
		return w
	}
	limit := cmp.Or(s.Settings.Concurrency, queue.MaxHeld)
	if s.Unacked >= limit {
		return waitingFor("concurrency",
			"The queue's concurrency of %d is in use. Raise it, or wait for a run to finish.", limit)
	}
	rate := s.Settings.Rate
	if s.RateFreeAt != 0 {
		return waitingFor("rate", "The rate limit of %d in %v is used up. The next delivery is in %v.",
			rate.Limit, inWords(rate.PerMs), roughly(s.RateFreeAt-s.Now))
	}
	if len(s.Consumers) == 0 {
		if w := waitingForLimit(s); w != nil && hasUnlistedConsumer(s) {
			return w
		}
		w := waitingFor("no_consumer",
			"No target or subscriber takes from this queue. Add a target, or consume its messages.")
		w.Trouble = s.Unacked == 0 // otherwise someone is pulling
		return w
	}

	var reasons []*Waiting
	for _, c := range s.Consumers {
		var w *Waiting
		if t, err := s.Target(c.ID); err == nil {
			w = d.waitingForTarget(t, s.Now)
		}
		if w == nil && c.Cap > 0 && c.Held >= c.Cap {
			w = waitingFor("at_capacity",
				"%q has all %d of its slots in use. Messages go as runs are settled.", c.ID, c.Cap)
		}
		if w == nil {
			return waitingForLimit(s) // this consumer would take a message
		}
		reasons = append(reasons, w)
	}
	return reasons[max(0, slices.IndexFunc(reasons, func(w *Waiting) bool { return w.Trouble }))]
}

func (d *Dispatcher) waitingForTarget(t queue.Target, now int64) *Waiting {
	const longestQuote = 200
	problem := fmt.Sprintf("%.*s", longestQuote, strings.Join(strings.Fields(t.LastError), " "))
	switch {
	case t.State == queue.TargetPaused:
		return waitingFor("target_paused", "Target %q is paused. Resume it to deliver.", t.Name)
	case t.State == queue.TargetGone:
		return waitingFor("target_gone",
			"Target %q answered 410 Gone and is disabled. Edit or resume it to try again.", t.Name)
	case t.State == queue.TargetMisconfigured:
		return waitingFor("target_misconfigured", "Target %q is misconfigured, and gets nothing. %s", t.Name, t.Advice)
	case t.State == queue.TargetThrottled:
		return waitingFor("target_throttled",
			"Target %q asked for a pause, which ends in %v.", t.Name, roughly(t.HoldUntil-now))
	case t.State != queue.TargetDown && t.RateFreeAt != 0:
		return waitingFor("rate",
			"The rate limit of target %q is used up. Its next push is in %v.", t.Name, roughly(t.RateFreeAt-now))
	case t.State != queue.TargetDown && t.UnansweredUntil > now && t.InFlight >= t.Cap:
		return waitingFor("at_capacity", "%q has all %d of its slots in use. A push was never answered, "+
			"so its run may still be going. That slot is free again in %v at the latest.",
			t.Name, t.Cap, roughly(t.UnansweredUntil-now))
	case t.State != queue.TargetDown:
		return nil
	case t.Unsettled:
		s, _ := specOf(t)
		return waitingFor("target_down", "Target %q accepts messages but never settles them. "+
			"Check that its workflow runs, and can reach the lease URLs at %s.",
			t.Name, cmp.Or(d.PublicURL, s.Origin))
	case t.Suspect != "":
		problem = fmt.Sprintf("message %q, the only one tried, gets: %s", t.Suspect, problem)
	}
	return waitingFor("target_down", "Target %q is not being reached (%s). %s", t.Name, problem,
		cmp.Or(t.Advice, "Check that it is running and that its URL is right; Sluice keeps trying."))
}
