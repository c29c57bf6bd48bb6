package report

import (
	"fmt"
	"slices"
	"strings"

	"sluice/test/bench/system"
)

// Goal is a bound on one metric of one scenario, for each of its systems.
type Goal struct {
	Measure, Scenario string
	Systems           []system.System
	Metric            Metric
	OfBestPeer        bool // the bounds are ratios
	Must, Aim         float64
}

// Goals shows the saved results beside the goals.
func (rs Results) Goals(goals []Goal) string {
	var b strings.Builder
	b.WriteString("### Goals\n\n| Measure | Result | Must reach | Goal |\n| --- | --- | --: | --: |\n")
	for _, g := range goals {
		t, measure := rs.Find(g.Scenario), g.Measure
		if t.Depth > 0 {
			measure += english.Sprintf(" (%d waiting)", t.Depth)
		}
		results := make([]string, len(g.Systems))
		for i, sys := range g.Systems {
			results[i] = sys.Store + ": " + g.result(t, sys)
		}
		fmt.Fprintf(&b, "| %s | %s | %s | %s |\n",
			measure, strings.Join(results, "; "), g.bound(g.Must), g.bound(g.Aim))
	}
	return b.String()
}

func (g Goal) result(t Table, sys system.System) string {
	i := slices.IndexFunc(t.Rows, func(row Row) bool { return row.System == sys.Title && row.values(g.Metric) != nil })
	best, hasPeer := t.bestPeer(g.Metric)
	if i < 0 || g.OfBestPeer && !hasPeer {
		return "not run"
	}
	value := median(t.Rows[i].values(g.Metric))
	text := g.Metric.format(value)
	if g.OfBestPeer {
		value /= best
		text = ratio(value)
	}
	if g.Metric.MoreIsBetter && value < g.Must || !g.Metric.MoreIsBetter && value > g.Must {
		text += " (short)"
	}
	return text
}

func (g Goal) bound(value float64) string {
	if g.OfBestPeer {
		return ratio(value)
	}
	return g.Metric.withUnit(fmt.Sprint(value))
}
