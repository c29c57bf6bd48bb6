package queue

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/go-json-experiment/json"

	"sluice/queue/calendar"
	"sluice/queue/internal/commit"
	"sluice/queue/internal/read"
	"sluice/queue/internal/record"
	"sluice/queue/internal/wire"
)

// MaxScheduleBytes bounds a schedule's data.
const MaxScheduleBytes = 64 << 10

// Timing says when a schedule runs.
type Timing struct {
	Cron     string `json:"cron,omitzero"`
	Every    string `json:"every,omitzero"`
	Timezone string `json:"timezone"`
	StartAt  int64  `json:"startAt,omitzero"` // an interval's first run; by default, when it is saved
}

// A Schedule publishes a message at set times.
type Schedule struct {
	Name string `json:"-"`
	Timing
	Data    string `json:"data"` // JSON
	Key     string `json:"key"`
	Overlap string `json:"overlap"` // "skip" while the last run is unsettled, or "allow"
	Paused  bool   `json:"paused"`

	// These are as in [Options]. A run's expiry counts from its own time, however late it is published.
	Group         string `json:"group,omitzero"`
	Priority      int    `json:"priority,omitzero"`
	ExpireAfterMs int64  `json:"expireAfterMs,omitzero"` // 0 is the queue's
	KeepResult    bool   `json:"keepResult,omitzero"`
	Then          string `json:"then,omitzero"`

	NextAt int64 `json:"-"` // 0 if it is paused or has no more runs
	LastAt int64 `json:"-"` // of the last run that was published

	revision int64
}

// anchor fills in the defaults for a timing that starts now.
func (t *Timing) anchor(now int64) {
	t.Timezone = cmp.Or(t.Timezone, "UTC")
	if t.Every != "" && t.StartAt == 0 {
		t.StartAt = now
	}
}

// runsAfter gives up to count runs.
func (t Timing) runsAfter(after int64, count int) ([]int64, error) {
	if err := CheckRange("startAt", t.StartAt, 0, MaxInstant); err != nil {
		return nil, err
	}
	spec := calendar.Spec{Cron: t.Cron, Every: t.Every, Timezone: t.Timezone}
	if t.StartAt != 0 {
		spec.Start = time.UnixMilli(t.StartAt)
	}
	c, err := calendar.Parse(spec)
	if refusal, ok := errors.AsType[*calendar.Error](err); ok {
		return nil, &InvalidError{Field: refusal.Field, Problem: refusal.Problem}
	} else if err != nil {
		return nil, err
	}
	runs := []int64{}
	for at := time.UnixMilli(after); len(runs) < count; {
		at = c.Next(at)
		if at.IsZero() || at.UnixMilli() > MaxInstant {
			break
		}
		runs = append(runs, at.UnixMilli())
	}
	return runs, nil
}

// Preview gives the first runs of a schedule that is saved at the given time.
func (t Timing) Preview(from int64, count int) ([]int64, error) {
	t.anchor(from)
	if t.Every != "" && t.StartAt == from {
		from--
	}
	return t.runsAfter(from, count)
}

func firstOrNever(runs []int64) int64 { return append(runs, record.Never)[0] }

func checkScheduleName(name string) error { return CheckName("name", "Schedule name", name) }

func (s *Schedule) check() error {
	s.Overlap, s.Data = cmp.Or(s.Overlap, "skip"), cmp.Or(s.Data, "null")
	err := cmp.Or(checkScheduleName(s.Name), checkKey(s.Key), CheckChoice("overlap", &s.Overlap, "skip", "allow"))
	if len(s.Data) > MaxScheduleBytes {
		err = cmp.Or[error](err, &SizeError{Limit: MaxScheduleBytes})
	}
	_, timingErr := s.Preview(time.Now().UnixMilli(), 1)
	options := s.options()
	return cmp.Or(err, timingErr, options.check(false), CheckRange("expireAfterMs", s.ExpireAfterMs, 0, MaxWaitMs))
}

func (s *Schedule) options() Options {
	options := Options{Group: s.Group, KeepResult: s.KeepResult, Then: s.Then}
	// A run that its queue refused would stay due, and nobody would be there to be told.
	options.SkipDebounce = s.KeepResult || s.Then != ""
	if s.Priority != 0 {
		options.Priority = &s.Priority
	}
	return options
}

func (s *Schedule) notesOfNextRun() *record.Notes {
	draft := Draft{Options: s.options()}
	if s.ExpireAfterMs > 0 {
		draft.ExpiresAt = s.NextAt + s.ExpireAfterMs
	}
	return draft.notes()
}

// Save creates or replaces a schedule, and declares its queue if needed. Saving
// the same timing again does not move its runs.
func (ss Schedules) Save(ctx context.Context, queue string, s Schedule) (saved Schedule, created bool, err error) {
	if err := s.check(); err != nil {
		return s, false, err
	}
	if _, err := ss.queues().Declare(ctx, queue); err != nil {
		return s, false, err
	}
	now, found, err := ss.read(ctx, queue, s.Name)
	if err != nil {
		return s, false, err
	}
	old := append(found, Schedule{})[0]
	if s.StartAt == 0 && s.Every != "" && s.Every == old.Every {
		s.StartAt = old.StartAt
	}
	s.anchor(now)

	runs, err := s.Preview(now, 1)
	if err != nil {
		return s, false, err
	}
	nextAt := firstOrNever(runs)
	if s.Paused {
		nextAt = record.Never
	}
	keepNext := s.Timing == old.Timing && s.Paused == old.Paused
	created, err = ss.put(ctx, queue, s, nextAt, keepNext)
	s.LastAt = old.LastAt
	if keepNext {
		s.NextAt = old.NextAt
	} else if nextAt != record.Never {
		s.NextAt = nextAt
	}
	return s, created, err
}

func (ss Schedules) put(
	ctx context.Context, queue string, s Schedule, nextAt int64, keepNextAt bool,
) (created bool, err error) {
	fields := struct {
		Name, Spec           string
		NextAt               int64
		KeepNextAt, Upgrades bool
	}{s.Name, encodeJSON(s), nextAt, keepNextAt, s.notesOfNextRun().NeedUpgrade()}
	result, err := ss.doOne(ctx, commit.NewRequest(queue).Add("saveSchedule", fields), s.Name)
	return result.Outcome == "created", err
}

// List lists a queue's schedules by name.
func (ss Schedules) List(ctx context.Context, queue string) ([]Schedule, error) {
	_, all, err := ss.read(ctx, queue, "")
	slices.SortFunc(all, func(a, b Schedule) int { return cmp.Compare(a.Name, b.Name) })
	return all, err
}

// Get gives one schedule.
func (ss Schedules) Get(ctx context.Context, queue, name string) (Schedule, error) {
	if err := checkScheduleName(name); err != nil {
		return Schedule{}, err
	}
	_, found, err := ss.read(ctx, queue, name)
	if len(found) == 0 {
		return Schedule{}, cmp.Or[error](err, &Error{Kind: ErrNoSchedule, Queue: queue, Name: name})
	}
	return found[0], err
}

// Delete removes a schedule, and leaves the messages that it has published.
func (ss Schedules) Delete(ctx context.Context, queue, name string) error {
	if err := cmp.Or(CheckQueue(queue), checkScheduleName(name)); err != nil {
		return err
	}
	_, err := ss.doOne(ctx, commit.NewRequest(queue).Add("deleteSchedule", byName{name}), name)
	return err
}

func (ss Schedules) read(ctx context.Context, queue, name string) (now int64, found []Schedule, err error) {
	if err := CheckQueue(queue); err != nil {
		return 0, nil, err
	}
	err = ss.ask(ctx, queue, "schedules", byName{name}, func(answer *read.Answer) (err error) {
		now = answer.Now
		found, err = decodeSchedules(answer.Schedules)
		return err
	})
	return now, found, err
}

func decodeSchedules(packed []string) ([]Schedule, error) {
	all := make([]Schedule, len(packed))
	for i := range packed {
		var r record.Schedule
		if err := wire.Unpack(packed[i], &r); err != nil {
			return nil, err
		}
		all[i] = Schedule{Name: r.Name, LastAt: r.LastAt, revision: r.Revision}
		if r.NextAt != record.Never {
			all[i].NextAt = r.NextAt
		}
		if err := json.Unmarshal([]byte(r.Spec), &all[i]); err != nil {
			return nil, fmt.Errorf("read schedule %q: %w", r.Name, err)
		}
	}
	return all, nil
}
