package scripts

import (
	"context"
	"errors"
	"fmt"
)

// ErrUnavailable means that the store did not answer. What was asked may or may not have happened.
var ErrUnavailable = errors.New("the store is unavailable")

// ErrCrossSlot means that the store is sharded, and a call's keys are not all in one slot.
var ErrCrossSlot = errors.New("put a name between the braces of REDIS_KEY_PREFIX, as in {sluice}")

// A Store runs scripts. It is safe for concurrent use.
type Store interface {
	// Run makes the calls in order and fills in their replies. A call that has
	// no error is durable; one that has may or may not have taken effect.
	Run(ctx context.Context, calls []Call)
}

// A SharedStore is reached over a network: other gateways may be using it, and
// its client may repeat a call whose reply was lost.
type SharedStore interface {
	Store
	// Listen passes on what scripts publish on the channel until ctx ends. It
	// passes "" each time it connects, since it may have missed something.
	Listen(ctx context.Context, channel string, heard func(string))
}

// Damaged is what a store gives a script in place of a value that fails its checksum.
// It is neither MessagePack nor JSON.
const Damaged = "\xc1"

// A Call runs a script atomically. The store fills in Reply or Err.
type Call struct {
	Script *Script
	Keys   []string
	Args   []string
	// ReadOnly promises that the call changes nothing, so it need not wait for those that do.
	ReadOnly bool
	// Independent promises that the script reads nothing that it has written, and that no other call
	// in the same [Store.Run] has any of its keys. Such calls may run side by side.
	Independent bool

	Reply []string
	Err   error
}

// Failure is Err as an [ErrUnavailable], with any place in the script named by its file and line.
func (c *Call) Failure() error {
	if c.Err == nil {
		return nil
	}
	return fmt.Errorf("%w: %w", ErrUnavailable, locatedError{c.Err, c.Script})
}

type locatedError struct {
	cause  error
	script *Script
}

func (e locatedError) Error() string { return e.script.Locate(e.cause.Error()) }
func (e locatedError) Unwrap() error { return e.cause }
