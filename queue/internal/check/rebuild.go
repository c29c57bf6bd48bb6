package check

import (
	"fmt"
	"slices"

	"sluice/queue/internal/record"
	"sluice/queue/internal/wire"
)

// A rebuild works out, from a snapshot's records, what the queue should have stored.
type rebuild struct {
	*Checker
	stored *snapshot

	wanted      map[string]map[string]string // as in a snapshot
	storedQueue record.Queue
	queue       record.Queue
	rules       record.Rules
	messages    []*record.Message

	usedPayloads  map[string]bool
	spentPayloads []string // to be deleted
	orphans       []*record.Message

	problems []string
}

func newRebuild(c *Checker, stored *snapshot) *rebuild {
	r := &rebuild{Checker: c, stored: stored, wanted: map[string]map[string]string{}, usedPayloads: map[string]bool{}}
	for key := range stored.keys {
		r.wanted[key] = map[string]string{}
	}
	return r
}

func (r *rebuild) run() {
	r.readMeta()
	r.readMessages()
	r.rebuildHistory()
	r.rebuildResults()
	r.keepReports()
	r.findOrphans()
	r.rebuildLines()
	r.rebuildStates()
	r.rebuildGroups()
	r.rebuildJobs()
	r.rebuildConsumers()
	r.rebuildSeen()
	r.rebuildSchedules()
	r.keepEvents()
	r.wantRules()
}

func (r *rebuild) report(format string, args ...any) {
	const most = 100
	if len(r.problems) < most {
		r.problems = append(r.problems, fmt.Sprintf(format, args...))
	} else if len(r.problems) == most {
		r.problems = append(r.problems, "There are more problems than these.")
	}
}

// keep wants a field as it is stored.
func (r *rebuild) keep(key, field string) { r.wanted[key][field] = r.stored.keys[key][field] }

func (r *rebuild) addEntry(index string, values ...any) { r.wanted[index][wire.Pack(values...)] = "" }

// want wants a field to hold a value. The stored bytes stay if they mean the same.
func want[T any](r *rebuild, key, field string, value T, pack func(any) string) {
	var old T
	r.wanted[key][field] = pack(value)
	if wire.Unpack(r.stored.keys[key][field], &old) == nil && pack(old) == r.wanted[key][field] {
		r.keep(key, field)
	}
}

func packTable(value any) string { return wire.Pack(value) }

// sawSerial keeps the queue's serial ahead of every one that is in use.
func (r *rebuild) sawSerial(serial int64) { r.queue.Serial = max(r.queue.Serial, serial) }

func (r *rebuild) nextSerial() int64 {
	r.queue.Serial++
	return r.queue.Serial
}

// readMeta keeps the settings, totals and trends, and starts every count from zero.
func (r *rebuild) readMeta() {
	meta := r.stored.keys[record.Meta]
	if wire.Unpack(meta["state"], &r.storedQueue) != nil || r.storedQueue.Revision == 0 {
		r.report("The queue's own record cannot be read. A repair starts its totals again from zero.")
		now := r.stored.now
		r.storedQueue = record.Queue{CreatedAt: now, ConfiguredAt: now, Revision: now}
	}
	q := r.storedQueue
	q.Ready, q.Blocked, q.Delayed, q.Unacked, q.Dead, q.Done, q.DoneBytes = 0, 0, 0, 0, 0, 0, 0
	q.Seen, q.Targets, q.Schedules, q.RateUsed = 0, 0, 0, 0
	q.Grouped, q.Limited, q.Results, q.ResultBytes, q.OpenJobs = 0, 0, 0, 0, 0
	r.queue = q

	settings := meta["settings"]
	rules, err := r.RulesOf(settings)
	if err != nil {
		r.report("The queue's settings cannot be read. A repair gives it the default ones, and pauses it.")
		settings = r.FallbackSettings
		rules, _ = r.RulesOf(settings) // the defaults can be read
	}
	storedRules, _ := record.UnpackRules(meta["rules"]) // if they cannot be read, they differ
	rules.Restoring = storedRules.Restoring
	rules.Upgraded = rules.Upgraded || storedRules.Upgraded
	r.rules = rules
	r.wanted[record.Meta]["settings"] = settings

	for _, span := range record.Spans {
		samples, err := wire.UnpackItems[record.Sample](meta[span.Field])
		if err == nil && len(samples) > 0 {
			r.keep(record.Meta, span.Field)
		}
	}
}

// wantRules comes last, since whatever the queue holds may show that it has been upgraded.
func (r *rebuild) wantRules() {
	needsUpgrade := func(m *record.Message) bool { return m.Notes.NeedUpgrade() }
	kept := len(r.wanted[record.Results]) + len(r.wanted[record.Jobs]) + len(r.wanted[record.Reports])
	r.rules.Upgraded = r.rules.Upgraded || kept > 0 || slices.ContainsFunc(r.messages, needsUpgrade)

	r.wanted[record.Meta]["rules"] = r.rules.Pack()
	stored, err := record.UnpackRules(r.stored.keys[record.Meta]["rules"])
	if err == nil && stored.Pack() == r.rules.Pack() {
		r.keep(record.Meta, "rules")
	}
}

func (r *rebuild) rebuildSeen() {
	for id, packed := range r.stored.keys[record.Seen] {
		var expiry int64
		if wire.Unpack(packed, &expiry) != nil {
			r.report("The remembered id %q cannot be read. A repair forgets it.", id)
			continue
		}
		r.keep(record.Seen, id)
		r.addEntry(record.SeenOrder, expiry, id)
		r.queue.Seen++
	}
}

func (r *rebuild) rebuildSchedules() {
	for name, packed := range r.stored.keys[record.Schedules] {
		var s record.Schedule
		if wire.Unpack(packed, &s) != nil || s.Name != name {
			r.report("Schedule %q cannot be read. A repair deletes it; save it again.", name)
			continue
		}
		r.keep(record.Schedules, name)
		r.addEntry(record.Timetable, s.NextAt, name)
		r.queue.Schedules++
	}
}

func (r *rebuild) keepEvents() {
	for entry := range r.stored.keys[record.Events] {
		var at, serial int64
		if wire.Unpack(entry, &at, &serial, &record.Event{}) == nil {
			r.keep(record.Events, entry)
		}
	}
}
