package embedded

import (
	"errors"
	"runtime"
	"slices"
	"sync"
	"sync/atomic"

	bolt "go.etcd.io/bbolt"

	"sluice/queue/scripts"
)

// Scripts take most of a round's time when it has many queues, and bbolt has one writer. So independent
// calls run side by side on the last commit, and only their writes go through the write transaction.
const (
	minParallelCalls = 4
	maxPlanners      = 4
)

func canRunInParallel(calls []scripts.Call) bool {
	dependent := slices.ContainsFunc(calls, func(call scripts.Call) bool { return !call.Independent })
	return !dependent && len(calls) >= minParallelCalls && runtime.GOMAXPROCS(0) > 1
}

// writeInParallel runs under s.writing.
func (s *Store) writeInParallel(calls []scripts.Call) error {
	writes, err := s.plan(calls)
	if err != nil {
		return err
	}
	return s.transact(true, func(tx *bolt.Tx) error {
		s.writer.begin(tx, 0)
		defer s.writer.end()
		for _, words := range slices.Concat(writes...) {
			if _, err := s.writer.keys.run(s.writer.state, words); err != nil {
				return err
			}
		}
		return s.commit(tx)
	})
}

// plan runs the scripts, and gives the commands that each would have written. One that fails has none.
func (s *Store) plan(calls []scripts.Call) ([][][]string, error) {
	writes := make([][][]string, len(calls))
	planners := s.planners[:min(maxPlanners, runtime.GOMAXPROCS(0))]
	errs := make([]error, len(planners))
	incoming := argumentBytes(calls)
	var taken atomic.Int64
	var running sync.WaitGroup
	for p := range planners {
		planner := &planners[p]
		running.Go(func() {
			errs[p] = s.transact(false, func(tx *bolt.Tx) error {
				planner.begin(tx, incoming)
				defer planner.end()
				for i := int(taken.Add(1)) - 1; i < len(calls); i = int(taken.Add(1)) - 1 {
					writes[i] = planner.plan(&calls[i])
				}
				return nil
			})
		})
	}
	running.Wait()
	return writes, errors.Join(errs...)
}

// plan makes a call, and gives its writes instead of making them.
func (in *interpreter) plan(call *scripts.Call) [][]string {
	in.keys.planning, in.keys.planned = true, nil
	call.Reply, call.Err = in.run(call)
	if call.Err != nil {
		return nil
	}
	return in.keys.planned
}
