package dispatch

import (
	"cmp"
	"context"

	"sluice/queue"
	"sluice/webhooks"
)

// Restore stores a target from its [queue.Target.Spec] in another store, with its secrets
// and its owner. Its address is judged when it is dialled, as it may not resolve here yet.
func (d *Dispatcher) Restore(
	ctx context.Context, queueName, name string, stored []byte, moved func(origin string) string,
) error {
	s, err := specOf(queue.Target{Name: name, Spec: string(stored)})
	if err != nil {
		return queue.Invalid("target.spec", "Expected a target as it was exported.")
	}
	s.Secret, s.Origin = cmp.Or(s.Secret, webhooks.NewSecret()), moved(s.Origin)
	if err := s.check(); err != nil {
		return err
	}
	return d.Broker.Targets.Edit(ctx, queueName, name, s.storeIn)
}
