package api

import (
	"bytes"
	"cmp"
	"errors"
	"net/url"
	"strconv"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/gofiber/fiber/v2"

	"sluice/dispatch"
	"sluice/queue"
	"sluice/web/intake"
	"sluice/webhooks"
)

func (a *API) leaseRoutes() []Route {
	var routes []Route
	for _, verb := range []queue.Verb{queue.Ack, queue.Fail, queue.Requeue, queue.Bury, queue.Extend} {
		settle := func(r *Request) error { return a.settleLease(r, verb) }
		routes = append(routes, Route{fiber.MethodPost, "/leases/:token/" + string(verb), public, settle})
	}
	return append(routes, Route{fiber.MethodPost, "/leases/:token/follow", public, a.followLease})
}

func (a *API) followLease(r *Request) error {
	if err := a.RefuseIfDraining(); err != nil {
		return err
	}
	var parked dispatch.ParkedRun
	if err := r.decode(&parked, maxSettingsBytes); err != nil {
		return err
	}
	token := strings.Clone(r.Params("token")) // a search may outlast the request, whose bytes are reused
	followed, err := a.Dispatcher.FollowParked(r.ctx(), token, parked)
	if err != nil {
		return err
	}
	return r.reply(fiber.StatusOK, fiber.Map{"followed": followed})
}

// optionsOf has the fields that change what a verb does.
var optionsOf = map[queue.Verb][]string{
	queue.Requeue: {"delayMs", "newData"},
	queue.Extend:  {"leaseMs"},
}

func (a *API) settleLease(r *Request, verb queue.Verb) error {
	lease, err := a.Leases.Parse(r.Params("token"))
	if err != nil {
		return err
	}
	how := queue.Settlement{Verb: verb}
	if verb == queue.Ack {
		how.Answer = r.answerInBody(lease.Queue, lease.MessageID)
	} else {
		if err := r.refuseInQuery(optionsOf[verb]...); err != nil {
			return err
		}
		body, err := r.settleBody()
		if err != nil {
			return err
		}
		if how, err = SettlementOf(verb, body); err != nil {
			return err
		}
	}

	receipt, err := a.Broker.Leases.Settle(r.ctx(), lease, how)
	if err != nil && !errors.Is(err, queue.ErrNoMessage) && !errors.Is(err, queue.ErrNotLeased) {
		return err
	}
	return r.reply(fiber.StatusOK, struct {
		Settled   bool  `json:"settled"`
		VisibleAt int64 `json:"visibleAt,omitzero"`
	}{err == nil, receipt.VisibleAt})
}

// A verbBody is what Sluice can use of a body, which may be anything that a no-code tool
// forwards: JSON with numbers as strings, a form, or neither.
type verbBody struct {
	Error   intake.Raw `json:"error"`
	NewData intake.Raw `json:"newData"`
	DelayMs intake.Raw `json:"delayMs"`
	LeaseMs intake.Raw `json:"leaseMs"`
}

func readVerbBody(text []byte) (verbBody, error) {
	var body verbBody
	err := intake.DecodeKnown(text, &body)
	if err == nil {
		return body, nil
	}
	// Carrying on would requeue the old data as if it were the new.
	if bytes.Contains(text, []byte(`"newData"`)) {
		return body, err
	}
	form, _ := url.ParseQuery(string(text)) // what does not parse is ignored
	field := func(name string) intake.Raw {
		if !form.Has(name) {
			return ""
		}
		return intake.Raw(webhooks.AppendString(nil, form.Get(name)))
	}
	return verbBody{
		Error: field("error"), NewData: field("newData"), DelayMs: field("delayMs"), LeaseMs: field("leaseMs"),
	}, nil
}

// SettlementOf reads the body that comes with a verb.
func SettlementOf(verb queue.Verb, text []byte) (queue.Settlement, error) {
	body, err := readVerbBody(text)
	how := queue.Settlement{Verb: verb, Response: textOf(body.Error)}
	var numberErr error
	switch verb {
	case queue.Requeue:
		how.NewData = string(body.NewData)
		how.Ms, numberErr = millisecondsOf("delayMs", body.DelayMs, 0)
		return how, cmp.Or(err, numberErr)
	case queue.Extend:
		how.Ms, numberErr = millisecondsOf("leaseMs", body.LeaseMs, queue.UsualLength)
	default:
	}
	return how, numberErr
}

// textOf gives a JSON string's text, and any other value as it was written.
func textOf(value intake.Raw) string {
	var text string
	if json.Unmarshal([]byte(value), &text) != nil {
		return string(value)
	}
	return text
}

func millisecondsOf(field string, value intake.Raw, absent int64) (int64, error) {
	text := strings.TrimSpace(textOf(value))
	if text == "" {
		return absent, nil
	}
	ms, err := strconv.ParseFloat(text, 64)
	if err != nil || !(ms >= 0 && ms <= queue.MaxWaitMs) {
		return 0, queue.Invalid(field, "Invalid input: expected milliseconds, from 0 to %d", queue.MaxWaitMs)
	}
	return int64(ms), nil
}
