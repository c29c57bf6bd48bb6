package embedded

import (
	"context"
	"fmt"

	bolt "go.etcd.io/bbolt"

	"sluice/queue/scripts"
)

// Deleting a large bucket walks all of it, and other queues would wait. So UNLINK only lists
// the bucket in the trash, and it is erased in steps between other transactions.
const (
	trashStep = 2000 // entries

	// A large value counts for one more entry with each of these.
	bytesPerEntry = 16 << 10
)

func (k *keyspace) moveToTrash(key string) error {
	c, err := k.findToChange(key)
	if c == nil {
		return err
	}
	if k.trash == nil {
		if k.trash, err = k.create([]byte(trashBucket)); err != nil {
			return err
		}
	}
	k.collections[key] = nil
	k.unlinked = true
	return k.trash.put(string(c.name), nil)
}

func (s *Store) emptyTrash(ctx context.Context) {
	for {
		select {
		case <-ctx.Done():
			return
		case <-s.unlinked:
		}
		// After an error the trash waits for the next UNLINK or start; it only takes up room.
		for ctx.Err() == nil {
			if more, err := s.eraseSome(); err != nil || !more {
				break
			}
		}
	}
}

func (s *Store) eraseSome() (more bool, err error) {
	s.writing.Lock()
	defer s.writing.Unlock()
	err = s.transact(true, func(tx *bolt.Tx) error {
		var keys keyspace
		keys.begin(tx, 0)
		if keys.trash == nil {
			return nil
		}
		if more, err = keys.eraseTrash(trashStep); err != nil {
			return err
		}
		return tx.Commit()
	})
	return more, err
}

// eraseTrash erases up to budget entries, and reports whether any may be left.
func (k *keyspace) eraseTrash(budget int) (more bool, err error) {
	for ; budget > 0; budget-- {
		key, stored := k.trash.cursor.First()
		if key == nil {
			return false, k.tx.DeleteBucket(k.trash.name)
		}
		name := key[1:]
		unlinked := k.open(name)
		if unlinked == nil || k.trash.value(key, stored) == scripts.Damaged {
			return false, fmt.Errorf("the trash's entry for %q is damaged", name)
		}
		if budget, err = unlinked.erase(budget); err != nil || budget <= 0 {
			return true, err
		}
		if err := k.tx.DeleteBucket(name); err != nil {
			return false, err
		}
		if err := k.trash.deleteEntry(key); err != nil {
			return false, err
		}
	}
	return true, nil
}

// erase gives what is left of the budget. If that is more than 0, the collection is empty.
func (c *collection) erase(budget int) (int, error) {
	var keys [][]byte
	for key, stored := c.cursor.First(); key != nil && budget > 0; key, stored = c.cursor.Next() {
		keys = append(keys, key)
		budget -= 1 + len(c.whole(key, stored))/bytesPerEntry
	}
	for _, key := range keys {
		if err := c.deleteEntry(key); err != nil {
			return 0, err
		}
	}
	return budget, nil
}
