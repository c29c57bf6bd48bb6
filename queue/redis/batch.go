package redis

import (
	"context"
	_ "embed"
	"fmt"
	"slices"

	"github.com/redis/go-redis/v9"

	"sluice/queue/scripts"
)

// Redis serves nobody else during a batch, so one is kept short.
const (
	maxBatchCalls = 64
	maxBatchBytes = 256 << 10
)

//go:embed runner.lua
var runner string

// A wrappedScript is a script joined with runner.lua, as this store sends it.
type wrappedScript struct{ source, hash string }

func (s *Store) wrappedScriptOf(script *scripts.Script) *wrappedScript {
	known, ok := s.wrapped.Load(script)
	if !ok {
		known, _ = s.wrapped.LoadOrStore(script, wrap(script))
	}
	return known.(*wrappedScript)
}

func wrap(script *scripts.Script) *wrappedScript {
	// The script starts on the first line, so that an error's line number is its own.
	source := "local function define() " + script.Source() + "\nend\n" + runner
	return &wrappedScript{source: source, hash: redis.NewScript(source).Hash()}
}

// A batch is calls that go as one command, and so share the cost of defining their script.
type batch struct {
	calls   []*pendingCall
	bytes   int
	command *redis.SliceCmd
}

func (b *batch) hasRoomFor(call *pendingCall) bool {
	return call.Script == b.calls[0].Script && len(b.calls) < maxBatchCalls && b.bytes < maxBatchBytes
}

// batchesOf keeps the calls in order. On a sharded Redis each is alone, as a command has one slot.
func (s *Store) batchesOf(pending []*pendingCall) []batch {
	sharded := s.sharded.Load()
	var batches []batch
	for _, call := range pending {
		if len(batches) == 0 || sharded || !batches[len(batches)-1].hasRoomFor(call) {
			batches = append(batches, batch{})
		}
		last := &batches[len(batches)-1]
		last.calls = append(last.calls, call)
		for _, arg := range call.Args {
			last.bytes += len(arg)
		}
	}
	return batches
}

// commandFor writes the calls as runner.lua reads them.
func (s *Store) commandFor(ctx context.Context, pending []*pendingCall) *redis.SliceCmd {
	keys, args := 0, 0
	for _, call := range pending {
		keys, args = keys+len(call.Keys), args+2+len(call.Args)
	}
	script := s.wrappedScriptOf(pending[0].Script)
	words := make([]any, 0, 4+keys+args)
	if slices.ContainsFunc(pending, func(call *pendingCall) bool { return call.withSource }) {
		words = append(words, "eval", script.source, keys)
	} else {
		words = append(words, "evalsha", script.hash, keys)
	}
	// A pointer fits in an interface as it is, and a string would be copied to the heap.
	for _, call := range pending {
		for i := range call.Keys {
			words = append(words, &call.Keys[i])
		}
	}
	words = append(words, s.minReplicas > 0)
	for _, call := range pending {
		words = append(words, len(call.Keys), len(call.Args))
		for i := range call.Args {
			words = append(words, &call.Args[i])
		}
	}
	return redis.NewSliceCmd(ctx, words...)
}

// reply gives the outcome of the batch's i-th call.
func (b *batch) reply(i int) ([]string, error) {
	replies, err := b.command.Result()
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
