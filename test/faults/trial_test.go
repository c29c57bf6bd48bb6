package faults_test

import (
	"context"
	"fmt"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"sluice/test/redistest"
	"sluice/test/rig"
)

// A trial is one run of traffic through one set-up.
type trial struct {
	*testing.T
	ledger   *ledger
	random   *rand.Rand
	gateways []*rig.Gateway

	workloads []*workload
	limitRate rig.JSON // of the shared limit, if it has one

	// A set-up has those of these that its faults need.
	dataDir  string
	redis    *redistest.Server
	network  *redistest.Proxy
	sentinel *redistest.Sentinel
	cluster  *redistest.Cluster

	receiverURL string
	consuming   context.Context // ends the pull consumers
	consumers   sync.WaitGroup
	holds       sync.Map     // for each workload, a channel for which its deliveries wait
	quota       atomic.Int64 // how many accepted messages the publishers hurry to reach
	frozen      atomic.Pointer[rig.Gateway]
	mishandling atomic.Pointer[mishandling]

	afterwards func()                // what a fault leaves to be mended once delivery has resumed without it
	recoveries map[string][]recovery // by fault
	took       time.Duration
}

// A recovery is how long after a fault's end things were well again.
type recovery struct{ ready, delivering time.Duration }

func newTrial(t *testing.T) *trial {
	return &trial{
		T: t, ledger: newLedger(), random: rand.New(rand.NewPCG(*seed, 0)),
		workloads: slices.Concat(unlimitedWorkloads, limitedWorkloads), recoveries: map[string][]recovery{},
	}
}

func (r *trial) startGateways(n int, store rig.Store, settings ...string) {
	for i := range n {
		own := []string{
			fmt.Sprint("PUBLIC_URL=", publicURL, i),
			fmt.Sprint("RENEWED_LEASE_MS=", leaseLength.Milliseconds()),
		}
		r.gateways = append(r.gateways, rig.Start(r, store, slices.Concat(settings, own)...))
	}
}

// balance picks a gateway as a load balancer would: any, but a frozen one only if there is no other.
func (r *trial) balance() *rig.Gateway {
	for {
		gateway := anyOf(r.gateways...)
		if gateway != r.frozen.Load() || len(r.gateways) == 1 {
			return gateway
		}
	}
}

// plan has every fault once, and then more of each by its weight.
func (r *trial) plan(faults []fault) []fault {
	shuffle := func(list []fault) []fault {
		r.random.Shuffle(len(list), func(i, j int) { list[i], list[j] = list[j], list[i] })
		return list
	}
	faults = slices.DeleteFunc(slices.Clone(faults), func(f fault) bool { return !strings.Contains(f.name, *only) })
	if len(faults) == 0 {
		r.Fatalf("no fault of this set-up has %q in its name", *only)
	}
	plan := shuffle(slices.Clone(faults))
	if *faultCount < 0 {
		return plan
	}
	for len(plan) < *faultCount {
		var list []fault
		for _, f := range faults {
			list = append(list, slices.Repeat([]fault{f}, f.weight)...)
		}
		if list == nil {
			list = slices.Clone(faults) // none of the chosen faults has a weight
		}
		plan = append(plan, shuffle(list)...)
	}
	return shuffle(plan[:*faultCount])
}

// withConsumers fills and drains the queues, and keeps their consumers going while the traffic lasts.
func (r *trial) withConsumers(traffic func()) {
	receiver := httptest.NewServer(http.HandlerFunc(r.receive))
	r.Cleanup(func() { _ = receiver.Config.Close() }) // Server.Close would wait for hung pushes
	r.receiverURL = receiver.URL
	var stopConsuming context.CancelFunc
	r.consuming, stopConsuming = context.WithCancel(r.Context())
	defer r.consumers.Wait()
	defer stopConsuming()

	began := time.Now()
	r.fill()
	traffic()
	r.drain()
	r.wantLimitIdle()
	r.took = time.Since(began)
}

// run gives each fault an equal share of the messages, and strikes in the middle of it.
func (r *trial) run(faults []fault) {
	began := time.Now()
	for _, w := range r.workloads {
		if w.transport == byPush {
			r.putTarget(w, pushTimeout)
		}
	}

	publishing, stopPublishing := context.WithCancel(r.Context())
	defer stopPublishing()
	var publishers sync.WaitGroup
	for i := range publishersPerQueue * len(r.workloads) {
		publishers.Go(func() { r.publish(publishing, r.workloads[i%len(r.workloads)], i) })
	}

	plan := r.plan(faults)
	for i, f := range plan {
		share := *messageCount / len(plan)
		_, accepted := r.ledger.totals()
		from := max(accepted, i*share)
		r.quota.Store(int64(from + share))
		r.awaitAccepted(from + share/2)
		r.Logf("%5.1f s: %s", time.Since(began).Seconds(), f.name)
		f.inject(r)
		r.recover(f)
		if r.afterwards != nil {
			r.afterwards()
			r.afterwards = nil
		}
	}
	r.quota.Store(int64(*messageCount))
	r.awaitAccepted(*messageCount)
	stopPublishing()
	publishers.Wait()
}

// judge fails the test for each promise that was broken.
func (r *trial) judge(setUp string) {
	summary := r.ledger.check(r.remaining())
	for kind, violation := range summary.violations {
		r.Errorf("%s, %d times; the first: %s", kind, violation.count, violation.first)
	}
	r.checkStore()
	if testing.Verbose() || r.Failed() {
		fmt.Print(r.report(setUp, summary))
	}
}

// checkStore stops the gateways, and has `gateway check` compare the store's records, indexes and counts.
func (r *trial) checkStore() {
	for _, gateway := range r.gateways {
		gateway.Stop()
	}
	result := r.gateways[0].Run("check")
	if result.Code != 0 {
		r.Errorf("gateway check ended with code %d:\n%s%s", result.Code, result.Stdout, result.Stderr)
	}
}

func (r *trial) awaitAccepted(n int) {
	r.await("messages to be accepted", func() bool {
		_, accepted := r.ledger.totals()
		return accepted >= n
	})
}

// await waits like [rig.Await], but looks often enough to be timed.
func (r *trial) await(what string, met func() bool) {
	r.Helper()
	rig.Await(r, what, func() (bool, bool) {
		for range 400 {
			if met() {
				return true, true
			}
			time.Sleep(10 * time.Millisecond)
		}
		return false, false
	})
}

// recover waits until every gateway is ready, and every queue has delivered a message
// that was sent after the fault's end.
func (r *trial) recover(f fault) {
	ended := time.Now()
	sent, _ := r.ledger.totals()
	var took recovery
	for _, gateway := range r.gateways {
		r.await("readiness", func() bool { return gateway.Do(http.MethodGet, "/health/ready", nil).OK() })
	}
	took.ready = time.Since(ended)
	// Push queues come first among the workloads, so the longer wait for the others is not counted against them.
	for _, w := range r.workloads {
		r.awaitDelivery(w, sent)
		took.delivering = time.Since(ended)
		promise := f.promise
		if w.transport != byPush || w.isLimited() {
			// A message that was on its way to a pull consumer keeps its slot and its place until its lease expires.
			promise = max(promise, afterDeath())
		}
		if took.delivering > promise+*slack {
			r.Errorf("after %q, %s took %s to deliver; the promise is %s", f.name, w.queue, took.delivering, promise)
		}
	}
	r.recoveries[f.name] = append(r.recoveries[f.name], took)
}

// awaitDelivery waits until a queue has delivered a message of that serial or a later one.
func (r *trial) awaitDelivery(w *workload, serial int) {
	r.await(w.queue+" to deliver", func() bool { return r.ledger.progressOf(w).newest >= serial })
}

// wantOutage checks that every gateway admits that the store takes no messages.
func (r *trial) wantOutage() {
	var probes sync.WaitGroup
	for _, gateway := range r.gateways {
		probes.Go(func() {
			reply, err := gateway.Try(http.MethodGet, "/health/ready", nil)
			if reply.Status != http.StatusServiceUnavailable {
				r.Errorf("during an outage, readiness was %s (%v)", reply, err)
			}
		})
		probes.Go(func() {
			if r.publishBatch(gateway, plainQueue, []string{""}) {
				r.Error("during an outage, a message was accepted")
			}
		})
	}
	probes.Wait()
}
