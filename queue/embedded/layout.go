package embedded

import (
	"bytes"
	"encoding/binary"
	"hash/crc32"
	"strconv"

	bolt "go.etcd.io/bbolt"
)

// The file has these buckets:
//
//	KEY NUL NUMBER   the fields of a hash, or the members of a sorted set
//	trash            the names of those buckets that UNLINK has removed, until they are erased
//	sluice:about     the version of this layout
//
// A key has at most one bucket that is not in the trash. The number tells it from those that are.
// In the first two kinds, an entry is
//
//	":" FIELD  ->  key checksum, value checksum, value
//
// The colon is there because bbolt has no empty key. The key checksum covers the bucket's name and the
// entry's key, so that a start can check every key without reading the values. The value checksum
// covers those and the value.
const (
	trashBucket = "trash"

	// Layout 1 looks for its format here, so a gateway that knows only that one refuses the file.
	versionBucket, versionKey = "sluice:about", "format"
	version                   = "2 (with checksums)"

	fieldPrefix  = ':'
	checksumSize = 8
)

// bbolt rewrites a whole leaf to change any of it, and a leaf holds several values however
// large. So a large value gets a nested bucket to itself, and is written once.
const largeValue = 4 << 10

var largeValueKey = []byte{0}

func bucketName(key string, number int) []byte { return []byte(key + "\x00" + strconv.Itoa(number)) }

// keyOf gives the key whose bucket has this name, if it is a key's.
func keyOf(bucketName []byte) (key []byte, ok bool) {
	key, _, ok = bytes.Cut(bucketName, []byte{0})
	return key, ok
}

func writeVersion(tx *bolt.Tx) error {
	bucket, err := tx.CreateBucket([]byte(versionBucket))
	if err != nil {
		return err
	}
	return bucket.Put([]byte(versionKey), []byte(version))
}

// A checksum is the CRC-32C of the bytes that have been added to it.
type checksum uint32

var castagnoli = crc32.MakeTable(crc32.Castagnoli)

func checksumOf(b []byte) checksum { return checksum(0).add(b) }

func (c checksum) add(b []byte) checksum { return checksum(crc32.Update(uint32(c), castagnoli, b)) }

// appendStored writes a value as it is stored under the key that has this checksum.
func appendStored(b []byte, key checksum, value []byte) []byte {
	b = binary.LittleEndian.AppendUint32(b, uint32(key))
	b = binary.LittleEndian.AppendUint32(b, uint32(key.add(value)))
	return append(b, value...)
}

// keyIsSound needs only the checksums of what is stored.
func keyIsSound(key checksum, stored []byte) bool {
	return len(stored) >= checksumSize && checksum(binary.LittleEndian.Uint32(stored)) == key
}

// valueOf reports false if the key or the value is not what was written.
func valueOf(key checksum, stored []byte) (value []byte, ok bool) {
	if len(stored) < checksumSize {
		return nil, false
	}
	value = stored[checksumSize:]
	return value, checksum(binary.LittleEndian.Uint32(stored[4:])) == key.add(value)
}
