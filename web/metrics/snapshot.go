package metrics

import (
	"cmp"
	"slices"

	"github.com/prometheus/client_golang/prometheus"

	"sluice/dispatch"
	"sluice/queue"
)

type family struct {
	desc   *prometheus.Desc
	kind   prometheus.ValueType
	labels int
}

func gauge(name, help string, labels ...string) *family {
	return &family{prometheus.NewDesc("sluice_"+name, help, labels, nil), prometheus.GaugeValue, len(labels)}
}

func counter(name, help string) *family {
	f := gauge(name, help, "queue")
	f.kind = prometheus.CounterValue
	return f
}

var (
	storeUp = gauge("store_up", "1 if the store answered for this scrape.")
	queues  = gauge("queues", "How many queues there are.")

	waitingCallers = gauge("waiting_callers", "Callers who wait on this gateway for a result.")

	messages = gauge("queue_messages", "Messages in each state.", "queue", "state")
	oldest   = gauge("queue_oldest_ready_age_seconds", "How long the message that is next to go has been due.",
		"queue")
	paused     = gauge("queue_paused", "1 if the queue is paused.", "queue")
	consumers  = gauge("queue_consumers", "Targets, subscribers, and pullers that named a prefetch.", "queue")
	queueSlots = gauge("queue_slots", "The queue's cap over all consumers; 0 is none.", "queue")
	maxDepth   = gauge("queue_max_depth", "The depth at which the queue refuses messages; 0 is none.", "queue")

	limited     = gauge("queue_limited_messages", "Ready messages that their group's allowance holds back.", "queue")
	results     = gauge("queue_results", "Results that the queue keeps.", "queue")
	resultBytes = gauge("queue_result_bytes", "The size of their bodies.", "queue")
	openJobs    = gauge("queue_open_jobs", "Jobs that have yet to finish.", "queue")

	published = counter("queue_published_total", "Messages stored.")
	delivered = counter("queue_delivered_total", "Leases granted.")
	acked     = counter("queue_acked_total", "Messages done.")
	failed    = counter("queue_failed_total", "Attempts spent.")
	died      = counter("queue_died_total", "Messages given up on.")
	expired   = counter("queue_expired_total", "Messages given up on because they expired.")

	targetState = gauge("target_state", "1 for the state that the target is in.", "queue", "target", "state")
	targetSlots = gauge("target_slots", "The target's cap; 0 is none.", "queue", "target")
	targetInUse = gauge("target_slots_in_use", "Leases that the target holds, across all gateways.", "queue", "target")

	limitSlots     = gauge("limit_slots", "The limit's cap; 0 is none.", "limit")
	limitInUse     = gauge("limit_slots_in_use", "Leases that count against the limit, in all its queues.", "limit")
	limitExhausted = gauge("limit_rate_exhausted", "1 if the limit's rate allows no lease now.", "limit")
	limitWaiting   = gauge("limit_waiting_queues", "Queues that wait for a place in the limit.", "limit")

	connectionState = gauge("connection_state", "1 for the state that the connection is in.", "connection", "state")
)

// A snapshot is the store at one scrape. Every gateway reports the same, but for its own waiting callers.
type snapshot struct {
	up             bool
	queues         []queue.Stats
	limits         []queue.Limit // by name
	connections    []dispatch.Connection
	waitingCallers int
}

// Describe sends nothing, because the series come and go with the queues.
func (snapshot) Describe(chan<- *prometheus.Desc) {}

func (s snapshot) Collect(to chan<- prometheus.Metric) {
	v := values{}
	v.add(storeUp, oneIf(s.up))
	v.add(waitingCallers, float64(s.waitingCallers))
	if s.up {
		v.add(queues, float64(len(s.queues)))
	}
	// The oldest queues keep their labels, so series are steady and gateways agree.
	slices.SortFunc(s.queues, func(a, b queue.Stats) int {
		return cmp.Or(cmp.Compare(a.CreatedAt, b.CreatedAt), cmp.Compare(a.Queue, b.Queue))
	})
	targets := 0
	for i := range s.queues {
		q := &s.queues[i]
		label := q.Queue
		if i >= maxQueues {
			label = ""
		}
		v.addQueue(q, label)
		for _, t := range q.Targets {
			id := targetID{label, t.Name}
			targets++
			if targets > maxTargets || label == "" {
				id = targetID{}
			}
			v.addTarget(t, id)
		}
	}
	for i := range s.limits {
		label := s.limits[i].Name
		if i >= maxLimits {
			label = ""
		}
		v.addLimit(&s.limits[i], label)
	}
	for _, c := range s.connections {
		v.addConnection(c)
	}
	for series, value := range v {
		to <- prometheus.MustNewConstMetric(series.desc, series.kind, value, series.values[:series.labels]...)
	}
}

type series struct {
	*family
	values [3]string
}

type values map[series]float64

func (v values) add(f *family, value float64, labels ...string) {
	s := series{family: f}
	copy(s.values[:], labels)
	if f == oldest {
		v[s] = max(v[s], value)
	} else {
		v[s] += value
	}
}

func oneIf(condition bool) float64 {
	if condition {
		return 1
	}
	return 0
}

func (v values) addQueue(q *queue.Stats, label string) {
	counts := map[queue.State]int{
		queue.Ready: q.Ready, queue.Delayed: q.Delayed, queue.Unacked: q.Unacked, queue.Dead: q.Dead,
	}
	for state, count := range counts {
		v.add(messages, float64(count), label, string(state))
	}
	for f, value := range map[*family]float64{
		oldest: float64(q.Now-cmp.Or(q.OldestReadyAt, q.Now)) / 1000, paused: oneIf(q.Settings.Paused),
		consumers:  float64(len(q.Consumers)),
		queueSlots: float64(q.Settings.Concurrency), maxDepth: float64(q.Settings.MaxDepth),
		published: float64(q.Published), delivered: float64(q.Delivered), acked: float64(q.Acked),
		failed: float64(q.Failed), died: float64(q.Died), expired: float64(q.Expired),
		limited: float64(q.Limited), openJobs: float64(q.OpenJobs),
		results: float64(q.Results), resultBytes: float64(q.ResultBytes),
	} {
		v.add(f, value, label)
	}
}

func (v values) addTarget(t queue.Target, id targetID) {
	for _, state := range []queue.TargetState{
		queue.TargetActive, queue.TargetThrottled, queue.TargetDown, queue.TargetGone, queue.TargetMisconfigured,
		queue.TargetPaused,
	} {
		v.add(targetState, oneIf(t.State == state), id.queue, id.name, string(state))
	}
	v.add(targetSlots, float64(t.Cap), id.queue, id.name)
	v.add(targetInUse, float64(t.InFlight), id.queue, id.name)
}

func (v values) addLimit(l *queue.Limit, label string) {
	v.add(limitSlots, float64(l.Concurrency), label)
	v.add(limitInUse, float64(l.InUse), label)
	v.add(limitExhausted, oneIf(l.RateFreeAt != 0), label)
	waiting := 0.0
	for _, use := range l.Queues {
		waiting += oneIf(use.Waiting)
	}
	v.add(limitWaiting, waiting, label)
}

func (v values) addConnection(c dispatch.Connection) {
	for _, state := range []string{
		dispatch.ConnectionActive, dispatch.ConnectionDown, dispatch.ConnectionMisconfigured,
	} {
		v.add(connectionState, oneIf(c.State == state), c.Name, state)
	}
}
