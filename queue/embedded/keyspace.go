package embedded

import (
	"bytes"
	"errors"
	"sync"

	bolt "go.etcd.io/bbolt"
)

var errReadOnly = errors.New("ERR a read-only call may not write")

// A keyspace is the store as one transaction's scripts see it.
type keyspace struct {
	tx          *bolt.Tx
	names       *bolt.Cursor
	collections map[string]*collection // by key; nil for a key that is known to have none
	trash       *collection
	buffers     buffers

	hasRoom  func() bool
	readOnly bool // for the call at hand
	wrote    bool
	unlinked bool

	planning bool // writes are only noted
	planned  [][]string
}

// begin takes the size of what the transaction may store.
func (k *keyspace) begin(tx *bolt.Tx, incoming int) {
	*k = keyspace{
		tx:          tx,
		names:       tx.Cursor(),
		collections: k.collections,
		buffers:     buffers{key: k.buffers.key, values: k.buffers.values[:0]},
		hasRoom:     sync.OnceValue(func() bool { return hasRoom(tx.DB(), incoming) }),
	}
	if k.collections == nil {
		k.collections = map[string]*collection{}
	}
	k.trash = k.open([]byte(trashBucket))
}

// end lets go of the transaction's memory.
func (k *keyspace) end() {
	clear(k.collections)
	*k = keyspace{collections: k.collections, buffers: k.buffers}
}

// open gives nil if there is no such bucket.
func (k *keyspace) open(name []byte) *collection {
	bucket := k.tx.Bucket(name)
	if bucket == nil {
		return nil
	}
	return newCollection(name, bucket, &k.buffers)
}

func (k *keyspace) create(name []byte) (*collection, error) {
	bucket, err := k.tx.CreateBucket(name)
	if err != nil {
		return nil, err
	}
	return newCollection(name, bucket, &k.buffers), nil
}

// find gives the collection of a key, or nil.
func (k *keyspace) find(key string) *collection {
	c, known := k.collections[key]
	if known {
		return c
	}
	prefix := []byte(key + "\x00")
	for name, _ := k.names.Seek(prefix); bytes.HasPrefix(name, prefix); name, _ = k.names.Next() {
		if k.trash == nil || !k.trash.has(string(name)) {
			c = k.open(name)
			break
		}
	}
	k.collections[key] = c
	return c
}

// findToChange is find for a command that changes what it finds.
func (k *keyspace) findToChange(key string) (*collection, error) {
	if k.readOnly {
		return nil, errReadOnly
	}
	c := k.find(key)
	k.wrote = k.wrote || c != nil
	return c, nil
}

func (k *keyspace) findOrCreate(key string) (*collection, error) {
	c, err := k.findToChange(key)
	if c != nil || err != nil {
		return c, err
	}
	number := 0
	for k.tx.Bucket(bucketName(key, number)) != nil {
		number++
	}
	c, err = k.create(bucketName(key, number))
	k.collections[key] = c
	k.wrote = true
	return c, err
}
