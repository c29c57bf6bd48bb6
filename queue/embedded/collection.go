package embedded

import (
	"bytes"
	"errors"

	bolt "go.etcd.io/bbolt"
	bolterrors "go.etcd.io/bbolt/errors"

	"sluice/queue/scripts"
)

// A collection is a hash or a sorted set, within one transaction. The scripts give every
// member of a sorted set the score 0, so a set is a hash whose values are empty.
type collection struct {
	name    []byte
	nameSum checksum
	bucket  *bolt.Bucket
	cursor  *bolt.Cursor
	buffers *buffers
}

// buffers spare the commands an allocation for each field.
type buffers struct {
	key    []byte // of the entry at hand; bbolt copies a key
	values []byte // written in this transaction; bbolt reads them at the commit
}

const valuesBufferSize = 256 << 10

// reserve gives an empty slice with room for a value, which stays valid until values is reset.
func (b *buffers) reserve(size int) []byte {
	if size >= largeValue {
		return make([]byte, 0, size)
	}
	if len(b.values)+size > cap(b.values) {
		b.values = make([]byte, 0, valuesBufferSize)
	}
	start := len(b.values)
	b.values = b.values[:start+size]
	return b.values[start:start]
}

func newCollection(name []byte, bucket *bolt.Bucket, b *buffers) *collection {
	bucket.FillPercent = 0.9 // most fields come in order, so a page that is split half full would stay so
	return &collection{name: name, nameSum: checksumOf(name), bucket: bucket, cursor: bucket.Cursor(), buffers: b}
}

// entryKey gives the key of a field's entry, which is valid until the next one is asked for.
func (c *collection) entryKey(field string) []byte {
	c.buffers.key = append(append(c.buffers.key[:0], fieldPrefix), field...)
	return c.buffers.key
}

// find gives the key and the stored bytes of a field's entry. A nil collection has none.
func (c *collection) find(field string) (key, stored []byte, found bool) {
	if c == nil {
		return nil, nil, false
	}
	wanted := c.entryKey(field)
	key, stored = c.cursor.Seek(wanted)
	return key, stored, bytes.Equal(key, wanted)
}

func (c *collection) has(field string) bool {
	_, _, found := c.find(field)
	return found
}

// value gives the value of an entry that the cursor has found, or scripts.Damaged.
func (c *collection) value(key, stored []byte) string {
	value, ok := valueOf(c.nameSum.add(key), c.whole(key, stored))
	if !ok {
		return scripts.Damaged
	}
	return string(value)
}

// whole looks into the nested bucket of a large value, for which a cursor gives nil.
func (c *collection) whole(key, stored []byte) []byte {
	if stored != nil {
		return stored
	}
	return c.bucket.Bucket(key).Get(largeValueKey)
}

func (c *collection) put(field string, value []byte) error {
	key := c.entryKey(field)
	stored := appendStored(c.buffers.reserve(checksumSize+len(value)), c.nameSum.add(key), value)
	if len(value) >= largeValue {
		return c.putLarge(key, stored)
	}
	err := c.bucket.Put(key, stored)
	if !errors.Is(err, bolterrors.ErrIncompatibleValue) {
		return err
	}
	// The old value was large.
	if err := c.bucket.DeleteBucket(key); err != nil {
		return err
	}
	return c.bucket.Put(key, stored)
}

func (c *collection) putLarge(key, stored []byte) error {
	if err := c.deleteEntry(key); err != nil {
		return err
	}
	nested, err := c.bucket.CreateBucket(key)
	if err != nil {
		return err
	}
	return nested.Put(largeValueKey, stored)
}

func (c *collection) delete(field string) error { return c.deleteEntry(c.entryKey(field)) }

func (c *collection) deleteEntry(key []byte) error {
	found, stored := c.cursor.Seek(key)
	switch {
	case !bytes.Equal(found, key):
		return nil
	case stored == nil:
		return c.bucket.DeleteBucket(key)
	}
	return c.cursor.Delete()
}
