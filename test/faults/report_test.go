package faults_test

import (
	"fmt"
	"maps"
	"slices"
	"strings"
)

const reportFormat = `
| Set-up | Faults | Accepted | Delivered | Dead | Still delayed | Lost | Over a cap | Out of order | Duplicates | Time |
|---|---|---|---|---|---|---|---|---|---|---|
| %s | %d | %d | %d | %d | %d | %d | %d | %d | %d | %.0f s |

Seed %d. Not accepted: %d. Excused: %d pushes, %d socket deliveries and %d REST deliveries.

| Fault | Times | Ready again, at worst | Delivering again, at worst |
|---|---|---|---|
%s
`

// report gives the figures as Markdown.
func (r *trial) report(setUp string, s summary) string {
	var table strings.Builder
	injected := 0
	for _, name := range slices.Sorted(maps.Keys(r.recoveries)) {
		var worst recovery
		for _, took := range r.recoveries[name] {
			worst = recovery{max(worst.ready, took.ready), max(worst.delivering, took.delivering)}
			injected++
		}
		fmt.Fprintf(&table, "| %s | %d | %.1f s | %.1f s |\n",
			name, len(r.recoveries[name]), worst.ready.Seconds(), worst.delivering.Seconds())
	}
	count := s.violations.count
	return fmt.Sprintf(reportFormat,
		setUp, injected, s.accepted, s.delivered, s.dead, s.waiting,
		count(lost), count(overCap)+count(overLimit)+count(overGroup)+count(overRate),
		count(outOfOrder)+count(overlapped), s.duplicates, r.took.Seconds(),
		*seed, s.refused, s.excused[byPush], s.excused[bySocket], s.excused[byREST], &table)
}
