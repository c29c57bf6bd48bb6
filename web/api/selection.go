package api

import (
	"cmp"
	"strconv"
	"strings"

	"github.com/gofiber/fiber/v2"

	"sluice/queue"
	"sluice/web/intake"
)

const defaultPageSize = 100

// selection is the filter that listing, replay and purge share.
type selection struct {
	State  queue.State    `json:"state"`
	Key    string         `json:"key"`
	Group  string         `json:"group"`
	Job    string         `json:"job"`
	Text   string         `json:"q"`
	From   intake.Instant `json:"from"`
	To     intake.Instant `json:"to"`
	Cursor string         `json:"cursor"`
}

func (s *selection) filter() queue.Filter {
	return queue.Filter{
		State: s.State, Key: s.Key, Group: s.Group, Job: s.Job, Text: s.Text, From: int64(s.From), To: int64(s.To),
	}
}

// readQuery adds the query's filters to the body's. It refuses unknown names, because a
// mistyped filter would select everything.
func (s *selection) readQuery(r *Request, limit *int) error {
	for rawName, rawValue := range r.Context().QueryArgs().All() {
		name, value := string(rawName), string(rawValue)
		var err error
		instant := func(into *intake.Instant) {
			if value != "" {
				ms, parseErr := intake.ParseInstant(name, value)
				err = cmp.Or(parseErr, setOnce(name, into, intake.Instant(ms)))
			}
		}
		switch {
		case name == "state":
			err = setOnce(name, &s.State, queue.State(strings.TrimSpace(value)))
		case name == "key":
			err = setOnce(name, &s.Key, value)
		case name == "group":
			err = setOnce(name, &s.Group, value)
		case name == "job":
			err = setOnce(name, &s.Job, value)
		case name == "q":
			err = setOnce(name, &s.Text, value)
		case name == "cursor":
			s.Cursor = cmp.Or(s.Cursor, value)
		case name == "from":
			instant(&s.From)
		case name == "to":
			instant(&s.To)
		case name == "limit" && limit != nil:
			if *limit, err = strconv.Atoi(cmp.Or(value, strconv.Itoa(*limit))); err != nil {
				err = queue.Invalid(name, "Invalid input: expected a whole number")
			}
		default:
			err = queue.Invalid("", "Unrecognized key: %.100q", name)
		}
		if err != nil {
			return invalidIn(invalidQuery, err)
		}
	}
	return nil
}

// setOnce keeps one mention of a filter from undoing another, and so widening a purge.
func setOnce[T comparable](name string, filter *T, value T) error {
	*filter = cmp.Or(*filter, value)
	if cmp.Or(value, *filter) != *filter {
		return queue.Invalid(name, "This filter is given twice, with different values; give it once.")
	}
	return nil
}

func (a *API) listMessages(r *Request) error {
	var s selection
	limit := defaultPageSize
	if err := s.readQuery(r, &limit); err != nil {
		return err
	}
	memory, err := a.ReservePage(r.Ctx)
	if err != nil {
		return err
	}
	page, cursor, err := a.Broker.Messages.List(r.ctx(), r.Queue, s.filter(), limit, s.Cursor)
	if err != nil {
		return invalidIn(invalidQuery, err)
	}
	const usualFields = 512 // the bytes of a message beside its data
	size := len(cursor) + 64
	for i := range page {
		size += usualFields + page[i].Size
	}
	body, err := appendList(append(make([]byte, 0, size), `{"messages":`...), page, appendMessage)
	if err != nil {
		return err
	}
	next, err := marshal(orNull(cursor))
	if err != nil {
		return err
	}
	body = append(append(append(body, `,"cursor":`...), next...), '}')
	memory.ShrinkTo(cap(body))
	return sendJSON(r.Ctx, fiber.StatusOK, body)
}

func (a *API) replayAll(r *Request) error { return r.inBulk("replayed", a.Broker.Messages.ReplayAll) }
func (a *API) purge(r *Request) error     { return r.inBulk("purged", a.Broker.Messages.Purge) }

// inBulk takes the filter from the query, the body or both.
func (r *Request) inBulk(countName string, change queue.BulkChange) error {
	var s selection
	if err := r.decode(&s, maxSettingsBytes); err != nil {
		return err
	}
	if err := s.readQuery(r, nil); err != nil {
		return err
	}
	count, cursor, err := change(r.ctx(), r.Queue, s.filter(), s.Cursor)
	if err != nil {
		return err
	}
	return r.reply(fiber.StatusOK, fiber.Map{"queue": r.Queue, countName: count, "cursor": orNull(cursor)})
}
