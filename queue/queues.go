package queue

import (
	"context"
	"errors"

	"sluice/queue/catalog"
	"sluice/queue/internal/commit"
)

// The list of queues is apart from the queues, and nothing is atomic across the two.
// So a name is listed both before and after its queue is created, and is checked again
// after it is unlisted: whatever the race, a queue that exists is on the list.
func (c *core) queueNames() *catalog.Collection { return c.catalog.Collection("queue-names") }

// Names lists the names of the queues, sorted. It may name one that is being created or deleted.
func (qs Queues) Names(ctx context.Context) ([]string, error) {
	return qs.queueNames().Names(ctx)
}

func (qs Queues) list(ctx context.Context, queue string) error {
	_, err := qs.queueNames().Set(ctx, queue, "1")
	return err
}

// Declare creates a queue unless it exists. It never changes settings.
func (qs Queues) Declare(ctx context.Context, queue string) (created bool, err error) {
	return qs.declare(ctx, queue, qs.DefaultSettings())
}

// Create is [Queues.Declare] with the settings that a new queue gets.
func (qs Queues) Create(ctx context.Context, queue string, settings Settings) (created bool, err error) {
	if err := settings.check(queue, qs.cfg.MaxMessageBytes); err != nil {
		return false, err
	}
	return qs.declare(ctx, queue, settings)
}

func (qs Queues) declare(ctx context.Context, queue string, settings Settings) (bool, error) {
	if err := CheckQueue(queue); err != nil {
		return false, err
	}
	if err := qs.checkLimitsExist(ctx, settings.Limits, nil); err != nil {
		return false, err
	}
	if err := qs.list(ctx, queue); err != nil {
		return false, err
	}
	result, err := qs.doOne(ctx, commit.NewRequest(queue).Add("declare", settings.fields()), queue)
	if result.Outcome != "created" {
		return false, err
	}
	return true, qs.list(ctx, queue)
}

// Drop deletes a queue with its messages, leases, targets, schedules and results. Its open jobs are reported first.
func (qs Queues) Drop(ctx context.Context, queue string) error {
	if err := CheckQueue(queue); err != nil {
		return err
	}
	qs.reportBeforeDrop(ctx, queue)
	request := commit.NewRequest(queue).Add("drop", none{})
	request.EndsCall = true
	_, dropErr := qs.doOne(ctx, request, queue)
	if dropErr != nil && !errors.Is(dropErr, ErrNoQueue) {
		return dropErr
	}
	if _, err := qs.queueNames().Delete(ctx, queue); err != nil {
		return err
	}
	if _, err := qs.Stats(ctx, queue); !errors.Is(err, ErrNoQueue) {
		return errors.Join(dropErr, qs.list(ctx, queue))
	}
	return dropErr
}

// CheckExists fails with [ErrNoQueue] if there is no such queue. Unlike [Queues.Stats], it costs
// the same however many consumers the queue has.
func (qs Queues) CheckExists(ctx context.Context, queue string) error {
	_, err := qs.do(ctx, commit.NewRequest(queue).Add("touch", none{}))
	return err
}
