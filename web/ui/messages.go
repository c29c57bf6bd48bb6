package ui

import (
	"cmp"
	"errors"
	"fmt"
	"net/url"
	"strings"
	"time"

	"sluice/queue"
	"sluice/web/words"
	"sluice/webhooks"
)

// bulkTime is how long one request goes on replaying or purging, well within a proxy's patience.
const bulkTime = 20 * time.Second

type messageList struct {
	Filter   queue.Filter
	Form     *form
	Narrowed bool // by more than the state
	Tabs     []stateTab
	Rows     []messageRow
	ByID     string // the URL of the message whose id is the text searched for

	Here, First, Next string
}

type stateTab struct {
	Label, URL string
	Count      int
	Current    bool
}

type messageRow struct {
	*queue.Message
	Preview string
	Setback *queue.Attempt // the last attempt, unless it succeeded
}

func messageURL(queueName, id string) string { return link("message", "queue", queueName, "id", id) }

func messageRowOf(m *queue.Message) messageRow {
	row := messageRow{Message: m, Preview: words.Clip(string(webhooks.AppendData(nil, m.Payload)), 140)}
	if attempts := m.Attempts(); len(attempts) > 0 && m.State != queue.Done {
		row.Setback = &attempts[len(attempts)-1]
	}
	return row
}

// filter reads the query. Its form is for showing it again.
func (r *request) filter() (queue.Filter, *form, error) {
	filter := queue.Filter{State: queue.State(strings.ToLower(r.query.Get("state")))}
	f := &form{Sections: []section{{Fields: []*field{
		text("q", "Find", &filter.Text).example("Text in the payload, or an id"), text("key", "Key", &filter.Key),
		text("group", "Group", &filter.Group), text("job", "Job", &filter.Job),
		instant("from", "From", &filter.From, r.zone()).hint(""), instant("to", "To", &filter.To, r.zone()).hint(""),
	}}}}
	err := f.read(r.query)
	if filter.To != 0 && filter.To%1000 == 0 {
		filter.To += 999 // to the end of the second that was named
	}
	return filter, f, err
}

func countIn(s *queue.Stats, state queue.State) int {
	return map[queue.State]int{
		queue.Ready:   s.Ready,
		queue.Delayed: s.Delayed,
		queue.Unacked: s.Unacked,
		queue.Dead:    s.Dead,
		queue.Done:    s.Done,
		"":            s.Ready + s.Delayed + s.Unacked + s.Dead + s.Done,
	}[state]
}

func isNarrowed(f queue.Filter) bool { return f != queue.Filter{State: f.State} }

func (u *UI) showMessages(r *request) error {
	if err := r.loadQueue(queue.Recent); err != nil {
		return err
	}
	filter, f, err := r.filter()
	list := messageList{Filter: filter, Form: f, Narrowed: isNarrowed(filter), Here: r.here("cursor", "")}
	for _, state := range []queue.State{"", queue.Ready, queue.Delayed, queue.Unacked, queue.Dead, queue.Done} {
		list.Tabs = append(list.Tabs, stateTab{
			Label: cmp.Or(stateWord(state).Word, "All"), URL: r.here("state", string(state), "cursor", ""),
			Count: countIn(r.stats, state), Current: state == filter.State,
		})
	}

	if _, err := u.ReservePage(r.Ctx); err != nil {
		return err
	}
	var page []queue.Message
	var cursor string
	if err == nil {
		page, cursor, err = u.Broker.Messages.List(r.ctx, r.queue, filter, rowsPerPage, r.query.Get("cursor"))
	}
	if err != nil {
		f.refuse(err, r.explain(err))
	}
	for i := range page {
		list.Rows = append(list.Rows, messageRowOf(&page[i]))
	}
	if cursor != "" {
		list.Next = r.here("cursor", cursor)
	}
	if r.query.Has("cursor") {
		list.First = list.Here
	} else if filter.Text != "" {
		if _, err := u.Broker.Messages.Latest(r.ctx, r.queue, filter.Text); err == nil {
			list.ByID = messageURL(r.queue, filter.Text)
		}
	}
	return r.show("messages", "Messages", list)
}

// chosen gives the ids that were ticked, or else the one in the URL. The boxes hold
// them escaped, because a form would change their line breaks.
func (r *request) chosen() (ids []string) {
	for _, escaped := range r.form["id"] {
		if id, err := url.QueryUnescape(escaped); err == nil {
			ids = append(ids, id)
		}
	}
	return append(ids, r.query["id"]...)
}

// changeChosen goes on past a message that has moved on since it was shown, and says so.
func (r *request) changeChosen(then, pastTense string, change func(id string) error) error {
	ids := r.chosen()
	if len(ids) == 0 {
		return r.done(r.back(), "Tick some messages first.")
	}
	changed, refusal := 0, error(nil)
	for _, id := range ids {
		err := change(id)
		if _, refused := errors.AsType[*queue.Error](err); refused {
			refusal = err
		} else if err != nil {
			return err
		} else {
			changed++
		}
	}
	switch {
	case changed == 0:
		return refusal
	case refusal != nil:
		return r.done(then, "%s %d of %s. %s", pastTense, changed, words.Plural(len(ids), "message"), refusal)
	}
	return r.done(then, "%s %s.", pastTense, words.Plural(changed, "message"))
}

func (u *UI) replayChosen(r *request) error {
	return r.changeChosen(r.back(), "Replayed", func(id string) error {
		_, err := u.Broker.Messages.Replay(r.ctx, r.queue, id)
		return err
	})
}

func (u *UI) runChosen(r *request) error {
	return r.changeChosen(r.back(), "Brought forward", func(id string) error {
		_, err := u.Broker.Messages.Retime(r.ctx, r.queue, id, queue.Retiming{})
		return err
	})
}

func (u *UI) deleteChosen(r *request) error {
	if ids := r.chosen(); len(ids) > 0 && !r.confirmed() {
		return r.confirm("Delete "+words.Plural(len(ids), "message")+"?",
			fmt.Sprintf("This deletes %s from %s. It cannot be undone.",
				words.Clip(strings.Join(ids, ", "), 300), r.queue), "Delete")
	}
	return r.changeChosen(r.here("id", ""), "Deleted", func(id string) error {
		return u.Broker.Messages.Delete(r.ctx, r.queue, id)
	})
}

func (u *UI) replayAll(r *request) error {
	filter, err := r.bulkFilter()
	if err != nil {
		return err
	}
	if filter.State == queue.Done && !r.confirmed() {
		return r.confirm("Run done messages again?",
			"The receiver has already handled "+describe(r.stats, filter)+", and will get each as a new delivery.",
			"Replay")
	}
	return r.changeAll("Replayed", filter, u.Broker.Messages.ReplayAll)
}

func (u *UI) purge(r *request) error {
	filter, err := r.bulkFilter()
	if err != nil {
		return err
	}
	if !r.confirmed() {
		return r.confirm("Purge these messages?",
			"This deletes "+describe(r.stats, filter)+". Running messages stay. It cannot be undone.", "Purge")
	}
	return r.changeAll("Purged", filter, u.Broker.Messages.Purge)
}

func (r *request) bulkFilter() (queue.Filter, error) {
	filter, _, err := r.filter()
	return filter, cmp.Or(err, r.loadQueue(queue.Recent))
}

func describe(s *queue.Stats, f queue.Filter) string {
	kind := cmp.Or(string(f.State), "waiting, dead or done") + " message"
	if isNarrowed(f) {
		return "every " + kind + " that matches the search, on all its pages"
	}
	n := countIn(s, f.State)
	if f.State == "" {
		n -= s.Unacked
	}
	return words.Plural(n, kind)
}

func (r *request) changeAll(pastTense string, filter queue.Filter, change queue.BulkChange) error {
	total, cursor := 0, ""
	for began := time.Now(); time.Since(began) < bulkTime; {
		n, next, err := change(r.ctx, r.queue, filter, cursor)
		if err != nil {
			return err
		}
		total += n
		cursor = next
		if cursor == "" {
			return r.done(r.back(), "%s %s.", pastTense, words.Plural(total, "message"))
		}
	}
	return r.done(r.back(), "%s %s so far. There are more; do it again to go on.",
		pastTense, words.Plural(total, "message"))
}
