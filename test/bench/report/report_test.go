package report

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"sluice/test/bench/system"
)

func row(name string, role system.Role, began int64, cpu float64, rates ...float64) Row {
	r := Row{System: name, Role: role, Began: time.Unix(began, 0)}
	for _, rate := range rates {
		r.Record(More("Rate", "/s"), rate)
		r.Record(Less("CPU", "µs"), cpu)
	}
	return r
}

func firstRun() Results {
	return Results{{Name: "push", Title: "In & out", Count: 10, Rows: []Row{
		row("ours", system.Product, 1, 50, 30_000, 18_040, 12_000),
		row("fast", system.Peer, 1, 400, 9_020),
		row("lean", system.Peer, 1, 200, 3_000),
		row("relay", system.Limit, 1, 10, 90_200),
	}}}
}

func wantText(t *testing.T, text string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			t.Errorf("no %q in:\n%s", part, text)
		}
	}
}

func TestMediansAreComparedWithTheBestPeerOfEachColumn(t *testing.T) {
	wantText(t, firstRun().Find("push").Markdown(),
		"| ours | 18,000/s (2.00×) | 50.0 µs (0.25×) | 3 | 100% |", "| fast | 9,020/s | 400 µs | 1 | 0% |")
}

func TestSluiceIsComparedWithABaselineOfTheSameRunOnly(t *testing.T) {
	baseline := row(system.BaselineTitle("ours"), system.Baseline, 1, 40, 20_000)
	table := Table{Rows: []Row{row("ours", system.Product, 1, 50, 19_000), baseline}}
	wantText(t, table.Markdown(),
		"| ours | 19,000/s (0.95× baseline) | 50.0 µs (1.25× baseline) |", "| ours, baseline | 20,000/s | 40.0 µs |")

	table.Rows[0] = row("ours", system.Product, 2, 50, 19_000)
	wantText(t, table.Markdown(), "| ours | 19,000/s | 50.0 µs |")
}

func TestAPartialRunKeepsSavedRowsAndMarksThem(t *testing.T) {
	path := filepath.Join(t.TempDir(), "results.json")
	if err := firstRun().Save(path); err != nil {
		t.Fatal(err)
	}
	saved, err := Load(path)
	if err != nil {
		t.Fatal(err)
	}
	merged := saved.Merge(Table{Name: "push", Count: 10, Rows: []Row{row("ours", system.Product, 2, 50, 27_060)}})
	wantText(t, merged.Find("push").Markdown(), "| ours | 27,100/s (3.00×) |", "| fast (earlier run) | 9,020/s |")
}

func TestRowsOfAnotherCountAreNotComparedWith(t *testing.T) {
	merged := firstRun().Merge(Table{Name: "push", Count: 99, Rows: []Row{row("ours", system.Product, 2, 50, 1)}})
	rows := merged.Find("push").Rows
	if len(rows) != 1 {
		t.Fatalf("got %+v", rows)
	}
}

func TestBarsAreAsLongAsTheirRates(t *testing.T) {
	path := filepath.Join(t.TempDir(), "chart.svg")
	if err := firstRun().SaveChart(path, []string{"push", "never-run"}); err != nil {
		t.Fatal(err)
	}
	chart, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	wantText(t, string(chart), "In &amp; out", `width="310"`, `width="62"`, `width="31"`)
}

func TestAGoalSaysWhenItIsMissedOrWasNotMeasured(t *testing.T) {
	ours := []system.System{{Title: "ours", Store: "Redis"}}
	rate, cpu := More("Rate", "/s"), Less("CPU", "µs")
	wantText(t, firstRun().Goals([]Goal{
		{Measure: "met", Scenario: "push", Systems: ours, Metric: rate, OfBestPeer: true, Must: 2, Aim: 3},
		{Measure: "slow", Scenario: "push", Systems: ours, Metric: rate, OfBestPeer: true, Must: 2.5, Aim: 3},
		{Measure: "costly", Scenario: "push", Systems: ours, Metric: cpu, Must: 40, Aim: 20},
		{Measure: "absent", Scenario: "never-run", Systems: ours, Metric: cpu, Must: 40, Aim: 20},
	}),
		"| met | Redis: 2.00× | 2.00× | 3.00× |", "| slow | Redis: 2.00× (short) |",
		"| costly | Redis: 50.0 µs (short) | 40 µs | 20 µs |", "| absent | Redis: not run |")
}
