package embedded

import (
	"bytes"
	"maps"
	"os"
	"path/filepath"
	"testing"

	bolt "go.etcd.io/bbolt"
)

// oldSampleFile has the sample's fields in layout 1. test/format has files that the release itself wrote.
func oldSampleFile(t *testing.T) []byte {
	dir := t.TempDir()
	db, err := openBolt(filepath.Join(dir, FileName), false)
	must(t, err)
	must(t, db.Update(func(tx *bolt.Tx) error {
		put := func(value string, path ...string) {
			bucket := tx.Cursor().Bucket()
			for _, name := range path[:len(path)-1] {
				bucket, err = bucket.CreateBucketIfNotExists([]byte(name))
				must(t, err)
			}
			must(t, bucket.Put([]byte(path[len(path)-1]), []byte(value)))
		}
		put("1", versionBucket, versionKey)
		put("1", oldTrashBucket, "bin", "few", "unlinked", string(largeValueKey))
		for name, value := range sampleFields() {
			switch {
			case name[1] == "":
				put(value, name[0], oldEmptyField)
			case len(value) >= largeValue:
				put(value, name[0], name[1], string(largeValueKey))
			default:
				put(value, name[0], name[1])
			}
		}
		return nil
	}))
	must(t, db.Close())
	return readFile(t, dir)
}

func TestAFileOfLayout1IsConvertedDespiteAnInterruptedTry(t *testing.T) {
	dir := dirWith(t, oldSampleFile(t))
	must(t, os.WriteFile(filepath.Join(dir, FileName+".new"), bytes.Repeat([]byte("half"), 5000), 0o600))
	s := open(t, dir)
	got := fieldsIn(t, s)
	if !maps.Equal(got, sampleFields()) {
		t.Errorf("%d fields were converted, or one has changed", len(got))
	}
	want(t, run(t, s, do("HGET", "sluice:about", "format")), "1")
	must(t, s.Check())
	if files, err := os.ReadDir(dir); len(files) != 1 {
		t.Errorf("the directory holds %v (%v)", files, err)
	}
}
