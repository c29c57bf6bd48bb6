package embedded

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"syscall"
	"time"

	bolt "go.etcd.io/bbolt"
	bolterrors "go.etcd.io/bbolt/errors"
)

// filePath follows a link, so that a new file is written beside the one that it replaces.
func filePath(dir string) string {
	path := filepath.Join(dir, FileName)
	if info, err := os.Lstat(path); err != nil || info.Mode()&fs.ModeSymlink == 0 {
		return path
	}
	if target, err := filepath.EvalSymlinks(path); err == nil {
		return target
	}
	return path
}

func openFile(path string) (*bolt.DB, error) {
	found, err := inspectIfPresent(path)
	if err != nil {
		return nil, err
	}
	db, err := openBolt(path, false)
	if err != nil {
		return nil, err
	}

	// The file is ours only now, and another process may have converted or created it since it was inspected.
	var isEmpty, isCurrent bool
	err = db.View(func(tx *bolt.Tx) error {
		first, _ := tx.Cursor().First()
		about := tx.Bucket([]byte(versionBucket))
		isEmpty = first == nil
		isCurrent = about != nil && string(about.Get([]byte(versionKey))) == version
		return nil
	})
	switch {
	case err != nil || isCurrent:
	case isEmpty:
		err = db.Update(writeVersion)
	case found == nil:
		err = inUse(path)
	default:
		if err := migrate(db, found.usedBytes); err != nil {
			return nil, err
		}
		return openBolt(path, false)
	}
	if err != nil {
		return nil, errors.Join(err, db.Close())
	}
	return db, nil
}

// inspectIfPresent gives nil if there is no file yet.
func inspectIfPresent(path string) (*contents, error) {
	info, err := os.Stat(path)
	if errors.Is(err, fs.ErrNotExist) || (err == nil && info.Size() == 0) {
		return nil, nil
	}
	unlock, err := lockOutWriters(path)
	if err != nil {
		return nil, err
	}
	defer unlock()
	return inspect(path, false)
}

// lockOutWriters fails if a gateway has the file. Opening it to read looks at no more than its first two pages.
func lockOutWriters(path string) (unlock func(), err error) {
	db, err := openBolt(path, true)
	if errors.Is(err, ErrDamaged) {
		return func() {}, nil // no gateway can have it, and its reader will say more
	}
	if err != nil {
		return nil, err
	}
	return func() { _ = db.Close() }, nil
}

func openBolt(path string, readOnly bool) (*bolt.DB, error) {
	var opened fs.FileInfo
	db, err := bolt.Open(path, 0o600, &bolt.Options{
		ReadOnly: readOnly,
		Timeout:  time.Second,
		// The free list is rebuilt at start. Otherwise, after a large backlog has
		// drained, every commit would write megabytes of it.
		NoFreelistSync: true,
		FreelistType:   bolt.FreelistMapType,
		OpenFile: func(name string, flag int, mode os.FileMode) (*os.File, error) {
			file, err := os.OpenFile(name, flag, mode)
			if err == nil {
				opened, _ = file.Stat() // without it, the file counts as replaced
			}
			return file, err
		},
	})
	_, isSystemError := errors.AsType[syscall.Errno](err)
	switch {
	case errors.Is(err, bolterrors.ErrTimeout):
		return nil, inUse(path)
	case isSystemError:
		return nil, fmt.Errorf("open the store: %w", err)
	case err != nil:
		return nil, damaged(path, err.Error())
	}
	// The process that held the lock may have put a new file in this one's place.
	if current, err := os.Stat(path); err != nil || !os.SameFile(opened, current) {
		return nil, errors.Join(inUse(path), db.Close())
	}
	return db, nil
}

// ErrInUse means that another process has the file open.
var ErrInUse = errors.New("is in use by another process")

func inUse(path string) error {
	return fmt.Errorf("%s %w; give this one its own DATA_DIR, or share a Redis with REDIS_URL", path, ErrInUse)
}
