package report

import (
	"fmt"
	"math"
	"slices"
	"strings"

	"golang.org/x/text/language"
	"golang.org/x/text/message"

	"sluice/test/bench/system"
)

// Legend explains the tables.
const Legend = `Figures are medians. In brackets is the ratio to the best peer in that column, or to a baseline.
Spread is the range of the first figure over the rounds, as a share of its median.
CPU includes Redis; memory does not, unless named so.
The embedded store always syncs every write; Redis syncs each second, unless the title says otherwise.
`

var english = message.NewPrinter(language.English)

// Markdown shows the table under a heading.
func (t Table) Markdown() string {
	var b strings.Builder
	line := func(cells []string) { fmt.Fprintf(&b, "| %s |\n", strings.Join(cells, " | ")) }
	b.WriteString(english.Sprintf("### %s\n\nScenario `%s`, %d messages", t.Title, t.Name, t.Count))
	if t.Depth > 0 {
		b.WriteString(english.Sprintf(" with %d stored", t.Depth))
	}
	b.WriteString(".\n\n")

	metrics := t.metrics()
	head := []string{"System"}
	for _, metric := range metrics {
		head = append(head, metric.Name)
	}
	line(append(head, "Rounds", "Spread"))
	line(append([]string{"---"}, slices.Repeat([]string{"--:"}, len(metrics)+2)...))
	for _, row := range t.Rows {
		cells := []string{t.label(row)}
		for _, metric := range metrics {
			cells = append(cells, t.cell(row, metric))
		}
		first := row.Series[0].Values
		spread := 100 * (slices.Max(first) - slices.Min(first)) / median(first)
		line(append(cells, fmt.Sprint(len(first)), fmt.Sprintf("%.0f%%", spread)))
	}
	return b.String()
}

func (t Table) metrics() []Metric {
	var metrics []Metric
	for _, row := range t.Rows {
		for _, s := range row.Series {
			if !slices.Contains(metrics, s.Metric) {
				metrics = append(metrics, s.Metric)
			}
		}
	}
	return metrics
}

// label marks a merged row, since machines drift and its ratios are less sure.
func (t Table) label(row Row) string {
	if slices.ContainsFunc(t.Rows, func(other Row) bool { return other.Began.After(row.Began) }) {
		return row.System + " (earlier run)"
	}
	return row.System
}

func (t Table) cell(row Row, metric Metric) string {
	values := row.values(metric)
	if values == nil {
		return ""
	}
	text := metric.format(median(values))
	best, hasPeer := t.bestPeer(metric)
	if hasPeer && row.Role != system.Peer {
		text += " (" + ratio(median(values)/best) + ")"
	}
	for _, other := range t.Rows {
		baseline := other.values(metric)
		if other.System == system.BaselineTitle(row.System) && other.Began.Equal(row.Began) && baseline != nil {
			text += " (" + ratio(median(values)/median(baseline)) + " baseline)"
		}
	}
	return text
}

func (t Table) bestPeer(metric Metric) (best float64, found bool) {
	var peers []float64
	for _, row := range t.Rows {
		values := row.values(metric)
		if row.Role == system.Peer && values != nil {
			peers = append(peers, median(values))
		}
	}
	switch {
	case peers == nil:
		return 0, false
	case metric.MoreIsBetter:
		return slices.Max(peers), true
	default:
		return slices.Min(peers), true
	}
}

func ratio(value float64) string { return fmt.Sprintf("%.2f×", value) }

// format keeps three significant digits, which is more than the noise allows.
func (m Metric) format(value float64) string {
	decimals := 2 - int(math.Floor(math.Log10(max(math.Abs(value), 0.1))))
	scale := math.Pow10(decimals)
	return m.withUnit(english.Sprintf("%.*f", max(0, decimals), math.Round(value*scale)/scale))
}

func (m Metric) withUnit(text string) string {
	if strings.IndexAny(m.Unit, "/%") == 0 {
		return text + m.Unit
	}
	return text + " " + m.Unit
}

// Latest is the last round's figures on one line.
func (r *Row) Latest() string {
	figures := make([]string, len(r.Series))
	for i, s := range r.Series {
		figures[i] = s.Metric.Name + " " + s.Metric.format(s.Values[len(s.Values)-1])
	}
	return strings.Join(figures, "; ")
}
