// Package embedded runs the queue's scripts in process, over one bbolt file.
//
// It is durable and serves one process. It is not a Redis server: it has only the
// commands that the scripts use, and speaks no protocol.
package embedded

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"sync"

	bolt "go.etcd.io/bbolt"

	"sluice/queue/scripts"
)

// FileName is the store's file within its directory.
const FileName = "sluice.db"

// A Store is an open file. It implements queue.Store.
type Store struct {
	db *bolt.DB

	mu    sync.Mutex // one transaction at a time
	lua   *interpreter
	keys  keyspace
	wrote bool

	trashed chan struct{}
	stop    context.CancelFunc
	emptier sync.WaitGroup
}

// Open opens the store in a directory, and creates both if needed.
func Open(dir string) (*Store, error) {
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return nil, fmt.Errorf("create the data directory: %w", err)
	}
	db, err := openFile(filepath.Join(dir, FileName))
	if err != nil {
		return nil, err
	}

	s := &Store{db: db, trashed: make(chan struct{}, 1)}
	s.lua = newInterpreter(&s.keys)
	ctx, stop := context.WithCancel(context.Background())
	s.stop = stop
	s.emptier.Go(func() { s.emptyTrash(ctx) })
	return s, nil
}

// Run makes the calls in one transaction, which is synced before it returns.
func (s *Store) Run(_ context.Context, calls []scripts.Call) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for {
		failed, err := s.transact(calls)
		if failed < 0 {
			for i := range calls {
				if calls[i].Err == nil && err != nil {
					calls[i].Reply, calls[i].Err = nil, err
				}
			}
			return
		}
		// A script that fails leaves no trace, and the others run again without it.
		calls[failed].Err = err
	}
}

// transact gives the index of a call whose script failed, or else -1 and how the commit went.
func (s *Store) transact(calls []scripts.Call) (failed int, err error) {
	tx, err := s.db.Begin(true)
	if err != nil {
		return -1, err
	}
	defer tx.Rollback() //nolint:errcheck // after a commit there is nothing to roll back
	incoming := 0
	for _, call := range calls {
		for _, arg := range call.Args {
			incoming += len(arg)
		}
	}
	s.keys.begin(tx, incoming)

	run := s.lua.state.CreateTable(0, 1)
	for i := range calls {
		if call := &calls[i]; call.Err == nil {
			if call.Reply, err = s.lua.run(call, run); err != nil {
				return i, err
			}
		}
	}
	if !s.keys.wrote {
		return -1, nil
	}
	// Trash from before the start waits for a write, so that a file which is refused stays untouched.
	if s.keys.trashed || !s.wrote {
		s.wrote = true
		select {
		case s.trashed <- struct{}{}:
		default:
		}
	}
	return -1, tx.Commit()
}

// Close closes the file.
func (s *Store) Close() error {
	s.stop()
	s.emptier.Wait()
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.db.Close()
}
