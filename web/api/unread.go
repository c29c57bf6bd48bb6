package api

import (
	"slices"
	"strings"

	"github.com/gofiber/fiber/v2"

	"sluice/queue"
	"sluice/web/intake"
)

// A call that changes something refuses what it would not read. Its caller would otherwise
// take the success to include a setting, a delay or a filter that had no effect.

// checksOwnQuery reports whether a route is spared [Request.refuseQuery]. A read does no
// harm, and the query of a public URL is often added by a provider or a no-code tool.
func (route Route) checksOwnQuery() bool {
	return route.Method == fiber.MethodGet || route.Access.Public ||
		route.Path == publishPath || route.Path == batchPath || route.Path == replayAllPath || route.Path == purgePath
}

// refuseQuery refuses every name in the query but those that the route reads.
func (r *Request) refuseQuery(known ...string) error {
	for name := range r.Context().QueryArgs().All() {
		if slices.Contains(known, string(name)) {
			continue
		}
		reads := "nothing"
		if len(known) > 0 {
			reads = "only " + strings.Join(known, ", ")
		}
		return invalidIn(invalidQuery, queue.Invalid("",
			"Unrecognized key: %.100q. This route reads %s from the query; any options go in the body.", name, reads))
	}
	return nil
}

// refuseInQuery refuses fields of the body that were sent in the query.
func (r *Request) refuseInQuery(fields ...string) error {
	for _, field := range fields {
		if r.Context().QueryArgs().Has(field) {
			return invalidIn(invalidQuery, queue.Invalid(field, "Send this in the body, not in the query."))
		}
	}
	return nil
}

// refuseBody takes only a blank body, null or {}. The advice says where a body belongs.
func (r *Request) refuseBody(advice string) error {
	body, err := r.body(maxSettingsBytes)
	if err != nil {
		return err
	}
	if intake.Decode(body, &struct{}{}) != nil {
		return queue.Invalid("", "%s", advice)
	}
	return nil
}
