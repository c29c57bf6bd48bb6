package check

import (
	"context"

	"sluice/queue/internal/record"
)

var (
	hashes = []string{
		record.Meta, record.Messages, record.Lines, record.Consumers, record.Targets,
		record.Pages, record.PageContents, record.Seen, record.Schedules, record.Groups, record.Results, record.Jobs,
	}
	indexes = []string{
		record.Ready, record.Delayed, record.Unacked, record.Dead, record.Behind, record.Done,
		record.Roster, record.Rate, record.SeenOrder, record.Timetable, record.Events,
		record.Grouped, record.Turns, record.Limited, record.Expiries,
		record.ResultOrder, record.JobOrder, record.Reports,
	}
)

// A snapshot is a queue's keys. Each is a map from field to value; an index's entries have no value.
// Of payloads, if they were read at all, it has only the packed sizes.
type snapshot struct {
	keys map[string]map[string]string
	now  int64
}

func (s *snapshot) state() string { return s.keys[record.Meta]["state"] }

// isEmpty reports that the queue does not exist.
func (s *snapshot) isEmpty() bool {
	meta := s.keys[record.Meta]
	return meta["rules"] == "" && meta["settings"] == "" && len(s.keys[record.Messages]) == 0
}

// dumpQuery is the fields of dump, in scripts/read/dump.lua.
type dumpQuery struct {
	Key                string
	Cursor             string `wire:"optional"`
	Limit              int
	IsIndex, SizesOnly bool
}

// readAll fails with errChanged if the queue is written to meanwhile. Every call that writes changes its state.
func (c *Checker) readAll(ctx context.Context, withPayloads bool) (*snapshot, error) {
	var queries []dumpQuery
	for _, key := range hashes {
		queries = append(queries, dumpQuery{Key: key, Limit: 500})
	}
	for _, key := range indexes {
		queries = append(queries, dumpQuery{Key: key, Limit: 2000, IsIndex: true})
	}
	if withPayloads {
		queries = append(queries, dumpQuery{Key: record.Payloads, Limit: 20, SizesOnly: true})
	}

	s := &snapshot{keys: map[string]map[string]string{}}
	for _, query := range queries {
		if err := c.readKey(ctx, s, query); err != nil {
			return nil, err
		}
	}
	return s, nil
}

func (c *Checker) readKey(ctx context.Context, s *snapshot, query dumpQuery) error {
	content := map[string]string{}
	s.keys[query.Key] = content
	for {
		if err := c.keepLock(ctx); err != nil {
			return err
		}
		answer, err := c.Reader.Ask(ctx, c.Queue, "dump", query)
		if err != nil {
			return err
		}
		if query.IsIndex {
			for _, entry := range answer.Strings {
				content[entry] = ""
			}
		} else {
			for i := 0; i < len(answer.Strings); i += 2 {
				content[answer.Strings[i]] = answer.Strings[i+1]
			}
		}

		s.now, query.Cursor = answer.Now, answer.Cursor
		if answer.State != s.state() {
			return errChanged
		}
		if query.Cursor == "" {
			return nil
		}
	}
}
