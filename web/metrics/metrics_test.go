package metrics

import (
	"fmt"
	"testing"
	"time"

	"sluice/queue"
)

func (m *Meters) pushesByTarget(t *testing.T) map[string]float64 {
	t.Helper()
	families, err := m.registry.Gather()
	if err != nil {
		t.Fatal(err)
	}
	counts := map[string]float64{}
	for _, family := range families {
		if family.GetName() == "sluice_pushes_total" {
			for _, metric := range family.Metric {
				counts[metric.Label[1].GetValue()] = metric.Counter.GetValue()
			}
		}
	}
	return counts
}

func TestTargetsPastTheCapShareALabelUntilOthersAreRemoved(t *testing.T) {
	m := New()
	for i := range maxTargets + 7 {
		m.ObservePush("orders", fmt.Sprint("zap", i), "ack", time.Second)
	}
	if counts := m.pushesByTarget(t); len(counts) != maxTargets+1 || counts[""] != 7 {
		t.Fatalf("got %d series, with %v pushes under the empty label", len(counts), counts[""])
	}

	m.forgetRemoved([]queue.Stats{{Queue: "orders", Targets: []queue.Target{{Name: "zap0"}}}})
	m.ObservePush("orders", "new", "ack", time.Second)
	if got, want := fmt.Sprint(m.pushesByTarget(t)), "map[:7 new:1 zap0:1]"; got != want {
		t.Fatalf("got %s, want %s", got, want)
	}
}

func TestCountingAPushAllocatesNothing(t *testing.T) {
	m := New()
	allocations := testing.AllocsPerRun(100, func() { m.ObservePush("orders", "shop", "ack", time.Second) })
	if allocations != 0 {
		t.Fatalf("a push costs %v allocations", allocations)
	}
}
