package calendar

import (
	"regexp"
	"sort"
	"strconv"
	"strings"
	"time"
)

const (
	shortestInterval = 100 * time.Millisecond
	longestYears     = 100

	dayMs       = int64(day / time.Millisecond)
	meanMonthMs = 36525 * dayMs / 1200
)

// isoDuration captures the sign, years, months, weeks, days, hours, minutes,
// seconds and the digits of a fraction of a second.
var isoDuration = regexp.MustCompile(
	`^([+-]?)P(?:(\d+)Y)?(?:(\d+)M)?(?:(\d+)W)?(?:(\d+)D)?(?:T(?:(\d+)H)?(?:(\d+)M)?(?:(\d+)(?:[.,](\d+))?S)?)?$`)

// An interval repeats from its start. Months and days move the clock's reading,
// and elapsed time is then added to the instant.
type interval struct {
	months, days int
	elapsedMs    int64
	start        time.Time
	clock        clock
}

func parseInterval(text string, clock clock, start time.Time) (rule, error) {
	upper := strings.ToUpper(text)
	parts := isoDuration.FindStringSubmatch(upper)
	if parts == nil || strings.HasSuffix(upper, "P") || strings.HasSuffix(upper, "T") {
		return nil, refuse("every", text, "is not an ISO 8601 duration that a schedule can use; "+
			"write it like PT15M, P1D or PT0.5S, with no minus sign and a fraction on seconds only")
	}
	years, months, weeks, days := number(parts[2]), number(parts[3]), number(parts[4]), number(parts[5])
	hours, minutes, seconds := number(parts[6]), number(parts[7]), number(parts[8])
	fraction := strings.TrimRight(parts[9], "0")

	months += 12 * years
	days += 7 * weeks
	elapsedMs := (hours*3600+minutes*60+seconds)*1000 + number((fraction + "000")[:3])

	lengthMs := months*float64(meanMonthMs) + days*float64(dayMs) + elapsedMs
	switch {
	case parts[1] == "-":
		return nil, refuse("every", text, "is negative; remove the minus sign")
	case lengthMs < float64(shortestInterval.Milliseconds()):
		return nil, refuse("every", text, "is shorter than %v; use PT%gS or more",
			shortestInterval, shortestInterval.Seconds())
	case lengthMs > float64(longestYears*12*meanMonthMs):
		return nil, refuse("every", text, "is longer than %d years; use P%[1]dY or less", longestYears)
	case len(fraction) > 3:
		return nil, refuse("every", text, "is finer than a millisecond; use at most three decimals")
	}
	return interval{months: int(months), days: int(days), elapsedMs: int64(elapsedMs), start: start, clock: clock}, nil
}

// number reads a run of digits, which may be empty. As a float it is exact for
// every interval that is allowed, and a larger one cannot wrap around.
func number(digits string) float64 {
	n, _ := strconv.ParseFloat("0"+digits, 64) // out of range is infinite
	return n
}

func (v interval) first(from time.Time) time.Time {
	// Milliseconds, because a time.Duration ends at 292 years.
	sinceMs := from.UnixMilli() - v.start.UnixMilli()
	if v.months == 0 && v.days == 0 {
		n := (sinceMs + v.elapsedMs - 1) / v.elapsedMs
		return addMs(v.start, n*v.elapsedMs)
	}
	if sinceMs == 0 {
		return v.start // even where it is the second time that the clock shows this reading
	}
	// Runs never go backwards, and a week's slack covers short months and clock changes.
	shortestMs := int64(28*v.months+v.days)*dayMs + v.elapsedMs
	enough := int((sinceMs+7*dayMs)/shortestMs) + 1
	return v.run(sort.Search(enough, func(n int) bool { return !v.run(n).Before(from) }))
}

// run counts n intervals from the start rather than one from the last run, so
// that a short month or a clock change moves one run and not those after it.
func (v interval) run(n int) time.Time {
	reading := addMonths(v.clock.reading(v.start), n*v.months).AddDate(0, 0, n*v.days)
	return addMs(v.clock.reaches(reading), int64(n)*v.elapsedMs)
}

// addMonths stops at the end of a month that is too short for the day.
func addMonths(reading time.Time, months int) time.Time {
	moved := reading.AddDate(0, months, 0)
	if moved.Day() != reading.Day() {
		return moved.AddDate(0, 0, -moved.Day())
	}
	return moved
}

func addMs(instant time.Time, ms int64) time.Time {
	return time.UnixMilli(instant.UnixMilli() + ms).UTC()
}
