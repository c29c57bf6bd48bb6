package ui

import (
	"fmt"
	"time"
)

// A unit is a length of time that people count in.
type unit struct {
	Short, Long string
	ms          int64
}

var units = []unit{
	{"ms", "ms", 1}, {"s", "seconds", 1000}, {"min", "minutes", 60_000}, {"h", "hours", 3_600_000},
	{"d", "days", 86_400_000},
}

// span writes a length of time in the largest unit of which it has two, to the nearest.
func span(ms int64) string {
	in := units[0]
	for _, u := range units {
		if ms >= 2*u.ms || (u.Short == "s" && ms >= u.ms) {
			in = u
		}
	}
	return fmt.Sprint((ms+in.ms/2)/in.ms, " ", in.Short)
}

// exactSpan writes a setting's length of time in the largest unit that needs no rounding.
func exactSpan(ms int64) string {
	in := units[0]
	for _, u := range units {
		if ms%u.ms == 0 {
			in = u
		}
	}
	return fmt.Sprint(ms/in.ms, " ", in.Short)
}

// A moment is an instant in two spellings.
type moment struct{ Relative, Exact string }

func momentOf(ms int64, now time.Time, zone *time.Location) moment {
	m := moment{Relative: "now", Exact: time.UnixMilli(ms).In(zone).Format("Mon 2 Jan 2006, 15:04:05 MST")}
	if ahead := ms - now.UnixMilli(); ahead >= 1000 {
		m.Relative = "in " + span(ahead)
	} else if ahead <= -1000 {
		m.Relative = span(-ahead) + " ago"
	}
	return m
}
