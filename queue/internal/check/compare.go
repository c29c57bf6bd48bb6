package check

import (
	"maps"
	"slices"

	"sluice/queue/internal/record"
	"sluice/queue/internal/wire"
)

// maxArguments keeps one step of a repair short.
const maxArguments = 1000

// A difference is what one key needs.
type difference struct{ missing, wrong, surplus []string }

func (r *rebuild) differenceOf(key string) difference {
	var d difference
	stored, wanted := r.stored.keys[key], r.wanted[key]
	for _, field := range slices.Sorted(maps.Keys(wanted)) {
		if value, ok := stored[field]; !ok {
			d.missing = append(d.missing, field)
		} else if value != wanted[field] {
			d.wrong = append(d.wrong, field)
		}
	}
	for field := range stored {
		_, isWanted := wanted[field]
		// The state is compared count by count, and the lock is not the queue's own.
		isApart := key == record.Meta && (field == "state" || field == "lock")
		if !isWanted && !isApart {
			d.surplus = append(d.surplus, field)
		}
	}
	return d
}

// compare reports how what is stored differs from what is wanted.
func (r *rebuild) compare() {
	for _, key := range slices.Concat(hashes, indexes) {
		d := r.differenceOf(key)
		if len(d.missing)+len(d.wrong)+len(d.surplus) > 0 {
			r.report("The key %q does not agree with the records: %d missing, %d wrong and %d too many.",
				key, len(d.missing), len(d.wrong), len(d.surplus))
		}
	}

	was, is := &r.storedQueue, &r.queue
	for _, count := range []struct {
		name    string
		was, is int
	}{
		{"ready messages", was.Ready, is.Ready},
		{"messages behind their key", was.Blocked, is.Blocked},
		{"delayed messages", was.Delayed, is.Delayed},
		{"unacked messages", was.Unacked, is.Unacked},
		{"dead messages", was.Dead, is.Dead},
		{"done messages", was.Done, is.Done},
		{"bytes in the history", int(was.DoneBytes), int(is.DoneBytes)},
		{"remembered ids", was.Seen, is.Seen},
		{"targets", was.Targets, is.Targets},
		{"schedules", was.Schedules, is.Schedules},
		{"leases under the rate limit", was.RateUsed, is.RateUsed},
		{"messages that a group lists", was.Grouped, is.Grouped},
		{"messages whose group waits for a limit", was.Limited, is.Limited},
		{"results", was.Results, is.Results},
		{"bytes of results", int(was.ResultBytes), int(is.ResultBytes)},
		{"open jobs", was.OpenJobs, is.OpenJobs},
		{"serial numbers", int(was.Serial), int(is.Serial)},
	} {
		if count.was != count.is {
			r.report("The count of %s is %d, and should be %d.", count.name, count.was, count.is)
		}
	}
}

// corrections gives the commands that turn what is stored into what is wanted. The queue's state comes last.
func (r *rebuild) corrections() []command {
	var commands []command
	add := func(name, key string, arguments []string) {
		for some := range slices.Chunk(arguments, maxArguments) {
			commands = append(commands, command{name, key, some})
		}
	}
	for _, key := range hashes {
		d := r.differenceOf(key)
		var pairs []string
		for _, field := range slices.Concat(d.missing, d.wrong) {
			pairs = append(pairs, field, r.wanted[key][field])
		}
		add("HSET", key, pairs)
		add("HDEL", key, d.surplus)
	}
	for _, key := range indexes {
		d := r.differenceOf(key)
		var pairs []string
		for _, entry := range d.missing {
			pairs = append(pairs, "0", entry)
		}
		add("ZADD", key, pairs)
		add("ZREM", key, d.surplus)
	}
	add("HDEL", record.Payloads, r.spentPayloads)

	// Nothing was swept or renewed while the queue was damaged or locked.
	state := r.queue
	state.SweepAt = min(r.stored.now, state.WrittenAt)
	state.GraceUntil, state.RateFreeAt = r.stored.now+r.GraceMs, 0
	add("HSET", record.Meta, []string{"state", wire.PackRecord(state)})
	return commands
}
