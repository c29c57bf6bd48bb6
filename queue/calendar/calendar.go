// Package calendar says when a schedule runs, from a cron expression or an
// ISO 8601 interval. It reads no clock and keeps no state, so every gateway
// works out the same runs.
//
// A local time that a clock change skips runs once, at the instant of the
// change. One that a change repeats runs once, the first time. A cron
// expression that names all 24 hours keeps its pace instead: it runs whenever
// the clock shows a matching time, and only then.
package calendar

import (
	"fmt"
	"strings"
	"time"
	"unicode"
)

// Spec describes a schedule. Exactly one of Cron and Every is set.
type Spec struct {
	// Cron has five fields, or six with seconds first, or is a word such as @daily.
	Cron string
	// Every is an ISO 8601 duration. Its years, months, weeks and days keep the
	// local time; its hours, minutes and seconds are elapsed time.
	Every string
	// Timezone is an IANA name. Empty means UTC.
	Timezone string
	// Start is the earliest run, and an interval's first. It is rounded up to a
	// whole millisecond. Zero means the local midnight that began 1970.
	Start time.Time
}

// Error says why a Spec was refused.
type Error struct {
	Field   string // "cron", "every" or "timezone"
	Problem string // a sentence that names the value and the remedy
}

func (e *Error) Error() string { return e.Field + ": " + e.Problem }

// refuse quotes only the beginning of a long value.
func refuse(field, value, format string, args ...any) error {
	return &Error{Field: field, Problem: fmt.Sprintf("%.80q %s", value, fmt.Sprintf(format, args...))}
}

// endOfTime is the first instant that RFC 3339 cannot write.
var endOfTime = time.Date(10000, time.January, 1, 0, 0, 0, 0, time.UTC)

// A rule finds its first run at or after from, which is a whole millisecond
// between the calendar's start and endOfTime.
type rule interface {
	first(from time.Time) time.Time
}

// Calendar is a parsed Spec. It is safe for concurrent use.
type Calendar struct {
	rule  rule
	start time.Time
}

// Parse checks a Spec. Every error that it returns is an *Error.
func Parse(spec Spec) (*Calendar, error) {
	clock, err := loadClock(trim(spec.Timezone))
	if err != nil {
		return nil, err
	}
	c := &Calendar{start: spec.Start.UTC().Add(time.Millisecond - 1).Truncate(time.Millisecond)}
	if !spec.Start.After(time.Time{}) {
		c.start = clock.reaches(time.Unix(0, 0).UTC())
	}

	cron, every := trim(spec.Cron), trim(spec.Every)
	switch {
	case cron != "" && every != "":
		err = refuse("every", every, "cannot be combined with cron %.80q; set only one of them", cron)
	case cron != "":
		c.rule, err = parseCron(cron, clock)
	case every != "":
		c.rule, err = parseInterval(every, clock, c.start)
	default:
		const remedy = `give a cron such as "0 9 * * MON-FRI" or an every such as "PT15M"`
		err = &Error{Field: "cron", Problem: "neither cron nor every is set; " + remedy}
	}
	if err != nil {
		return nil, err
	}
	return c, nil
}

// Next returns the first run strictly after the given time and not before
// Start, in UTC and in whole milliseconds. It returns the zero time if there is
// none before the year 10000. Its work is bounded, however far off after is.
func (c *Calendar) Next(after time.Time) time.Time {
	from := after.UTC().Truncate(time.Millisecond).Add(time.Millisecond)
	if from.Before(c.start) {
		from = c.start
	}
	if from.Before(endOfTime) {
		if run := c.rule.first(from); run.Before(endOfTime) {
			return run
		}
	}
	return time.Time{}
}

// trim drops the white space and byte order mark that come with pasted text.
func trim(text string) string {
	return strings.TrimFunc(text, func(r rune) bool { return unicode.IsSpace(r) || r == '\uFEFF' })
}
