package ui

import (
	"errors"
	"strings"
	"unicode/utf8"

	"github.com/gofiber/fiber/v2"

	"sluice/queue"
	"sluice/web/intake"
)

// A shownResult has a result's body as text, whatever its content type says.
type shownResult struct {
	*queue.Result
	Text          string
	IsCut, IsText bool
	WhyOmitted    string
	URL           string // of the download
}

var omissions = map[queue.Omission]string{
	queue.OmittedTooLarge:   "The body was not kept, since it was over 1 MiB.",
	queue.OmittedStoreFull:  "The body was not kept, since the store was full.",
	queue.OmittedUnreadable: "The body is damaged in the store, and cannot be read.",
}

// readResult gives nil for a message that has yet to end.
func (r *request) readResult(id string) (*queue.Result, error) {
	memory, err := intake.Reserve(r.Ctx, r.ui.Budget.Pages, queue.MaxResultBytes)
	if err != nil {
		return nil, err
	}
	result, err := r.ui.Broker.Results.Get(r.ctx, r.queue, id)
	memory.ShrinkTo(len(copyOf(result).Body))
	return result, err
}

// resultToShow gives nil if the message has no result.
func (r *request) resultToShow(id string) (*shownResult, error) {
	result, err := r.readResult(id)
	if errors.Is(err, queue.ErrNoResult) {
		return nil, nil
	}
	if result == nil {
		return nil, err
	}
	shown := &shownResult{
		Result: result, WhyOmitted: omissions[result.Omitted], URL: link("result", "queue", r.queue, "id", id),
		IsText: utf8.ValidString(result.Body) && !strings.Contains(result.Body, "\x00"),
	}
	if shown.IsText {
		shown.Text, shown.IsCut = indent([]byte(result.Body)), len(result.Body) > maxShownBytes
	}
	return shown, nil
}

// downloadResult never passes on the receiver's content type, under which a browser might run the body.
func (u *UI) downloadResult(r *request) error {
	result, err := r.readResult(r.query.Get("id"))
	if err != nil {
		return err
	}
	if result == nil {
		return fiber.NewError(fiber.StatusNotFound, "This message has yet to end, so it has no result.")
	}
	if result.Omitted != "" {
		return fiber.NewError(fiber.StatusNotFound, omissions[result.Omitted])
	}
	r.Attachment("result")
	r.Set(fiber.HeaderContentType, fiber.MIMEOctetStream)
	return r.SendString(result.Body)
}
