package check

import (
	"sluice/queue/internal/record"
	"sluice/queue/internal/wire"
	"sluice/queue/scripts"
)

// rebuildConsumers counts each consumer's leases, and each rate limit's use.
func (r *rebuild) rebuildConsumers() {
	consumers := r.readConsumers()
	holders := map[string]string{} // message id to consumer id
	for _, m := range r.messages {
		if m.State != record.Unacked {
			continue
		}
		if consumers[m.ConsumerID] == nil {
			consumers[m.ConsumerID] = &record.Target{Consumer: record.Consumer{ID: m.ConsumerID}}
		}
		consumers[m.ConsumerID].Held++
		holders[m.ID] = m.ConsumerID
	}
	r.rebuildRates(consumers)

	for id, c := range consumers {
		if c.ListedUntil != 0 {
			r.addEntry(record.Roster, c.ListedUntil, id)
		}
		if holders[c.Probe] != id {
			c.Probe = ""
		}
		switch {
		case c.Revision != 0:
			want(r, record.Consumers, id, *c, wire.PackRecord)
			r.keep(record.Targets, id)
			r.queue.Targets++
			r.queue.Revision = max(r.queue.Revision, c.Revision)
		case c.Held > 0 || c.ListedUntil != 0:
			want(r, record.Consumers, id, c.Consumer, wire.PackRecord)
		}
	}
}

// readConsumers gives the consumers with their counts at zero. Those that are not targets have no revision.
func (r *rebuild) readConsumers() map[string]*record.Target {
	specs := r.stored.keys[record.Targets]
	hasSpec := func(id string) bool { return specs[id] != "" && specs[id] != scripts.Damaged }

	consumers := map[string]*record.Target{}
	for id, packed := range r.stored.keys[record.Consumers] {
		c := &record.Target{}
		switch {
		case wire.Unpack(packed, c) != nil || c.ID != id:
		case c.Revision != 0 && !hasSpec(id):
			r.report("The settings of target %q cannot be read. A repair deletes it; save it again.", id)
			r.queue.Revision++
		default:
			c.Held, c.RateUsed = 0, 0
			consumers[id] = c
		}
	}

	for id := range specs {
		if !hasSpec(id) || (consumers[id] != nil && consumers[id].Revision != 0) {
			continue
		}
		// Its cap and rate are in its spec, which only an edit can read.
		r.report("The record of target %q cannot be read. A repair pauses the target; resume it.", id)
		r.queue.Revision++
		consumers[id] = &record.Target{
			Consumer: record.Consumer{ID: id, Cap: new(1), ListedUntil: record.Never},
			Revision: r.queue.Revision, Paused: true,
			LastError: "Its record in the store was damaged, so it has been paused.", LastErrorAt: r.stored.now,
		}
	}
	return consumers
}

func (r *rebuild) rebuildRates(consumers map[string]*record.Target) {
	for entry := range r.stored.keys[record.Rate] {
		var owner string
		var at, serial int64
		var count int
		if wire.Unpack(entry, &owner, &at, &serial, &count) != nil {
			continue
		}
		target := consumers[owner]
		switch {
		case owner == "":
			r.queue.RateUsed += count
		case target != nil && target.Revision != 0:
			target.RateUsed += count
		default:
			continue
		}
		r.keep(record.Rate, entry)
	}
}
