package queue

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"
	"strings"

	"github.com/go-json-experiment/json"

	"sluice/queue/internal/record"
	"sluice/queue/internal/wire"
	"sluice/queue/scripts"
)

const (
	// busiestGroups is how many groups a [Limit] shows.
	busiestGroups = 20
	// maxGroupsRead bounds the search for them.
	maxGroupsRead = 50_000
)

// A Limit is a named cap and rate that queues share, with its use at one moment.
type Limit struct {
	Name string
	LimitSettings
	// IsMissing means that its settings are not stored, or cannot be read. It then allows nothing.
	IsMissing bool

	InUse      int
	RateFreeAt int64       // when its rate allows the next lease; 0 if it does now
	Queues     []LimitUser // all that name it, by name
	Groups     []GroupUse  // the busiest first
}

// IsFull reports whether all the places of its cap are in use.
func (l Limit) IsFull() bool { return l.Concurrency > 0 && l.InUse >= l.Concurrency }

// QueuesByUse gives its queues, with those that have the most running first.
func (l Limit) QueuesByUse() []LimitUser {
	queues := slices.Clone(l.Queues)
	slices.SortStableFunc(queues, func(a, b LimitUser) int { return cmp.Compare(b.InUse, a.InUse) })
	return queues
}

// A LimitUser is what one queue has of a limit.
type LimitUser struct {
	Queue   string
	InUse   int
	Waiting bool // it has a message and a consumer, and no place
}

// A GroupUse is what one group has of a limit, over all queues.
type GroupUse struct {
	Group    string
	InUse    int
	RateUsed int  // its leases in the window of the rate for each group
	Waiting  bool // it has messages that its own allowance holds back
}

// List gives every limit, by name.
func (ls Limits) List(ctx context.Context) ([]Limit, error) {
	found, err := ls.readLimits(ctx, nil)
	if errors.Is(err, scripts.ErrCrossSlot) {
		return nil, nil // such a store has none
	}
	if err == nil {
		err = ls.addGroups(ctx, found)
	}
	var all []Limit
	for _, name := range slices.Sorted(maps.Keys(found)) {
		all = append(all, *found[name])
	}
	return all, err
}

// Get gives one limit.
func (ls Limits) Get(ctx context.Context, name string) (Limit, error) {
	limit, err := ls.find(ctx, name)
	if err != nil {
		return Limit{}, err
	}
	err = ls.addGroups(ctx, map[string]*Limit{name: limit})
	return *limit, err
}

// find gives a limit without its groups.
func (ls Limits) find(ctx context.Context, name string) (*Limit, error) {
	if err := CheckLimitName(name); err != nil {
		return nil, err
	}
	found, err := ls.readLimits(ctx, []string{name})
	if errors.Is(err, scripts.ErrCrossSlot) || (err == nil && found[name].IsMissing && found[name].Queues == nil) {
		return nil, &Error{Kind: ErrNoLimit, Name: name}
	}
	return found[name], err
}

// addLimits gives queues the limits that their settings name.
func (c *core) addLimits(ctx context.Context, all []Stats) error {
	var names []string
	for i := range all {
		names = append(names, all[i].Settings.Limits...)
	}
	if len(names) == 0 {
		return nil
	}
	if len(all) > 1 {
		names = nil // there may be more than one command can name
	}
	found, err := c.readLimits(ctx, names)
	if err != nil {
		return err
	}
	for i := range all {
		all[i].Limits = nil
		for _, name := range all[i].Settings.Limits {
			all[i].Limits = append(all[i].Limits, *cmp.Or(found[name], &Limit{Name: name, IsMissing: true}))
		}
	}
	return nil
}

// storedLimit is the fields that the store has for one limit.
type storedLimit struct {
	rules  record.LimitRules
	state  record.LimitState
	queues map[string]bool
}

// readLimits gives the named limits, whether or not they exist. Without names it gives all that do.
func (c *core) readLimits(ctx context.Context, names []string) (map[string]*Limit, error) {
	var query struct {
		Fields []string `wire:"optional"`
	}
	for _, name := range names {
		query.Fields = append(query.Fields, wire.Pack(name, record.LimitRulesField),
			wire.Pack(name, record.LimitStateField), wire.Pack(name, record.LimitQueuesField))
	}
	answer, err := c.reader.AskLimits(ctx, "limits", query)
	if err != nil {
		return nil, err
	}

	stored := map[string]*storedLimit{}
	for pair := range slices.Chunk(answer.Fields, 2) {
		var name, field string
		if wire.Unpack(pair[0], &name, &field) != nil {
			continue
		}
		s := cmp.Or(stored[name], &storedLimit{})
		stored[name] = s
		into := map[string]any{
			record.LimitRulesField: &s.rules, record.LimitStateField: &s.state, record.LimitQueuesField: &s.queues,
		}
		_ = wire.Unpack(pair[1], into[field]) // the scripts too take what cannot be read for nothing
	}
	limits := make(map[string]*Limit, len(stored))
	for name, s := range stored {
		limits[name] = s.limit(name, answer.Now)
	}
	return limits, nil
}

func (s *storedLimit) limit(name string, now int64) *Limit {
	l := &Limit{Name: name}
	l.IsMissing = json.Unmarshal([]byte(s.rules.Settings), &l.LimitSettings) != nil
	for _, queue := range slices.Sorted(maps.Keys(s.queues)) {
		user := s.state.Users[queue]
		l.InUse += user.Held
		l.Queues = append(l.Queues, LimitUser{Queue: queue, InUse: user.Held, Waiting: user.Wanted > user.Reserved})
	}
	freeAt := s.state.OldestUse - s.state.SkewMs + s.rules.RatePerMs + 1
	if l.Rate != nil && s.state.RateUsed >= s.rules.RateLimit && freeAt > now {
		l.RateFreeAt = freeAt
	}
	return l
}

// addGroups gives limits their busiest groups.
func (ls Limits) addGroups(ctx context.Context, limits map[string]*Limit) error {
	query := struct{ Cursor string }{"0"}
	seen := map[string]bool{} // a scan may meet a field twice
	for len(limits) > 0 && len(seen) < maxGroupsRead {
		answer, err := ls.reader.AskLimits(ctx, "limitGroups", query)
		if err != nil {
			return err
		}
		for pair := range slices.Chunk(answer.Fields, 2) {
			name, use, ok := groupUseOf(pair[0], pair[1])
			if ok && limits[name] != nil && !seen[pair[0]] {
				limits[name].Groups = append(limits[name].Groups, use)
			}
			seen[pair[0]] = true
		}
		query.Cursor = answer.Cursor
		if query.Cursor == "0" {
			break
		}
	}
	for _, limit := range limits {
		slices.SortFunc(limit.Groups, busiestFirst)
		limit.Groups = limit.Groups[:min(len(limit.Groups), busiestGroups)]
	}
	return nil
}

func busiestFirst(a, b GroupUse) int {
	return cmp.Or(cmp.Compare(b.InUse, a.InUse), cmp.Compare(b.RateUsed, a.RateUsed), cmp.Compare(a.Group, b.Group))
}

func groupUseOf(field, packed string) (limit string, use GroupUse, ok bool) {
	var stored record.GroupUse
	limit, use.Group, _ = strings.Cut(field, record.GroupSeparator)
	ok = wire.Unpack(packed, &stored) == nil
	use.RateUsed, use.Waiting = stored.RateUsed, len(stored.Waiting) > 0
	for _, held := range stored.Held {
		use.InUse += held
	}
	return limit, use, ok
}
