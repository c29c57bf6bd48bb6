package source

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"sync"
	"time"

	"sluice/queue"
	"sluice/webhooks/provider"
)

// maxBatchBytes keeps one call to the store about as short as that of a batch publish.
const maxBatchBytes = 8 << 20

// A PartialError means that a queue refused a part of a request, of which other parts are stored or may be.
type PartialError struct{ Cause error }

func (e *PartialError) Error() string { return e.Cause.Error() }
func (e *PartialError) Unwrap() error { return e.Cause }

func (s *Service) store(ctx context.Context, rc *receiver, r *provider.Request, members []member) (Result, error) {
	if rc.Reply.IsResult() {
		return s.storeAwaited(ctx, rc, r, members)
	}
	lacksID := slices.ContainsFunc(members, func(m member) bool { return m.id == "" && len(m.copies) > 0 })
	if !lacksID || countCopies(members) == 1 {
		return s.publish(ctx, rc.batchesOf(members, ""))
	}
	// With no id from the provider, only the content shows that a request is a retry.
	fingerprint := fingerprintOf(rc.Name, r)
	earlierID, err := s.unfinished.take(ctx, fingerprint)
	if err != nil {
		return Result{}, err
	}
	requestID := cmp.Or(earlierID, queue.NewID())
	result, err := s.publish(ctx, rc.batchesOf(members, requestID))
	// An id that was taken means that an earlier try has stored copies.
	_, partial := errors.AsType[*PartialError](err)
	if err != nil && (partial || earlierID != "") {
		err = errors.Join(err, s.unfinished.keep(ctx, fingerprint, requestID))
	}
	return result, err
}

// A batch is all that one queue gets of a request, in order.
type batch struct {
	queue  string
	drafts []queue.Draft

	results []queue.Outcome // of the drafts that were tried
}

// batchesOf derives from requestID the id of a member that has none, unless that is empty too.
func (rc *receiver) batchesOf(members []member, requestID string) (batches []batch) {
	for i, m := range members {
		draft := queue.Draft{ID: rc.messageID(m), Key: m.key, Payload: m.payload, Skip: true}
		draft.Group, draft.Priority = m.group, m.priority
		switch {
		case m.id != "":
			draft.DedupeMs = rc.dedupeMs()
		case requestID != "" && len(members) == 1:
			draft.ID, draft.DedupeMs = requestID, retryWindow.Milliseconds()
		case requestID != "":
			draft.ID, draft.DedupeMs = requestID+"-"+strconv.Itoa(i+1), retryWindow.Milliseconds()
		}
		for _, to := range m.copies {
			at := slices.IndexFunc(batches, func(b batch) bool { return b.queue == to.queue })
			if at < 0 {
				at, batches = len(batches), append(batches, batch{queue: to.queue})
			}
			draft.Origin = rc.deadFrom(to.failure)
			batches[at].drafts = append(batches[at].drafts, draft)
		}
	}
	return batches
}

func (rc *receiver) deadFrom(failure error) *queue.Origin {
	if failure == nil {
		return nil
	}
	reason := fmt.Sprintf("Source '%s': %v.", rc.Name, failure)
	return &queue.Origin{
		Dead: true, Reason: reason,
		Attempts: []queue.Attempt{{At: time.Now().UnixMilli(), Verdict: "dead", Response: reason}},
	}
}

// publish stores the batches at once, so that they share a round trip.
func (s *Service) publish(ctx context.Context, batches []batch) (Result, error) {
	var others sync.WaitGroup
	for i := 1; i < len(batches); i++ {
		others.Go(func() { s.publishBatch(ctx, &batches[i]) })
	}
	s.publishBatch(ctx, &batches[0])
	others.Wait()
	return resultOf(batches)
}

// publishBatch stops at a refusal that may pass, or a retry would store members behind later ones of their key.
func (s *Service) publishBatch(ctx context.Context, b *batch) {
	mayPass := func(result queue.Outcome) bool { return result.Err != nil && !errors.Is(result.Err, queue.ErrTooLarge) }
	for len(b.results) < len(b.drafts) {
		results, err := s.broker.Messages.PublishAll(ctx, b.queue, firstThatFit(b.drafts[len(b.results):]))
		if err != nil {
			results = []queue.Outcome{{Err: err}}
		}
		b.results = append(b.results, results...)
		if slices.ContainsFunc(results, mayPass) {
			return
		}
	}
}

// firstThatFit gives as many drafts as one call to the store takes, and at least one.
func firstThatFit(drafts []queue.Draft) []queue.Draft {
	bytes := 0
	for i := range drafts {
		bytes += len(drafts[i].Payload.Bytes)
		if i == queue.MaxBatch || (i > 0 && bytes > maxBatchBytes) {
			return drafts[:i]
		}
	}
	return drafts
}

func resultOf(batches []batch) (result Result, err error) {
	result.Outcome = Duplicate
	copies, mayBeStored := 0, false
	for _, b := range batches {
		copies += len(b.drafts)
		for i, stored := range b.results {
			err = cmp.Or(err, stored.Err)
			mayBeStored = mayBeStored || stored.Err == nil || errors.Is(stored.Err, queue.ErrUnavailable)
			dead := b.drafts[i].Origin
			switch {
			case stored.Err != nil || stored.Skipped || result.Outcome == Failed:
			case dead != nil:
				result.Outcome, result.reason = Failed, dead.Reason
			default:
				result.Outcome = Accepted
			}
		}
	}
	if err != nil && mayBeStored && copies > 1 {
		err = &PartialError{Cause: err}
	}
	return result, err
}
