// Package importer moves queues into Sluice from the Redis of RSMQ or TheMQ.
//
// A message is read, stored under its own id, and only then removed at the source. So an
// import that dies loses nothing, and the next one finds that id already taken.
package importer

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"sluice/queue"
)

// A Destination is a Sluice.
type Destination interface {
	// Create makes a queue with the given settings. It leaves one that exists as it is.
	Create(ctx context.Context, name string, settings Settings) (created bool, err error)
	// Store gives an outcome for each draft: nil, [queue.ErrExists], or why it can never be
	// stored. With an error, it gives those of the drafts before the failure.
	Store(ctx context.Context, name string, drafts []queue.Draft) (outcomes []error, err error)
	// Holds reports whether the message that has a draft's id is that very message.
	Holds(ctx context.Context, name string, draft queue.Draft) (bool, error)
}

// An Import says what to move.
type Import struct {
	From Source
	// To is nil for a dry run, which counts what would be moved and changes nothing.
	To Destination
	// Only names the queues to move; none means all.
	Only []string
	// Leased also moves the messages that the source's consumers hold.
	Leased bool

	// Refused hears of each message that cannot be moved. With no id, it is a whole queue.
	Refused func(queue, id, reason string)
	// Progress, if set, hears how many messages have been dealt with, and how many there are.
	Progress func(done, total int)
}

// A Tally is what became of one queue's messages.
type Tally struct {
	Queue   string
	Created bool // the queue is new here, and has the source's settings

	Moved   int
	Delayed int // of the moved
	Known   int // of the moved, those that an earlier run had stored

	// These stay at the source.
	Leased, Refused int
}

// ErrNoQueues means that the source has no list of queues under the prefix given.
var ErrNoQueues = errors.New("the source has no queues")

// Run moves every message that it can. After an error too, it tells what it has done.
func (im *Import) Run(ctx context.Context) (tallies []Tally, err error) {
	names, err := im.From.names(ctx)
	if err != nil {
		return nil, err
	}
	if len(names) == 0 {
		return nil, ErrNoQueues
	}
	for _, name := range im.Only {
		if !slices.Contains(names, name) {
			return nil, fmt.Errorf("the source has no queue %q; it has %.20q", name, names[:min(len(names), 20)])
		}
	}

	var moves []*move
	done, total := 0, 0
	for _, name := range slices.DeleteFunc(names, im.skips) {
		m, err := im.begin(ctx, name, reading{claim: im.To != nil, leased: im.Leased})
		if err != nil {
			return nil, err
		}
		moves, total = append(moves, m), total+m.depth
	}
	for _, m := range moves {
		for more := true; more && err == nil; {
			more, err = m.step(ctx)
			if im.Progress != nil {
				im.Progress(done+m.dealtWith(), total)
			}
		}
		done += m.dealtWith()
		tallies = append(tallies, m.Tally)
		if err != nil {
			return tallies, err
		}
	}
	return tallies, nil
}

func (im *Import) skips(name string) bool { return len(im.Only) > 0 && !slices.Contains(im.Only, name) }
