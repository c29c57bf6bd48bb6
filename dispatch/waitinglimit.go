package dispatch

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"sluice/queue"
)

func waitingUnder(l *queue.Limit, format string, args ...any) *Waiting {
	w := waitingFor("limit", format, args...)
	w.Limit, w.Trouble = l.Name, l.IsMissing
	return w
}

func waitingForMissingLimit(s *queue.Stats) *Waiting {
	for _, l := range s.Limits {
		if l.IsMissing {
			return waitingUnder(&l, "The settings of limit %q are not stored, so it allows nothing. "+
				"Save the limit again, or take it off the queue.", l.Name)
		}
	}
	return nil
}

// waitingForLimit gives nil if the queue's limits would let a message go.
func waitingForLimit(s *queue.Stats) *Waiting {
	return cmp.Or(waitingForTotal(s), waitingForGroup(s), waitingForTurn(s))
}

func waitingForTotal(s *queue.Stats) *Waiting {
	for _, l := range s.Limits {
		if l.IsFull() {
			return waitingUnder(&l, "Limit %q has reached its cap of %d at once. %s "+
				"Raise the cap, or wait for a run to finish.", l.Name, l.Concurrency, usersOf(&l))
		}
		if l.RateFreeAt != 0 {
			return waitingUnder(&l, "Limit %q has used up its rate of %s. %s "+
				"Raise the rate, or wait %v for it to allow more.",
				l.Name, rateInWords(l.Rate), usersOf(&l), roughly(l.RateFreeAt-s.Now))
		}
	}
	return nil
}

func waitingForGroup(s *queue.Stats) *Waiting {
	at := slices.IndexFunc(s.Limits, func(l queue.Limit) bool { return l.Name == s.LimitedBy })
	isAnotherGroupFree := s.Limited < s.Ready-s.Blocked
	if at < 0 || isAnotherGroupFree {
		return nil
	}
	l := &s.Limits[at]
	var bounds []string
	if l.PerGroup.Concurrency > 0 {
		bounds = append(bounds, fmt.Sprintf("%d at once", l.PerGroup.Concurrency))
	}
	if l.PerGroup.Rate != nil {
		bounds = append(bounds, rateInWords(l.PerGroup.Rate))
	}
	if len(bounds) == 0 {
		return nil // the allowance has just been taken away
	}
	return waitingUnder(l, "Group %q has used up its allowance under limit %q, which is %s. %s "+
		"Raise the allowance for each group, or wait. Groups that are within theirs are not held up.",
		s.LimitedGroup, l.Name, strings.Join(bounds, " and "), usersOf(l))
}

// waitingForTurn is for a limit with free places that are reserved for other queues.
func waitingForTurn(s *queue.Stats) *Waiting {
	for _, l := range s.Limits {
		if waitsAt(&l, s.Queue) {
			return waitingUnder(&l, "Limit %q keeps its free places for queues whose turn comes first. %s "+
				"Raise the limit, or wait for this queue's turn.", l.Name, usersOf(&l))
		}
	}
	return nil
}

func waitsAt(l *queue.Limit, queueName string) bool {
	return slices.ContainsFunc(l.Queues, func(u queue.LimitUser) bool { return u.Queue == queueName && u.Waiting })
}

// hasUnlistedConsumer looks for the traces of a puller, which a queue lists only if it names a prefetch.
func hasUnlistedConsumer(s *queue.Stats) bool {
	wasRefused := slices.ContainsFunc(s.Limits, func(l queue.Limit) bool { return waitsAt(&l, s.Queue) })
	return wasRefused || s.Limited > 0 || s.Unacked > 0
}

func rateInWords(r *queue.Rate) string { return fmt.Sprintf("%d in %s", r.Limit, inWords(r.PerMs)) }

// usersOf names the queues with the most running, or all that share the limit if none has any.
func usersOf(l *queue.Limit) string {
	const mostNamed = 5
	var named []string
	for _, use := range l.QueuesByUse() {
		name := fmt.Sprintf("%q", use.Queue)
		if use.Queue == "" {
			name = "queues outside this key's scope"
		}
		if use.InUse > 0 {
			named = append(named, fmt.Sprintf("%s (%d running)", name, use.InUse))
		} else if l.InUse == 0 {
			named = append(named, name)
		}
	}
	if len(named) > mostNamed {
		named = append(named[:mostNamed], fmt.Sprintf("and %d more", len(named)-mostNamed))
	}
	return "It is used by " + strings.Join(named, ", ") + "."
}
