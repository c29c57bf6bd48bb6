package scenario

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"sluice/test/bench/load"
	"sluice/test/bench/report"
)

const (
	mainQueue   = "main"
	concurrency = 64
)

var (
	mainOnly  = []string{mainQueue}
	inBatches = load.Flow{Batch: 100, Connections: 8}
)

// push is the main job: publish, push and settle, as fast as the system goes.
// The zero value is 1 KiB messages from 64 connections, with Sluice's defaults.
type push struct {
	flow     load.Flow // Queues and Count are filled in
	ack      string
	settings fields
	limit    fields // one that the queue is put under
}

func debounce(quiet, maxWait time.Duration) fields {
	return fields{"debounce": fields{
		"quietMs": quiet.Milliseconds(), "maxWaitMs": maxWait.Milliseconds(), "keep": "all",
	}}
}

func (p push) run(t *Trial) error {
	c, err := p.measure(t)
	if err == nil {
		t.recordCost(c)
	}
	return err
}

func (p push) measure(t *Trial) (cost, error) {
	if err := p.warmUp(t, t.warmUpCount()); err != nil {
		return cost{}, err
	}
	return t.time(func() error { return p.carry(t, t.Count) })
}

// warmUp sets the queue up and carries untimed messages through it.
func (p push) warmUp(t *Trial, count int) error {
	if p.limit != nil {
		if err := t.putUnderLimit(mainQueue, p.limit); err != nil {
			return err
		}
	}
	if p.settings != nil {
		if err := t.configure(mainQueue, p.settings); err != nil {
			return err
		}
	}
	path := load.AtOnce
	if p.ack == "later" {
		path = load.Later
	}
	if err := t.attach(mainQueue, path, concurrency, p.ack); err != nil {
		return err
	}
	return p.carry(t, count)
}

func (p push) carry(t *Trial, count int) error {
	p.flow.Queues, p.flow.Count = mainOnly, count
	_, err := t.carry(p.flow)
	return err
}

// source is the main job with a signed webhook as its way in.
func source(t *Trial) error {
	path, err := t.saveSource("github", fields{
		"id":     `headers["x-github-delivery"]`,
		"verify": fields{"scheme": "github", "secret": load.SourceSecret},
	})
	if err != nil {
		return err
	}
	return push{flow: load.Flow{Source: path}}.run(t)
}

func latency(t *Trial) error {
	if err := (push{}).warmUp(t, 30*t.warmUpCount()); err != nil {
		return err
	}
	waits, err := paced(t, t.Count, 0)
	if err != nil {
		return err
	}
	t.record(report.Less("p50", "ms"), report.Percentile(waits, 50))
	t.record(p99, report.Percentile(waits, 99))
	return nil
}

// paced sends 200 messages a second. It returns the milliseconds from the start
// of each publish to its arrival, less the delay that it asked for.
func paced(t *Trial, count int, delay time.Duration) ([]float64, error) {
	flow := load.Flow{Queues: mainOnly, Count: count, PerSecond: 200}
	if delay > 0 {
		flow.Delay = func(int) time.Duration { return delay }
	}
	trips, err := t.carry(flow)
	waits := make([]float64, len(trips))
	for i, trip := range trips {
		waits[i] = milliseconds(trip.Arrived - trip.Sent - delay)
	}
	return waits, err
}

// slots attaches the target only once its messages wait, so a slot is never idle for want of one.
func slots(t *Trial) error {
	const queue, limit = "slow", 200
	if t.Count < 3*limit {
		return fmt.Errorf("filling %d slots again and again takes a count of %d or more", limit, 3*limit)
	}
	if err := (push{}).warmUp(t, 5*t.warmUpCount()); err != nil {
		return err
	}
	span, err := t.publish(load.Flow{Queues: []string{queue}, Count: t.Count})
	if err != nil {
		return err
	}
	if err := t.attach(queue, load.Slow, limit, ""); err != nil {
		return err
	}
	trips, err := t.ledger.Await(t.ctx, span)
	if err != nil {
		return err
	}
	t.record(slotsBusy, 100*busyShare(trips, limit))
	return nil
}

// busyShare is the share of the time that the receiver held a push in each slot.
// It leaves out the first wave, which opens the connections, and the time after
// the last arrival, when nothing is left to push.
func busyShare(trips []load.Trip, limit int) float64 {
	slices.SortFunc(trips, func(a, b load.Trip) int { return cmp.Compare(a.Arrived, b.Arrived) })
	from, to := trips[limit].Arrived, trips[len(trips)-1].Arrived
	var busy time.Duration
	for _, trip := range trips {
		busy += max(0, min(trip.Answered, to)-max(trip.Arrived, from))
	}
	return float64(busy) / float64(to-from) / float64(limit)
}

func publishAlone(flow load.Flow) func(*Trial) error {
	return func(t *Trial) error {
		c, err := t.timeStoring(flow)
		if err == nil {
			t.recordCost(c)
		}
		return err
	}
}

// timeStoring has no consumer. The queue's depth shows that everything was stored.
func (t *Trial) timeStoring(flow load.Flow) (cost, error) {
	flow.Queues, flow.Count = mainOnly, t.warmUpCount()
	if _, err := t.publish(flow); err != nil {
		return cost{}, err
	}
	flow.Count = t.Count
	c, err := t.timePublish(flow)
	if err != nil {
		return cost{}, err
	}
	sent, _ := t.ledger.Totals()
	return c, t.awaitDepths(mainQueue, func(d depths) bool { return d.Ready == sent })
}
