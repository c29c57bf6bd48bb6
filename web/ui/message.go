package ui

import (
	"bytes"
	"errors"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/gofiber/fiber/v2"

	"sluice/queue"
	"sluice/webhooks"
)

// maxShownBytes bounds the payload that a page shows or edits.
const maxShownBytes = 256 << 10

func isEditable(m *queue.Message) bool {
	return m.State != queue.Unacked && m.State != queue.Done && m.Payload.Form == queue.JSON && m.Size <= maxShownBytes
}

func (u *UI) showMessage(r *request) error {
	if err := r.loadQueue(queue.Recent); err != nil {
		return err
	}
	id := r.query.Get("id")
	m, err := u.ReadMessage(r.Ctx, u.Broker.Messages.Latest, r.queue, id)
	if errors.Is(err, queue.ErrNoMessage) {
		// Not an error: this is how the page of a message ends in a queue with no history. Its result may be kept.
		result, err := r.resultToShow(id)
		if err != nil {
			return err
		}
		return r.show("message", id, fiber.Map{"Result": result})
	} else if err != nil {
		return err
	}

	payload := documentOf(m.Payload)
	page := fiber.Map{
		"Message": &m, "Editable": isEditable(&m), "Cut": len(payload) > maxShownBytes, "Payload": indent(payload),
	}
	if m.State == queue.Ready {
		page["Flow"] = u.flowOf(r.stats)
	}
	if m.Then != "" {
		page["Then"] = r.linkToQueue(m.Then)
	}
	if m.KeepResult && (m.State == queue.Done || m.State == queue.Dead) {
		if page["Result"], err = r.resultToShow(id); err != nil {
			return err
		}
	}
	return r.show("message", id, page)
}

// documentOf gives what was published. A source's request or a merged payload comes with what
// an envelope says of it, such as its headers or its ids.
func documentOf(payload queue.Payload) []byte {
	if payload.Form == queue.JSON {
		return []byte(payload.Bytes)
	}
	members := webhooks.AppendContent(nil, payload)
	members[0] = '{' // for the comma before the first
	return append(members, '}')
}

// indent changes only white space, so numbers and escapes show as they were published.
func indent(payload []byte) string {
	if len(payload) > maxShownBytes {
		return string(bytes.ToValidUTF8(payload[:maxShownBytes], nil))
	}
	indented := jsontext.Value(payload).Clone()
	if isShallow(payload) && indented.Indent(jsontext.WithIndent("  ")) == nil {
		return string(indented)
	}
	return string(payload)
}

// isShallow reports whether JSON is safe to indent, which grows it with the square of its depth.
func isShallow(payload []byte) bool {
	const deepest = 20
	tokens := jsontext.NewDecoder(bytes.NewReader(payload), queue.Lenient)
	for tokens.StackDepth() <= deepest {
		if _, err := tokens.ReadToken(); err != nil {
			return true
		}
	}
	return false
}

func (u *UI) downloadPayload(r *request) error {
	m, err := u.ReadMessage(r.Ctx, u.Broker.Messages.Latest, r.queue, r.query.Get("id"))
	if err != nil {
		return err
	}
	r.Attachment("payload.json")
	return r.Send(documentOf(m.Payload))
}

func (u *UI) editMessage(r *request) error {
	if err := r.loadQueue(queue.Recent); err != nil {
		return err
	}
	m, err := u.ReadMessage(r.Ctx, u.Broker.Messages.Latest, r.queue, r.query.Get("id"))
	if err != nil {
		return err
	}
	if !r.isPost() && !isEditable(&m) {
		return fiber.NewError(fiber.StatusConflict,
			"Only a waiting or dead message with up to 256 KiB of published JSON can be edited here.")
	}

	// An upsert would otherwise start the queue's delay afresh, and drop the message's own expiry.
	draft := queue.Draft{ID: m.ID, Payload: m.Payload, RunAt: m.AvailableAt, Upsert: true}
	if !m.InheritsExpiry {
		draft.ExpireAfterMs = m.ExpireAfterMs
	}
	if m.ExpireAfterMs == nil && m.ExpiresAt > r.stats.Now {
		draft.ExpiresAt = m.ExpiresAt
	}
	webhookID := m.WebhookID() // changes whenever the payload does
	f := &form{Submit: "Save", Cancel: messageURL(r.queue, m.ID), Sections: []section{{Fields: []*field{
		data(&draft.Payload.Bytes).hint("Any JSON value. New data gets fresh attempts and a new webhook-id."),
		{Name: "edition", Kind: "hidden", Value: webhookID, set: func(f *field) error {
			f.Value = webhookID // so that saving again does overwrite
			return queue.Invalid("",
				"Someone has changed this message since you opened it. Save again to replace their data with yours.")
		}},
	}}}}
	if m.State == queue.Dead {
		f.Submit = "Save and replay"
	} else {
		f.Sections[0].Fields = append(f.Sections[0].Fields, instant("runAt", "Due at", &draft.RunAt, r.zone()))
	}

	if r.submit(f, func() (err error) {
		switch {
		case !isEditable(&m):
			return queue.Invalid("", "This message is now %s, so it was not changed.", stateWord(m.State).Word)
		case draft.Payload != m.Payload:
			draft.RunAt = max(1, draft.RunAt)
			_, err = u.Broker.Messages.Publish(r.ctx, r.queue, draft)
		case m.State == queue.Dead:
			_, err = u.Broker.Messages.Replay(r.ctx, r.queue, m.ID)
		case draft.RunAt != m.AvailableAt:
			_, err = u.Broker.Messages.Retime(r.ctx, r.queue, m.ID, queue.Retiming{RunAt: draft.RunAt})
		}
		return err
	}) {
		return r.done(f.Cancel, "Saved the message.")
	}
	return r.show("form", "Edit "+m.ID, f)
}
