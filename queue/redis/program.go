package redis

import (
	"context"
	_ "embed"
	"fmt"
	"slices"

	"github.com/redis/go-redis/v9"

	"sluice/queue/scripts"
)

// Redis serves nobody else during a run, so one is kept short.
const (
	maxRunCalls = 32
	maxRunBytes = 256 << 10
)

//go:embed runner.lua
var runner string

// A program is a script as this store sends it.
type program struct{ source, hash string }

func (s *Store) programOf(script *scripts.Script) *program {
	known, ok := s.programs.Load(script)
	if !ok {
		known, _ = s.programs.LoadOrStore(script, newProgram(script))
	}
	return known.(*program)
}

func newProgram(script *scripts.Script) *program {
	// The script starts on the first line, so that an error's line number is its own.
	source := "local function define() " + script.Source() + "\nend\n" + runner
	return &program{source: source, hash: redis.NewScript(source).Hash()}
}

// A run is calls that go as one command, and so share the cost of defining their script.
type run struct {
	trips   []*trip
	bytes   int
	command *redis.SliceCmd
}

// runsOf keeps the calls in order. On a Cluster each is alone, as a command has one slot.
func (s *Store) runsOf(trips []*trip) []run {
	_, clustered := s.masters.(*cluster)
	var runs []run
	for i, t := range trips {
		last := len(runs) - 1
		if i == 0 || clustered || t.Script != trips[i-1].Script || len(runs[last].trips) == maxRunCalls || runs[last].bytes >= maxRunBytes {
			runs, last = append(runs, run{trips: trips[i:i]}), last+1
		}
		runs[last].trips = runs[last].trips[:len(runs[last].trips)+1]
		for _, arg := range t.Args {
			runs[last].bytes += len(arg)
		}
	}
	return runs
}

// commandFor writes the calls as runner.lua reads them.
func (s *Store) commandFor(ctx context.Context, trips []*trip) *redis.SliceCmd {
	keys, args := 0, 0
	for _, t := range trips {
		keys, args = keys+len(t.Keys), args+2+len(t.Args)
	}
	program, words := s.programOf(trips[0].Script), make([]any, 0, 4+keys+args)
	if slices.ContainsFunc(trips, func(t *trip) bool { return t.withSource }) {
		words = append(words, "eval", program.source, keys)
	} else {
		words = append(words, "evalsha", program.hash, keys)
	}
	// A pointer fits in an interface as it is, and a string would be copied to the heap.
	for _, t := range trips {
		for i := range t.Keys {
			words = append(words, &t.Keys[i])
		}
	}
	words = append(words, s.minReplicas > 0)
	for _, t := range trips {
		words = append(words, len(t.Keys), len(t.Args))
		for i := range t.Args {
			words = append(words, &t.Args[i])
		}
	}
	return redis.NewSliceCmd(ctx, words...)
}

// reply gives the outcome of the run's i-th call.
func (r run) reply(i int) ([]string, error) {
	replies, err := r.command.Result()
	if err != nil {
		return nil, err
	}
	switch reply := replies[i].(type) {
	case error:
		return nil, reply
	case []any:
		parts := make([]string, len(reply))
		for i := range reply {
			parts[i], _ = reply[i].(string) // scripts reply with nothing else
		}
		return parts, nil
	}
	return nil, fmt.Errorf("a script replied with a %T", replies[i])
}
