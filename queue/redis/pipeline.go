package redis

import (
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"time"

	"github.com/redis/go-redis/v9"
)

// replicaWait is what replicas get, beyond the time that a batch's bytes may take.
const replicaWait = time.Second

var errTooFewReplicas = errors.New("too few replicas have the write")

// pipeline makes the calls on one connection, and waits there for the replicas.
func (s *Store) pipeline(ctx context.Context, master *redis.Client, pending []*pendingCall) {
	pipe, bytes := master.Pipeline(), 0
	batches := s.batchesOf(pending)
	for i := range batches {
		b := &batches[i]
		if b.calls[0].asking {
			pipe.Do(ctx, "asking")
		}
		b.command = s.commandFor(ctx, b.calls)
		bytes += b.bytes
		_ = pipe.Process(ctx, b.command) // only queues it
	}
	var wait *redis.Cmd
	if s.minReplicas > 0 {
		wait = pipe.Do(ctx, "wait", s.minReplicas, (replicaWait + drainTime(bytes)).Milliseconds())
	}
	_, failure := pipe.Exec(ctx)

	var unconfirmed error
	if wait != nil {
		unconfirmed = s.judgeWait(wait)
	}
	for _, b := range batches {
		for i, call := range b.calls {
			call.batched = len(b.calls) > 1
			call.Reply, call.Err = b.reply(i)
			if call.Err == nil && unconfirmed != nil {
				call.Reply, call.Err = nil, unconfirmed
			}
		}
	}

	if ctx.Err() == nil && brokeConnection(failure) {
		s.dialer.retireAll()
	}
}

func brokeConnection(err error) bool {
	_, answered := errors.AsType[redis.Error](err)
	operation, ok := errors.AsType[*net.OpError](err)
	return err != nil && !answered && !errors.Is(err, errRetired) && (!ok || operation.Op != "dial")
}

// timedOut tells the failures that take time from those that come at once.
func timedOut(err error) bool {
	return errors.Is(err, errTooFewReplicas) ||
		errors.Is(err, os.ErrDeadlineExceeded) ||
		errors.Is(err, context.DeadlineExceeded)
}

// judgeWait reads the answer to WAIT, which at its timeout is a low count and no error.
func (s *Store) judgeWait(wait *redis.Cmd) error {
	copies, err := wait.Int()
	if err == nil && copies < s.minReplicas {
		return fmt.Errorf("%w: %d of the %d that REDIS_MIN_REPLICAS asks for; "+
			"bring a replica back, or lower the setting", errTooFewReplicas, copies, s.minReplicas)
	}
	return err
}

// probe fails while a call to the master would be kept waiting.
func (s *Store) probe(ctx context.Context, master *redis.Client) error {
	if s.minReplicas == 0 {
		return master.Ping(ctx).Err()
	}
	return s.judgeWait(master.Do(ctx, "wait", s.minReplicas, replicaWait.Milliseconds()))
}
