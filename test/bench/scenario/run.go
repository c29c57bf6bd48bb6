package scenario

import (
	"context"
	"errors"
	"fmt"
	"log"
	"slices"
	"sync"
	"time"

	"sluice/test/bench/load"
	"sluice/test/bench/report"
	"sluice/test/bench/system"
)

// Runner measures scenarios.
type Runner struct {
	Programs system.Programs
	Rounds   int
	Progress *log.Logger
}

// participant is one system's way through a scenario.
type participant struct {
	system system.System
	row    report.Row
	kept   *Trial // between rounds, if the scenario has a Fill
	err    error
}

// Run interleaves the systems, so that a slow minute falls on all of them. One
// that fails leaves the scenario and has no row; the others go on.
func (r Runner) Run(ctx context.Context, s Scenario) (report.Table, error) {
	table := report.Table{Name: s.Name, Title: s.Title, Count: s.Count, Depth: s.Depth}
	began, rounds := time.Now(), r.Rounds
	if s.Idle {
		rounds = min(rounds, 1)
	}
	participants := make([]*participant, len(s.Systems))
	for i, sys := range s.Systems {
		participants[i] = &participant{system: sys, row: report.Row{System: sys.Title, Role: sys.Role, Began: began}}
	}
	for round := range rounds {
		first := round % len(participants) // nobody always runs after the same system's leftovers
		var together sync.WaitGroup
		for _, p := range slices.Concat(participants[first:], participants[:first]) {
			if p.err == nil {
				together.Go(func() { r.turn(ctx, s, p, round+1, rounds) })
			}
			if !s.Idle {
				together.Wait()
			}
		}
		together.Wait()
	}
	var failures error
	for _, p := range participants {
		failures = errors.Join(failures, p.err)
		if p.err == nil && rounds > 0 {
			table.Rows = append(table.Rows, p.row)
		}
	}
	return table, failures
}

func (r Runner) turn(ctx context.Context, s Scenario, p *participant, round, rounds int) {
	start := time.Now()
	p.err = r.trial(ctx, s, p, round == rounds)
	outcome := p.row.Latest()
	if p.err != nil {
		p.err, outcome = fmt.Errorf("%s on %s: %w", s.Name, p.system.Name, p.err), "failed"
	}
	r.Progress.Printf("%s %d/%d %s (%.1f s): %s",
		s.Name, round, rounds, p.system.Name, time.Since(start).Seconds(), outcome)
}

func (r Runner) trial(ctx context.Context, s Scenario, p *participant, last bool) (err error) {
	t := p.kept
	if t == nil {
		if t, err = r.start(ctx, s, p); err != nil {
			return err
		}
		if s.Fill != nil {
			p.kept, err = t, s.Fill(t, s.Depth)
		}
	}
	if err == nil {
		err = s.Run(t)
	}
	if err != nil {
		err = fmt.Errorf("%w\nits log ends:\n%s", err, t.instance.LogTail())
	}
	if err != nil || last || p.kept == nil {
		return errors.Join(err, t.close())
	}
	return nil
}

func (r Runner) start(ctx context.Context, s Scenario, p *participant) (*Trial, error) {
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	appendfsync := "everysec"
	if s.Synced {
		appendfsync = "always"
	}
	instance, err := p.system.Start(r.Programs, appendfsync)
	if err != nil {
		return nil, err
	}
	ledger := new(load.Ledger)
	receiver, err := load.Listen(ledger)
	if err != nil {
		return nil, errors.Join(err, instance.Close())
	}
	return &Trial{
		Count: s.Count, ctx: ctx, system: p.system, instance: instance,
		ledger: ledger, receiver: receiver, record: p.row.Record,
		client:  load.Client{Addr: instance.Addr, RSMQAddr: instance.RSMQAddr, Token: instance.Token, Ledger: ledger},
		another: func() (*Trial, error) { return r.start(ctx, s, p) },
	}, nil
}
