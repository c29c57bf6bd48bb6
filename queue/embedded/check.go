package embedded

import (
	"errors"
	"fmt"
	"os"

	bolt "go.etcd.io/bbolt"
)

// ErrDamaged means that the file needs [Salvage].
var ErrDamaged = errors.New("is damaged")

func damaged(path, problem string) error {
	return fmt.Errorf("%s %w (%s) and has been left as it is; "+
		"run `gateway check --repair` to save what can be read, or move it away and restore a backup",
		path, ErrDamaged, problem)
}

// Check reads the whole file: its pages, and the checksum of every key and value. If any is
// wrong, its error is [ErrDamaged]. Calls that write wait until it has finished.
func (s *Store) Check() error {
	s.writing.Lock()
	defer s.writing.Unlock()
	return s.transact(true, func(tx *bolt.Tx) error {
		if _, err := inspect(s.db.Path(), true); err != nil {
			return err
		}
		var first error
		for err := range tx.Check() {
			if first == nil {
				first = damaged(s.db.Path(), err.Error())
			}
		}
		return first
	})
}

// inspect succeeds if bbolt can safely use the file, and every key in it is as it was written.
// A damaged key would hide its value from the scripts, whereas they can deal with a damaged value.
func inspect(path string, valuesToo bool) (*contents, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, fmt.Errorf("open the store: %w", err)
	}
	defer file.Close() //nolint:errcheck // it was only read
	c, err := readContents(file)
	if err != nil {
		return nil, damaged(path, err.Error())
	}
	for _, bucket := range c.buckets {
		if c.oldLayout || string(bucket.key) == versionBucket {
			c.checkPages(bucket, 0)
		} else {
			c.checkSums(bucket, valuesToo)
		}
	}
	c.checkFreelist()
	if c.problemCount > 0 {
		return nil, damaged(path, c.problems[0])
	}
	return c, nil
}

// The trash of layout 1 nests the deepest: itself, a bin, a hash and a large value.
const maxNesting = 4

func (c *contents) checkPages(bucket entry, nesting int) {
	if nesting == maxNesting {
		c.problem("bucket %.100q is out of place", bucket.key)
		return
	}
	c.eachEntry(bucket, func(e entry) {
		if e.isBucket {
			c.checkPages(e, nesting+1)
		}
	})
}

func (c *contents) checkSums(bucket entry, valuesToo bool) {
	nameSum := checksumOf(bucket.key)
	c.eachValue(bucket, func(key []byte, stored section, _ bool) {
		keySum := nameSum.add(key)
		soundKey := keyIsSound(keySum, stored.read(0, checksumSize))
		// An empty value is a member of a set, in whose place a script cannot be given anything.
		if soundKey && !valuesToo && stored.size > checksumSize {
			return
		}
		if _, ok := valueOf(keySum, stored.readAll()); !ok {
			c.problem("%.100q in %.100q fails its checksum", key[1:], bucket.key)
		}
	})
}
