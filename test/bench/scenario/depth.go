package scenario

import (
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"time"

	"sluice/test/bench/load"
	"sluice/test/bench/report"
)

// fillers is enough connections to keep the gateway and its store both at work.
const fillers = 4

func fillReady(t *Trial, depth int) error {
	// Search relies on the order of serials, which one connection keeps, but only as far as the rounds reach.
	front := min(depth, 12*t.Count)
	return fill(t, load.Flow{Count: front, Connections: 1}, load.Flow{Count: depth - front, Connections: fillers})
}

func fillScheduled(t *Trial, depth int) error {
	const day, year = 24 * time.Hour, 365 * 24 * time.Hour
	delay := func(i int) time.Duration {
		// A prime stride scatters the due times, so that they are not stored in order.
		return day + (year-day)/time.Duration(depth)*time.Duration(i*7919%depth)
	}
	return fill(t, load.Flow{Count: depth, Connections: fillers, Size: 100, Keys: max(1, depth/10), Delay: delay})
}

func fill(t *Trial, flows ...load.Flow) error {
	if err := holdMain(t); err != nil {
		return err
	}
	for _, flow := range flows {
		flow.Queues, flow.Batch = mainOnly, 1000
		if _, err := t.publish(flow); err != nil {
			return err
		}
	}
	return t.instance.Quiesce(t.ctx)
}

// holdMain gives the main queue its target, and pauses it.
func holdMain(t *Trial) error {
	return errors.Join(
		t.configure(mainQueue, fields{"paused": true}),
		t.attach(mainQueue, load.AtOnce, concurrency, ""),
	)
}

func backlog(t *Trial) error {
	if err := againstEmpty(t); err != nil {
		return err
	}
	usage, err := t.instance.Usage()
	if err != nil {
		return err
	}
	t.record(ownMemory, megabytes(usage.Anonymous))
	if err := t.timeGet("First page", "/queues/"+mainQueue+"/messages"); err != nil {
		return err
	}
	if err := t.timeGet("First page in the UI", "/ui/messages?queue="+mainQueue); err != nil {
		return err
	}
	return search(t)
}

// timeGet records how long one page takes to serve.
func (t *Trial) timeGet(name, path string) error {
	c, err := t.time(func() error { return t.call(http.MethodGet, path, nil, nil) })
	t.record(report.Less(name, "ms"), milliseconds(c.wall))
	return err
}

// search follows the cursor to a message that has Count others ahead of it, or to the last.
func search(t *Trial) error {
	sent, arrived := t.ledger.Totals()
	serial := min(arrived+t.Count, sent-1)
	query := url.Values{"state": {"ready"}, "q": {load.Needle(serial)}}
	c, err := t.time(func() error {
		for {
			var page struct {
				Messages []struct{} `json:"messages"`
				Cursor   string     `json:"cursor"`
			}
			err := t.call(http.MethodGet, "/queues/"+mainQueue+"/messages?"+query.Encode(), nil, &page)
			if err != nil || len(page.Messages) > 0 {
				return err
			}
			if page.Cursor == "" {
				return fmt.Errorf("the search did not find message %d", serial)
			}
			query.Set("cursor", page.Cursor)
		}
	})
	t.record(report.More("Messages searched", "/s"), c.rate(serial-arrived+1))
	return err
}

// scheduled counts a message as late from the start of its publish, which overstates it a little.
func scheduled(t *Trial) error {
	if err := againstEmpty(t); err != nil {
		return err
	}
	if err := t.configure(mainQueue, fields{"paused": false}); err != nil {
		return err
	}
	late, err := paced(t, 100, 200*time.Millisecond)
	if err != nil {
		return err
	}
	t.record(report.Less("Late, p50", "ms"), report.Percentile(late, 50))
	t.record(report.Less("Late, p99", "ms"), report.Percentile(late, 99))
	return t.configure(mainQueue, fields{"paused": true})
}

// againstEmpty compares the filled system with a fresh one that does the same work.
func againstEmpty(t *Trial) error {
	var empty, filled stepRates
	err := t.withAnother(func(fresh *Trial) (err error) {
		if err = holdMain(fresh); err == nil {
			empty, err = inSteps(fresh)
		}
		return err
	})
	if err != nil {
		return err
	}
	if filled, err = inSteps(t); err != nil {
		return err
	}
	t.record(report.More("Publish", "/s"), filled.publish)
	t.record(publishOfEmpty, 100*filled.publish/empty.publish)
	t.record(report.More("Delivery", "/s"), filled.delivery)
	t.record(deliveryOfEmpty, 100*filled.delivery/empty.delivery)
	return nil
}

func (t *Trial) withAnother(work func(*Trial) error) error {
	fresh, err := t.another()
	if err != nil {
		return err
	}
	return errors.Join(work(fresh), fresh.close())
}

type stepRates struct{ publish, delivery float64 }

// inSteps times publishing and delivery apart, after a warm-up. Side by side
// they would not be the same work at every depth: behind a backlog, delivery
// does not have to wait for the publishers.
func inSteps(t *Trial) (stepRates, error) {
	if _, err := step(t, t.warmUpCount()); err != nil {
		return stepRates{}, err
	}
	return step(t, t.Count)
}

// step publishes to the paused main queue, lets as many out, and pauses it again.
func step(t *Trial, count int) (stepRates, error) {
	in, err := t.timePublish(load.Flow{Queues: mainOnly, Count: count})
	if err != nil {
		return stepRates{}, err
	}
	_, arrived := t.ledger.Totals()
	out, err := t.time(func() error {
		if err := t.configure(mainQueue, fields{"paused": false}); err != nil {
			return err
		}
		return t.ledger.AwaitTotal(t.ctx, arrived+count)
	})
	if err != nil {
		return stepRates{}, err
	}
	if err := t.configure(mainQueue, fields{"paused": true}); err != nil {
		return stepRates{}, err
	}
	return stepRates{publish: in.rate(count), delivery: out.rate(count)}, t.awaitDepths(mainQueue, func(d depths) bool {
		sent, arrived := t.ledger.Totals()
		return d.Unacked == 0 && d.Ready+d.Delayed == sent-arrived
	})
}

// replay is timed from the call until the last message has arrived.
func replay(t *Trial) error {
	if err := t.attach(mainQueue, load.Dead, concurrency, ""); err != nil {
		return err
	}
	span, err := t.publish(load.Flow{Queues: mainOnly, Count: t.Count, Batch: 100})
	if err != nil {
		return err
	}
	if err := t.awaitDepths(mainQueue, func(d depths) bool { return d.Dead == t.Count }); err != nil {
		return err
	}
	if err := t.attach(mainQueue, load.AtOnce, concurrency, ""); err != nil {
		return err
	}
	start := time.Now()
	if err := t.call(http.MethodPost, "/queues/"+mainQueue+"/replay", fields{"state": "dead"}, nil); err != nil {
		return err
	}
	t.record(report.Less("The call", "ms"), milliseconds(time.Since(start)))
	_, err = t.ledger.Await(t.ctx, span)
	t.record(report.Less("Until all have arrived", "ms"), milliseconds(time.Since(start)))
	return err
}
