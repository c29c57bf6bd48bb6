package api

import (
	"bufio"
	"cmp"
	"context"
	"errors"
	"maps"
	"net"
	"slices"
	"time"

	"github.com/gofiber/fiber/v2"

	"sluice/queue"
	"sluice/web/auth"
	"sluice/web/backup"
	"sluice/web/intake"
	"sluice/webhooks/source"
)

// exportWriteTimeout is how long an export waits for a caller that has stopped reading.
const exportWriteTimeout = 2 * time.Minute

// export streams a backup. The status has gone before anything can fail, so only the end
// marker says that it is whole.
func (a *API) export(r *Request) error {
	if err := a.RefuseIfDraining(); err != nil {
		return err
	}
	if _, err := intake.Reserve(r.Ctx, a.Budget.Exports, a.Budget.PageBytes); err != nil {
		return err
	}
	queues, err := a.Broker.Queues.Names(r.ctx())
	if err != nil {
		return err
	}
	header := backup.Header{
		Version: backup.Version, ID: queue.NewID(), ExportedAt: time.Now().UnixMilli(), Origin: intake.Origin(r.Ctx),
	}
	e := &exporter{api: a, conn: r.Context().Conn(), limits: map[string]bool{}, reports: map[string][]*backup.Message{}}

	r.Set(fiber.HeaderContentType, "application/jsonl")
	r.Set(fiber.HeaderCacheControl, "no-store")
	r.Context().SetBodyStreamWriter(func(out *bufio.Writer) {
		e.out = out
		if err := e.writeAll(a.open, header, queues); err != nil {
			a.Logger.Warn("an export was not finished", "error", err)
			_ = e.write(backup.Record{Failure: ErrorOf(err).Message}) // the caller may be what failed
		}
	})
	return nil
}

type exporter struct {
	api     *API
	conn    net.Conn
	out     *bufio.Writer
	line    []byte
	records int

	limits  map[string]bool              // those that have been written
	reports map[string][]*backup.Message // that were unsent at the start, by the queue that they are for
	beganAt int64                        // by the store's clock, when the first queue was read
}

func (e *exporter) write(record backup.Record) (err error) {
	if e.line, err = record.Append(e.line[:0]); err != nil {
		return err
	}
	e.records++
	// The server's own deadline is for a whole response.
	if err := e.conn.SetWriteDeadline(time.Now().Add(exportWriteTimeout)); err != nil {
		return err
	}
	_, err = e.out.Write(e.line)
	return err
}

func writeEach[T any](e *exporter, items []T, err error, recordOf func(*T) backup.Record) error {
	for i := 0; i < len(items) && err == nil; i++ {
		err = e.write(recordOf(&items[i]))
	}
	return err
}

func (e *exporter) writeAll(ctx context.Context, header backup.Header, queues []string) error {
	if err := e.write(backup.Record{Header: &header}); err != nil {
		return err
	}
	// Limits come first, so that a store which cannot hold them refuses a restore before it has changed anything.
	limits, err := e.api.Broker.Limits.List(ctx)
	if err == nil {
		err = e.writeLimits(limits)
	}
	if err != nil {
		return err
	}
	keys, err := e.api.Auth.ExportKeys(ctx)
	err = writeEach(e, keys, err, func(key *auth.ExportedKey) backup.Record { return backup.Record{Key: key} })
	if err != nil {
		return err
	}
	if err := e.writeConnections(ctx); err != nil {
		return err
	}
	if err := e.writeQueues(ctx, queues); err != nil {
		return err
	}
	sources, err := e.api.Sources().List(ctx)
	err = writeEach(e, sources, err, func(src *source.Source) backup.Record { return backup.Record{Source: src} })
	if err != nil {
		return err
	}
	return e.write(backup.Record{End: &backup.End{Records: e.records}})
}

// writeQueues reads the unsent reports first, since each may leave for a queue that has already been written.
func (e *exporter) writeQueues(ctx context.Context, names []string) error {
	for _, name := range names {
		at, err := e.api.Broker.Backups.ExportReports(ctx, name, func(to string, report queue.Draft) {
			e.reports[to] = append(e.reports[to], backup.MessageOfReport(&report))
		})
		if err != nil && !errors.Is(err, queue.ErrNoQueue) {
			return err
		}
		e.beganAt = cmp.Or(e.beganAt, at)
	}
	names, err := e.api.Broker.Queues.Names(ctx) // a report that left just now may have declared one
	if err != nil {
		return err
	}
	for _, name := range names {
		// A queue that is deleted meanwhile is not missed.
		if err := e.writeQueue(ctx, name); err != nil && !errors.Is(err, queue.ErrNoQueue) {
			return err
		}
	}
	settings := backup.Settings(e.api.Broker.Queues.DefaultSettings())
	for _, undeclared := range slices.Sorted(maps.Keys(e.reports)) {
		if err := e.write(backup.Record{Queue: undeclared, Settings: &settings}); err != nil {
			return err
		}
		if err := e.writeReports(undeclared); err != nil {
			return err
		}
	}
	return nil
}

// writeReports follows a queue's messages, so that a restore keeps the copy of one that has arrived meanwhile.
func (e *exporter) writeReports(name string) error {
	reports := e.reports[name]
	delete(e.reports, name)
	return writeEach(e, reports, nil, func(m **backup.Message) backup.Record {
		return backup.Record{Queue: name, Message: *m}
	})
}

// writeLimits leaves out those that have been written.
func (e *exporter) writeLimits(limits []queue.Limit) error {
	for _, limit := range limits {
		if e.limits[limit.Name] {
			continue
		}
		if limit.IsMissing {
			return queue.Invalid("", "The settings of limit '%s' cannot be read; save it again.", limit.Name)
		}
		e.limits[limit.Name] = true
		exported := &backup.Limit{Name: limit.Name, LimitSettings: limit.LimitSettings}
		if err := e.write(backup.Record{Limit: exported}); err != nil {
			return err
		}
	}
	return nil
}

func (e *exporter) writeConnections(ctx context.Context) error {
	specs, err := e.api.Dispatcher.Connections.Export(ctx)
	return writeEach(e, slices.Sorted(maps.Keys(specs)), err, func(name *string) backup.Record {
		return backup.Record{Connection: &backup.Connection{Name: *name, Spec: []byte(specs[*name])}}
	})
}

func (e *exporter) writeQueue(ctx context.Context, name string) error {
	stats, err := e.api.Broker.Queues.Stats(ctx, name)
	for _, t := range stats.Targets {
		err = cmp.Or(err, t.SpecErr)
	}
	if err == nil {
		err = e.writeLimits(stats.Limits) // it may name one that was created meanwhile
	}
	if err == nil {
		err = e.write(backup.Record{Queue: name, Settings: (*backup.Settings)(&stats.Settings)})
	}
	if err := writeEach(e, stats.Targets, err, func(t *queue.Target) backup.Record {
		return backup.Record{Queue: name, Target: &backup.Target{Name: t.Name, Spec: []byte(t.Spec)}}
	}); err != nil {
		return err
	}
	schedules, err := e.api.Broker.Schedules.List(ctx, name)
	if err := writeEach(e, schedules, err, func(s *queue.Schedule) backup.Record {
		return backup.Record{Queue: name, Schedule: &backup.Schedule{Name: s.Name, Schedule: *s, NextRunAt: s.NextAt}}
	}); err != nil {
		return err
	}
	e.beganAt = cmp.Or(e.beganAt, stats.Now)
	if err := e.writeMessagesAndJobs(ctx, &stats); err != nil {
		return err
	}
	return e.writeReports(name)
}

func (e *exporter) writeMessagesAndJobs(ctx context.Context, stats *queue.Stats) error {
	backups, name, tally := e.api.Broker.Backups, stats.Queue, backup.NewJobTally(stats.Now)
	if stats.OpenJobs > 0 {
		if err := backups.ExportJobs(ctx, name, func(job queue.Job) error {
			tally.NoteStart(job)
			return nil
		}); err != nil {
			return err
		}
	}
	if err := backups.Export(ctx, name, func(m queue.Message) error {
		tally.NoteMessage(&m)
		return e.write(backup.Record{Queue: name, Message: backup.MessageOf(&m)})
	}); err != nil {
		return err
	}
	return backups.ExportJobs(ctx, name, func(job queue.Job) error {
		exported := tally.JobOf(job)
		if job.FinishedAt >= e.beganAt {
			exported.FinishedAt = 0 // its report may have gone to a queue that was already written
		}
		return e.write(backup.Record{Queue: name, Job: exported})
	})
}
