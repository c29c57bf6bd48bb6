package calendar

import (
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/netresearch/go-cron"
)

// longestWaitYears is the longest gap between two runs of any expression: from
// one fifth Monday of February to the next, across a century with no leap day.
const longestWaitYears = 40

var cronParser = cron.MustNewParser(
	cron.Second | cron.Minute | cron.Hour | cron.Dom | cron.Month | cron.Dow |
		cron.DomL | cron.DowNth | cron.DowLast | cron.DowOrDom,
).WithMaxSearchYears(longestWaitYears)

var shorthands = map[string]string{
	"@yearly":   "0 0 1 1 *",
	"@annually": "0 0 1 1 *",
	"@monthly":  "0 0 1 * *",
	"@weekly":   "0 0 * * 0",
	"@daily":    "0 0 * * *",
	"@midnight": "0 0 * * *",
	"@hourly":   "0 * * * *",
}

const weekdayField = 5

var cronFields = [...]struct{ name, allowed string }{
	{"second", "0-59, with any step below 60"},
	{"minute", "0-59, with any step below 60"},
	{"hour", "0-23, with any step below 24"},
	{"day of the month", "1-31, or L for the last"},
	{"month", "1-12 or JAN-DEC"},
	{"weekday", "0-7 or SUN-SAT, 5L for the last Friday or 1#2 for the second Monday"},
}

var (
	weekdayNames = []string{"sun", "mon", "tue", "wed", "thu", "fri", "sat"}
	// lastWeekday finds 5L, which the library spells 5#L.
	lastWeekday = regexp.MustCompile(`\b(\d|[a-z]{3})l\b`)
	// cronTerm is one item of a list. It captures the ends of a range and the step.
	cronTerm = regexp.MustCompile(`^(?:l-\d+|\w+#\w+|(?:[*?]|\w+|(\w+)-(\w+))(/\d+)?)$`)
	// A space beside a comma would otherwise shift the fields by one.
	spacedComma = regexp.MustCompile(` ?, ?`)
)

func parseCron(text string, clock clock) (rule, error) {
	fields, err := splitCron(text)
	if err != nil {
		return nil, err
	}
	for i, field := range fields {
		terms := strings.Split(field, ",")
		for j, term := range terms {
			if i == weekdayField {
				terms[j] = lastWeekday.ReplaceAllString(term, "${1}#l")
			}
			if remedy := checkTerm(i, terms[j]); remedy != "" {
				return nil, refuse("cron", text, "has %.20q as its %s; %s", term, cronFields[i].name, remedy)
			}
		}
		fields[i] = strings.Join(terms, ",")
	}

	schedule, err := cronParser.Parse(strings.Join(fields, " "))
	matcher, ok := schedule.(*cron.SpecSchedule)
	if !ok {
		return nil, refuse("cron", text, "cannot be read (%v); write it more simply", err)
	}
	matcher.Location = time.UTC
	if matcher.Next(time.Unix(0, 0)).IsZero() {
		return nil, refuse("cron", text, "names a date that never comes; "+
			"choose a day that the month has, or L for its last")
	}
	return pattern{fields: matcher, clock: clock}, nil
}

// splitCron returns an expression's six fields, in lower case.
func splitCron(text string) ([]string, error) {
	if len(text) > cron.MaxSpecLength {
		return nil, refuse("cron", text, "is longer than %d bytes; "+
			"shorten its lists with ranges and steps", cron.MaxSpecLength)
	}
	line := spacedComma.ReplaceAllString(strings.Join(strings.Fields(strings.ToLower(text)), " "), ",")
	switch {
	case strings.Contains(line, "tz="):
		return nil, refuse("cron", text, "names a time zone; put the zone in timezone instead")
	case strings.HasPrefix(line, "@every"):
		return nil, refuse("cron", text, "is an interval; "+
			"put it in every instead, as an ISO 8601 duration such as PT15M")
	case shorthands[line] != "":
		line = shorthands[line]
	case strings.HasPrefix(line, "@"):
		return nil, refuse("cron", text, "is not a known shorthand; use @hourly, @daily, @weekly, @monthly or @yearly")
	}

	fields := strings.Fields(line)
	switch len(fields) {
	case len(cronFields):
		return fields, nil
	case len(cronFields) - 1:
		return slices.Insert(fields, 0, "0"), nil
	}
	return nil, refuse("cron", text, "has the wrong number of fields (%d); "+
		"give five (minute, hour, day, month, weekday), or six with seconds first", len(fields))
}

// checkTerm returns the remedy for a bad term, or "" for a good one. It is
// stricter than the library, which reads "*-5" as "*", "61-5" as "1-5" and ","
// as a field that nothing matches.
func checkTerm(field int, term string) (remedy string) {
	remedy = "use " + cronFields[field].allowed
	parts := cronTerm.FindStringSubmatch(term)
	if parts == nil {
		return remedy
	}
	low, high, step := parts[1], parts[2], parts[3]
	if low != "" && (!parsesAlone(field, low) || !parsesAlone(field, high)) {
		return remedy
	}
	if !parsesAlone(field, term) {
		if step != "" {
			remedy += "; a step must be at least 1 and fit inside its range"
		}
		return remedy
	}
	// The library would count Sunday twice on the way round, as 7 and as 0.
	if field == weekdayField && low != "" && step != "" && weekdayNumber(low) > weekdayNumber(high) {
		return "a range with a step cannot wrap around the week, so list the days instead"
	}
	return ""
}

func parsesAlone(field int, term string) bool {
	fields := slices.Repeat([]string{"*"}, len(cronFields))
	fields[field] = term
	_, err := cronParser.Parse(strings.Join(fields, " "))
	return err == nil
}

func weekdayNumber(word string) int {
	if number, err := strconv.Atoi(word); err == nil {
		return number
	}
	return slices.Index(weekdayNames, word)
}
