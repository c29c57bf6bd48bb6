package queue

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"sluice/queue/internal/check"
	"sluice/queue/internal/record"
)

// Check reads all that a queue has stored, and describes each way in which its records, indexes and
// counts disagree. With repair, it also rebuilds the indexes and counts from the records. The queue's
// calls wait while it is repaired, or if it is too busy to be read otherwise.
//
// It does not need [Broker.Run].
func (qs Queues) Check(ctx context.Context, queue string, repair bool) (problems []string, err error) {
	if err := CheckQueue(queue); err != nil {
		return nil, err
	}
	qs.repairs.mu.Lock()
	defer qs.repairs.mu.Unlock()
	return qs.checker(queue).Run(ctx, check.Options{Repair: repair, Payloads: true})
}

func (c *core) checker(queue string) *check.Checker {
	paused := c.queues().DefaultSettings()
	paused.Paused = true
	return &check.Checker{
		Reader: c.reader, RunScript: c.runAlone,
		Queue: queue, Keys: record.Keys(c.cfg.Prefix, queue, "", record.UpgradedKeyCount), Now: c.cfg.Now,
		GraceMs: c.cfg.RenewedLease.Milliseconds() / 2, FallbackSettings: encodeJSON(paused),
		RulesOf: func(stored string) (record.Rules, error) {
			settings, err := decodeSettings(stored)
			return settings.rules(), err
		},
	}
}

// repairs lets a gateway make one check or repair at a time, since each holds a whole queue's records in memory.
type repairs struct {
	mu        sync.Mutex
	notBefore map[string]time.Time // for queues in which a repair could mend nothing
}

var errNotRepaired = errors.New("a repair found nothing that it could mend")

// repairDamage mends a queue in which a call or a read has met damage.
func (c *core) repairDamage(ctx context.Context, queue, damage string) error {
	c.repairs.mu.Lock()
	defer c.repairs.mu.Unlock()
	began := time.Now()
	if began.Before(c.repairs.notBefore[queue]) {
		return errNotRepaired
	}

	problems, err := c.checker(queue).Run(ctx, check.Options{Repair: true})
	if errors.Is(err, check.ErrLocked) {
		return nil // another gateway is at it
	}
	if err == nil && len(problems) > 0 {
		c.cfg.Logger.Error("a damaged queue has been repaired", "queue", queue, "damage", damage, "problems", problems)
		return nil
	}
	if err == nil {
		err = errNotRepaired
	}
	c.cfg.Logger.Error("a queue could not be repaired", "queue", queue, "damage", damage, "error", err)
	// A repair holds up its queue, so fruitless ones get a small share of the time.
	c.repairs.notBefore[queue] = time.Now().Add(max(time.Second, 10*time.Since(began)))
	return fmt.Errorf("repair queue %q: %w", queue, err)
}
