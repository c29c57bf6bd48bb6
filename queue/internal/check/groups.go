package check

import (
	"maps"
	"slices"

	"sluice/queue/internal/record"
	"sluice/queue/internal/wire"
)

// A tally is what the messages say of one group.
type tally struct {
	running int
	byRank  map[int]int // of the leasable
}

func (r *rebuild) tallyGroups() map[string]*tally {
	tallies := map[string]*tally{}
	of := func(name string) *tally {
		if tallies[name] == nil {
			tallies[name] = &tally{byRank: map[int]int{}}
		}
		return tallies[name]
	}
	for name := range r.stored.keys[record.Groups] {
		of(name)
	}
	for _, m := range r.messages {
		if m.State == record.Unacked && m.Notes.Group != "" {
			of(m.Notes.Group).running++
		} else if m.State == record.Ready && !m.Blocked && m.Notes.IsGrouped() {
			of(m.Notes.Group).byRank[m.Notes.GroupRank()]++
		}
	}
	return tallies
}

// rebuildGroups gives each group its counts, and its entry among the turns or the limited.
func (r *rebuild) rebuildGroups() {
	// A limit counts a group's running messages too. The sweep tells it of the groups that are listed as limited,
	// so one whose counts change is listed there. That entry is left from the last repair if no sweep has come.
	const atOnce = 1
	for entry := range r.stored.keys[record.Limited] {
		var at int64
		var name string
		if wire.Unpack(entry, &at, &name) == nil && at == atOnce {
			r.keep(record.Limited, entry)
		}
	}

	for name, t := range r.tallyGroups() {
		var stored record.Group
		_ = wire.Unpack(r.stored.keys[record.Groups][name], &stored) // without it, the group only loses its turn
		g := stored
		g.Ready, g.Running, g.Ranks = 0, t.running, nil
		for _, rank := range slices.Sorted(maps.Keys(t.byRank)) {
			g.Ready += t.byRank[rank]
			g.Ranks = append(g.Ranks, rank, t.byRank[rank])
		}
		if g.Running != stored.Running || stored.Turn == 0 {
			r.addEntry(record.Limited, atOnce, name)
			g.LimitedUntil, g.Turn = atOnce, max(1, g.Turn)
		}
		r.wantGroup(name, g)
	}
}

func (r *rebuild) wantGroup(name string, g record.Group) {
	switch {
	case g.Ready == 0:
		g.LimitedUntil, g.LimitedBy = 0, ""
	case g.LimitedUntil != 0:
		r.addEntry(record.Limited, g.LimitedUntil, name)
		r.queue.Limited += g.Ready
	default:
		r.addEntry(record.Turns, g.Ranks[0], g.Turn, name)
	}
	if g.Ready > 0 || g.Running > 0 {
		r.sawSerial(g.Turn)
		want(r, record.Groups, name, g, wire.PackRecord)
	}
}
