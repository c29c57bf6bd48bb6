package embedded

import (
	"bytes"

	bolt "go.etcd.io/bbolt"
)

// An entry is a key with its value, or with the header of a nested bucket.
type entry struct {
	key      []byte
	value    section
	isBucket bool
}

// eachBucket visits the entries at the top of the file.
func (r *pageReader) eachBucket(visit func(entry)) { r.walk(r.root, keyRange{}, 0, visit) }

// eachEntry visits the entries of a bucket, in order if the file is sound.
func (r *pageReader) eachEntry(bucket entry, visit func(entry)) {
	header := bucket.value.read(0, bucketHeaderSize)
	if !bucket.isBucket || header == nil {
		r.problem("%.100q is not a bucket", bucket.key)
		return
	}
	if bucket.value.size == bucketHeaderSize {
		r.walk(order.Uint64(header), keyRange{}, 0, visit)
		return
	}
	leaf, _ := bucket.value.part(bucketHeaderSize, bucket.value.size-bucketHeaderSize)
	leaf.start = leaf.read(0, min(leaf.size, r.pageSize))
	if len(leaf.start) < pageHeaderSize {
		r.problem("bucket %.100q is cut short", bucket.key)
		return
	}
	isEmpty := order.Uint16(leaf.start[10:]) == 0
	if order.Uint64(header) != 0 || order.Uint64(leaf.start) != 0 || order.Uint16(leaf.start[8:]) != leafPage ||
		isEmpty != (leaf.size == pageHeaderSize) {
		r.problem("bucket %.100q has a wrong header", bucket.key)
	}
	for _, e := range r.elements(leaf, leafElement, keyRange{}) {
		visit(e.entry)
	}
}

// A keyRange is what a parent says of a page: its first key, and that of the next page. Nil is unknown.
type keyRange struct{ first, next []byte }

func (r *pageReader) walk(id uint64, keys keyRange, depth int, visit func(entry)) {
	page, ok := r.page(id)
	if !ok {
		return
	}
	kind := order.Uint16(page.start[8:])
	parse := parserOf(kind)
	if parse == nil || depth > maxTreeDepth {
		r.problem("page %d is out of place", id)
		return
	}
	elements := r.elements(page, parse, keys)
	if keys.first != nil && (len(elements) == 0 || !bytes.Equal(elements[0].key, keys.first)) {
		r.problem("page %d is out of place", id)
		if r.skipMisplaced {
			return
		}
	}
	r.markUsed(id, page)

	for i, e := range elements {
		if kind == leafPage {
			visit(e.entry)
			continue
		}
		childKeys := keyRange{e.key, keys.next}
		if i+1 < len(elements) {
			childKeys.next = elements[i+1].key
		}
		r.walk(e.child, childKeys, depth+1, visit)
	}
}

// An element is one of a page's entries, or in a branch the way to a child page.
type element struct {
	entry
	child uint64

	flags                         uint32
	keyOffset, keySize, valueSize int64 // the offset counts from the element, and the value follows the key
}

// parserOf gives nil for a kind of page that has no elements.
func parserOf(kind uint16) func([]byte) element {
	switch kind {
	case branchPage:
		return branchElement
	case leafPage:
		return leafElement
	}
	return nil
}

func branchElement(b []byte) element {
	return element{keyOffset: int64(order.Uint32(b)), keySize: int64(order.Uint32(b[4:])), child: order.Uint64(b[8:])}
}

func leafElement(b []byte) element {
	return element{
		flags:     order.Uint32(b),
		keyOffset: int64(order.Uint32(b[4:])),
		keySize:   int64(order.Uint32(b[8:])),
		valueSize: int64(order.Uint32(b[12:])),
	}
}

// elements gives those that lie within their page.
func (r *pageReader) elements(page section, parse func([]byte) element, keys keyRange) []element {
	id := page.offset / r.pageSize
	count := int64(order.Uint16(page.start[10:]))
	table := page.read(pageHeaderSize, count*elementSize)
	if table == nil {
		r.problem("page %d has too many elements", id)
		return nil
	}

	elements := make([]element, 0, count)
	expected := pageHeaderSize + count*elementSize // where the next key should start
	var previous []byte
	for i := range count {
		e := parse(table[i*elementSize:])
		at := pageHeaderSize + i*elementSize + e.keyOffset
		if at != expected || e.flags > 1 {
			r.problem("page %d has a wrong element", id)
		}
		expected = at + e.keySize + e.valueSize

		value, ok := page.part(at+e.keySize, e.valueSize)
		if ok && e.keySize <= bolt.MaxKeySize {
			e.key = page.read(at, e.keySize)
		}
		if len(e.key) == 0 {
			r.problem("page %d has a wrong element", id)
			continue
		}
		if bytes.Compare(previous, e.key) >= 0 || (keys.next != nil && bytes.Compare(e.key, keys.next) >= 0) {
			r.problem("page %d has keys out of order", id)
		}
		previous = e.key
		e.value, e.isBucket = value, e.flags&1 != 0
		elements = append(elements, e)
	}
	return elements
}
