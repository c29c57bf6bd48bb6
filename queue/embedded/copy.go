package embedded

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"syscall"

	bolt "go.etcd.io/bbolt"

	"sluice/queue/scripts"
)

// A copy commits after this many bytes, which bounds its memory. An entry counts for more than its bytes.
const (
	copyStep      = 8 << 20
	entryOverhead = 200
)

// A copier writes what can be read of a file, in either layout, to a new one in this layout.
type copier struct {
	from   *contents
	report Report

	db          *bolt.DB
	keys        keyspace
	uncommitted int
	err         error // the first failure to write
}

// copyFile takes the bytes that are in use in the file, or 0 if that is not known.
func copyFile(path, copyPath string, usedBytes int64) (Report, error) {
	if err := os.Remove(copyPath); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return Report{}, err
	}
	if err := checkRoomForCopy(filepath.Dir(path), usedBytes); err != nil {
		return Report{}, err
	}
	file, err := os.Open(path)
	if err != nil {
		return Report{}, err
	}
	defer file.Close() //nolint:errcheck // it was only read
	from, err := readContents(file)
	if err != nil || (len(from.buckets) == 0 && from.problemCount > 0) {
		return Report{}, errors.New("nothing in it can be read; move it away and restore a backup")
	}

	c := &copier{from: from}
	if c.db, err = openBolt(copyPath, false); err != nil {
		return Report{}, err
	}
	err = errors.Join(c.copyAll(), c.db.Close())
	if errors.Is(err, syscall.ENOSPC) {
		err = fmt.Errorf("the disk has too little room for a copy of it (%w); free some, and try again", err)
	}
	c.report.Problems, c.report.ProblemCount = from.problems, from.problemCount
	return c.report, err
}

func checkRoomForCopy(dir string, usedBytes int64) error {
	const mib = 1 << 20
	needed := uint64(usedBytes + usedBytes/4 + mib) // the checksums take room too
	available, total, err := diskSpace(dir)
	if err != nil || total == 0 || available >= needed {
		return nil
	}
	return fmt.Errorf("the disk has too little room for a copy of it: that takes up to %d MiB, and %d MiB are free; "+
		"free some, and try again", needed/mib+1, available/mib)
}

func (c *copier) copyAll() error {
	c.db.NoSync = true // nothing uses the copy until it has been synced
	if err := c.db.Update(writeVersion); err != nil {
		return err
	}
	unlinked := map[string]bool{}
	for _, bucket := range c.from.buckets {
		if !c.from.oldLayout && isNearly(bucket.key, trashBucket) {
			c.eachField(bucket, func(_, field, _ []byte) { unlinked[string(field)] = true })
		}
	}
	c.report = Report{}

	for _, bucket := range c.from.buckets {
		isOwn := isNearly(bucket.key, trashBucket) || isNearly(bucket.key, versionBucket)
		switch {
		case c.from.oldLayout:
			c.copyOldBucket(bucket)
		case !isOwn && !unlinked[string(bucket.key)]:
			c.eachField(bucket, func(name, field, value []byte) {
				if key, ok := keyOf(name); ok && !unlinked[string(name)] {
					c.put(string(key), string(field), value)
				}
			})
		}
	}
	c.commit()
	if c.err != nil {
		return c.err
	}
	return c.db.Sync()
}

// isNearly allows for one flipped bit.
func isNearly(name []byte, wanted string) bool {
	name = bytes.Clone(name)
	matches := func() bool { return string(name) == wanted }
	return matches() || (len(name) == len(wanted) && restoreBit(name, matches))
}

func (c *copier) copyOldBucket(bucket entry) {
	if string(bucket.key) == oldTrashBucket {
		return
	}
	c.from.eachValue(bucket, func(key []byte, stored section, lost bool) {
		field := string(key)
		if field == oldEmptyField {
			field = ""
		}
		value := stored.readAll()
		if lost || value == nil {
			value = c.damagedValue(bucket.key, key)
		} else {
			c.report.Saved++
		}
		c.put(string(bucket.key), field, value)
	})
}

func (c *copier) damagedValue(name, key []byte) []byte {
	c.from.problem("the value of %.100q in %.100q is damaged", key, name)
	c.report.Damaged++
	return []byte(scripts.Damaged)
}

// eachField visits the entries whose key is sound, or is so once a flipped bit has been restored.
func (c *copier) eachField(bucket entry, visit func(name, field, value []byte)) {
	name := bytes.Clone(bucket.key)
	nameIsProven := false
	c.from.eachValue(bucket, func(key []byte, section section, lost bool) {
		stored := section.readAll()
		key = bytes.Clone(key)
		hasSoundKey := func() bool { return keyIsSound(checksumOf(name).add(key), stored) }
		value, ok := valueOf(checksumOf(name).add(key), stored)
		if !ok && !lost && !hasSoundKey() {
			c.from.problem("the key %.100q in %.100q is damaged", key, name)
			if !restoreBit(key, hasSoundKey) && (nameIsProven || !restoreBit(name, hasSoundKey)) {
				c.report.Dropped++
				return
			}
			value, ok = valueOf(checksumOf(name).add(key), stored)
		}
		nameIsProven = nameIsProven || !lost
		switch {
		case ok:
			c.report.Saved++
		case len(stored) == checksumSize: // a member of a set, which is all key
			c.from.problem("the checksum of %.100q in %.100q is damaged", key, name)
			c.report.Saved++
		default:
			value = c.damagedValue(name, key)
		}
		visit(name, key[1:], value)
	})
}

func (c *copier) put(key, field string, value []byte) {
	if c.err == nil && c.keys.tx == nil {
		var tx *bolt.Tx
		if tx, c.err = c.db.Begin(true); c.err == nil {
			c.keys.begin(tx, 0)
		}
	}
	// Only damage makes a name too long for bbolt.
	if c.err != nil || max(len(key), len(field)) > bolt.MaxKeySize/2 {
		return
	}
	var to *collection
	if to, c.err = c.keys.findOrCreate(key); c.err == nil {
		c.err = to.put(field, value)
	}
	c.uncommitted += len(field) + len(value) + entryOverhead
	if c.uncommitted >= copyStep {
		c.commit()
	}
}

func (c *copier) commit() {
	if c.keys.tx == nil {
		return
	}
	if c.err == nil {
		c.err = c.keys.tx.Commit()
	}
	_ = c.keys.tx.Rollback() // after a commit there is nothing to roll back
	c.keys.end()
	c.uncommitted = 0
}
