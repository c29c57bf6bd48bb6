package calendar_test

import (
	"flag"
	"fmt"
	"os"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"pgregory.net/rapid"

	"sluice/queue/calendar"
)

// The oracles watch a zone's clock tick by tick, and share no code with the package.
const (
	tick = 5 * time.Minute
	day  = 24 * time.Hour
)

// TestMain fixes the seed. Passing -rapid.seed still overrides it.
func TestMain(m *testing.M) {
	if err := flag.Set("rapid.seed", "1"); err != nil {
		panic(err)
	}
	os.Exit(m.Run())
}

// shown is what a clock in the instant's zone shows, as a time in UTC.
func shown(t time.Time) time.Time {
	return time.Date(t.Year(), t.Month(), t.Day(), t.Hour(), t.Minute(), 0, 0, time.UTC)
}

// drawEve draws a time shortly before a clock change, if the zone has one that year.
func drawEve(t *rapid.T) time.Time {
	zones := []string{
		newYork, berlin, lordHowe, santiago, havana, kolkata, apia, "Antarctica/Troll", "Africa/Casablanca",
	}
	zone, err := time.LoadLocation(rapid.SampledFrom(zones).Draw(t, "zone"))
	if err != nil {
		t.Fatal(err)
	}
	year := rapid.IntRange(2010, 2060).Draw(t, "year")
	month := time.Month(rapid.IntRange(1, 12).Draw(t, "month"))
	eve := time.Date(year, month, 1, 12, 0, 0, 0, zone)
	_, offset := eve.Zone()
	for range 366 {
		if _, next := eve.Add(day).Zone(); next != offset {
			break
		}
		eve = eve.Add(day)
	}
	return eve.Add(tick * time.Duration(rapid.IntRange(-288, 288).Draw(t, "ticks")))
}

// drawField draws a cron field and the values that it allows; none means all.
func drawField(t *rapid.T, name string, pool ...int) (string, func(int) bool) {
	values := rapid.SliceOfN(rapid.SampledFrom(pool), 0, 4).Draw(t, name)
	if len(values) == 0 {
		return "*", func(int) bool { return true }
	}
	var words []string
	for _, value := range values {
		words = append(words, strconv.Itoa(value))
	}
	return strings.Join(words, ","), func(value int) bool { return slices.Contains(values, value) }
}

// agree asks for the next run at every tick, and just before it, up to the last of the runs.
func agree(t *rapid.T, spec calendar.Spec, runs []time.Time) {
	c, err := calendar.Parse(spec)
	if err != nil {
		t.Fatal(err)
	}
	now := spec.Start
	for _, want := range runs {
		for ; !now.After(want); now = now.Add(tick) {
			if now.Sub(spec.Start) > 3*day && want.Sub(now) > time.Hour {
				now = want.Add(-time.Hour)
			}
			for _, after := range []time.Time{now.Add(-tick), now.Add(-time.Nanosecond)} {
				if got := c.Next(after); !got.Equal(want) {
					t.Fatalf("%+v after %v: got %v, want %v", spec, after, got, want.UTC())
				}
			}
		}
	}
}

func TestCronAgreesWithWatchingTheClock(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		start := drawEve(t)
		minutes, minuteOK := drawField(t, "minutes", 0, 15, 30, 45, 55)
		if minutes == "*" {
			minutes = "*/5"
		}
		hours, hourOK := drawField(t, "hours", 2, 1, 0, 23, 3, 12)
		dates, dateOK := drawField(t, "dates", start.Day(), start.Add(day).Day(), start.Add(6*day).Day())
		weekdays, weekdayOK := drawField(t, "weekdays", 0, 6, 5, 1)
		matches := func(reading time.Time) bool {
			date, weekday := dateOK(reading.Day()), weekdayOK(int(reading.Weekday()))
			dayOK := date && weekday || dates != "*" && weekdays != "*" && (date || weekday)
			return dayOK && hourOK(reading.Hour()) && minuteOK(reading.Minute())
		}

		var runs []time.Time
		latest := shown(start.Add(-2 * day))
		for now := start.Add(-2 * day); now.Sub(start) < 4*day || len(runs) == 0; now = now.Add(tick) {
			due := false
			for latest.Before(shown(now)) {
				latest = latest.Add(tick)
				due = due || matches(latest)
			}
			if hours == "*" {
				due = matches(shown(now))
			}
			if due && !now.Before(start) {
				runs = append(runs, now)
			}
		}
		cron := strings.Join([]string{minutes, hours, dates, "*", weekdays}, " ")
		agree(t, calendar.Spec{Cron: cron, Timezone: start.Location().String(), Start: start}, runs)
	})
}

func TestIntervalAgreesWithWatchingTheClock(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		eve := drawEve(t)
		months, days := rapid.IntRange(0, 1).Draw(t, "months"), rapid.IntRange(0, 2).Draw(t, "days")
		hours := rapid.SampledFrom([]int{0, 0, 1, 24}).Draw(t, "hours")
		if months+days+hours == 0 {
			days = 1
		}
		startHour := rapid.SampledFrom([]int{26, 25, 24, 23}).Draw(t, "hour")
		startMonth := eve.Month() - time.Month(months)
		start := time.Date(eve.Year(), startMonth, eve.Day()-days, startHour, eve.Minute(), 0, 0, eve.Location())

		runs, now := []time.Time{start}, start
		for n := 1; n <= 4; n++ {
			month := start.Month() + time.Month(n*months)
			due := time.Date(start.Year(), month, 1, start.Hour(), start.Minute(), 0, 0, time.UTC)
			for due.Day() < start.Day() && due.Add(day).Day() != 1 {
				due = due.Add(day)
			}
			for shown(now).Before(due.AddDate(0, 0, n*days)) {
				now = now.Add(tick)
			}
			runs = append(runs, now.Add(time.Duration(n*hours)*time.Hour))
		}
		every := fmt.Sprintf("P%dM%dDT%dH", months, days, hours)
		agree(t, calendar.Spec{Every: every, Timezone: start.Location().String(), Start: start}, runs)
	})
}
