package source

import (
	"cmp"
	"context"
	"errors"
	"sync"

	"sluice/queue"
	"sluice/webhooks/provider"
)

// A PartialError means that a queue refused a request of which others have a copy, or may have.
type PartialError struct{ Cause error }

func (e *PartialError) Error() string { return e.Cause.Error() }
func (e *PartialError) Unwrap() error { return e.Cause }

func (s *Service) store(
	ctx context.Context, rc *receiver, r *provider.Request, draft queue.Draft, all []destination,
) (Outcome, error) {
	if draft.ID != "" || len(all) == 1 {
		return s.publish(ctx, rc, draft, all)
	}
	// With no id from the provider, only the content shows that a request is a retry.
	fingerprint := fingerprintOf(rc.Name, r)
	id, err := s.unfinished.take(ctx, fingerprint)
	if err != nil {
		return Refused, err
	}
	draft.ID, draft.DedupeMs = cmp.Or(id, queue.NewID()), dedupeWindow.Milliseconds()
	outcome, err := s.publish(ctx, rc, draft, all)
	// An id that was taken means that an earlier try has stored copies.
	_, partial := errors.AsType[*PartialError](err)
	if err != nil && (partial || id != "") {
		err = errors.Join(err, s.unfinished.keep(ctx, fingerprint, draft.ID))
	}
	return outcome, err
}

// publish stores the copies at once, so that they share a round trip. The outcome is
// Accepted if any was new, even with an error.
func (s *Service) publish(
	ctx context.Context, rc *receiver, draft queue.Draft, all []destination,
) (outcome Outcome, err error) {
	results := make([]queue.Result, len(all))
	publishOne := func(i int) {
		draft := draft
		draft.Origin = cmp.Or(rc.deadFrom(all[i].failure), draft.Origin)
		results[i].Receipt, results[i].Err = s.broker.Messages.Publish(ctx, all[i].queue, draft)
	}
	var others sync.WaitGroup
	for i := 1; i < len(all); i++ {
		others.Go(func() { publishOne(i) })
	}
	publishOne(0)
	others.Wait()

	outcome = Duplicate
	mayBeStored := false
	for _, result := range results {
		err = cmp.Or(err, result.Err)
		mayBeStored = mayBeStored || result.Err == nil || errors.Is(result.Err, queue.ErrUnavailable)
		if result.Err == nil && !result.Skipped {
			outcome = Accepted
		}
	}
	if err != nil && mayBeStored && len(all) > 1 {
		err = &PartialError{Cause: err}
	}
	return outcome, err
}
