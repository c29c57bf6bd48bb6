package ui

import (
	"cmp"
	"fmt"
	"net/url"
	"slices"
	"strings"

	"github.com/gofiber/fiber/v2"

	"sluice/queue"
	"sluice/web/words"
)

type limitRow struct {
	queue.Limit
	URL   string
	Badge badge
}

func limitURL(name string) string { return link("limit", "name", name) }

func limitRowOf(l queue.Limit) limitRow {
	row := limitRow{Limit: l, URL: limitURL(l.Name), Badge: badge{"Idle", quiet}}
	switch {
	case l.IsMissing:
		row.Badge = badge{"Missing", bad}
	case l.IsFull():
		row.Badge = badge{"Full", busy}
	case l.RateFreeAt != 0:
		row.Badge = badge{"Rate used up", busy}
	case l.InUse > 0:
		row.Badge = badge{"In use", good}
	}
	return row
}

func limitRowsOf(limits []queue.Limit) []limitRow {
	rows := make([]limitRow, len(limits))
	for i, l := range limits {
		rows[i] = limitRowOf(l)
	}
	return rows
}

// Allows is a sentence or two on the limit's settings.
func (l limitRow) Allows() string {
	if l.IsMissing {
		return "Its settings are not stored, so it allows nothing."
	}
	total, perGroup := allowanceInWords(l.Allowance), allowanceInWords(l.PerGroup)
	sentence := "In all, " + cmp.Or(total, "no bound") + "."
	if perGroup != "" {
		sentence += " For each group, " + perGroup + "."
	}
	return sentence
}

func allowanceInWords(a queue.Allowance) string {
	var bounds []string
	if a.Concurrency > 0 {
		bounds = append(bounds, words.Count(a.Concurrency)+" at once")
	}
	if a.Rate != nil {
		bounds = append(bounds, fmt.Sprint(words.Count(a.Rate.Limit), " every ", exactSpan(a.Rate.PerMs)))
	}
	return strings.Join(bounds, " and ")
}

// Busiest gives the few queues that a row has room for.
func (l limitRow) Busiest() []queue.LimitUser {
	const count = 4
	return l.QueuesByUse()[:min(len(l.Queues), count)]
}

func (u *UI) showLimits(r *request) error {
	all, err := u.Broker.Limits.List(r.ctx)
	if err != nil {
		return err
	}
	filter := r.query.Get("q")
	shown, pages := pageOf(r, slices.DeleteFunc(all, func(l queue.Limit) bool { return !containsFold(l.Name, filter) }))
	return r.show("limits", "Limits", fiber.Map{"Rows": limitRowsOf(shown), "Pager": pages, "Filter": filter})
}

func limitForm(s *queue.LimitSettings) *form {
	rate, groupRate := copyOf(s.Rate), copyOf(s.PerGroup.Rate)
	return &form{
		Submit: "Save limit",
		finish: func() { s.Rate, s.PerGroup.Rate = rateOf(rate), rateOf(groupRate) },
		Sections: []section{
			{Fields: append([]*field{
				number("concurrency", "Concurrency", &s.Concurrency).example("No cap").wide().
					hint("A cap over all its queues together."),
			}, rateFields(&rate)...)},
			{
				Title: "For each group", Open: true,
				Hint: "A message's group says whose it is, such as a tenant's. " +
					"Messages without one are under the totals alone.",
				Fields: []*field{
					number("perGroup.concurrency", "A group's concurrency", &s.PerGroup.Concurrency).
						example("No cap").wide(),
					number("perGroup.rate.limit", "A group's rate limit", &groupRate.Limit).example("No limit"),
					duration("perGroup.rate.perMs", "A group's rate window", &groupRate.PerMs),
				},
			},
		},
	}
}

func (u *UI) newLimit(r *request) error {
	var name string
	var settings queue.LimitSettings
	f := limitForm(&settings)
	f.Submit, f.Cancel = "Add limit", "limits"
	f.prepend(text("name", "Name", &name).example("openai").wide())
	if r.submit(f, func() error {
		_, err := u.Broker.Limits.Get(r.ctx, name)
		if err = mustBeNew("limit", err); err == nil {
			_, err = u.Broker.Limits.Save(r.ctx, name, settings)
		}
		return err
	}) {
		return r.done(limitURL(name), "Added the limit. Now tick it in the settings of each queue that shares it.")
	}
	return r.show("form", "New limit", f)
}

func (u *UI) editLimit(r *request) error {
	l, err := u.Broker.Limits.Get(r.ctx, r.name)
	if err != nil {
		return err
	}
	settings := l.LimitSettings
	f := limitForm(&settings)
	if r.submit(f, func() error {
		_, err := u.Broker.Limits.Save(r.ctx, r.name, settings)
		return err
	}) {
		return r.done(limitURL(r.name), "Saved the limit. It applies at once.")
	}
	queues, pages := pageOf(r, l.Queues)
	return r.show("limit", r.name, fiber.Map{"Row": limitRowOf(l), "Queues": queues, "Pager": pages, "Form": f})
}

func (u *UI) deleteLimit(r *request) error {
	l, err := u.Broker.Limits.Get(r.ctx, r.name)
	if err != nil {
		return err
	}
	if len(l.Queues) > 0 {
		return fiber.NewError(fiber.StatusConflict, fmt.Sprintf("The limit %s is named by %s, such as %s. "+
			"Untick it in the settings of each, and then delete it.",
			l.Name, words.Plural(len(l.Queues), "queue"), l.Queues[0].Queue))
	}
	if !r.confirmed() {
		return r.confirm("Delete the limit "+r.name+"?",
			"No queue names it, so no message is affected.", "Delete limit")
	}
	if err := u.Broker.Limits.Delete(r.ctx, r.name); err != nil {
		return err
	}
	return r.done("limits", "Deleted %s.", r.name)
}

// limitsField has a box for each limit that exists or is named. Their values are escaped, as a name may have a comma.
func limitsField(into *[]string, existing []queue.Limit) *field {
	names := slices.Clone(*into)
	for _, l := range existing {
		names = append(names, l.Name)
	}
	slices.Sort(names)

	f := &field{Name: "limits", Label: "Shared limits", Kind: "checks", Wide: true}
	f.Hint = fmt.Sprintf("Up to %d. A delivery needs a place in each.", queue.MaxLimitsOfQueue)
	if len(names) == 0 {
		f.Hint = "There are none yet. Add one under Limits, to share a cap or a rate with other queues."
	}
	var ticked []string
	for _, name := range slices.Compact(names) {
		f.Options = append(f.Options, option{url.QueryEscape(name), name})
		if slices.Contains(*into, name) {
			ticked = append(ticked, url.QueryEscape(name))
		}
	}
	f.Value = strings.Join(ticked, ",")
	f.set = func(f *field) error {
		*into = nil
		for escaped := range strings.FieldsFuncSeq(f.Value, func(c rune) bool { return c == ',' }) {
			name, err := url.QueryUnescape(escaped)
			if err != nil {
				return queue.Invalid("", "Tick some of the limits that are listed.")
			}
			*into = append(*into, name)
		}
		return nil
	}
	return f
}
