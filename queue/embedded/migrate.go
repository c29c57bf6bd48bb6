package embedded

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"runtime"

	bolt "go.etcd.io/bbolt"
)

// migrate replaces a sound file of layout 1 by a copy in this layout, and closes it. The file is not
// changed until the copy is whole, so a migration that is interrupted starts again.
func migrate(old *bolt.DB, usedBytes int64) error {
	// Its lock is held to the end, so that no other process writes to the file meanwhile.
	defer old.Close() //nolint:errcheck // it was only read
	path := old.Path()
	copyPath := path + ".new"
	report, err := copyFile(path, copyPath, usedBytes)
	if err == nil && report.ProblemCount > 0 {
		err = damaged(path, report.Problems[0])
	}
	if err == nil && runtime.GOOS == "windows" {
		err = old.Close() // Windows replaces no file that any process has open
	}
	if err == nil {
		err = replace(path, copyPath)
	}
	if err != nil {
		_ = os.Remove(copyPath) // the next try removes it too
		return fmt.Errorf("convert %s to the layout with checksums: %w", path, err)
	}
	return nil
}

// replace renames a file over another, in a way that survives a power cut.
func replace(path, by string) error {
	if err := os.Rename(by, path); err != nil || runtime.GOOS == "windows" {
		return err // Windows cannot sync a directory
	}
	dir, err := os.Open(filepath.Dir(path))
	if err != nil {
		return err
	}
	return errors.Join(dir.Sync(), dir.Close())
}
