package scenario

import (
	"net/http"

	"sluice/test/bench/load"
	"sluice/test/bench/report"
)

// tenantLimit has a cap, a rate, and an allowance for each group. None is so tight that it sets the pace,
// so the figure is their cost.
func tenantLimit(perGroup fields) fields {
	return fields{"concurrency": concurrency, "rate": fields{"limit": 1_000_000, "perMs": 1_000}, "perGroup": perGroup}
}

var (
	groupCap        = fields{"concurrency": 2}
	groupCapAndRate = fields{"concurrency": 2, "rate": fields{"limit": 100, "perMs": 1_000}}
)

func (t *Trial) putUnderLimit(queue string, limit fields) error {
	if err := t.call(http.MethodPut, "/limits/shared", limit, nil); err != nil {
		return err
	}
	return t.configure(queue, fields{"limits": []string{"shared"}})
}

// runBesidePlain also times the main job, on a fresh copy of the system.
func (p push) runBesidePlain(t *Trial) error {
	var plain cost
	err := t.withAnother(func(fresh *Trial) (err error) {
		plain, err = push{}.measure(fresh)
		return err
	})
	if err != nil {
		return err
	}
	c, err := p.measure(t)
	if err != nil {
		return err
	}
	t.recordCost(c)
	t.record(report.More("Plain queue", "/s"), plain.rate(t.Count))
	t.record(ofPlainQueue, 100*c.rate(t.Count)/plain.rate(t.Count))
	return nil
}

// resultLatency compares the time until a caller has the result with that until a plain message reaches the receiver.
func resultLatency(t *Trial) error {
	if err := (push{}).warmUp(t, 30*t.warmUpCount()); err != nil {
		return err
	}
	plain, err := paced(t, t.Count, 0)
	if err != nil {
		return err
	}
	trips, err := t.carry(load.Flow{Queues: mainOnly, Count: t.Count, PerSecond: 200, Wait: true})
	if err != nil {
		return err
	}
	waits := make([]float64, len(trips))
	for i, trip := range trips {
		waits[i] = milliseconds(trip.Returned - trip.Sent)
	}
	t.record(report.Less("Result, p50", "ms"), report.Percentile(waits, 50))
	t.record(report.Less("Result, p99", "ms"), report.Percentile(waits, 99))
	t.record(report.Less("Plain receipt, p50", "ms"), report.Percentile(plain, 50))
	t.record(addedByWaiting, report.Percentile(waits, 50)-report.Percentile(plain, 50))
	return nil
}
