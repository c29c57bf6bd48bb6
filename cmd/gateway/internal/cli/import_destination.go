package cli

import (
	"context"
	"errors"
	"fmt"
	"net/http"

	"sluice/queue"
	"sluice/queue/importer"
	"sluice/web/backup"
	"sluice/web/client"
	"sluice/web/intake"
)

// A destination takes an import through a running gateway's API, because the embedded
// store cannot be opened by a second process.
type destination struct{ gateway *client.Client }

func (d destination) Create(ctx context.Context, name string, settings importer.Settings) (bool, error) {
	path := client.Path("queues", name)
	err := d.gateway.Do(ctx, http.MethodGet, path, nil, &struct{}{})
	if client.StatusOf(err) != http.StatusNotFound {
		return false, denied(err)
	}
	// One call, so that an interrupt cannot leave the queue without its settings.
	err = d.gateway.Do(ctx, http.MethodPatch, path, settings, &struct{}{})
	return err == nil, denied(err)
}

func (d destination) Store(ctx context.Context, name string, drafts []queue.Draft) (outcomes []error, _ error) {
	messages := make([]backup.Message, len(drafts))
	for i, draft := range drafts {
		messages[i] = backup.Message{
			ID: draft.ID, Data: intake.Raw(draft.Payload.Bytes), AvailableAt: draft.RunAt, DedupeMs: draft.DedupeMs,
			CreatedAt: draft.Origin.CreatedAt, FirstLeasedAt: draft.Origin.FirstLeasedAt,
			DeliveryCount: draft.Origin.Deliveries,
		}
	}
	for len(outcomes) < len(messages) {
		results, err := d.gateway.Restore(ctx, name, messages[len(outcomes):])
		for _, result := range results {
			switch {
			case result.Status >= http.StatusInternalServerError, result.Status == http.StatusTooManyRequests:
				return outcomes, result.Err()
			case result.Skipped:
				outcomes = append(outcomes, queue.ErrExists)
			default:
				outcomes = append(outcomes, result.Err())
			}
		}
		if isTooLarge(err) {
			outcomes = append(outcomes, err)
		} else if err != nil {
			return outcomes, denied(err)
		}
	}
	return outcomes, nil
}

// isTooLarge reports Sluice's own refusal of a whole request, which then held one message
// alone. A proxy's has no code, and may be of many small ones.
func isTooLarge(err error) bool {
	refusal, ok := errors.AsType[*client.Error](err)
	return ok && refusal.Status == http.StatusRequestEntityTooLarge && refusal.Code != ""
}

func (d destination) Holds(ctx context.Context, name string, draft queue.Draft) (bool, error) {
	var here struct {
		Data      intake.Raw `json:"data"`
		CreatedAt int64      `json:"createdAt"`
	}
	err := d.gateway.Do(ctx, http.MethodGet, client.Path("queues", name, "messages", draft.ID), nil, &here)
	if client.StatusOf(err) == http.StatusNotFound {
		return false, nil
	}
	return string(here.Data) == draft.Payload.Bytes && here.CreatedAt == draft.Origin.CreatedAt, denied(err)
}

func denied(err error) error {
	if status := client.StatusOf(err); status == http.StatusUnauthorized || status == http.StatusForbidden {
		return fmt.Errorf("%w, which needs its API token: %w", importer.ErrDenied, err)
	}
	return err
}
