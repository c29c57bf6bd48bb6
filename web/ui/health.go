package ui

import (
	"cmp"
	"fmt"
	"slices"

	"sluice/queue"
	"sluice/web/words"
)

// A health is how a queue is doing, why, and the one thing most likely to help.
type health struct {
	badge
	Why string
	Fix action
	// Resume is offered beside the fix when the cause may be mended elsewhere, and nothing retries by itself.
	Resume action
	// Limit names the limit that holds its messages. That is no fault, so it is a link and not a fix.
	Limit string
}

// urgency is greater for what needs a person more.
func (b badge) urgency() int { return slices.Index([]tone{warn, bad}, b.Tone) }

// needsAttention leaves out what someone has chosen, such as a pause.
func (h health) needsAttention() bool {
	return h.Tone == bad || h.badge == failing || h.badge == undelivered
}

var (
	failing     = badge{"Failing", warn}
	undelivered = badge{"Undelivered", warn}
)

// A queue counts as flowing for this many periods after a success, so that a quick one does not flicker.
const flowingPeriods = 3

func targetURL(queueName, name string) string {
	return link("target", "queue", queueName, "name", name)
}

func firstTarget(s *queue.Stats, states ...queue.TargetState) (t queue.Target, found bool) {
	at := slices.IndexFunc(s.Targets, func(t queue.Target) bool { return slices.Contains(states, t.State) })
	if at < 0 {
		return t, false
	}
	return s.Targets[at], true
}

// flowOf judges whether a queue's waiting messages move.
func (u *UI) flowOf(s *queue.Stats) health {
	var h health
	reason, trouble := "", false
	if w := u.Dispatcher.Waiting(s); w != nil {
		h.Why, reason, trouble, h.Limit = w.Message, w.Reason, w.Trouble, w.Limit
	}
	target, targetFails := firstTarget(s, queue.TargetDown, queue.TargetGone, queue.TargetMisconfigured)
	sincePeriods, failures := sinceSuccess(s)

	switch {
	case s.Settings.Paused:
		h.badge, h.Fix = badge{"Paused", warn}, press("Resume", link("queue", "queue", s.Queue), "resume")
	case reason == "connection_down":
		h.badge, h.Fix = badge{"Stuck", bad}, open("Fix connection", "connections")
	case reason == "limit" && trouble:
		h.badge, h.Fix = badge{"Stuck", bad}, open("Fix limit", limitURL(h.Limit))
	case targetFails:
		h.badge, h.Fix = badge{"Stuck", bad}, open("Fix target", targetURL(s.Queue, target.Name))
		cause := words.Clip(target.LastError, 200)
		if target.State == queue.TargetMisconfigured {
			cause, h.Resume = cmp.Or(target.Advice, cause), press("Resume", h.Fix.URL, "resume")
		}
		if !trouble { // nothing waits, or another consumer takes it
			h.Word = "Target " + string(target.State)
			h.Why = fmt.Sprintf("Target %q is %s: %s", target.Name, target.State, cause)
		}
	case trouble:
		h.badge, h.Fix = badge{"Stuck", bad}, open("Add target", link("new-target", "queue", s.Queue))
	case reason == "target_paused":
		paused, _ := firstTarget(s, queue.TargetPaused)
		h.badge, h.Fix = badge{"Paused", warn}, press("Resume", targetURL(s.Queue, paused.Name), "resume")
	case reason == "target_throttled":
		h.badge = badge{"Throttled", warn}
	case failures > 0 && sincePeriods >= flowingPeriods && s.Ready+s.Delayed+s.Unacked > 0:
		h.badge, h.Fix = failing, open("See why", messagesURL(s.Queue, queue.Delayed))
		h.Why = words.Plural(failures, "attempt") + " failed, and none has succeeded since. " + h.Why
	case reason == "parked":
		h.badge, h.Fix = badge{"Parked", warn}, open("See which", messagesURL(s.Queue, queue.Unacked))
	case reason == "limit":
		h.badge = badge{"Limited", busy}
	case s.Unacked > 0 || s.Ready > 0 || sincePeriods < flowingPeriods:
		h.badge = badge{"Flowing", good}
	case s.Delayed > 0:
		h.badge = badge{"Waiting", quiet}
	default:
		h.badge = badge{"Idle", quiet}
	}
	return h
}

// sinceSuccess gives how many recent periods, and how many failures, have passed since a message was last done.
func sinceSuccess(s *queue.Stats) (periods, failures int) {
	if s.Acked+s.Failed == 0 {
		return queue.Recent.Periods, 0
	}
	for _, p := range slices.Backward(s.Trend()) {
		if p.Acked > 0 {
			break
		}
		periods, failures = periods+1, failures+int(p.Failed)
	}
	return periods, failures
}

// healthOf is the flow, unless dead messages matter more.
func (u *UI) healthOf(s *queue.Stats) health {
	h := u.flowOf(s)
	if s.Dead > 0 && h.Tone != bad && h.Tone != warn {
		h = health{
			badge: undelivered, Why: words.Plural(s.Dead, "message") + " could not be delivered.",
			Fix: open("See why", messagesURL(s.Queue, queue.Dead)), Limit: h.Limit,
		}
	}
	return h
}

func messagesURL(queueName string, state queue.State) string {
	return link("messages", "queue", queueName, "state", string(state))
}
