package queue

import (
	"slices"

	"sluice/queue/internal/record"
)

// A Span is a stretch of a queue's past, in equal periods.
type Span = record.Span

// The spans that every queue records.
var (
	Recent = record.Recent
	Day    = record.Day
)

// A Period is what happened in one stretch of time, on all gateways together.
type Period struct {
	At                       int64 // its start
	Published, Acked, Failed int64
	Backlog                  int64 // waiting and running messages at its end
}

// Trend gives the periods of the span, oldest first. The last is still under way.
func (s *Stats) Trend() []Period {
	// Totals do not change between writes, so those at any time are the next sample's.
	samples := append(slices.Clip(s.samples), record.Sample{
		At: record.Never, Published: s.Published, Acked: s.Acked, Failed: s.Failed,
		Backlog: int64(s.Ready + s.Delayed + s.Unacked),
	})
	totalsAt := func(at int64) record.Sample {
		for samples[0].At < at {
			samples = samples[1:]
		}
		return samples[0]
	}

	periods := make([]Period, s.span.Periods)
	at := s.Now - s.Now%s.span.PeriodMs - int64(len(periods)-1)*s.span.PeriodMs
	for i := range periods {
		start, end := totalsAt(at), totalsAt(at+s.span.PeriodMs)
		periods[i] = Period{
			At: at, Backlog: end.Backlog,
			Published: end.Published - start.Published,
			Acked:     end.Acked - start.Acked,
			Failed:    end.Failed - start.Failed,
		}
		at += s.span.PeriodMs
	}
	return periods
}
