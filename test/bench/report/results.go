// Package report keeps the benchmark's figures, and shows them as tables and a chart.
package report

import (
	"errors"
	"fmt"
	"io/fs"
	"math"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"sluice/test/bench/system"
)

// Metric is one column of a table.
type Metric struct {
	Name         string `json:"name"`
	Unit         string `json:"unit"`
	MoreIsBetter bool   `json:"moreIsBetter"`
}

// More is a metric of which more is better.
func More(name, unit string) Metric { return Metric{name, unit, true} }

// Less is a metric of which less is better.
func Less(name, unit string) Metric { return Metric{name, unit, false} }

// Series holds a value for each round.
type Series struct {
	Metric Metric    `json:"metric"`
	Values []float64 `json:"values"`
}

// Row is one system's figures in one scenario.
type Row struct {
	System string      `json:"system"`
	Role   system.Role `json:"role"`
	Began  time.Time   `json:"began"` // the same for rows that were interleaved
	Series []Series    `json:"series"`
}

// Table is one scenario's figures.
type Table struct {
	Name  string `json:"name"`
	Title string `json:"title"`
	Count int    `json:"count"`
	Depth int    `json:"depth,omitzero"`
	Rows  []Row  `json:"rows"`
}

// Results is the content of the results file.
type Results []Table

// Record adds one round's value.
func (r *Row) Record(metric Metric, value float64) {
	r.Series = put(r.Series, Series{metric, append(r.values(metric), value)}, func(s Series) Metric { return s.Metric })
}

func (r *Row) values(metric Metric) []float64 {
	for _, s := range r.Series {
		if s.Metric == metric {
			return s.Values
		}
	}
	return nil
}

// Find returns the scenario's table, which has no rows if it was never run.
func (rs Results) Find(name string) Table {
	for _, t := range rs {
		if t.Name == name {
			return t
		}
	}
	return Table{}
}

// Merge adds a run. Earlier rows stay for the systems that it left out, if they did the same work.
func (rs Results) Merge(run Table) Results {
	earlier := rs.Find(run.Name)
	if earlier.Count == run.Count && earlier.Depth == run.Depth {
		rows := slices.Clone(earlier.Rows)
		for _, row := range run.Rows {
			rows = put(rows, row, func(r Row) string { return r.System })
		}
		run.Rows = rows
	}
	return put(rs, run, func(t Table) string { return t.Name })
}

// put replaces the element that has the same key, or else appends.
func put[T any, K comparable](list []T, element T, key func(T) K) []T {
	for i := range list {
		if key(list[i]) == key(element) {
			list[i] = element
			return list
		}
	}
	return append(list, element)
}

// Load gives no results if there is no file.
func Load(path string) (Results, error) {
	var rs Results
	text, err := os.ReadFile(path)
	if err == nil {
		err = json.Unmarshal(text, &rs)
	}
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, fmt.Errorf("read earlier results from %s: %w", path, err)
	}
	return rs, nil
}

// Save replaces the file.
func (rs Results) Save(path string) error {
	text, err := json.Marshal(rs, jsontext.WithIndent("  "))
	if err != nil {
		return err
	}
	return write(path, append(text, '\n'))
}

func write(path string, text []byte) error {
	if err := os.MkdirAll(filepath.Dir(path), 0o750); err != nil {
		return err
	}
	return os.WriteFile(path, text, 0o600)
}

// Percentile interpolates between the two nearest values. There must be at least one.
func Percentile(values []float64, p float64) float64 {
	sorted := slices.Sorted(slices.Values(values))
	rank := p / 100 * float64(len(sorted)-1)
	below, above := sorted[int(rank)], sorted[int(math.Ceil(rank))]
	return below + (above-below)*(rank-math.Floor(rank))
}

func median(values []float64) float64 { return Percentile(values, 50) }
