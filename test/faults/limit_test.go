package faults_test

import (
	"fmt"
	"net/http"
	"slices"
	"testing"
	"time"

	"sluice/test/redistest"
	"sluice/test/rig"
)

const (
	limitName = "shared"
	limitPath = "/limits/" + limitName
	limitCap  = 5
	groupCap  = 2
)

// Each queue has the groups of those before it. So as they are filled in turn, first a group's allowance holds
// one queue back, then it holds across two, and then the limit's total is reached. Their own caps never are.
var limitedWorkloads = []*workload{
	{queue: "limited-push", cap: 8, batch: 2, work: 2 * time.Millisecond, groups: []string{"acme"}},
	{
		queue: "limited-socket", transport: bySocket, cap: 8, keys: 8, batch: 4, work: 2 * time.Millisecond,
		groups: []string{"acme", "bolt"},
	},
	{
		queue: "limited-rest", transport: byREST, cap: 8, batch: 4, work: 2 * time.Millisecond,
		groups: []string{"acme", "bolt", "core", ""},
	},
}

func (w *workload) isLimited() bool { return len(w.groups) > 0 }

func (w *workload) groupOf(serial int) string { return w.groups[serial%len(w.groups)] }

// optionsOf gives further members for a message's JSON, each followed by a comma.
func (w *workload) optionsOf(serial int) string {
	if !w.isLimited() || w.groupOf(serial) == "" {
		return ""
	}
	return fmt.Sprintf(`"group":%q,"priority":%d,`, w.groupOf(serial), serial%7/6)
}

func (r *trial) putLimit() {
	r.call(r.gateways[0], http.MethodPut, limitPath, rig.JSON{
		"concurrency": limitCap, "rate": r.limitRate, "perGroup": rig.JSON{"concurrency": groupCap},
	})
}

// wantLimitIdle is for when the queues have drained.
func (r *trial) wantLimitIdle() {
	if !slices.ContainsFunc(r.workloads, (*workload).isLimited) {
		return
	}
	reply := r.call(r.gateways[0], http.MethodGet, limitPath, nil)
	use := rig.As[struct {
		InUse  int
		Groups []struct{ InUse int }
	}](reply)
	for _, group := range use.Groups {
		use.InUse += group.InUse
	}
	if use.InUse > 0 {
		r.ledger.violate(leaked, "%s", reply)
	}
}

// Each kill strikes while all the limit's places are in use, and after it all of them must come into use again.
func TestASharedLimitHoldsThroughKills(t *testing.T) {
	t.Parallel()
	const perWindow = 60
	r := newTrial(t)
	r.workloads = limitedWorkloads
	r.limitRate = rig.JSON{"limit": perWindow, "perMs": rateWindow.Milliseconds()}
	r.redis = redistest.Start(r, syncAlways...)
	r.startGateways(2, redisAt(r.redis.URL))

	began := time.Now()
	r.withConsumers(func() {
		r.withLimitFull(func() {
			for _, gateway := range r.gateways {
				gateway.Restart()
			}
		})
		r.withLimitFull(func() {
			r.redis.Kill()
			r.redis.Restart()
		})
		r.withLimitFull(func() {})
	})

	// The store's times are exact. The consumers' count is not, but it owes nothing to the store.
	leasedAt := r.leaseTimes()
	for i := perWindow; i < len(leasedAt); i++ {
		if took := leasedAt[i].Sub(leasedAt[i-perWindow]); took < *rateWindow {
			r.ledger.violate(overRate, "%d leases began within %s", perWindow+1, took)
		}
	}
	arrived, took := r.ledger.deliveries(), time.Since(began)
	if arrived > perWindow*int(1 + took / *rateWindow) {
		r.ledger.violate(overRate, "%d deliveries arrived in %s", arrived, took)
	}
	if len(leasedAt) < arrived {
		t.Errorf("the messages' attempts tell of %d leases, and %d arrived", len(leasedAt), arrived)
	}
	t.Logf("%d deliveries in %s", arrived, took.Round(time.Second))
	r.judge("limit")
}

// withLimitFull sends more than one window's messages, and holds the first of them open while it strikes.
func (r *trial) withLimitFull(strike func()) {
	const messagesPerQueue = 24
	release := r.hold(r.workloads...)
	for _, w := range r.workloads {
		keys := make([]string, messagesPerQueue)
		r.await("a backlog to be accepted", func() bool { return r.publishBatch(r.balance(), w, keys) })
	}
	r.awaitOpen(limitCap, r.workloads...)
	strike()
	release()
	r.drain()
}

// leaseTimes gives the beginning of every attempt that the queues remember, in order.
func (r *trial) leaseTimes() (times []time.Time) {
	for _, w := range r.workloads {
		for _, state := range []string{"done", "dead"} {
			for _, m := range r.list(r.gateways[0], w, state) {
				for _, attempt := range m.Attempts {
					times = append(times, time.UnixMilli(attempt.At))
				}
			}
		}
	}
	slices.SortFunc(times, time.Time.Compare)
	return times
}
