package ui

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"sluice/queue"
	"sluice/web/words"
)

// Charts are SVG in which a period is one unit wide and the scale's top is chartHeight.
const chartHeight = 100

// bars gives a path of bars that stand on those below, which may be nil.
func bars(values, below []int64, top int64) string {
	var path strings.Builder
	for i, value := range values {
		if value <= 0 {
			continue
		}
		// However small beside the rest, one failure stays visible.
		base, height := int64(chartHeight), max(3, value*chartHeight/top)
		if below != nil {
			base = max(height, base-below[i]*chartHeight/top)
		}
		fmt.Fprintf(&path, "M%d.1 %dh.8v-%dh-.8z", i, base, height)
	}
	return path.String()
}

// steps gives the outline of values that each hold for their period.
func steps(values []int64, top int64) string {
	var path strings.Builder
	fmt.Fprintf(&path, "M0 %d", chartHeight)
	for _, value := range values {
		fmt.Fprintf(&path, "V%dh1", chartHeight-value*chartHeight/top)
	}
	return path.String()
}

// A trend is a queue's periods, by column.
type trend struct{ published, acked, failed, backlog []int64 }

func trendOf(periods []queue.Period) (t trend) {
	for _, p := range periods {
		t.published, t.acked = append(t.published, p.Published), append(t.acked, p.Acked)
		t.failed, t.backlog = append(t.failed, p.Failed), append(t.backlog, p.Backlog)
	}
	return t
}

func sum(values []int64) (total int) {
	for _, value := range values {
		total += int(value)
	}
	return total
}

// A sparkline is the last five minutes of a queue's runs.
type sparkline struct{ Done, Failed, Label string }

func sparklineOf(periods []queue.Period) sparkline {
	const shown = 30
	t, top := trendOf(periods[len(periods)-shown:]), int64(4)
	for i := range shown {
		top = max(top, t.acked[i]+t.failed[i])
	}
	return sparkline{
		Done: bars(t.acked, nil, top), Failed: bars(t.failed, t.acked, top),
		Label: fmt.Sprintf("%s done and %s failed in 5 minutes", words.Count(sum(t.acked)), words.Count(sum(t.failed))),
	}
}

type chart struct {
	Title, Summary string
	Tone           tone
	Top            int64
	Bars, Line     string
	Legend         [2]string // of the bars and the line
	Start, Middle  string
	Readings       []string // of each period, for the pointer
}

// roundUp gives the first of 2, 4, 6, 8, 10, 20, 40... that is no less, so that its half is whole too.
func roundUp(n int64) int64 {
	step := int64(2)
	for n > 5*step {
		step *= 10
	}
	return max(1, (n+step-1)/step) * step
}

func chartsOf(periods []queue.Period, over queue.Span, zone *time.Location) []chart {
	t, per := trendOf(periods), " per "+span(over.PeriodMs)
	clock := func(i int, layout string) string { return time.UnixMilli(periods[i].At).In(zone).Format(layout) }
	draw := func(c chart, values, line []int64, reading func(queue.Period) string) chart {
		top := roundUp(slices.Max(slices.Concat(values, line)))
		c.Top, c.Bars = top, bars(values, nil, top)
		c.Start, c.Middle = clock(0, "15:04"), clock(len(periods)/2, "15:04")
		if line != nil {
			c.Line = steps(line, top)
		}
		for i, p := range periods {
			c.Readings = append(c.Readings, clock(i, time.TimeOnly)+" · "+reading(p))
		}
		return c
	}
	return []chart{
		draw(chart{
			Title: "Throughput", Tone: good, Summary: words.Count(sum(t.acked)) + " done",
			Legend: [2]string{"done" + per, "published"},
		},
			t.acked, t.published,
			func(p queue.Period) string { return fmt.Sprintf("%d done, %d published", p.Acked, p.Published) }),
		draw(chart{
			Title: "Failures", Tone: bad, Summary: words.Plural(sum(t.failed), "attempt"),
			Legend: [2]string{"failed" + per},
		},
			t.failed, nil, func(p queue.Period) string { return fmt.Sprintf("%d failed", p.Failed) }),
		draw(chart{
			Title: "Backlog", Tone: busy, Summary: "peak " + words.Count(slices.Max(t.backlog)),
			Legend: [2]string{"waiting or running"},
		},
			t.backlog, nil, func(p queue.Period) string { return fmt.Sprintf("%d waiting or running", p.Backlog) }),
	}
}

// slots shows how much of a cap is in use.
type slots struct {
	Held, Cap int
	Pips      []bool // one to a slot, if they are few
}

func slotsOf(held, limit int) slots {
	const mostPips = 12
	s := slots{Held: held, Cap: limit}
	for i := 0; i < limit && limit <= mostPips; i++ {
		s.Pips = append(s.Pips, i < held)
	}
	return s
}
