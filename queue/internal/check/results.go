package check

import (
	"sluice/queue/internal/record"
	"sluice/queue/internal/wire"
)

func (r *rebuild) useBody(answer *record.Answer) {
	if answer != nil {
		r.usedPayloads[answer.PayloadID] = true
	}
}

// endAsDead does for a message that a repair has made dead what scripts/message/finish.lua does for any other.
// Its job, if it has one, finds that it is a member short.
func (r *rebuild) endAsDead(m *record.Message, reason string) {
	notes := &m.Notes
	if notes.Answer != nil && notes.Answer.PayloadID != "" {
		r.spentPayloads = append(r.spentPayloads, notes.Answer.PayloadID)
	}
	notes.Answer = nil
	if !notes.KeepResult {
		return
	}
	ending := record.Ending{State: record.Dead, Reason: reason}
	r.wantResult(m.ID, record.Result{
		Ending: ending, At: r.stored.now, Serial: r.nextSerial(),
		MessageCreatedAt: m.CreatedAt, Publisher: notes.Publisher,
	})
	switch {
	case notes.Job != nil && notes.Job.Counted == "":
		notes.Job.Counted = record.Dead
	case notes.Job == nil && notes.ThenQueue != "":
		r.addReport(record.Report{ThenQueue: notes.ThenQueue, MessageID: m.ID, Group: notes.Group, Result: &ending})
	}
}

func (r *rebuild) addReport(report record.Report) {
	r.addEntry(record.Reports, r.stored.now, r.nextSerial(), report)
}

func (r *rebuild) wantResult(id string, result record.Result) {
	want(r, record.Results, id, result, packTable)
	r.addEntry(record.ResultOrder, result.At, result.Serial, id)
	r.queue.Results++
	if result.Answer != nil && result.Answer.PayloadID != "" {
		r.queue.ResultBytes += int64(result.Answer.Size)
	}
}

func (r *rebuild) rebuildResults() {
	for id, packed := range r.stored.keys[record.Results] {
		var result record.Result
		if wire.Unpack(packed, &result) != nil {
			r.report("The result of message %q cannot be read. A repair forgets it.", id)
		} else if r.wanted[record.Results][id] == "" {
			r.sawSerial(result.Serial)
			r.useBody(result.Answer)
			r.wantResult(id, result)
		}
	}
}

func (r *rebuild) keepReports() {
	for entry := range r.stored.keys[record.Reports] {
		var at, serial int64
		var report record.Report
		if wire.Unpack(entry, &at, &serial, &report) != nil {
			continue
		}
		r.keep(record.Reports, entry)
		if report.Result != nil {
			r.useBody(report.Result.Answer)
		}
	}
}

// readJobs gives the stored jobs, and for each how many of its members have yet to end.
func (r *rebuild) readJobs() (jobs map[string]*record.Job, unended map[string]int) {
	jobs, unended = map[string]*record.Job{}, map[string]int{}
	for id, packed := range r.stored.keys[record.Jobs] {
		job := &record.Job{}
		if wire.Unpack(packed, job) == nil && job.ID == id {
			jobs[id] = job
		}
	}
	for _, m := range r.messages {
		member := m.Notes.Job
		if member == nil || member.Counted != "" {
			continue
		}
		if jobs[member.ID] == nil {
			r.report("Job %q cannot be read. A repair begins it again, with its unended messages.", member.ID)
			jobs[member.ID] = &record.Job{
				ID: member.ID, ThenQueue: m.Notes.ThenQueue, Total: member.Total,
				CreatedAt: member.CreatedAt, ClosesAt: r.stored.now,
			}
		}
		if jobs[member.ID].CreatedAt == member.CreatedAt {
			unended[member.ID]++
		}
	}
	return jobs, unended
}

// rebuildJobs counts as dead the members that have gone without being counted, so that their job can finish.
func (r *rebuild) rebuildJobs() {
	jobs, unended := r.readJobs()
	for id, job := range jobs {
		if job.FinishedAt != 0 {
			want(r, record.Jobs, id, *job, packTable)
			r.addEntry(record.JobOrder, record.FinishedJobs, job.FinishedAt, id)
			continue
		}
		accounted := job.Done + job.Dead + job.Deleted + unended[id]
		if accounted < job.Published && (job.Closed || job.Published == job.Total) {
			job.ClosesAt = r.stored.now // the sweep then reports it, if it is over
		}
		job.Dead += max(0, job.Published-accounted)
		job.Published = max(job.Published, accounted)
		want(r, record.Jobs, id, *job, packTable)
		r.addEntry(record.JobOrder, record.OpenJobs, job.ClosesAt, id)
		r.queue.OpenJobs++
	}
}
