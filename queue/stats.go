package queue

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strconv"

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

	// Totals since the queue was created.
	Published, Delivered, Acked, Requeued, Deleted, Updated, Failed, Died int64

	OldestReadyAt int64 // when the message that is next to go fell due; 0 if none
	NextDueAt     int64 // of the first delayed message; 0 if none
	RateFreeAt    int64 // when the rate limit allows the next delivery; 0 if it does now

	// Consumers are the targets, subscribers and pullers that named a prefetch, by id.
	Consumers []Consumer
	Targets   []Target

	storedSettings string
	samples        string
	span           Span
}

// A Consumer is an entry of a queue's roster.
type Consumer struct {
	ID        string
	Cap, Held int
	IsTarget  bool
}

// Stats looks at one queue, with its [Recent] trend.
func (b *Broker) Stats(ctx context.Context, queue string) (Stats, error) {
	return b.StatsOver(ctx, queue, Recent)
}

// StatsOver is [Broker.Stats] with the trend over the given span.
func (b *Broker) StatsOver(ctx context.Context, queue string, span Span) (Stats, error) {
	if err := CheckQueue(queue); err != nil {
		return Stats{}, err
	}
	found, err := b.statsOf(ctx, []string{queue}, span)
	if len(found) == 0 {
		return Stats{Queue: queue}, cmp.Or[error](err, &Error{Kind: ErrNoQueue, Queue: queue})
	}
	return found[0], err
}

// StatsOf looks at many queues in few round trips, and leaves out those that do not exist.
func (b *Broker) StatsOf(ctx context.Context, queues []string) ([]Stats, error) {
	return b.statsOf(ctx, queues, Recent)
}

// AllStats is [Broker.StatsOf] for every queue.
func (b *Broker) AllStats(ctx context.Context) ([]Stats, error) {
	names, err := b.Queues(ctx)
	if err != nil {
		return nil, err
	}
	return b.StatsOf(ctx, names)
}

func (b *Broker) statsOf(ctx context.Context, queues []string, span Span) ([]Stats, error) {
	all := make([]Stats, 0, len(queues))
	for some := range slices.Chunk(queues, maxRoundCalls) {
		calls := make([]scripts.Call, len(some))
		for i, queue := range some {
			calls[i] = scripts.Call{Script: scripts.Stats, Keys: b.keysOf(queue, scripts.StatsKeys), Args: []string{span.field}, ReadOnly: true}
		}
		b.store.Run(ctx, calls)
		for i, call := range calls {
			if call.Err != nil {
				return nil, fmt.Errorf("%w: %w", ErrUnavailable, call.Err)
			} else if len(call.Reply) == 0 {
				continue
			}
			all = append(all, Stats{Queue: some[i], span: span})
			if err := b.readStats(&all[len(all)-1], call.Reply); err != nil {
				return nil, fmt.Errorf("read queue %q: %w", some[i], err)
			}
		}
	}
	return all, nil
}

// readStats reads the reply of alone/stats.lua.
func (b *Broker) readStats(s *Stats, reply []string) error {
	seconds, secondsErr := strconv.ParseInt(reply[0], 10, 64)
	microseconds, microsecondsErr := strconv.ParseInt(reply[1], 10, 64)
	if s.Now = seconds*1000 + microseconds/1000; b.Now != nil {
		s.Now = b.Now().UnixMilli()
	}
	meta := read(reply[2])
	meta.record(&s.CreatedAt, &s.ConfiguredAt, &s.Ready, &s.Blocked, &s.Delayed, &s.Unacked, &s.Dead, &s.Done,
		&s.Published, &s.Delivered, &s.Acked, &s.Requeued, &s.Deleted, &s.Updated, &s.Failed, &s.Died, &s.RateFreeAt)
	if s.RateFreeAt <= s.Now {
		s.RateFreeAt = 0
	}
	s.storedSettings, s.samples = reply[3], reply[4]
	if head := reply[5]; head != "" {
		s.OldestReadyAt = readMessage(read(head), s.Queue).AvailableAt
	}
	if entry := reply[6]; entry != "" {
		s.NextDueAt = read(entry).int64()
	}

	for pair := range slices.Chunk(reply[7:], 2) {
		t := readTarget(read(pair[0]), s.Now)
		s.Consumers = append(s.Consumers, Consumer{ID: t.Name, Cap: t.Cap, Held: t.InFlight, IsTarget: t.Revision != 0})
		if t.Spec = pair[1]; t.Revision != 0 {
			s.Targets = append(s.Targets, t)
		}
	}
	slices.SortFunc(s.Consumers, func(a, b Consumer) int { return cmp.Compare(a.ID, b.ID) })
	slices.SortFunc(s.Targets, func(a, b Target) int { return cmp.Compare(a.Name, b.Name) })

	var err error
	s.Settings, err = decodeSettings(s.storedSettings)
	return cmp.Or(secondsErr, microsecondsErr, meta.err, err)
}
