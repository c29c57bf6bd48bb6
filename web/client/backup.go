package client

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"

	"sluice/queue"
	"sluice/web/backup"
)

// ErrCutOff means that a backup has no end marker.
var ErrCutOff = errors.New("the backup is cut off: it has no end marker")

// readBackup visits every record, and fails unless the backup is whole.
func readBackup(file io.Reader, visit func(line int, record backup.Record, size int) error) (*backup.Reader, error) {
	var reader backup.Reader
	err := EachLine(file, func(number int, line []byte) error {
		record, err := reader.Read(line)
		if err != nil {
			return &LineError{number, err}
		}
		return visit(number, record, len(line))
	})
	if err == nil && !reader.Ended() {
		err = ErrCutOff
	}
	return &reader, err
}

// CheckBackup reads a whole backup, and gives the number of records of each kind.
func CheckBackup(file io.Reader) (map[string]int, error) {
	reader, err := readBackup(file, func(int, backup.Record, int) error { return nil })
	return reader.Counts, err
}

// Export writes a backup, checking it as it comes, and gives the number of records of each kind.
func (c *Client) Export(ctx context.Context, to io.Writer) (map[string]int, error) {
	stream, err := c.open(ctx, http.MethodGet, "/export", nil)
	if err != nil {
		return nil, err
	}
	defer stream.Close()
	counts, err := CheckBackup(io.TeeReader(stream, to))
	if _, isLine := errors.AsType[*LineError](err); isLine || errors.Is(err, ErrCutOff) {
		// The fault is the gateway's, not that of any input.
		return nil, &Error{Status: http.StatusServiceUnavailable, Message: err.Error()}
	}
	return counts, err
}

// Restored says what a restore did.
type Restored struct {
	// Counts has the number of records of each kind that were stored.
	Counts map[string]int `json:"restored"`
	// Present counts the messages whose id was there already.
	Present int `json:"messagesPresent"`
	// Finished counts the queues that an earlier restore of the same backup had finished.
	Finished int `json:"queuesFinishedEarlier"`
}

// RestoreBackup restores a backup that has passed [CheckBackup]. Its queues stay paused
// until everything is stored. With again, it also restores those that it has finished before.
func (c *Client) RestoreBackup(ctx context.Context, file io.Reader, again bool) (Restored, error) {
	r := &restorer{client: c, Restored: Restored{Counts: map[string]int{}}}
	_, err := readBackup(file, func(line int, record backup.Record, size int) error {
		if r.header == nil {
			r.header = record.Header
			if again {
				r.header.ID = queue.NewID()
			}
			return nil
		}
		return r.take(ctx, line, record, size)
	})
	for i := 0; i < len(r.begun) && err == nil; i++ {
		_, err = r.step(ctx, backup.Step{Record: r.begun[i], Finish: true})
	}
	return r.Restored, err
}

type restorer struct {
	Restored
	client *Client
	header *backup.Header

	begun   []backup.Record // the settings of the queues that are paused; the last is being filled
	skipped string          // the queue whose records are passed over

	messages []backup.Message // not yet sent
	lines    []int
	size     int

	jobs []backup.Job // not yet sent
}

// jobsPerStep keeps a step of jobs with the longest ids within the size that the gateway takes.
const jobsPerStep = 200

func (r *restorer) take(ctx context.Context, line int, record backup.Record, size int) error {
	if record.Queue != "" && record.Queue == r.skipped {
		return nil
	}
	if record.Message == nil || len(r.messages) == queue.MaxBatch || r.size+size > BatchBytes {
		if err := r.flush(ctx); err != nil {
			return err
		}
	}
	if record.Job == nil || len(r.jobs) == jobsPerStep {
		if err := r.flushJobs(ctx); err != nil {
			return fmt.Errorf("the jobs before line %d: %w", line, err)
		}
	}
	switch {
	case record.End != nil:
		return nil
	case record.Job != nil:
		r.jobs = append(r.jobs, *record.Job)
		return nil
	case record.Message != nil:
		r.messages, r.lines, r.size = append(r.messages, *record.Message), append(r.lines, line), r.size+size
		return nil
	}

	restored, err := r.step(ctx, backup.Step{Record: record})
	switch {
	case err != nil:
		return &LineError{line, err}
	case !restored:
		r.skipped, r.Finished = record.Queue, r.Finished+1
		return nil
	case record.Settings != nil:
		r.begun = append(r.begun, record)
	}
	kind, err := record.Kind()
	r.Counts[kind]++
	return err
}

func (r *restorer) step(ctx context.Context, step backup.Step) (bool, error) {
	var reply struct {
		Restored bool `json:"restored"`
	}
	step.Header = r.header
	err := r.client.Do(ctx, http.MethodPost, "/restore", step, &reply)
	return reply.Restored, err
}

func (r *restorer) flushJobs(ctx context.Context) error {
	if len(r.jobs) == 0 {
		return nil
	}
	step := backup.Step{Record: backup.Record{Queue: r.begun[len(r.begun)-1].Queue}, Jobs: r.jobs}
	if _, err := r.step(ctx, step); err != nil {
		return err
	}
	r.Counts["job"] += len(r.jobs)
	r.jobs = r.jobs[:0]
	return nil
}

func (r *restorer) flush(ctx context.Context) error {
	if len(r.messages) == 0 {
		return nil
	}
	results, err := r.client.Restore(ctx, r.begun[len(r.begun)-1].Queue, r.messages)
	if err != nil {
		return fmt.Errorf("from line %d: %w", r.lines[len(results)], err)
	}
	for i, result := range results {
		switch {
		case result.Err() != nil:
			return &LineError{r.lines[i], result.Err()}
		case result.Skipped:
			r.Present++
		default:
			r.Counts["message"]++
		}
	}
	r.messages, r.lines, r.size = r.messages[:0], r.lines[:0], 0
	return nil
}
