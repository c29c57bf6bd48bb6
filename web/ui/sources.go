package ui

import (
	"fmt"
	"slices"

	"github.com/gofiber/fiber/v2"

	"sluice/web/intake"
	"sluice/webhooks/provider"
	"sluice/webhooks/source"
)

type sourceRow struct {
	Name, URL string
	Inbound   string // the URL to give the provider
	source.Settings
	source.Activity
}

func sourceURL(name string) string { return link("source", "name", name) }

func (r *request) sourceRowOf(src source.Source) (sourceRow, error) {
	activity, err := r.ui.Sources().Activity(r.ctx, src)
	return sourceRow{src.Name, sourceURL(src.Name), src.URL(r.ui.PublicURL), src.Public(), activity}, err
}

func (u *UI) showSources(r *request) error {
	all, err := u.Sources().List(r.ctx)
	if err != nil {
		return err
	}
	filter := r.query.Get("q")
	shown, pages := pageOf(r, slices.DeleteFunc(all, func(s source.Source) bool {
		return !containsFold(s.Name, filter)
	}))
	rows := make([]sourceRow, len(shown))
	for i, src := range shown {
		if rows[i], err = r.sourceRowOf(src); err != nil {
			return err
		}
	}
	return r.show("sources", "Sources", fiber.Map{"Rows": rows, "Pager": pages, "Filter": filter})
}

func (r *request) sourceForm(s *source.Settings) *form {
	// One row more than there are routes, for adding one.
	routes := append(slices.Clone(s.Routes), source.Route{})
	var routeFields []*field
	for i := range routes {
		name := fmt.Sprint("routes.", i)
		routeFields = append(routeFields,
			text(name+".queue", "Copy to queue", &routes[i].Queue),
			text(name+".when", "When", &routes[i].When).example("Always"))
	}
	spare := routeFields[len(routeFields)-2:]
	spare[0].Options = r.queueNames()
	spare[0].hint("Save to get room for another route. Clear a route to remove it.")
	spare[1].hint(`An expression, such as body.type == "order.paid".`)

	old := copyOf(s.Verify)
	v := old
	const signed, custom = "verify.scheme=standard,github,stripe,shopify,slack,meta,hmac", "verify.scheme=hmac"
	return &form{
		Submit: "Save source",
		finish: func() {
			s.Routes = nil
			for i, route := range routes {
				// A refusal counts the routes that are kept, so the fields are numbered likewise.
				number := len(s.Routes)
				if route == (source.Route{}) {
					number = len(routes) + i
				} else {
					s.Routes = append(s.Routes, route)
				}
				routeFields[2*i].Alias = fmt.Sprintf("routes.%d.queue", number)
				routeFields[2*i+1].Alias = fmt.Sprintf("routes.%d.when", number)
			}
			if v.Scheme != "hmac" {
				v.HMAC = provider.HMAC{}
			}
			if v.Scheme != "meta" {
				v.Token = ""
			}
			if v.Scheme != old.Scheme && r.form.Get("verify.secret") == "" {
				v.Secret = "" // it was another provider's
			}
			s.Verify = &v
			if v.Scheme == "" {
				s.Verify = nil
			}
		},
		Sections: []section{
			{Fields: routeFields},
			{Title: "Signature", Open: true, Fields: []*field{
				choice("verify.scheme", "Signed by", &v.Scheme,
					option{"", "Nobody: the URL is the only secret"},
					option{"github", "GitHub"},
					option{"stripe", "Stripe"},
					option{"shopify", "Shopify"},
					option{"slack", "Slack"},
					option{"meta", "Meta"},
					option{"standard", "Standard Webhooks"},
					option{"hmac", "Another HMAC of the body"}),
				secret("verify.secret", "Signing secret", &v.Secret).when(signed),
				secret("verify.token", "Verify token", &v.Token).hint("Choose one, and give the same to Meta.").
					when("verify.scheme=meta"),
				text("verify.header", "Header", &v.Header).example("X-Signature").when(custom),
				text("verify.prefix", "Prefix of its value", &v.Prefix).example("None").when(custom),
				choice("verify.algorithm", "Algorithm", &v.Algorithm, plainOptions("sha256", "sha512", "sha1")...).
					when(custom),
				choice("verify.encoding", "Encoding", &v.Encoding, plainOptions("hex", "base64", "base64url")...).
					when(custom),
			}},
			{
				Title: "Duplicates and order", Open: s.ID != "" || s.Key != "",
				Hint: "These are expressions over body, headers and query.",
				Fields: []*field{
					text("id", "Id", &s.ID).example("body.id").
						hint("A request that repeats an id within a day is not stored again."),
					text("key", "Key", &s.Key).example("body.customer").
						hint("Messages of one key run one at a time, in order."),
				},
			},
		},
	}
}

func (r *request) saveSource(name string, settings source.Settings) error {
	_, _, err := r.ui.Sources().Save(r.ctx, name, settings, intake.Origin(r.Ctx))
	return err
}

func (u *UI) newSource(r *request) error {
	var name string
	var settings source.Settings
	f := r.sourceForm(&settings)
	f.Submit, f.Cancel = "Add source", "sources"
	f.prepend(text("name", "Name", &name).example("stripe").hint("It becomes part of the URL.").wide())
	if r.submit(f, func() error {
		_, err := u.Sources().Get(r.ctx, name)
		if err := mustBeNew("source", err); err != nil {
			return err
		}
		return r.saveSource(name, settings)
	}) {
		return r.done(sourceURL(name), "Added the source. Give its URL to the provider.")
	}
	return r.show("form", "New source", f)
}

func (u *UI) editSource(r *request) error {
	src, err := u.Sources().Get(r.ctx, r.name)
	if err != nil {
		return err
	}
	row, err := r.sourceRowOf(src)
	if err != nil {
		return err
	}
	f := r.sourceForm(&src.Settings)
	if r.submit(f, func() error { return r.saveSource(r.name, src.Settings) }) {
		return r.done(row.URL, "Saved the source.")
	}
	return r.show("source", r.name, fiber.Map{"Row": row, "Form": f})
}

func (u *UI) deleteSource(r *request) error {
	if _, err := u.Sources().Get(r.ctx, r.name); err != nil {
		return err
	}
	if !r.confirmed() {
		return r.confirm("Delete the source "+r.name+"?",
			"Its URL stops working for good. Its queues and their messages stay.", "Delete source")
	}
	if err := u.Sources().Delete(r.ctx, r.name); err != nil {
		return err
	}
	return r.done("sources", "Deleted %s.", r.name)
}
