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
func (b *Broker) queueNames() *catalog.Collection { return b.Catalog.Collection("queue-names") }

// Queues lists the names of the queues, sorted. It may name one that is being created or deleted.
func (b *Broker) Queues(ctx context.Context) ([]string, error) {
	return b.queueNames().Names(ctx)
}

func (b *Broker) list(ctx context.Context, queue string) error {
	_, err := b.queueNames().Set(ctx, queue, "1")
	return err
}

// Declare creates a queue unless it exists. It never changes settings.
func (b *Broker) Declare(ctx context.Context, queue string) (created bool, err error) {
	return b.declare(ctx, queue, b.DefaultSettings())
}

// Create is [Broker.Declare] with the settings that a new queue gets.
func (b *Broker) Create(ctx context.Context, queue string, settings Settings) (created bool, err error) {
	if err := settings.check(queue, b.MaxMessageBytes); err != nil {
		return false, err
	}
	return b.declare(ctx, queue, settings)
}

func (b *Broker) declare(ctx context.Context, queue string, settings Settings) (bool, error) {
	if err := CheckQueue(queue); err != nil {
		return false, err
	}
	if err := b.list(ctx, queue); err != nil {
		return false, err
	}
	result, err := b.doOne(ctx, commit.NewRequest(queue).Add("declare", settings.fields()), queue)
	if result.Outcome != "created" {
		return false, err
	}
	return true, b.list(ctx, queue)
}

// Drop deletes a queue with its messages, leases, targets and schedules.
func (b *Broker) Drop(ctx context.Context, queue string) error {
	if err := CheckQueue(queue); err != nil {
		return err
	}
	request := commit.NewRequest(queue).Add("drop", none{})
	request.EndsCall = true
	_, dropErr := b.doOne(ctx, request, queue)
	if dropErr != nil && !errors.Is(dropErr, ErrNoQueue) {
		return dropErr
	}
	if _, err := b.queueNames().Delete(ctx, queue); err != nil {
		return err
	}
	if _, err := b.Stats(ctx, queue); !errors.Is(err, ErrNoQueue) {
		return errors.Join(dropErr, b.list(ctx, queue))
	}
	return dropErr
}

// CheckExists fails with [ErrNoQueue] if there is no such queue. Unlike [Broker.Stats], it costs
// the same however many consumers the queue has.
func (b *Broker) CheckExists(ctx context.Context, queue string) error {
	_, err := b.do(ctx, commit.NewRequest(queue).Add("touch", none{}))
	return err
}
