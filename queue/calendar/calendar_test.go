package calendar_test

import (
	"errors"
	"math"
	"strings"
	"testing"
	"time"

	"sluice/queue/calendar"
)

const (
	newYork  = "America/New_York"
	berlin   = "Europe/Berlin"
	lordHowe = "Australia/Lord_Howe"
	santiago = "America/Santiago"
	havana   = "America/Havana"
	kolkata  = "Asia/Kolkata"
	apia     = "Pacific/Apia"
)

// A runsCase lists a schedule's first runs from its start. A time without a
// zone is in UTC, a date alone is midnight, and "never" is the zero time.
type runsCase struct{ name, cron, every, zone, start, runs string }

func at(t *testing.T, text string) time.Time {
	t.Helper()
	if text == "never" {
		return time.Time{}
	}
	layouts := []string{time.DateOnly, "2006-01-02T15:04", "2006-01-02T15:04Z07:00", "2006-01-02T15:04:05"}
	for _, layout := range layouts {
		if instant, err := time.Parse(layout, text); err == nil {
			return instant
		}
	}
	t.Fatalf("cannot read the time %q", text)
	return time.Time{}
}

func checkRuns(t *testing.T, cases []runsCase) {
	t.Helper()
	for _, tc := range cases {
		t.Run(tc.name, func(t *testing.T) {
			spec := calendar.Spec{Cron: tc.cron, Every: tc.every, Timezone: tc.zone, Start: at(t, tc.start)}
			c, err := calendar.Parse(spec)
			if err != nil {
				t.Fatal(err)
			}
			var after time.Time
			for text := range strings.FieldsSeq(tc.runs) {
				got, want := c.Next(after), at(t, text)
				if !got.Equal(want) {
					t.Fatalf("after %v: got %v, want %v", after, got, want.UTC())
				}
				after = got
			}
		})
	}
}

func TestCron(t *testing.T) {
	const friday = "2027-01-01"
	cases := []runsCase{
		{"five fields start with the minute", "15 9 * * *", "", "", friday, "2027-01-01T09:15 2027-01-02T09:15"},
		{"six fields start with the second", "*/20 0 9 * * *", "", "", friday,
			"2027-01-01T09:00 2027-01-01T09:00:20 2027-01-01T09:00:40 2027-01-02T09:00"},
		{"names take any letter case", "0 0 ? jUl Mon-TUE", "", "", friday, "2027-07-05 2027-07-06 2027-07-12"},
		{"L is the last day", "0 0 L * ?", "", "", friday, "2027-01-31 2027-02-28"},
		{"L-2 is two days before it", "0 0 L-2 * ?", "", "", friday, "2027-01-29 2027-02-26"},
		{"5L is the last Friday", "0 0 * * 5L", "", "", friday, "2027-01-29 2027-02-26"},
		{"last weekdays can be named and listed", "0 0 * * friL,7l", "", "", friday, "2027-01-29 2027-01-31"},
		{"1#2 is the second Monday", "0 0 * * 1#2", "", "", friday, "2027-01-11 2027-02-08"},
		{"Sunday is 0", "0 0 * * 0", "", "", friday, "2027-01-03 2027-01-10"},
		{"Sunday is 7", "0 0 * * 6-7", "", "", friday, "2027-01-02 2027-01-03 2027-01-09"},
		{"a range can wrap", "0 0 * * SAT-MON", "", "", friday, "2027-01-02 2027-01-03 2027-01-04 2027-01-09"},
		{"day and weekday are ORed", "0 0 5 * MON", "", "", friday, "2027-01-04 2027-01-05 2027-01-11"},
		{"stray white space is ignored", "\uFEFF 0\t0  2, 15\u00a0* *\r\n", " ", " utc\n", friday,
			"2027-01-02 2027-01-15"},
		{"a zone takes any letter case", "0 0 * * *", "", "america/NEW_york", friday, "2027-01-01T05:00"},
		{"29 February waits out 2100", "0 0 29 2 *", "", "", "2096-01-01", "2096-02-29 2104-02-29"},
		{"the rarest date is found", "0 0 * 2 0#5", "", "", "2088-01-01", "2088-02-29 2128-02-29"},
		{"runs end with the year 9999", "@yearly", "", "", "9999-01-01", "9999-01-01 never"},
	}
	for shorthand, runs := range map[string]string{
		"@yearly": "2028-01-01 2029-01-01", "@annually": "2028-01-01 2029-01-01", "@monthly": "2027-02-01 2027-03-01",
		"@weekly": "2027-01-03 2027-01-10", "@DAILY": "2027-01-02 2027-01-03", "@midnight": "2027-01-02 2027-01-03",
		"@hourly": "2027-01-01T01:00 2027-01-01T02:00",
	} {
		cases = append(cases, runsCase{shorthand + " is understood", shorthand, "", "", "2027-01-01T00:01", runs})
	}
	checkRuns(t, cases)
}

func TestInterval(t *testing.T) {
	checkRuns(t, []runsCase{
		{"the first run is the start", "", "PT15M", "", "2027-01-01T09:07", "2027-01-01T09:07 2027-01-01T09:22"},
		{"weeks take any letter case", "", " p2w\r\n", "", "2027-01-01", "2027-01-01 2027-01-15"},
		{"seconds take a fraction", "", "PT0,100000S", "", "2027-01-01", "2027-01-01 2027-01-01T00:00:00.1"},
		{"all units add up", "", "P1Y2M1W3DT4H5M6.007S", "", "2027-01-01", "2027-01-01 2028-03-11T04:05:06.007"},
		{"the 31st clamps and does not drift", "", "P1M", "", "2028-01-31",
			"2028-01-31 2028-02-29 2028-03-31 2028-04-30 2028-05-31"},
		{"a leap day comes back", "", "P2Y", "", "2028-02-29", "2028-02-29 2030-02-28 2032-02-29"},
		{"months follow the local date", "", "P1M", kolkata, "2027-03-01T01:00+05:30",
			"2027-03-01T01:00+05:30 2027-04-01T01:00+05:30"},
		{"the start is rounded up to a millisecond", "", "PT1S", "", "2027-01-01T00:00:00.0004",
			"2027-01-01T00:00:00.001 2027-01-01T00:00:01.001"},
		{"no start means local midnight", "", "P1D", berlin, "never", "1970-01-01T00:00+01:00 1970-01-02T00:00+01:00"},
		{"runs end with the year 9999", "", "P100Y", "", "9899-01-01", "9899-01-01 9999-01-01 never"},
	})
}

func TestClocksGoForward(t *testing.T) {
	checkRuns(t, []runsCase{
		{"New York runs 02:30 at 03:00", "30 2 * * *", "", newYork, "2027-03-14",
			"2027-03-14T03:00-04:00 2027-03-15T02:30-04:00"},
		{"several skipped times make one run", "0,30 2,3 * * *", "", newYork, "2027-03-14",
			"2027-03-14T03:00-04:00 2027-03-14T03:30-04:00"},
		{"stepped hours lose no run", "0 */2 * * *", "", newYork, "2027-03-14T00:00-05:00",
			"2027-03-14T00:00-05:00 2027-03-14T03:00-04:00 2027-03-14T04:00-04:00"},
		{"wildcard hours keep their pace", "30 * * * *", "", newYork, "2027-03-14T01:00-05:00",
			"2027-03-14T01:30-05:00 2027-03-14T03:30-04:00"},
		{"Berlin runs 02:30 at 03:00", "30 2 * * *", "", berlin, "2027-03-28",
			"2027-03-28T03:00+02:00 2027-03-29T02:30+02:00"},
		{"Lord Howe runs 02:15 at 02:30", "15 2 * * *", "", lordHowe, "2027-10-02",
			"2027-10-03T02:30+11:00 2027-10-04T02:15+11:00"},
		{"Lord Howe keeps its quarter hours", "*/15 * * * *", "", lordHowe, "2027-10-03T01:40+10:30",
			"2027-10-03T01:45+10:30 2027-10-03T02:30+11:00 2027-10-03T02:45+11:00"},
		{"Santiago runs midnight at 01:00", "@daily", "", santiago, "2024-09-08",
			"2024-09-08T01:00-03:00 2024-09-09T00:00-03:00"},
		{"Havana runs midnight at 01:00", "@weekly", "", havana, "2024-03-09",
			"2024-03-10T01:00-04:00 2024-03-17T00:00-04:00"},
		{"Apia runs its lost day once", "0 9 * * *", "", apia, "2011-12-30",
			"2011-12-31T00:00+14:00 2011-12-31T09:00+14:00"},
		{"Kolkata has no change", "30 2 * * *", "", kolkata, "2027-03-13",
			"2027-03-14T02:30+05:30 2027-03-15T02:30+05:30"},
		{"P1D returns to a skipped time", "", "P1D", newYork, "2027-03-13T02:30-05:00",
			"2027-03-13T02:30-05:00 2027-03-14T03:00-04:00 2027-03-15T02:30-04:00"},
		{"P1D keeps the local time", "", "P1D", berlin, "2027-03-27T09:00+01:00",
			"2027-03-27T09:00+01:00 2027-03-28T09:00+02:00"},
		{"PT24H keeps the elapsed time", "", "PT24H", berlin, "2027-03-27T09:00+01:00",
			"2027-03-27T09:00+01:00 2027-03-28T10:00+02:00"},
	})
}

func TestClocksGoBack(t *testing.T) {
	checkRuns(t, []runsCase{
		{"New York runs the first 01:30", "30 1 * * *", "", newYork, "2027-11-07",
			"2027-11-07T01:30-04:00 2027-11-08T01:30-05:00"},
		{"a start between the two skips the second", "30 1 * * *", "", newYork, "2027-11-07T01:10-05:00",
			"2027-11-08T01:30-05:00"},
		{"wildcard hours keep their pace", "30 * * * *", "", newYork, "2027-11-07T01:00-04:00",
			"2027-11-07T01:30-04:00 2027-11-07T01:30-05:00 2027-11-07T02:30-05:00"},
		{"Berlin runs the first 02:30", "30 2 * * *", "", berlin, "2027-10-31",
			"2027-10-31T02:30+02:00 2027-11-01T02:30+01:00"},
		{"Lord Howe runs the first 01:45", "45 1 * * *", "", lordHowe, "2027-04-03",
			"2027-04-04T01:45+11:00 2027-04-05T01:45+10:30"},
		{"Santiago runs the first 23:30", "30 23 * * *", "", santiago, "2024-04-07",
			"2024-04-06T23:30-03:00 2024-04-07T23:30-04:00"},
		{"Santiago's Saturday has a 25th hour", "30 * * * SAT", "", santiago, "2024-04-06T23:00-03:00",
			"2024-04-06T23:30-03:00 2024-04-06T23:30-04:00 2024-04-13T00:30-04:00"},
		{"Havana runs the first midnight", "@daily", "", havana, "2024-11-03",
			"2024-11-03T00:00-04:00 2024-11-04T00:00-05:00"},
		{"Kolkata has no change", "30 1 * * *", "", kolkata, "2027-11-06",
			"2027-11-07T01:30+05:30 2027-11-08T01:30+05:30"},
		{"P1D runs a repeated time once", "", "P1D", berlin, "2027-10-30T02:30+02:00",
			"2027-10-30T02:30+02:00 2027-10-31T02:30+02:00 2027-11-01T02:30+01:00"},
		{"P1D can start the second time", "", "P1D", berlin, "2027-10-31T02:30+01:00",
			"2027-10-31T02:30+01:00 2027-11-01T02:30+01:00"},
		{"PT24H keeps the elapsed time", "", "PT24H", newYork, "2027-11-06T09:00-04:00",
			"2027-11-06T09:00-04:00 2027-11-07T08:00-05:00"},
	})
}

func TestFarFromTheStart(t *testing.T) {
	for _, tc := range []struct{ cron, every, want string }{
		{"", "PT0.1S", "9000-01-15T00:00:00.1"},
		{"", "P1D", "9000-01-15T09:00+01:00"},
		{"", "P1M", "9000-01-31T09:00+01:00"},
		{"0 * 1 7 *", "", "9000-07-01T00:00+02:00"},
	} {
		start := at(t, "2027-01-31T09:00+01:00")
		c, err := calendar.Parse(calendar.Spec{Cron: tc.cron, Every: tc.every, Timezone: berlin, Start: start})
		if err != nil {
			t.Fatal(err)
		}
		if got := c.Next(at(t, "9000-01-15")); !got.Equal(at(t, tc.want)) {
			t.Errorf("%+v: got %v", tc, got)
		}
		if got := c.Next(time.UnixMilli(math.MaxInt64)); !got.IsZero() {
			t.Errorf("%+v: got %v after the last millisecond", tc, got)
		}
	}
}

func TestRefusals(t *testing.T) {
	check := func(spec calendar.Spec, field, says string) {
		t.Helper()
		c, err := calendar.Parse(spec)
		refusal, ok := errors.AsType[*calendar.Error](err)
		if c != nil || !ok || refusal.Field != field ||
			!strings.Contains(refusal.Problem, says) || len(refusal.Problem) > 300 {
			t.Errorf("%.40v: got %v, want a short refusal of %s that says %q", spec, err, field, says)
		}
	}
	check(calendar.Spec{Cron: " "}, "cron", "neither cron nor every")
	check(calendar.Spec{Cron: "@daily", Every: "P1D"}, "every", "only one")

	for says, values := range map[string][]string{
		"never comes":             {"0 0 30 2 *", "0 0 31 APR,JUN ?", "0 0 L-30 2 *"},
		"in timezone instead":     {"TZ=UTC", "CRON_TZ=Europe/Berlin 0 9 * * *"},
		"in every instead":        {"@every 5m"},
		"not a known shorthand":   {"@reboot", "@manual"},
		"wrong number of fields":  {"* * * *", "0 0 0 1 1 * 2030"},
		"as its second":           {"60 * * * * *", ", * * * * * *"},
		"as its minute":           {"61-5 * * * *", "*-5 * * * *", "1,,2 * * * *", "H * * * *"},
		"a step must":             {"*/0 * * * *", "*/90 * * * *"},
		`"24" as its hour`:        {"0 24 * * *"},
		"as its day of the month": {"0 0 0 * *", "0 0 5-0 * *", "0 0 15W * *"},
		"as its month":            {"0 0 1 13 *"},
		"as its weekday":          {"0 0 * * 8", "0 0 * * L", "0 0 * * 1#6", "0 0 * * 1-5L"},
		"list the days":           {"0 0 * * SAT-TUE/2"},
		"longer than 1024":        {strings.Repeat("1,", 600) + "1 * * * *"},
	} {
		for _, value := range values {
			check(calendar.Spec{Cron: value}, "cron", says)
		}
	}
	for says, values := range map[string][]string{
		"not an ISO 8601":       {"15m", "P", "PT", "P1DT", "P1H", "PT1.5H", "PT-5M"},
		"negative":              {"-P1D"},
		"shorter than 100ms":    {"PT0S", "P0D", "PT0.099S"},
		"longer than 100 years": {"P101Y", "PT18446744073709551617S", "P" + strings.Repeat("9", 400) + "D"},
		"three decimals":        {"PT1.0005S"},
	} {
		for _, value := range values {
			check(calendar.Spec{Every: value}, "every", says)
		}
	}
	badZones := []string{
		"Local", "local", "localtime", "posixrules", "Mars/Olympus", "Europe", "Europe//Berlin", "+02:00",
	}
	for _, zone := range badZones {
		check(calendar.Spec{Cron: "@daily", Timezone: zone}, "timezone", zone)
	}
}

func FuzzParseAndNext(f *testing.F) {
	const autumn = 1825565400000 // 01:30 in New York, before the clocks go back
	for _, cron := range []string{"30 1 * * *", "*/5 * * L 2 ?", "0 0 1-15/2 JAN,jul 5L,1#2", "@weekly"} {
		f.Add(cron, "", newYork, int64(0), int64(autumn))
	}
	for _, every := range []string{"P1D", "PT0.1S", "P1Y2M3W4DT5H6M7.8S"} {
		f.Add("", every, apia, int64(0), int64(autumn))
	}
	f.Fuzz(func(t *testing.T, cron, every, zone string, startMs, afterMs int64) {
		start, after := time.UnixMilli(startMs), time.UnixMilli(afterMs)
		c, err := calendar.Parse(calendar.Spec{Cron: cron, Every: every, Timezone: zone, Start: start})
		if err != nil {
			if _, ok := errors.AsType[*calendar.Error](err); !ok {
				t.Fatalf("got a %T", err)
			}
			return
		}
		run := c.Next(after)
		if run.IsZero() {
			if max(start.Year(), after.Year()) < 9800 {
				t.Fatal("the schedule ended early")
			}
			return
		}
		if !run.After(after) || run.Before(start) || run.Nanosecond()%1e6 != 0 {
			t.Fatalf("got %v after %v with start %v", run, after, start)
		}
		if again := c.Next(run.Add(-time.Nanosecond)); !again.Equal(run) {
			t.Fatalf("got %v, but %v when asked just before it", run, again)
		}
	})
}
