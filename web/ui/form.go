package ui

import (
	"cmp"
	"errors"
	"iter"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"unicode"

	"sluice/queue"
	"sluice/web/api"
)

// A form is bound to the values that it edits. It only turns text into those values:
// whoever stores them judges them, and the form shows the refusal beside its field.
type form struct {
	Sections []section
	Submit   string
	Cancel   string
	Problem  string // a refusal that is no one field's
	Preview  bool   // the page shows what the form would do, as it is typed

	finish func() // runs once all fields are read, for values that take several
}

// A section is a group of fields. One with a title is folded until it is needed.
type section struct {
	Title, Hint string
	Open        bool
	Fields      []*field
}

func (f *form) fields() iter.Seq2[*section, *field] {
	return func(yield func(*section, *field) bool) {
		for i := range f.Sections {
			for _, field := range f.Sections[i].Fields {
				if !yield(&f.Sections[i], field) {
					return
				}
			}
		}
	}
}

// errUnread means that some fields could not be read, and have been marked.
var errUnread = queue.Invalid("", "A field could not be read.")

// read sets the bound values. A field that is absent or unchanged leaves its value alone,
// so an edit undoes neither someone else's nor a value that a browser cannot hold exactly.
func (f *form) read(values url.Values) error {
	var unread error
	for _, field := range f.fields() {
		if !field.take(values) || !field.applies(values) {
			continue
		}
		if err := field.set(field); err != nil {
			field.Problem, unread = problemOf(err, api.ErrorOf(err)), errUnread
		}
	}
	if f.finish != nil {
		f.finish()
	}
	return unread
}

// submit reads a form and saves it, if the request is a POST. Unless that works, the
// form is left ready to be shown, with what was typed and what is wrong with it.
func (r *request) submit(f *form, save func() error) (saved bool) {
	if !r.isPost() {
		return false
	}
	err := f.read(r.form)
	if err == nil {
		err = save()
	}
	if err != nil {
		f.refuse(err, r.explain(err))
	}
	return err == nil
}

func (f *form) refuse(err error, e *api.Error) {
	name := ""
	if invalid, ok := errors.AsType[*queue.InvalidError](err); ok {
		name = invalid.Field
	} else if errors.Is(err, queue.ErrTooLarge) {
		name = "data"
	} else if errors.Is(err, queue.ErrExists) {
		name = "id"
	}

	problem := problemOf(err, e)
	field := f.fieldFor(name)
	switch {
	case errors.Is(err, errUnread):
	case field == nil:
		f.Problem = strings.TrimPrefix(name+": "+problem, ": ")
	case field.Kind == "duration" && unicode.IsDigit(rune(problem[len(problem)-1])):
		field.Problem = problem + " ms"
	default:
		field.Problem = problem
	}
	for section, field := range f.fields() {
		isEdited := field.Was() != field.fingerprint()
		section.Open = section.Open || isEdited || field.Problem != ""
	}
}

// problems lists the fields that could not be read, for showing away from them.
func (f *form) problems() (all []string) {
	for _, field := range f.fields() {
		if field.Problem != "" {
			all = append(all, field.Label+": "+field.Problem)
		}
	}
	return all
}

// describe gives a refusal with the label of its field, and marks nothing.
func (f *form) describe(err error, e *api.Error) string {
	if invalid, ok := errors.AsType[*queue.InvalidError](err); ok {
		if field := f.fieldFor(invalid.Field); field != nil {
			return field.Label + ": " + problemOf(err, e)
		}
	}
	return e.Message
}

// fieldFor finds "headers" for "headers.Host", and "auth.type" for "auth".
func (f *form) fieldFor(name string) *field {
	var near *field
	for _, field := range f.fields() {
		own := cmp.Or(field.Alias, field.Name)
		if own == name {
			return field
		}
		if near == nil && (strings.HasPrefix(name, own+".") || strings.HasPrefix(own, name+".")) {
			near = field
		}
	}
	return near
}

// problemOf is the API's wording, without the parts that speak of a request's body.
func problemOf(err error, e *api.Error) string {
	if invalid, ok := errors.AsType[*queue.InvalidError](err); ok {
		return strings.Replace(invalid.Problem, "The body is", "This is", 1)
	}
	return e.Message
}

// prepend puts fields at the top of the form.
func (f *form) prepend(fields ...*field) {
	f.Sections[0].Fields = slices.Concat(fields, f.Sections[0].Fields)
}

// mustBeNew keeps a form that creates something from replacing it. It takes the error of looking the name up.
func mustBeNew(kind string, lookUp error) error {
	switch {
	case lookUp == nil:
		return queue.Invalid("name", "There is already a %s of this name; choose another.", kind)
	case api.ErrorOf(lookUp).Status == http.StatusNotFound:
		return nil
	}
	return lookUp
}

// copyOf gives something to bind fields to, even for nil.
func copyOf[T any](pointer *T) T { return *cmp.Or(pointer, new(T)) }
