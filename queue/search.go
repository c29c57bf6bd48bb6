package queue

import (
	"context"
	"slices"

	"sluice/queue/internal/read"
	"sluice/queue/internal/record"
	"sluice/queue/internal/wire"
)

// scanStep is the most messages that one operation reads, so that others get their turn.
const scanStep = 500

// A section is one index of the store, or a part of one, which a search reads from end to end.
type section struct {
	part      string
	index     string
	state     State
	backwards bool
}

var (
	readySection   = section{index: record.Ready, state: Ready}
	urgentSection  = section{index: record.Grouped, part: "urgent", state: Ready} // no group, and a priority above 0
	groupedSection = section{index: record.Grouped, state: Ready}                 // the rest of that index
	blockedSection = section{index: record.Behind, state: Ready}
	delayedSection = section{index: record.Delayed, state: Delayed}
	unackedSection = section{index: record.Unacked, state: Unacked}
	deadSection    = section{index: record.Dead, state: Dead}
	doneSection    = section{index: record.Done, state: Done}
)

// endOfUrgent lies between the two sections of the index of groups.
var endOfUrgent = wire.Pack("", record.PlainRank)

func (s section) name() string { return s.index + s.part }

// canMatch reports whether a search needs to read the section.
func (s section) canMatch(f *Filter) bool {
	switch {
	case f.State != "" && f.State != s.state:
		return false
	case f.Key != "":
		return s.index != record.Grouped // readySection finds the key's head, wherever that is listed
	case f.Group != "":
		return s != urgentSection && s != readySection
	}
	return true
}

func (s section) newestFirst() section {
	s.backwards = true
	return s
}

// A search walks sections in order. Its position is the last entry that it read, so
// messages that come and go around it cause no gap and no repeat.
type search struct {
	core         *core
	queue        string
	filter       Filter
	matches      func(*Message) bool
	withPayloads bool

	sections []section
	section  int
	after    string
	began    moment // for searches that change what they find

	leased     []string // ids of the unacked, sorted
	rows, size int      // how much it has read
}

// A moment is a point in a queue's life. The serial moves on even if the clock steps back.
type moment struct{ at, serial int64 }

func (c *core) newSearch(queue string, filter Filter, sections []section) *search {
	s := &search{core: c, queue: queue, filter: filter, matches: filter.matcher(), withPayloads: filter.Text != ""}
	for _, section := range sections {
		if section.canMatch(&filter) {
			s.sections = append(s.sections, section)
		}
	}
	return s
}

func (s *search) finished() bool { return s.section >= len(s.sections) }

// step reads up to limit messages, and gives those that match.
func (s *search) step(ctx context.Context, limit int) ([]row, error) {
	section := s.sections[s.section]
	found, err := s.read(ctx, section, limit)
	if err != nil {
		return nil, err
	}
	for i := range found.rows {
		found.rows[i].section = s.section
		s.size += len(found.rows[i].Payload.Bytes)
	}
	s.rows += len(found.rows)
	s.after = found.last
	if found.last == "" {
		s.section++
	}
	return slices.DeleteFunc(found.rows, func(r row) bool {
		return r.State != section.state || !s.matches(&r.Message)
	}), nil
}

func (s *search) read(ctx context.Context, section section, limit int) (stretch, error) {
	query := rowQuery{Limit: limit, Backwards: section.backwards, WithPayloads: s.withPayloads}
	switch {
	case section == unackedSection:
		var err error
		if query.IDs, err = s.nextLeased(ctx, limit); err != nil {
			return stretch{}, err
		}
		return s.core.readRows(ctx, s.queue, "fetch", query)

	case section == readySection && s.filter.Key != "":
		if s.after != "" {
			return stretch{}, nil // a key has one head, and it has been read
		}
		query.Key = s.filter.Key
		return s.core.readRows(ctx, s.queue, "head", query)

	case section.state == Done:
		query.From, query.To = s.bounds(section)
		if after, ok := historyPlaceOf(s.after); ok {
			query.From, query.Page, query.AfterPosition = "["+after.Page, after.Page, after.Position
		}
		return s.core.readRows(ctx, s.queue, "history", query)

	default:
		query.Index = section.index
		query.From, query.To = s.bounds(section)
		return s.core.readRows(ctx, s.queue, "scan", query)
	}
}

// bounds gives the rest of the section as a range of ZRANGE BYLEX, in the order of reading.
func (s *search) bounds(section section) (from, to string) {
	from, to = "-", "+"
	f := s.filter
	switch {
	case section == blockedSection && f.Key != "":
		from, to = boundsOfName(f.Key)
	case section == groupedSection && f.Group != "":
		from, to = boundsOfName(f.Group)
	case section == groupedSection:
		from = "[" + endOfUrgent
	case section == urgentSection:
		to = "(" + endOfUrgent
	case section.state != Ready:
		from = "[" + wire.Pack(f.From)
		if f.To != 0 {
			to = "(" + wire.Pack(f.To+1)
		}
	}
	if section.backwards {
		from, to = to, from
	}
	if s.after != "" {
		from = "(" + s.after
	}
	return from, to
}

// boundsOfName gives the range of the entries that begin with a name.
func boundsOfName(name string) (from, to string) {
	prefix := wire.Pack(name)
	return "[" + prefix, "(" + prefix + "\xff"
}

// nextLeased pages the unacked by id, because their index is by deadline and renewals reorder it.
func (s *search) nextLeased(ctx context.Context, limit int) ([]string, error) {
	if s.leased == nil {
		err := s.core.ask(ctx, s.queue, "leased", rowQuery{Limit: MaxHeld}, func(answer *read.Answer) error {
			s.leased = answer.IDs
			return nil
		})
		if err != nil {
			return nil, err
		}
		slices.Sort(s.leased)
	}
	start, found := slices.BinarySearch(s.leased, s.after)
	if found {
		start++
	}
	return s.leased[start:min(start+limit, len(s.leased))], nil
}
