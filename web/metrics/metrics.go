// Package metrics tells Prometheus what this gateway has done, and what the store holds.
package metrics

import (
	"context"
	"io"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	dto "github.com/prometheus/client_model/go"
	"github.com/prometheus/common/expfmt"

	"sluice/dispatch"
	"sluice/queue"
	"sluice/web/auth"
)

// So many queues, targets and limits have labels of their own. The rest are summed under
// empty labels, which no name can be.
const (
	maxQueues  = 500
	maxTargets = 500
	maxLimits  = 500
)

// ContentType is that of what [Meters.Write] writes.
const ContentType = "text/plain; version=0.0.4; charset=utf-8"

// storeTimeout leaves time to say that the store is down, before a scraper gives up.
const storeTimeout = 5 * time.Second

type targetID struct{ queue, name string }

// Meters count what one gateway does.
type Meters struct {
	registry    *prometheus.Registry
	pushes      *prometheus.CounterVec
	pushSeconds *prometheus.HistogramVec
	rounds      prometheus.Histogram
	roundErrors prometheus.Counter

	mu       sync.RWMutex
	labelled map[targetID]bool
}

// New gives meters at zero.
func New() *Meters {
	m := &Meters{
		registry: prometheus.NewRegistry(), labelled: map[targetID]bool{},
		pushes: prometheus.NewCounterVec(prometheus.CounterOpts{
			Name: "sluice_pushes_total", Help: "Pushes by this gateway, by the verdict on their answer.",
		}, []string{"queue", "target", "verdict"}),
		pushSeconds: prometheus.NewHistogramVec(prometheus.HistogramOpts{
			Name: "sluice_push_duration_seconds", Help: "How long targets took to answer this gateway.",
			Buckets: []float64{.01, .05, .1, .25, .5, 1, 2.5, 5, 15, 60, 300},
		}, []string{"queue", "target"}),
		rounds: prometheus.NewHistogram(prometheus.HistogramOpts{
			Name: "sluice_store_round_duration_seconds", Help: "How long this gateway's round trips to the store took.",
			Buckets: []float64{.0005, .001, .0025, .005, .01, .025, .05, .1, .25, 1, 5},
		}),
		roundErrors: prometheus.NewCounter(prometheus.CounterOpts{
			Name: "sluice_store_round_errors_total", Help: "This gateway's round trips to the store that failed.",
		}),
	}
	m.registry.MustRegister(m.pushes, m.pushSeconds, m.rounds, m.roundErrors,
		collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
	return m
}

// ObserveRound counts a round trip to the store.
func (m *Meters) ObserveRound(took time.Duration, err error) {
	m.rounds.Observe(took.Seconds())
	if err != nil {
		m.roundErrors.Inc()
	}
}

// ObservePush counts a push. It allocates only for a target's first of each verdict.
func (m *Meters) ObservePush(queueName, target, verdict string, took time.Duration) {
	if !m.admit(targetID{queueName, target}) {
		queueName, target = "", ""
	}
	m.pushes.WithLabelValues(queueName, target, verdict).Inc()
	m.pushSeconds.WithLabelValues(queueName, target).Observe(took.Seconds())
}

func (m *Meters) admit(id targetID) bool {
	m.mu.RLock()
	known, full := m.labelled[id], len(m.labelled) >= maxTargets
	m.mu.RUnlock()
	if known || full {
		return known
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	if len(m.labelled) < maxTargets {
		m.labelled[id] = true
	}
	return m.labelled[id]
}

// forgetRemoved makes room for new targets, as Zaps and workflows come and go.
func (m *Meters) forgetRemoved(all []queue.Stats) {
	exists := map[targetID]bool{}
	for i := range all {
		for _, t := range all[i].Targets {
			exists[targetID{all[i].Queue, t.Name}] = true
		}
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	for id := range m.labelled {
		if !exists[id] {
			delete(m.labelled, id)
			m.pushes.DeletePartialMatch(prometheus.Labels{"queue": id.queue, "target": id.name})
			m.pushSeconds.DeleteLabelValues(id.queue, id.name)
		}
	}
}

// Write looks at the store and writes every metric, but for those of queues that the
// reader may not see. A store that does not answer is a metric too, and no error.
func (m *Meters) Write(ctx context.Context, to io.Writer, d *dispatch.Dispatcher, reader auth.Caller) error {
	ctx, cancel := context.WithTimeout(ctx, storeTimeout)
	defer cancel()
	all, err := d.Broker.Queues.AllStats(ctx)
	var connections []dispatch.Connection
	if err != nil {
		all = nil // the queues may have been read, and their limits not
	} else {
		m.forgetRemoved(all)
		connections, err = visibleConnections(ctx, d, reader)
	}
	stored := prometheus.NewRegistry()
	visible := slices.DeleteFunc(all, func(s queue.Stats) bool { return !reader.Sees(s.Queue) })
	stored.MustRegister(snapshot{
		up: err == nil, queues: visible, limits: visibleLimits(visible, reader), connections: connections,
		waitingCallers: d.Broker.Results.Waiting(),
	})
	own, err := m.registry.Gather()
	if err != nil {
		return err
	}
	for _, family := range own {
		family.Metric = slices.DeleteFunc(family.Metric, func(metric *dto.Metric) bool {
			return slices.ContainsFunc(metric.Label, func(l *dto.LabelPair) bool {
				return l.GetName() == "queue" && !reader.Sees(l.GetValue())
			})
		})
	}
	families, err := stored.Gather()
	for _, family := range append(families, own...) {
		if err == nil && len(family.Metric) > 0 {
			_, err = expfmt.MetricFamilyToText(to, family)
		}
	}
	return err
}

// visibleLimits gives the limits that the queues name, in order. Their use tells of other queues, so a scoped key
// gets none. One whose settings are lost is left out, since a cap of 0 would say that it allows everything.
func visibleLimits(all []queue.Stats, reader auth.Caller) (limits []queue.Limit) {
	if !reader.Sees("") {
		return nil
	}
	byName := map[string]queue.Limit{}
	for i := range all {
		for _, limit := range all[i].Limits {
			if !limit.IsMissing {
				byName[limit.Name] = limit
			}
		}
	}
	for _, name := range slices.Sorted(maps.Keys(byName)) {
		limits = append(limits, byName[name])
	}
	return limits
}

// visibleConnections keeps the names of connections from scoped keys. A key for all queues, such as
// Prometheus should have, gets their states summed under the empty label, which is enough for an alert.
func visibleConnections(
	ctx context.Context, d *dispatch.Dispatcher, reader auth.Caller,
) ([]dispatch.Connection, error) {
	if !reader.Sees("") {
		return nil, nil
	}
	connections, err := d.Connections.List(ctx)
	if !reader.Operator {
		for i := range connections {
			connections[i].Name = ""
		}
	}
	return connections, err
}
