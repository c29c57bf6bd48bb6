// Command bench measures Sluice beside dispatchers built on other queues.
// `make bench` builds everything and runs it; paths are from the repository's root.
package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log"
	"os"
	"os/signal"
	"path"
	"slices"
	"strings"
	"syscall"

	"github.com/alecthomas/kong"

	"sluice/test/bench/report"
	"sluice/test/bench/scenario"
	"sluice/test/bench/system"
)

type options struct {
	Scenario []string `short:"s" default:"*" help:"Names or patterns, from: ${scenarios}."`
	System   []string `short:"y" default:"*" help:"Names or patterns, from: ${systems}."`
	Rounds   uint16   `short:"r" default:"5" help:"Interleaved rounds. 0 shows the saved results."`
	Count    uint32   `short:"n" placeholder:"N" help:"Messages to time, in place of each scenario's own number."`
	Depth    uint32   `placeholder:"N" help:"Messages to store first, in place of a million."`
	Results  string   `type:"path" default:"bin/bench/results.json" help:"Each run is merged into this file."`
	Chart    string   `type:"path" default:"bin/bench/headline.svg" help:"Where to draw the end-to-end rates."`

	Programs system.Programs `embed:""`
}

func main() {
	var o options
	description := kong.Description("Measure Sluice beside its peers. Needs Linux, redis-server and Node 24.")
	cli := kong.Parse(&o, description, kong.Vars{
		"scenarios": names(scenario.All, scenarioName),
		"systems":   names(system.All, systemName),
	})
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	cli.FatalIfErrorf(o.run(ctx))
}

func (o options) run(ctx context.Context) error {
	scenarios, err := o.plan()
	if err != nil {
		return err
	}
	results, err := report.Load(o.Results)
	if err != nil {
		return err
	}
	runner := scenario.Runner{Programs: o.Programs, Rounds: int(o.Rounds), Progress: log.New(os.Stderr, "", 0)}
	var failures error
	fmt.Print(report.Legend, "\n")
	for _, s := range scenarios {
		table, err := runner.Run(ctx, s)
		if ctx.Err() != nil {
			return errors.New("interrupted; the finished scenarios are saved")
		}
		failures = errors.Join(failures, err)
		if len(table.Rows) > 0 {
			results = results.Merge(table)
			if err := results.Save(o.Results); err != nil {
				return err
			}
		}
		merged := results.Find(s.Name)
		if len(merged.Rows) > 0 {
			fmt.Println(merged.Markdown())
		}
	}
	fmt.Print(results.Goals(scenario.Goals))
	return errors.Join(failures, results.SaveChart(o.Chart, scenario.Headline))
}

// plan narrows and sizes the scenarios as the flags ask.
func (o options) plan() ([]scenario.Scenario, error) {
	scenarios, err := choose(scenario.All, o.Scenario, scenarioName)
	if err != nil {
		return nil, err
	}
	systems, err := choose(system.All, o.System, systemName)
	if err != nil {
		return nil, err
	}
	var plan []scenario.Scenario
	for _, s := range scenarios {
		s.Systems = slices.DeleteFunc(slices.Clone(s.Systems), func(sys system.System) bool {
			return !slices.ContainsFunc(systems, func(chosen system.System) bool { return chosen.Name == sys.Name })
		})
		if o.Programs.Baseline != "" {
			s.Systems = withBaselines(s.Systems)
		}
		s.Count = cmp.Or(int(o.Count), s.Count)
		if s.Fill != nil {
			s.Depth = cmp.Or(int(o.Depth), s.Depth)
		}
		if len(s.Systems) > 0 {
			plan = append(plan, s)
		}
	}
	if plan == nil {
		return nil, errors.New("none of those systems takes part in those scenarios")
	}
	return plan, nil
}

// withBaselines puts its baseline after each set-up of Sluice, so that the two run back to back.
func withBaselines(systems []system.System) []system.System {
	var all []system.System
	for _, sys := range systems {
		all = append(all, sys)
		if sys.Role == system.Product {
			all = append(all, sys.AsBaseline())
		}
	}
	return all
}

// choose keeps what any pattern matches, and refuses a pattern that matches nothing.
func choose[T any](all []T, patterns []string, name func(T) string) ([]T, error) {
	matches := func(pattern string, item T) bool {
		matched, _ := path.Match(pattern, name(item)) // a malformed pattern matches nothing
		return matched
	}
	for _, pattern := range patterns {
		if !slices.ContainsFunc(all, func(item T) bool { return matches(pattern, item) }) {
			return nil, fmt.Errorf("%q matches none of: %s", pattern, names(all, name))
		}
	}
	return slices.DeleteFunc(slices.Clone(all), func(item T) bool {
		return !slices.ContainsFunc(patterns, func(pattern string) bool { return matches(pattern, item) })
	}), nil
}

func names[T any](all []T, name func(T) string) string {
	list := make([]string, len(all))
	for i, item := range all {
		list[i] = name(item)
	}
	return strings.Join(list, ", ")
}

func scenarioName(s scenario.Scenario) string { return s.Name }

func systemName(s system.System) string { return s.Name }
