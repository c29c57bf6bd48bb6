package record

import "slices"

// The keys of a queue. docs/architecture.md says what each holds.
const (
	Meta         = "meta"
	Senders      = "senders" // each gateway has its own
	Messages     = "messages"
	Payloads     = "payloads"
	Ready        = "ready"
	Delayed      = "delayed"
	Unacked      = "unacked"
	Dead         = "dead"
	Done         = "done"
	Consumers    = "consumers"
	Pages        = "pages"
	PageContents = "page-contents"
	Lines        = "lines"
	Behind       = "behind"
	Seen         = "seen"
	SeenOrder    = "seen-order"
	Rate         = "rate"
	Roster       = "roster"
	Events       = "events"
	Targets      = "targets"
	Schedules    = "schedules"
	Timetable    = "timetable"
)

// The further keys of an upgraded queue.
const (
	Groups      = "groups"
	Grouped     = "grouped"
	Turns       = "turns"
	Limited     = "limited"
	Expiries    = "expiries"
	Results     = "results"
	ResultOrder = "result-order"
	Jobs        = "jobs"
	JobOrder    = "job-order"
	Reports     = "reports"
)

// The keys of all limits together. They belong to no queue.
const (
	Limits      = "limits"
	LimitGroups = "limit-groups"
	LimitRate   = "limit-rate"
)

var (
	plainKeys = []string{
		Meta, Senders, Messages, Payloads, Ready, Delayed, Unacked, Dead, Done, Consumers, Pages, PageContents,
		Lines, Behind, Seen, SeenOrder, Rate, Roster, Events, Targets, Schedules, Timetable,
	}
	upgradedKeys = []string{Groups, Grouped, Turns, Limited, Expiries, Results, ResultOrder, Jobs, JobOrder, Reports}
)

// KeyNames lists the keys in the order that the scripts get them.
var KeyNames = slices.Concat(plainKeys, upgradedKeys, []string{Limits, LimitGroups, LimitRate})

// A call brings only as many of the keys as its queue needs. Each key costs every call a little, and on
// a Cluster those of the limits are in another slot.
var (
	PlainKeyCount    = len(plainKeys)
	UpgradedKeyCount = PlainKeyCount + len(upgradedKeys)
	LimitedKeyCount  = len(KeyNames)
)

// Key gives one of a queue's keys, without the store's prefix. The braces keep them in one Cluster slot.
func Key(queue, name string) string { return "{q:" + queue + "}:" + name }

// Keys gives the first count of the keys in the store that a call to a queue may need.
func Keys(prefix, queue, sender string, count int) []string {
	keys := make([]string, count)
	for i, name := range KeyNames[:count] {
		switch {
		case i >= UpgradedKeyCount:
			keys[i] = prefix + ":" + name
		case name == Senders:
			keys[i] = prefix + ":" + Key(queue, name) + ":" + sender
		default:
			keys[i] = prefix + ":" + Key(queue, name)
		}
	}
	return keys
}
