// Package embedded runs the queue's scripts in process, over one bbolt file.
//
// It is durable and serves one process. It is not a Redis server: it has only the
// commands that the scripts use, and speaks no protocol. layout.go says what the file holds.
package embedded

import (
	"context"
	"fmt"
	"os"
	"runtime/debug"
	"slices"
	"sync"

	bolt "go.etcd.io/bbolt"

	"sluice/queue/scripts"
)

// FileName is the store's file within its directory.
const FileName = "sluice.db"

// maxReaders is how many read-only transactions run at once.
const maxReaders = 4

// A Store is an open file. It implements scripts.Store.
type Store struct {
	db      *bolt.DB
	readers chan *interpreter // those that are idle

	writing  sync.Mutex
	writer   *interpreter
	planners [maxPlanners]interpreter
	wrote    bool // since the start

	unlinked chan struct{}
	stop     context.CancelFunc
	emptier  sync.WaitGroup
}

// Open opens the store in a directory, and creates both if needed. It converts a file of
// the earlier layout. For a file that needs [Salvage], its error is [ErrDamaged].
func Open(dir string) (*Store, error) {
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return nil, fmt.Errorf("create the data directory: %w", err)
	}
	db, err := openFile(filePath(dir))
	if err != nil {
		return nil, err
	}

	s := &Store{
		db:       db,
		readers:  make(chan *interpreter, maxReaders),
		writer:   &interpreter{},
		unlinked: make(chan struct{}, 1),
	}
	for range maxReaders {
		s.readers <- &interpreter{}
	}
	ctx, stop := context.WithCancel(context.Background())
	s.stop = stop
	s.emptier.Go(func() { s.emptyTrash(ctx) })
	return s, nil
}

// Run makes the calls in one transaction, which is synced before it returns. If they are
// all read-only, they see the last commit and wait for no writer.
func (s *Store) Run(ctx context.Context, calls []scripts.Call) {
	run := s.read
	if slices.ContainsFunc(calls, func(call scripts.Call) bool { return !call.ReadOnly }) {
		run = s.write
	}
	err := run(ctx, calls)
	if err == nil {
		return
	}
	for i := range calls {
		if calls[i].Err == nil {
			calls[i].Reply, calls[i].Err = nil, err
		}
	}
}

func (s *Store) read(ctx context.Context, calls []scripts.Call) error {
	var reader *interpreter
	select {
	case reader = <-s.readers:
	case <-ctx.Done():
		return ctx.Err()
	}
	defer func() { s.readers <- reader }()

	return s.transact(false, func(tx *bolt.Tx) error {
		reader.begin(tx, 0)
		defer reader.end()
		for i := range calls {
			calls[i].Reply, calls[i].Err = reader.run(&calls[i])
		}
		return nil
	})
}

func (s *Store) write(_ context.Context, calls []scripts.Call) error {
	s.writing.Lock()
	defer s.writing.Unlock()
	if canRunInParallel(calls) {
		return s.writeInParallel(calls)
	}
	// A script that fails leaves no trace: the others run again without it.
	for {
		var scriptFailed bool
		err := s.transact(true, func(tx *bolt.Tx) error {
			s.writer.begin(tx, argumentBytes(calls))
			defer s.writer.end()
			scriptFailed = !s.writer.runUntilFailure(calls)
			if scriptFailed {
				return nil
			}
			return s.commit(tx)
		})
		if !scriptFailed {
			return err
		}
	}
}

func argumentBytes(calls []scripts.Call) (total int) {
	for _, call := range calls {
		for _, arg := range call.Args {
			total += len(arg)
		}
	}
	return total
}

func (s *Store) commit(tx *bolt.Tx) error {
	if !s.writer.keys.wrote {
		return nil
	}
	// Trash from before the start waits for a write, so that a file which is refused stays untouched.
	if s.writer.keys.unlinked || !s.wrote {
		s.wrote = true
		select {
		case s.unlinked <- struct{}{}:
		default:
		}
	}
	return tx.Commit()
}

// transact rolls back whatever work does not commit. bbolt panics at a page that was damaged
// after the start, and that fails this transaction alone.
func (s *Store) transact(writable bool, work func(*bolt.Tx) error) (err error) {
	defer debug.SetPanicOnFault(debug.SetPanicOnFault(true))
	defer func() {
		cause := recover()
		if cause != nil {
			err = damaged(s.db.Path(), fmt.Sprint(cause))
		}
	}()
	tx, err := s.db.Begin(writable)
	if err != nil {
		return err
	}
	defer tx.Rollback() //nolint:errcheck // after a commit there is nothing to roll back
	return work(tx)
}

// Close closes the file, once the transactions under way have ended.
func (s *Store) Close() error {
	s.stop()
	s.emptier.Wait()
	return s.db.Close()
}
