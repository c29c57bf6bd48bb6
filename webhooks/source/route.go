package source

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"slices"
	"unicode/utf8"

	"sluice/queue"
	"sluice/webhooks/expression"
)

// A member is what becomes one message in each of its queues: a whole request, or a part of one that was split.
type member struct {
	part    []byte // JSON; nil for a whole request
	payload queue.Payload

	id, key, group string
	priority       *int
	copies         []destination
}

// A destination is a queue that gets a copy: a dead one, if an expression failed.
type destination struct {
	queue   string
	failure error
}

func countCopies(members []member) (total int) {
	for _, m := range members {
		total += len(m.copies)
	}
	return total
}

// route runs the expressions for the member that the scope holds.
func (rc *receiver) route(scope *expression.Scope) member {
	m := member{copies: rc.destinations(func(when *expression.Expression) (bool, error) { return when.Holds(scope) })}
	if len(m.copies) == 0 {
		return m
	}
	id, idErr := rc.id.Text(scope)
	key, keyErr := rc.key.Text(scope)
	group, groupErr := rc.group.Text(scope)
	priority, priorityErr := rc.priority.Int(scope, -queue.MaxPriority, queue.MaxPriority)
	m.id, m.key, m.group, m.priority = id, fit(key), fit(group), priority
	m.fail(cmp.Or(idErr, keyErr, groupErr, priorityErr))
	return m
}

// messageID begins with the source's name, since two providers may both count from 1.
func (rc *receiver) messageID(m member) string {
	if m.id == "" {
		return ""
	}
	return fit(rc.Name + ":" + m.id)
}

// routeUnsplit stores dead what could not be split, in every queue that might have wanted a part of it.
func (rc *receiver) routeUnsplit(scope *expression.Scope, failure error) member {
	m := member{copies: rc.destinations(func(when *expression.Expression) (bool, error) {
		// Under Meta's scheme, a condition on the body is about one event too.
		if when.Reads("item") || (rc.provider.IsMeta() && when.Reads("body")) {
			return true, nil
		}
		return when.Holds(scope)
	})}
	m.fail(failure)
	return m
}

func (m *member) fail(failure error) {
	for i := range m.copies {
		m.copies[i].failure = cmp.Or(m.copies[i].failure, failure)
	}
}

// missesID reports whether the source has an id, and that gives nothing for a member that is to be delivered.
func (rc *receiver) missesID(members []member) bool {
	return rc.id != nil && slices.ContainsFunc(members, func(m member) bool {
		return m.id == "" && len(m.copies) > 0 && m.copies[0].failure == nil
	})
}

// destinations names each queue once, however many routes lead to it.
func (rc *receiver) destinations(holds func(when *expression.Expression) (bool, error)) (all []destination) {
	for i, route := range rc.Routes {
		wanted, err := holds(rc.whens[i])
		earlier := slices.IndexFunc(all, func(d destination) bool { return d.queue == route.Queue })
		switch {
		case earlier >= 0 && wanted:
			all[earlier].failure = nil
		case earlier < 0 && (wanted || err != nil):
			all = append(all, destination{route.Queue, err})
		}
	}
	return all
}

// fit replaces text that cannot be an id, a key or a group with its digest.
func fit(text string) string {
	if utf8.ValidString(text) && utf8.RuneCountInString(text) <= queue.MaxIDLength {
		return text
	}
	return fmt.Sprintf("sha256:%x", sha256.Sum256([]byte(text)))
}
