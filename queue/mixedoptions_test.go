package queue_test

import (
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"testing"
	"time"

	"sluice/queue"
	"sluice/queue/internal/record"
	"sluice/test/rig"
	"sluice/test/storetest"
)

// This is the same mix of calls, with limits, groups, priority, expiry, results and jobs among them.
func TestMixedCallsWithOptionsLeaveNothingBehind(t *testing.T) {
	storetest.Each(t, func(t *testing.T, store storetest.Store) {
		newMix(t, store.InOneSlot()).runWithOptions(*mixedRounds, 8, 15)
	})
}

const (
	// Every message of reportedQueue has `then`, and none is deleted. So its counts say how many reports are due.
	reportedQueue = "reported"
	// reportsQueue is outside the mix, and keeps all that it gets.
	reportsQueue = "reports"
)

var mixedLimits = []string{"first", "second"}

// A jobName tells the jobs of all queues apart.
type jobName struct{ queue, id string }

func (m *mix) runWithOptions(rounds, callers, callsEach int) {
	m.withOptions, m.queues = true, append(slices.Clone(m.queues), reportedQueue)
	for _, name := range mixedLimits {
		m.saveLimit(name, atOnce(6, 2))
	}
	m.run(rounds, callers, callsEach)
	for _, name := range m.queues {
		m.ok(second(m.Queues.Declare(m.ctx, name)))
	}

	m.drainAll()
	m.passOnAll(25 * time.Hour) // the jobs that lack messages are closed
	m.awaitAllReports()
	m.wantEachEndingReportedOnce()
	m.wantEachJobReportedOnce()
	m.wantSound()

	m.under(keptQueue, mixedLimits...) // only the calls of its queues tidy a limit
	m.passOnAll(25 * time.Hour)
	for _, name := range m.queues {
		q := m.named(name)
		q.wantNoTraceOfGroups()
		q.wantEmpty([]string{record.Results, record.Jobs}, record.Expiries, record.ResultOrder, record.JobOrder)
	}
	m.equal(m.repairs.String(), "")
	m.deleteAll(m.queues, mixedLimits)
}

// deleteAll deletes queues and limits, after which every key of theirs must be empty.
func (q *fixture) deleteAll(queues, limits []string) {
	for _, name := range queues {
		q.ok(q.Queues.Drop(q.ctx, name))
	}
	for _, name := range limits {
		q.ok(q.Limits.Delete(q.ctx, name))
	}
	for _, name := range queues {
		q.named(name).wantEmpty(record.KeyNames, record.KeyNames...)
	}
}

func (c *caller) group() string { return pick(c, "", "acme", "acme", "bolt", "core") }

func (c *caller) options(name string) queue.Options {
	o := queue.Options{
		Group: c.group(), Priority: pick(c, nil, nil, new(0), new(5), new(-5)), SkipDebounce: c.IntN(2) == 0,
	}
	switch c.IntN(8) {
	case 0:
		o.ExpiresAt = c.now() + pick[int64](c, -1, 300, 2000)
	case 1:
		o.ExpireAfterMs = new(pick[int64](c, 0, 300, 2000))
	}
	if name == reportedQueue {
		o.Then, o.SkipDebounce = reportsQueue, true
		return o
	}
	switch c.IntN(6) {
	case 0:
		o.KeepResult = true
	case 1:
		o.Then = pick(c, reportsQueue, "churned")
	case 2, 3:
		total := pick(c, 1, 3, 10)
		o.Then, o.Job = reportsQueue, &queue.Membership{ID: fmt.Sprint(c.round, "-of-", total), Total: total}
	}
	return o
}

func (c *caller) answer() *queue.Answer {
	return pick(c, nil, &queue.Answer{Status: 200, ContentType: "text/plain", Body: c.text()})
}

func (c *caller) addOptionsTo(settings *queue.Settings) {
	settings.Limits = pick(c, nil, mixedLimits[:1], mixedLimits[:1], mixedLimits[1:], mixedLimits)
	settings.ExpireAfterMs = pick[int64](c, 0, 0, 5000)
	settings.Debounce = pick(c, nil, settings.Debounce)
}

// editLimit can delete a limit only while no queue names it.
func (c *caller) editLimit(string) error {
	name := pick(c, mixedLimits...)
	if c.IntN(3) == 0 {
		if err := c.Limits.Delete(c.ctx, name); isFault(err) {
			return err
		}
	}
	settings := atOnce(pick(c, 0, 3, 12), pick(c, 0, 1, 3))
	settings.Rate = pick(c, nil, nil, &queue.Rate{Limit: 12, PerMs: 1000})
	settings.PerGroup.Rate = pick(c, nil, &queue.Rate{Limit: 3, PerMs: 1000})
	return second(c.Limits.Save(c.ctx, name, settings))
}

// wantLimitsToAgree compares each limit's use with the leases of its queues. It looks again if they differ,
// since a timer's sweep may have come between the two readings.
func (m *mix) wantLimitsToAgree() {
	for _, name := range mixedLimits {
		rig.Await(m.t, "the use of "+name+" to be that of its queues", func() ([]map[string]int, bool) {
			counted, leased := m.countedBy(name), m.leasedUnder(name)
			return []map[string]int{counted, leased}, maps.Equal(counted, leased)
		})
	}
}

func (q *fixture) countedBy(limitName string) map[string]int {
	limit, err := q.Limits.Get(q.ctx, limitName)
	q.ok(err)
	counts := map[string]int{"all": limit.InUse}
	for _, use := range limit.Queues {
		counts["queue "+use.Queue] = use.InUse
	}
	for _, use := range limit.Groups {
		if use.InUse > 0 {
			counts["group "+use.Group] = use.InUse
		}
	}
	return counts
}

func (m *mix) leasedUnder(limitName string) map[string]int {
	counts := map[string]int{"all": 0}
	for _, name := range m.queues {
		stats, _ := m.Queues.Stats(m.ctx, name) // one that has been deleted names no limit
		if !slices.Contains(stats.Settings.Limits, limitName) {
			continue
		}
		counts["all"] += stats.Unacked
		counts["queue "+name] = stats.Unacked
		for _, message := range m.named(name).list(queue.Filter{State: queue.Unacked}, 100) {
			if message.Group != "" {
				counts["group "+message.Group]++
			}
		}
	}
	return counts
}

func (m *mix) passOnAll(d time.Duration) {
	m.clock.Add(d.Milliseconds())
	for _, name := range m.queues {
		m.named(name).stats()
	}
}

// drainAll works off every message, under the limits as they stand. A long wait for one means that a place has leaked,
// or that a group was never told of a free one.
func (m *mix) drainAll() {
	const longestWait = 10 * time.Second
	for _, name := range m.queues {
		_ = m.Schedules.Delete(m.ctx, name, "tick") // it may have none
	}
	for lastLeaseAt := m.now(); ; m.passOnAll(time.Second) {
		m.awaitAllReports()
		left := int64(0)
		for _, name := range m.queues {
			if m.named(name).ackAll() > 0 {
				lastLeaseAt = m.now()
			}
			stats := m.named(name).stats()
			left += int64(stats.Ready + stats.Delayed + stats.Unacked)
		}
		if m.now() > lastLeaseAt+longestWait.Milliseconds() {
			m.equal(left, int64(0))
			return
		}
	}
}

// ackAll acks what is running, and then all that can be leased now. It counts them.
func (q *fixture) ackAll() (count int) {
	for {
		q.pull(queue.MaxBatch)
		running := q.list(queue.Filter{State: queue.Unacked}, 100)
		if len(running) == 0 {
			return count
		}
		for _, message := range running {
			lease := queue.LeaseID{Queue: q.name, MessageID: message.ID}
			if _, err := q.Leases.Settle(q.ctx, lease, queue.Settlement{Verb: queue.Ack}); isFault(err) {
				q.ok(err)
			}
		}
		count += len(running)
	}
}

func (m *mix) awaitAllReports() {
	for _, name := range m.queues {
		m.named(name).awaitReports(m.t)
	}
}

func (q *fixture) awaitReports(t *testing.T) {
	rig.Await(t, "the reports of "+q.name+" to go", func() (int, bool) {
		left := len(q.command("ZRANGE", record.Reports, "-", "+", "BYLEX"))
		return left, left == 0
	})
}

// A sentReport is either kind of report.
type sentReport struct {
	Queue, Job, MessageID               string
	Result                              struct{ State queue.State }
	Total, Done, Dead, Deleted, Missing int
}

func (q *fixture) sentReports() (all []sentReport) {
	q.ok(second(q.Queues.Declare(q.ctx, reportsQueue)))
	for _, message := range q.named(reportsQueue).export(nil) {
		var report sentReport
		q.ok(json.Unmarshal([]byte(message.Payload.Bytes), &report))
		all = append(all, report)
	}
	return all
}

func (m *mix) wantEachEndingReportedOnce() {
	endings := map[queue.State]int64{queue.Done: 0, queue.Dead: 0}
	for _, report := range m.sentReports() {
		if report.Queue == reportedQueue {
			endings[report.Result.State]++
		}
	}
	stats := m.named(reportedQueue).stats()
	m.equal(endings, map[queue.State]int64{queue.Done: stats.Acked, queue.Dead: stats.Died})
}

// A queue that is deleted may have a second job of the same id, so only the sums of its reports are checked.
func (m *mix) wantEachJobReportedOnce() {
	reported := map[jobName]int{}
	for _, r := range m.sentReports() {
		if r.Job == "" {
			continue
		}
		if r.Done+r.Dead+r.Deleted+r.Missing != r.Total || min(r.Done, r.Dead, r.Deleted, r.Missing) < 0 {
			m.t.Fatalf("the counts of %+v do not add up", r)
		}
		if r.Queue != droppedQueue {
			reported[jobName{r.Queue, r.Job}]++
		}
	}
	for job := range m.jobs {
		m.equal(fmt.Sprint(job, " has reports: ", reported[job]), fmt.Sprint(job, " has reports: ", 1))
	}
	m.equal(len(reported), len(m.jobs))
}
