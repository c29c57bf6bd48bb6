package queue

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"sluice/queue/internal/read"
	"sluice/queue/internal/record"
	"sluice/queue/internal/wire"
	"sluice/queue/scripts"
)

// Stats is a queue at one moment.
type Stats struct {
	Queue     string
	Now       int64 // by the store's clock
	CreatedAt int64
	Settings  Settings
	// ConfiguredAt is when the settings were last saved.
	ConfiguredAt int64

	Ready, Delayed, Unacked, Dead, Done int
	Blocked                             int // of the ready, those that wait behind their key

	// Limits are those that its settings name, without their groups.
	Limits []Limit
	// Limited counts the ready messages whose group waits for a limit. LimitedGroup is one such group,
	// and LimitedBy its limit.
	Limited                 int
	LimitedGroup, LimitedBy string

	Results, OpenJobs int
	ResultBytes       int64

	// Totals since the queue was created.
	Published, Delivered, Acked, Requeued, Deleted, Updated, Failed, Died, Expired int64

	OldestReadyAt int64 // when the message that is next to go fell due; 0 if none
	NextDueAt     int64 // of the first delayed message; 0 if none
	RateFreeAt    int64 // when the rate limit allows the next delivery; 0 if it does now

	// HeldWithoutDeadline has a few of the messages whose leases end only if someone settles them.
	HeldWithoutDeadline []Message

	// Consumers are the targets, subscribers and pullers that named a prefetch, by id.
	Consumers []Consumer
	Targets   []Target

	storedSettings string
	serial         int64
	samples        []record.Sample
	span           Span
}

// A Consumer is one that a queue lists.
type Consumer struct {
	ID        string
	Cap, Held int
	IsTarget  bool
}

// Stats looks at one queue, with its [Recent] trend.
func (qs Queues) Stats(ctx context.Context, queue string) (Stats, error) {
	return qs.StatsOver(ctx, queue, Recent)
}

// StatsOver is [Queues.Stats] with the trend over the given span.
func (qs Queues) StatsOver(ctx context.Context, queue string, span Span) (Stats, error) {
	if err := CheckQueue(queue); err != nil {
		return Stats{}, err
	}
	stats := Stats{Queue: queue, span: span}
	err := qs.ask(ctx, queue, "stats", statsQuery{span.Field}, stats.decode)
	stats.decryptSpecs(qs.cfg.EncryptionKey)
	if err != nil {
		return stats, err
	}
	all := []Stats{stats}
	err = qs.addLimits(ctx, all)
	return all[0], err
}

type statsQuery struct{ Span string }

// StatsOf looks at many queues in few round trips, and leaves out those that do not exist.
func (qs Queues) StatsOf(ctx context.Context, queues []string) ([]Stats, error) {
	const queuesPerTrip = 128
	all := make([]Stats, 0, len(queues))
	for some := range slices.Chunk(queues, queuesPerTrip) {
		for i, answer := range qs.reader.AskEach(ctx, some, "stats", statsQuery{Recent.Field}) {
			stats, err := Stats{Queue: some[i], span: Recent}, answer.Err
			if err == nil {
				err = stats.decode(&answer)
				stats.decryptSpecs(qs.cfg.EncryptionKey)
			}
			if errors.Is(err, wire.ErrUnreadable) {
				stats, err = qs.Stats(ctx, some[i]) // which repairs it
			}
			if err == nil {
				all = append(all, stats)
			} else if !errors.Is(err, read.ErrNoQueue) && !errors.Is(err, ErrNoQueue) {
				return nil, err
			}
		}
	}
	return all, qs.addLimits(ctx, all)
}

// AllStats is [Queues.StatsOf] for every queue.
func (qs Queues) AllStats(ctx context.Context) ([]Stats, error) {
	names, err := qs.Names(ctx)
	if err != nil {
		return nil, err
	}
	return qs.StatsOf(ctx, names)
}

// decode reads the answer of scripts/read/stats.lua.
func (s *Stats) decode(answer *read.Answer) error {
	var q record.Queue
	stateErr := wire.Unpack(answer.State, &q)
	settings, settingsErr := decodeSettings(answer.Settings)
	samples, samplesErr := wire.UnpackItems[record.Sample](answer.Samples)
	if err := cmp.Or(stateErr, settingsErr, samplesErr); err != nil {
		return err
	}
	*s = Stats{
		Queue: s.Queue, Now: answer.Now, CreatedAt: q.CreatedAt, Settings: settings, ConfiguredAt: q.ConfiguredAt,
		Ready: q.Ready, Delayed: q.Delayed, Unacked: q.Unacked, Dead: q.Dead, Done: q.Done, Blocked: q.Blocked,
		Published: q.Published, Delivered: q.Delivered, Acked: q.Acked, Requeued: q.Requeued,
		Deleted: q.Deleted, Updated: q.Updated, Failed: q.Failed, Died: q.Died, Expired: q.Expired,
		NextDueAt: answer.NextDueAt, Limited: q.Limited, LimitedGroup: answer.LimitedGroup, LimitedBy: answer.LimitedBy,
		Results: q.Results, ResultBytes: q.ResultBytes, OpenJobs: q.OpenJobs,
		serial: q.Serial, storedSettings: answer.Settings, samples: samples, span: s.span,
	}
	if q.RateFreeAt > s.Now {
		s.RateFreeAt = q.RateFreeAt
	}
	for _, packed := range answer.NextReady {
		next, err := unpackMessage(s.Queue, packed)
		if err != nil {
			return err
		}
		s.OldestReadyAt = min(cmp.Or(s.OldestReadyAt, record.Never), next.AvailableAt)
	}
	for _, packed := range answer.HeldWithoutDeadline {
		held, err := unpackMessage(s.Queue, packed)
		if err != nil {
			return err
		}
		s.HeldWithoutDeadline = append(s.HeldWithoutDeadline, held)
	}
	return s.decodeConsumers(answer)
}

func (s *Stats) decodeConsumers(answer *read.Answer) error {
	for _, listed := range answer.Consumers {
		var r record.Target // which begins as any consumer's record does
		if err := wire.Unpack(listed.Record, &r); err != nil {
			return err
		}
		isTarget := r.Revision != 0
		if isTarget && (listed.Spec == "" || listed.Spec == scripts.Damaged) {
			return fmt.Errorf("%w: target %q", wire.ErrUnreadable, r.ID)
		}
		s.Consumers = append(s.Consumers, Consumer{ID: r.ID, Cap: capOf(&r.Consumer), Held: r.Held, IsTarget: isTarget})
		if isTarget {
			s.Targets = append(s.Targets, targetOf(&r, listed.Spec, s.Now))
		}
	}
	slices.SortFunc(s.Consumers, func(a, b Consumer) int { return cmp.Compare(a.ID, b.ID) })
	slices.SortFunc(s.Targets, func(a, b Target) int { return cmp.Compare(a.Name, b.Name) })
	return nil
}

func capOf(r *record.Consumer) int {
	if r.Cap == nil {
		return 0
	}
	return *r.Cap
}
