package queue

import (
	"cmp"
	"context"
)

// What one call to List may read, and return, before it stops with a cursor.
const (
	listRows      = 20_000
	listBytes     = 32 << 20
	listPageBytes = 8 << 20
)

// List gives a page of messages and takes no lease. Waiting messages come in the order
// that they will run, except that those with a group come group by group. Dead and done ones come newest
// first. While the cursor is not empty there is more to look at, even if the page is short.
func (ms Messages) List(
	ctx context.Context, queue string, filter Filter, limit int, cursor string,
) ([]Message, string, error) {
	if err := cmp.Or(filter.check(queue), CheckRange("limit", limit, 1, MaxBatch)); err != nil {
		return nil, "", err
	}
	s := ms.newSearch(queue, filter, []section{
		unackedSection, urgentSection, readySection, groupedSection, blockedSection, delayedSection,
		deadSection.newestFirst(), doneSection.newestFirst(),
	})
	s.withPayloads = true
	if err := s.resume(cursor); err != nil {
		return nil, "", err
	}

	var page []Message
	var last row
	size := 0
	for step := limit + 1; !s.finished() && s.rows < listRows && s.size < listBytes; step *= 4 {
		step = min(step, scanStep)
		rows, err := s.step(ctx, step)
		if err != nil {
			return nil, "", err
		}
		for _, row := range rows {
			// Only a match beyond the page proves that there is another page.
			if len(page) == limit || size >= listPageBytes {
				s.section, s.after = last.section, last.entry
				return page, s.cursor(), nil
			}
			page, last, size = append(page, row.Message), row, size+row.Size
		}
	}
	return page, s.cursor(), nil
}
