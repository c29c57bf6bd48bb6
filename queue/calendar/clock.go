package calendar

import (
	"regexp"
	"sort"
	"strings"
	"time"
	_ "time/tzdata" // zones must work on a host that has no zone files
)

const day = 24 * time.Hour

// A clock converts between instants and readings: what a wall clock in one zone
// shows. A reading is held as a time in UTC, where every day has 24 hours.
//
// It relies on a zone changing at most once in two days, and by at most a day.
type clock struct{ zone *time.Location }

var (
	// The capital keeps out a host's own files, such as posixrules and right/UTC.
	zoneName = regexp.MustCompile(`^[A-Z][\w+-]*(/[\w+-]+)*$`)
	zoneWord = regexp.MustCompile(`[a-z]+`)
)

func loadClock(name string) (clock, error) {
	if name == "" {
		return clock{time.UTC}, nil
	}
	lower := strings.ToLower(name)
	if lower == "local" || lower == "localtime" {
		return clock{}, refuse("timezone", name, "can differ from one gateway to the next; "+
			"use an IANA name such as Europe/Berlin")
	}
	// Go cannot list the zones, so letter case is forgiven by trying the usual forms.
	capitalized := zoneWord.ReplaceAllStringFunc(lower, func(word string) string {
		return strings.ToUpper(word[:1]) + word[1:]
	})
	for _, spelling := range []string{name, capitalized, strings.ToUpper(name)} {
		if !zoneName.MatchString(spelling) {
			continue
		}
		if zone, err := time.LoadLocation(spelling); err == nil {
			return clock{zone}, nil
		}
	}
	return clock{}, refuse("timezone", name, "is not a known time zone; "+
		"use an IANA name with its own capitals, such as America/New_York or UTC")
}

func (c clock) offset(instant time.Time) time.Duration {
	_, seconds := instant.In(c.zone).Zone()
	return time.Duration(seconds) * time.Second
}

func (c clock) reading(instant time.Time) time.Time {
	return instant.Add(c.offset(instant))
}

// reaches returns the first instant at which the clock shows the reading or a
// later one. That is both rules for clock changes in one: a repeated reading
// gives its first time, and a skipped one gives the change.
func (c clock) reaches(reading time.Time) time.Time {
	byOldOffset := reading.Add(-c.offset(reading.Add(-day)))
	if c.reading(byOldOffset).Equal(reading) {
		return byOldOffset
	}
	byNewOffset := reading.Add(-c.offset(reading.Add(day)))
	if c.reading(byNewOffset).Equal(reading) {
		return byNewOffset
	}
	return c.change(byNewOffset, byOldOffset)
}

// change returns the instant of the clock change between two instants whose
// offsets differ. Time.ZoneBounds will not do: past a zone's listed changes it
// also reports the ends of years.
func (c clock) change(from, to time.Time) time.Time {
	old := c.offset(from)
	second := func(n int) time.Time { return time.Unix(from.Unix()+int64(n), 0).UTC() }
	return second(sort.Search(int(to.Unix()-from.Unix()), func(n int) bool {
		return c.offset(second(n)) != old
	}))
}
