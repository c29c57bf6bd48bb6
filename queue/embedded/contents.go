package embedded

import (
	"bytes"
	"os"
	"slices"
)

// Layout 1 has a bucket named as each key, and no checksums. An entry's key is the bare field.
const (
	oldTrashBucket = "\x00trash"
	oldEmptyField  = "\xff"
)

// contents is a file as its pages say, in either layout.
type contents struct {
	*pageReader
	buckets   []entry
	oldLayout bool
}

func readContents(file *os.File) (*contents, error) {
	pages, err := newPageReader(file)
	if err != nil {
		return nil, err
	}
	c := &contents{pageReader: pages}
	numbered := 0
	pages.eachBucket(func(bucket entry) {
		c.buckets = append(c.buckets, bucket)
		if key, ok := keyOf(bucket.key); ok && len(key) > 0 {
			numbered++
		}
	})
	// The names tell the layout even when the version is damaged.
	stated := c.version()
	c.oldLayout = stated != version && (numbered == 0 || 2*numbered < len(c.buckets))
	c.skipMisplaced = c.oldLayout // only its place says whose a page is
	if !c.oldLayout && stated != version {
		c.problem("its layout is %.40q, which a newer gateway may have written", stated)
	}
	return c, nil
}

// version leaves the pages that it reads to be read again.
func (c *contents) version() (stated string) {
	at := slices.IndexFunc(c.buckets, func(bucket entry) bool { return string(bucket.key) == versionBucket })
	if at < 0 {
		return ""
	}
	apart := *c.pageReader
	apart.read, apart.used, apart.problems = slices.Clone(c.read), slices.Clone(c.used), nil
	apart.eachEntry(c.buckets[at], func(e entry) {
		if string(e.key) == versionKey {
			stated = string(e.value.read(0, min(e.value.size, 100)))
		}
	})
	return stated
}

// eachValue is eachEntry with a large value in the place of its nested bucket. One that is lost is empty.
func (c *contents) eachValue(bucket entry, visit func(key []byte, stored section, lost bool)) {
	c.eachEntry(bucket, func(e entry) {
		if !e.isBucket {
			visit(e.key, e.value, false)
			return
		}
		var found []entry
		c.eachEntry(e, func(inner entry) { found = append(found[:min(len(found), 1)], inner) })
		if len(found) != 1 || found[0].isBucket || !bytes.Equal(found[0].key, largeValueKey) {
			c.problem("the value of %.100q in %.100q is out of place", e.key, bucket.key)
		}
		if len(found) != 1 {
			visit(e.key, section{}, true)
			return
		}
		visit(e.key, found[0].value, false)
	})
}
