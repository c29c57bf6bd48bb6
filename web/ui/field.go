package ui

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"maps"
	"math"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"

	"sluice/queue"
	"sluice/web/intake"
)

// A field is one control of a form.
type field struct {
	Name        string // as the API has it, so that a refusal finds its field
	Alias       string // the name in a refusal, if that differs
	Label, Hint string
	Kind        string // which branch of the template "field" draws it
	Placeholder string
	Options     []option
	Wide        bool
	Zone        string            // in which an instant is written
	When        string            // "name=a,b": it counts only while that field has one of these values
	Presets     map[string]preset // by the option that brings them

	Value, Unit string
	Problem     string

	was string
	set func(*field) error
}

type option struct{ Value, Label string }

// A preset is what the script puts elsewhere in the form when an option is chosen.
type preset struct {
	Values       map[string]string `json:"values"`       // by the name of their field
	Labels       map[string]string `json:"labels"`       // likewise
	Placeholders map[string]string `json:"placeholders"` // likewise
	Hint         string            `json:"hint"`         // beside the choice itself
}

func (f *field) hint(text string) *field    { f.Hint = text; return f }
func (f *field) example(text string) *field { f.Placeholder = text; return f }
func (f *field) wide() *field               { f.Wide = true; return f }
func (f *field) when(rule string) *field    { f.When = rule; return f }

// unit chooses the one that a blank duration begins with.
func (f *field) unit(short string) *field {
	if f.Value == "" {
		f.Unit = short
	}
	return f
}

// Has reports whether an option is among those chosen.
func (f *field) Has(value string) bool { return slices.Contains(strings.Split(f.Value, ","), value) }

func (f *field) applies(values url.Values) bool {
	name, wanted, _ := strings.Cut(f.When, "=")
	return f.When == "" || slices.Contains(strings.Split(wanted, ","), values.Get(name))
}

var newlines = strings.NewReplacer("\r\n", "\n", "\r", "\n")

// Was identifies what the field held when its form was opened. The form sends it back.
func (f *field) Was() string { return cmp.Or(f.was, f.fingerprint()) }

func (f *field) fingerprint() string {
	value := newlines.Replace(f.Value)
	if f.Kind == "text" {
		value = strings.ReplaceAll(value, "\n", "") // as a browser does
	}
	return fmt.Sprintf("%.8x", sha256.Sum256([]byte(f.Unit+" "+value)))
}

// take keeps what was typed, and reports whether it differs from what was shown.
func (f *field) take(values url.Values) (changed bool) {
	hasNoneTicked := f.Kind == "checks" && values.Has(f.Name+".was")
	if !values.Has(f.Name) && !hasNoneTicked {
		return false
	}
	f.was = cmp.Or(values.Get(f.Name+".was"), f.fingerprint())
	f.Value, f.Unit = newlines.Replace(strings.Join(values[f.Name], ",")), cmp.Or(values.Get(f.Name+".unit"), f.Unit)
	return f.fingerprint() != f.was
}

func text(name, label string, into *string) *field {
	return &field{Name: name, Label: label, Kind: "text", Value: *into, set: func(f *field) error {
		*into = strings.TrimSpace(f.Value)
		return nil
	}}
}

// longText is kept as it is typed, with its spaces and line breaks.
func longText(name, label string, into *string) *field {
	return &field{Name: name, Label: label, Kind: "lines", Wide: true, Value: *into, set: func(f *field) error {
		*into = f.Value
		return nil
	}}
}

const unchanged = "Unchanged"

// secret is never written to a page. Left blank, it keeps its value.
func secret(name, label string, into *string) *field {
	f := &field{Name: name, Label: label, Kind: "secret", set: func(f *field) error {
		*into = cmp.Or(strings.TrimSpace(f.Value), *into)
		// For when the form is refused, and comes back without it.
		f.Placeholder, f.Hint = "Enter it again", "What you entered was not saved, and is not shown again."
		return nil
	}}
	if *into != "" {
		f.Placeholder = unchanged
	}
	return f
}

// longSecret is a secret of several lines, such as a private key.
func longSecret(name, label string, into *string) *field {
	f := secret(name, label, into).wide()
	f.Kind = "longSecret"
	return f
}

// lines is a list with one item to a line.
func lines(name, label string, shown []string, set func([]string) error) *field {
	f := &field{Name: name, Label: label, Kind: "lines", Wide: true, Value: strings.Join(shown, "\n")}
	f.set = func(f *field) error {
		var items []string
		for line := range strings.Lines(f.Value) {
			line = strings.TrimSpace(line)
			if line != "" {
				items = append(items, line)
			}
		}
		return set(items)
	}
	return f
}

// headerLines is a list of "Name: value", one to a line.
func headerLines(name, label string, shown map[string]string, set func(map[string]string) error) *field {
	var shownLines []string
	for _, header := range slices.Sorted(maps.Keys(shown)) {
		shownLines = append(shownLines, header+": "+shown[header])
	}
	return lines(name, label, shownLines, func(typed []string) error {
		headers := map[string]string{}
		for i, line := range typed {
			header, value, found := strings.Cut(line, ":")
			header = strings.TrimSpace(header)
			_, repeated := headers[header]
			switch {
			case !found:
				return queue.Invalid("", `Line %d has no colon; write "Name: value".`, i+1)
			case repeated:
				return queue.Invalid("", "%s is given twice; keep one.", header)
			}
			headers[header] = strings.TrimSpace(value)
		}
		return set(headers)
	})
}

// data is a JSON value, kept as it is typed.
func data(into *string) *field {
	f := &field{Name: "data", Label: "Data", Hint: "Any JSON value.", Kind: "json", Wide: true, Value: *into}
	f.set = func(f *field) error {
		var value intake.Raw
		err := intake.Decode([]byte(f.Value), &value)
		*into = string(value)
		if err == nil && value == "" {
			return queue.Invalid("", "Give any JSON value, such as {} or \"hello\".")
		}
		return err
	}
	return f
}

func choice[S ~string](name, label string, into *S, options ...option) *field {
	f := &field{Name: name, Label: label, Kind: "choice", Value: string(*into), Options: options}
	f.set = func(f *field) error {
		*into = S(f.Value)
		return nil
	}
	return f
}

// either is a choice of two.
func either(name, label string, into *bool, ifFalse, ifTrue string) *field {
	f := &field{Name: name, Label: label, Kind: "choice", Options: []option{{"", ifFalse}, {"true", ifTrue}}}
	if *into {
		f.Value = "true"
	}
	f.set = func(f *field) error {
		*into = f.Value == "true"
		return nil
	}
	return f
}

// plainOptions are their own labels.
func plainOptions(values ...string) []option {
	options := make([]option, len(values))
	for i, value := range values {
		options[i] = option{value, value}
	}
	return options
}

func checks[S ~string](name, label string, into *[]S, options ...option) *field {
	return &field{Name: name, Label: label, Kind: "checks", Wide: true, Options: options, set: func(f *field) error {
		for value := range strings.SplitSeq(f.Value, ",") {
			*into = append(*into, S(value))
		}
		return nil
	}}
}

// parseNumber reads a blank as zero, and scales what it reads.
func parseNumber[N ~int | ~int64 | ~float64](typed string, scale int64, into *N) error {
	n, err := strconv.ParseFloat(cmp.Or(strings.TrimSpace(typed), "0"), 64)
	n = math.Round(n*float64(scale)*1e6) / 1e6 // 1.1 seconds are 1100 ms, not a hair more
	if err != nil || !(math.Abs(n) < 1<<53) {
		return queue.Invalid("", "Give a number, in digits only.")
	}
	*into = N(n)
	if float64(*into) != n {
		return queue.Invalid("", "Give a whole number.")
	}
	return nil
}

// number shows zero as a blank, whose placeholder can say what that means.
func number[N ~int | ~int64 | ~float64](name, label string, into *N) *field {
	f := &field{Name: name, Label: label, Kind: "number", Placeholder: "0", set: func(f *field) error {
		return parseNumber(f.Value, 1, into)
	}}
	if *into != 0 {
		f.Value = strconv.FormatFloat(float64(*into), 'f', -1, 64)
	}
	return f
}

// duration is a number with its unit, bound to milliseconds.
func duration(name, label string, ms *int64) *field {
	f := &field{Name: name, Label: label, Kind: "duration", Placeholder: "0", Unit: "s"}
	for _, u := range units {
		f.Options = append(f.Options, option{u.Short, u.Long})
		if *ms != 0 && *ms%u.ms == 0 {
			f.Value, f.Unit = strconv.FormatInt(*ms/u.ms, 10), u.Short
		}
	}
	f.set = func(f *field) error {
		at := slices.IndexFunc(units, func(u unit) bool { return u.Short == f.Unit })
		if at < 0 {
			return queue.Invalid("", "Choose one of the units.")
		}
		return parseNumber(f.Value, units[at].ms, ms)
	}
	return f
}

// optionalDuration tells zero from a blank, which is nil.
func optionalDuration(name, label string, into **int64) *field {
	ms := copyOf(*into)
	f := duration(name, label, &ms)
	if *into == nil {
		f.Unit = "h"
	} else if ms == 0 {
		f.Value = "0"
	}
	parse := f.set
	f.set = func(f *field) error {
		*into = &ms
		if strings.TrimSpace(f.Value) == "" {
			*into = nil
		}
		return parse(f)
	}
	return f
}

// instant is a date and time on the wall clock of a zone. Zero is blank.
func instant(name, label string, ms *int64, zone *time.Location) *field {
	const layout = "2006-01-02T15:04:05"
	f := &field{Name: name, Label: label, Kind: "instant", Zone: zone.String(), Hint: "In " + zone.String() + " time."}
	if *ms != 0 {
		f.Value = strings.TrimSuffix(time.UnixMilli(*ms).In(zone).Format(layout), ":00") // as a browser sends it
	}
	f.set = func(f *field) (err error) {
		for _, whole := range []string{f.Value, f.Value + ":00"} {
			if at, err := time.ParseInLocation(layout, whole, zone); err == nil {
				*ms = at.UnixMilli()
				return nil
			}
		}
		*ms = 0
		if f.Value != "" {
			*ms, err = intake.ParseInstant(name, f.Value)
		}
		return err
	}
	return f
}
