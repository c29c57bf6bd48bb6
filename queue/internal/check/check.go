// Package check finds where a queue's stored data disagrees with itself, and repairs it.
//
// The records are the truth: messages, consumers, schedules, remembered ids, history pages, results and jobs.
// A check reads all that the queue has stored, works out from the records what the indexes and
// counts should be, and compares. A repair then writes the difference.
package check

import (
	"context"
	"crypto/rand"
	"errors"
	"slices"
	"time"

	"sluice/queue/internal/read"
	"sluice/queue/internal/record"
	"sluice/queue/internal/wire"
	"sluice/queue/scripts"
)

// lockFor is how long a lock outlives a gateway that dies while it holds it.
const lockFor = 30 * time.Second

var (
	// ErrLocked means that another gateway is checking or repairing the queue.
	ErrLocked = errors.New("another gateway is checking or repairing this queue; try again shortly")

	errChanged = errors.New("the queue changed while it was locked; " +
		"stop any gateway of an earlier release, and try again")
)

// A Checker checks one queue, once.
type Checker struct {
	Reader    *read.Reader
	RunScript func(context.Context, scripts.Call) ([]string, error)
	Queue     string
	Keys      []string
	Now       func() time.Time // if set, it replaces the store's clock

	// GraceMs is how long holders get to renew their leases after a repair.
	GraceMs int64
	// RulesOf gives the rules for stored settings, or an error if those cannot be read.
	RulesOf          func(settings string) (record.Rules, error)
	FallbackSettings string

	owner    string    // of its lock; "" while it has none
	lockedAt time.Time // when it last extended that
}

// Options say how far a check goes.
type Options struct {
	Repair bool
	// Payloads has it read every payload too, which takes as long as they are large.
	Payloads bool
}

// Run gives a sentence for each problem that it has found, and with Repair mended.
func (c *Checker) Run(ctx context.Context, options Options) (problems []string, err error) {
	if !options.Repair {
		// A queue that is quiet and sound is not held up. Anything else is looked at again under the lock.
		problems, err = c.check(ctx, options)
		if len(problems) == 0 && !errors.Is(err, errChanged) {
			return nil, err
		}
	}

	c.owner = rand.Text()
	if err := c.step(ctx, step{HoldMs: lockFor.Milliseconds()}); err != nil {
		return nil, err
	}
	problems, err = c.check(ctx, options)
	return problems, errors.Join(err, c.step(context.WithoutCancel(ctx), step{}))
}

func (c *Checker) check(ctx context.Context, options Options) ([]string, error) {
	stored, err := c.readAll(ctx, options.Payloads)
	if err != nil || stored.isEmpty() {
		return nil, err
	}
	r := newRebuild(c, stored)
	r.run()
	r.compare()
	if !options.Repair || len(r.problems) == 0 {
		return r.problems, nil
	}

	recovery, err := r.recoverPayloads(ctx)
	if err != nil {
		return r.problems, err
	}
	return r.problems, c.apply(ctx, stored.state(), slices.Concat(recovery, r.corrections()))
}

// step is what scripts/repair.lua takes.
type step struct {
	Owner         string
	Now, HoldMs   int64 `wire:"optional"`
	ExpectedState string
	Command       *command
}

type command struct {
	Name, Key string
	Arguments []string
}

// apply runs the commands one by one. A repair that is cut off can be made again.
func (c *Checker) apply(ctx context.Context, expectedState string, commands []command) error {
	for _, next := range commands {
		s := step{HoldMs: lockFor.Milliseconds(), ExpectedState: expectedState, Command: &next}
		if err := c.step(ctx, s); err != nil {
			return err
		}
	}
	return nil
}

func (c *Checker) step(ctx context.Context, s step) error {
	s.Owner, c.lockedAt = c.owner, time.Now()
	if c.Now != nil {
		s.Now = c.Now().UnixMilli()
	}
	reply, err := c.RunScript(ctx, scripts.Call{Script: scripts.Repair, Keys: c.Keys, Args: []string{wire.Pack(s)}})
	switch {
	case err != nil:
		return err
	case reply[0] == "locked":
		return ErrLocked
	case reply[0] == "changed":
		return errChanged
	}
	return nil
}

// keepLock extends the lock during a long read.
func (c *Checker) keepLock(ctx context.Context) error {
	if c.owner == "" || time.Since(c.lockedAt) < lockFor/6 {
		return nil
	}
	return c.step(ctx, step{HoldMs: lockFor.Milliseconds()})
}
