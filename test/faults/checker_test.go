package faults_test

import (
	"fmt"

	"sluice/test/rig"
)

// The ways in which a promise can be broken.
const (
	lost        = "an accepted message was lost"
	overCap     = "a cap was exceeded"
	overLimit   = "a shared limit was exceeded"
	overGroup   = "a group's allowance was exceeded"
	overRate    = "a shared rate was exceeded"
	leaked      = "a limit's place was never freed"
	overlapped  = "two messages of one key ran at once"
	outOfOrder  = "a key's order was broken"
	altered     = "a delivery was not what had been published"
	wrongAnswer = "a request was neither carried out nor refused with 503"
	wrongState  = "a message ended in the wrong state"
)

type violation struct {
	count int
	first string
}

type violations map[string]*violation

func (v violations) add(kind, format string, args ...any) {
	if v[kind] == nil {
		v[kind] = &violation{first: fmt.Sprintf(format, args...)}
	}
	v[kind].count++
}

func (v violations) count(kind string) int {
	if v[kind] == nil {
		return 0
	}
	return v[kind].count
}

// A summary is what the checker found in a ledger.
type summary struct {
	violations                         violations
	accepted, delivered, dead, waiting int // the first is the sum of the others, and of any lost
	refused, duplicates                int
	excused                            map[transport]int
}

// check judges a finished run. Remaining has the messages that are still in a queue.
func (l *ledger) check(remaining map[int]rig.Message) summary {
	l.mu.Lock()
	defer l.mu.Unlock()
	s := summary{
		violations: l.violations, accepted: l.accepted, refused: len(l.entries) - l.accepted,
		excused: map[transport]int{},
	}
	l.checkEnds(&s, remaining)
	l.checkDeliveries(&s)
	l.checkLimit(&s)
	return s
}

func (l *ledger) checkEnds(s *summary, remaining map[int]rig.Message) {
	for serial, e := range l.entries {
		s.duplicates += max(0, e.done-1)
		state, kind, queue := remaining[serial].State, kindOf(serial), e.workload.queue
		switch {
		case !e.accepted:
		case state == "" && e.done > 0 && kind != postponed:
			s.delivered++
		case state == "dead" && kind == rejected:
			s.dead++
		case state == "delayed" && kind == postponed:
			s.waiting++
		case state == "" && e.done == 0:
			s.violations.add(lost, "message %d of %s", serial, queue)
		default:
			s.violations.add(wrongState, "message %d of %s is %q after %d deliveries", serial, queue, state, e.done)
		}
	}
}

// checkLimit counts the open deliveries of all the queues that share the limit.
func (l *ledger) checkLimit(s *summary) {
	open, openByGroup := 0, map[string]int{}
	for _, event := range l.events {
		w := l.entries[event.serial].workload
		if !w.isLimited() || event.excused {
			continue
		}
		group := w.groupOf(event.serial)
		if event.ends {
			open--
			openByGroup[group]--
			continue
		}
		open++
		openByGroup[group]++
		if open > limitCap {
			s.violations.add(overLimit, "message %d of %s made %d at once", event.serial, w.queue, open)
		}
		if group != "" && openByGroup[group] > groupCap {
			s.violations.add(overGroup, "message %d made %d at once for %s", event.serial, openByGroup[group], group)
		}
	}
}

// checkDeliveries allows a message to come again, but not after a later one of its key has begun.
func (l *ledger) checkDeliveries(s *summary) {
	open, running, latest := map[*workload]int{}, map[string]int{}, map[string]int{}
	for _, event := range l.events {
		serial := event.serial
		e := l.entries[serial]
		w := e.workload
		switch {
		case event.excused && event.ends:
			s.excused[w.transport]++
		case event.excused:
		case event.ends:
			open[w]--
			running[e.key]--
		default:
			open[w]++
			running[e.key]++
			if open[w] > w.cap {
				s.violations.add(overCap, "message %d made %d at once in %s", serial, open[w], w.queue)
			}
			if e.key != "" && running[e.key] > 1 {
				s.violations.add(overlapped, "message %d of key %s, from gateway %d", serial, e.key, event.gateway)
			}
			// A refused message may have been stored late, so it has no place in the order.
			if e.key == "" || !e.accepted {
				continue
			}
			if serial < latest[e.key] {
				s.violations.add(outOfOrder, "message %d of key %s came after %d", serial, e.key, latest[e.key])
			}
			latest[e.key] = max(latest[e.key], serial)
		}
	}
}
