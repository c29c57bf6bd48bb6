//go:build n8n

// Package follow_test shows that a followed target's messages end as n8n's own records say their runs did.
// It drives the built gateway through its REST API, in front of a real n8n with only its stock nodes.
package follow_test

import (
	"slices"
	"strings"
	"testing"

	"golang.org/x/sync/errgroup"

	"sluice/test/n8n/lab"
	"sluice/test/rig"
)

func TestMain(m *testing.M) { rig.Main(m) }

// A scenario has a gateway and a workflow of its own, in an n8n that it shares.
type scenario struct {
	name string
	run  func(*site)
}

// n8n 1.x has no "Only Run If", and enforces a key's scopes only under a licence.
func (s scenario) needsN8n2() bool {
	return strings.Contains(s.name, "Only Run If") || strings.Contains(s.name, "lacks a scope")
}

// sideBySide is how many scenarios run at once. Most of their time is spent waiting for n8n or for a lease.
const sideBySide = 8

func TestFollowing(t *testing.T) {
	t.Parallel()
	n8n := lab.New(t)
	n8n.Start()

	// Unlike t.Parallel, this starts the scenarios in order, so the one with a real long Wait goes first.
	var group errgroup.Group
	group.SetLimit(sideBySide)
	all := slices.Concat(
		parkedScenarios, resultScenarios, restartScenarios(), modeScenarios, savingScenarios,
		keyScenarios, verdictScenarios, workflowScenarios, unconnectedScenarios,
	)
	if n8n.OlderThan(2, 0) {
		all = slices.DeleteFunc(all, scenario.needsN8n2)
	}
	for _, scenario := range all {
		group.Go(func() error {
			t.Run(scenario.name, func(t *testing.T) { scenario.run(newSite(t, n8n)) })
			return nil
		})
	}
	_ = group.Wait() // each failure is its subtest's
}
