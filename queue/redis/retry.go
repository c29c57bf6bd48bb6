package redis

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/redis/go-redis/v9"

	"sluice/queue/scripts"
)

const (
	// The pauses between tries double from the first to the last, about 1.3 s in all.
	firstPause, lastPause = 10 * time.Millisecond, 640 * time.Millisecond
	// No try starts later than this, which leaves room for two more after a stall.
	lastTry = stallAfter * 5 / 2
	// A call may need a redirection and its script's source, and may meet every
	// retired connection in a pool. The bound ends a loop of redirections.
	maxTries = 200
)

// A pendingCall is a call with what its next try needs.
type pendingCall struct {
	*scripts.Call
	master     *redis.Client // of its last try
	withSource bool
	redirect   string // the address that MOVED or ASK gave
	asking     bool
	batched    bool // its last try shared a command with others
}

// A retry says whether a call is to be tried again, and when.
type retry int

const (
	noRetry retry = iota
	retryNow
	retryLater
)

// Run makes the calls, in one pipeline for each master. It repeats those that may have
// run unheard, and the scripts then give their first answers.
func (s *Store) Run(ctx context.Context, calls []scripts.Call) {
	pending := make([]*pendingCall, len(calls))
	for i := range calls {
		pending[i] = &pendingCall{Call: &calls[i]}
	}
	began, pause := time.Now(), firstPause
	// Every queue waits for a round, so a lasting failure is not waited out in each one.
	gaveUpAt := s.gaveUpAt.Load()
	if gaveUpAt != nil && time.Since(*gaveUpAt) < stallAfter {
		pause = 2 * lastPause
	}

	for range maxTries {
		s.send(ctx, pending)
		mayWait := pause <= lastPause && time.Since(began) < lastTry
		waiting := false
		pending = slices.DeleteFunc(pending, func(call *pendingCall) bool {
			needed := s.prepareRetry(ctx, call)
			if needed == retryLater && !mayWait {
				s.gaveUpAt.Store(new(time.Now()))
				needed = noRetry
			}
			if needed == noRetry && call.master != nil && timedOut(call.Err) && ctx.Err() == nil {
				probe := func(ctx context.Context) error { return s.probe(ctx, call.master) }
				s.masters.avoid(call.master, call.Err, probe)
			}
			waiting = waiting || needed == retryLater
			return needed == noRetry
		})
		if len(pending) == 0 || ctx.Err() != nil {
			return
		}
		if waiting {
			if !sleep(ctx, pause) {
				return
			}
			pause *= 2
		}
	}
}

// despiteStalls repeats one of the commands that start a gateway, which can afford to wait.
func despiteStalls(command func() error) (err error) {
	for range 5 {
		if err = command(); !timedOut(err) {
			break
		}
	}
	return err
}

// sleep reports false if ctx ends first.
func sleep(ctx context.Context, d time.Duration) bool {
	select {
	case <-ctx.Done():
		return false
	case <-time.After(d):
		return true
	}
}

// send makes one try. Masters work side by side.
func (s *Store) send(ctx context.Context, pending []*pendingCall) {
	byMaster := map[*redis.Client][]*pendingCall{}
	for _, call := range pending {
		if call.master, call.Err = s.masters.of(ctx, call.Keys[0], call.redirect); call.Err == nil {
			byMaster[call.master] = append(byMaster[call.master], call)
		}
	}
	var others sync.WaitGroup
	defer others.Wait()
	left := len(byMaster)
	for master, pending := range byMaster {
		left--
		if left > 0 {
			others.Go(func() { s.pipeline(ctx, master, pending) })
		} else {
			s.pipeline(ctx, master, pending)
		}
	}
}

// prepareRetry reads how a try went, and prepares the call for the next.
func (s *Store) prepareRetry(ctx context.Context, call *pendingCall) retry {
	_, answered := errors.AsType[redis.Error](call.Err)
	switch {
	case call.Err == nil, errors.Is(call.Err, redis.ErrClosed):
		return noRetry
	case errors.Is(call.Err, errAvoided), errors.Is(call.Err, errTooFewReplicas):
		s.masters.refresh(ctx)
		return noRetry
	case errors.Is(call.Err, errRetired):
		return retryNow
	case hasCode(call.Err, "NOSCRIPT"): // after a restart, a failover or SCRIPT FLUSH
		call.withSource = true
		return retryNow
	case hasCode(call.Err, "MOVED", "ASK"):
		words := strings.Fields(call.Err.Error())
		call.redirect = words[len(words)-1]
		call.asking = words[0] == "ASK"
		if !call.asking {
			s.masters.refresh(ctx)
		}
		return retryNow
	case hasCode(call.Err, "CROSSSLOT", "ERR CROSSSLOT"):
		if !call.batched {
			call.Err = fmt.Errorf("%w; %w", call.Err, scripts.ErrCrossSlot)
			return noRetry
		}
		// The server is sharded behind one endpoint, which it does not say before this. It ran none of the batch.
		s.sharded.Store(true)
		return retryNow
	case hasCode(call.Err, "READONLY"):
		// The master was demoted. A new connection asks Sentinel, or DNS, for the new one.
		s.dialer.retireAll()
	case answered && !hasCode(call.Err, "TRYAGAIN", "CLUSTERDOWN", "LOADING", "MASTERDOWN", "UNBLOCKED", "BUSY"):
		return noRetry
	}
	// TRYAGAIN lasts for as long as a queue's slot is on the move: Redis will not run a
	// script on either side while some of its keys are missing, and some always are.
	call.redirect, call.asking = "", false
	s.masters.refresh(ctx)
	return retryLater
}

// hasCode reports whether Redis answered with one of these errors.
func hasCode(err error, codes ...string) bool {
	answer, ok := errors.AsType[redis.Error](err)
	return ok && slices.ContainsFunc(codes, func(code string) bool {
		// Redis 6 buries the code of an error that arose within a script.
		return strings.HasPrefix(answer.Error(), code+" ") || strings.Contains(answer.Error(), "-"+code+" ")
	})
}
