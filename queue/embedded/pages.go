package embedded

import (
	"encoding/binary"
	"errors"
	"fmt"
	"hash/fnv"
	"io"
	"os"
	"slices"
)

// bbolt trusts its file. On a damaged one it may loop for ever, overflow the stack, or panic on a
// goroutine of its own, and none of that can be caught. So the file is first read here, with every
// number checked. This follows version 2 of bbolt's file format, and never writes.
const (
	pageHeaderSize   = 16 // id (8 bytes), kind (2), count of elements (2), count of further pages (4)
	elementSize      = 16 // see branchElement and leafElement
	bucketHeaderSize = 16 // root page (8), sequence (8). With root 0, a leaf follows in place.
	metaSize         = 64

	branchPage, leafPage, metaPage, freelistPage = 0x01, 0x02, 0x04, 0x10

	boltMagic, boltVersion = 0xED0CDAED, 2
	noFreelist             = 1<<64 - 1

	maxTreeDepth = 64
	maxProblems  = 20
)

var order = binary.NativeEndian

// A section is a part of the file, of which the start may be in memory already.
type section struct {
	file         io.ReaderAt
	offset, size int64
	start        []byte
}

// part reports false if the section does not hold all of it.
func (s section) part(from, size int64) (section, bool) {
	if size < 0 || from+size > s.size {
		return section{}, false
	}
	known := int64(len(s.start))
	return section{s.file, s.offset + from, size, s.start[min(from, known):min(from+size, known)]}, true
}

// read gives nil if the section does not hold all of it, or the disk fails.
func (s section) read(from, size int64) []byte {
	part, ok := s.part(from, size)
	if !ok {
		return nil
	}
	if size == 0 {
		return []byte{}
	}
	if int64(len(part.start)) == size {
		return part.start
	}
	b := make([]byte, size)
	if _, err := s.file.ReadAt(b, part.offset); err != nil {
		return nil
	}
	return b
}

func (s section) readAll() []byte { return s.read(0, s.size) }

// A pageReader reads what it can of a file, and notes what it cannot.
type pageReader struct {
	file           section
	pageSize       int64
	root, freelist uint64

	read, used []bool // by page. A long page uses those that follow it.
	usedBytes  int64
	// skipMisplaced passes over a page that does not start with the key that its parent expects.
	skipMisplaced bool

	problems     []string // the first few
	problemCount int
}

func (r *pageReader) problem(format string, args ...any) {
	r.problemCount++
	if len(r.problems) < maxProblems {
		r.problems = append(r.problems, fmt.Sprintf(format, args...))
	}
}

var errNoMeta = errors.New("it does not start as a store's file does")

func newPageReader(file *os.File) (*pageReader, error) {
	info, err := file.Stat()
	if err != nil {
		return nil, err
	}
	r := &pageReader{file: section{file: file, size: info.Size()}}
	meta := r.newestMeta()
	if meta == nil {
		return nil, errNoMeta
	}
	r.pageSize = int64(order.Uint32(meta[8:]))
	r.root, r.freelist = order.Uint64(meta[16:]), order.Uint64(meta[32:])
	pages := order.Uint64(meta[40:])
	present := uint64(r.file.size / r.pageSize)
	if pages > present {
		r.problem("it is cut short")
		pages = present
	}
	r.read, r.used = make([]bool, pages), make([]bool, pages)
	return r, nil
}

// newestMeta gives the later of the two records that say where a commit's pages are.
func (r *pageReader) newestMeta() []byte {
	newest := r.meta(0, 0)
	for pageSize := int64(1 << 10); pageSize <= 64<<10; pageSize *= 2 {
		second := r.meta(1, pageSize)
		if second == nil {
			continue
		}
		if newest == nil || order.Uint64(second[48:]) > order.Uint64(newest[48:]) {
			return second
		}
		break
	}
	return newest
}

// meta gives nil for a record that a power cut may have torn. Its commit was never answered.
// One flipped bit is no tear, and bbolt would take back a commit for it without a word.
func (r *pageReader) meta(id uint64, offset int64) []byte {
	page := r.file.read(offset, pageHeaderSize+metaSize)
	if page == nil {
		return nil
	}
	meta := page[pageHeaderSize:]
	isSound := func() bool {
		sum := fnv.New64a()
		sum.Write(meta[:56])
		return order.Uint32(meta) == boltMagic && order.Uint32(meta[4:]) == boltVersion &&
			order.Uint32(meta[8:]) >= 1<<10 && order.Uint64(meta[56:]) == sum.Sum64()
	}
	if !isSound() {
		if !restoreBit(meta, isSound) {
			return nil
		}
		r.problem("page %d has a flipped bit", id)
	}
	if order.Uint64(page) != id || order.Uint16(page[8:]) != metaPage {
		r.problem("page %d has a wrong header", id)
	}
	return meta
}

// restoreBit looks for one flipped bit that keeps b from being sound, and flips it back.
func restoreBit(b []byte, isSound func() bool) bool {
	for bit := range 8 * len(b) {
		b[bit/8] ^= 1 << (bit % 8)
		if isSound() {
			return true
		}
		b[bit/8] ^= 1 << (bit % 8)
	}
	return false
}

// page gives a page with those that it runs on into. It reports false for one that was given before.
func (r *pageReader) page(id uint64) (section, bool) {
	if id < 2 || id >= uint64(len(r.read)) {
		r.problem("page %d is outside the file", id)
		return section{}, false
	}
	if r.read[id] {
		r.problem("page %d is used twice", id)
		return section{}, false
	}
	offset := int64(id) * r.pageSize
	start := r.file.read(offset, r.pageSize)
	if start == nil {
		r.problem("page %d cannot be read", id)
		return section{}, false
	}
	isSound := func() bool {
		last := id + uint64(order.Uint32(start[12:]))
		return order.Uint64(start) == id && last < uint64(len(r.read)) && (id == r.freelist || isTreePage(start))
	}
	if !isSound() {
		r.problem("page %d has a wrong header", id)
		if !restoreBit(start[:pageHeaderSize], isSound) && !isOwnPage(id, start) {
			return section{}, false
		}
	}
	size := (1 + int64(order.Uint32(start[12:]))) * r.pageSize
	return section{r.file.file, offset, min(size, r.file.size-offset), start}, true
}

// isOwnPage accepts a page whose first element or last bytes are lost, for the sake of the rest.
func isOwnPage(id uint64, start []byte) bool {
	return order.Uint64(start) == id && parserOf(order.Uint16(start[8:])) != nil
}

// isTreePage reports whether the header agrees with the first two elements. The keys and values
// follow the last element, with no gaps.
func isTreePage(page []byte) bool {
	kind, count := order.Uint16(page[8:]), int64(order.Uint16(page[10:]))
	parse := parserOf(kind)
	if parse == nil {
		return false
	}
	first, second := parse(page[pageHeaderSize:]), parse(page[pageHeaderSize+elementSize:])
	if count == 0 {
		return kind == leafPage && first.keySize == 0
	}
	adjacent := first.keyOffset+first.keySize+first.valueSize == elementSize+second.keyOffset
	return first.keyOffset == count*elementSize && (count == 1 || adjacent)
}

func (r *pageReader) markUsed(id uint64, page section) {
	r.read[id] = true
	r.usedBytes += page.size
	end := min(id+uint64(page.size/r.pageSize), uint64(len(r.used)))
	for ; id < end; id++ {
		if r.used[id] {
			r.problem("page %d is used twice", id)
			return
		}
		r.used[id] = true
	}
}

// checkFreelist comes after all else has been read. Only a new file has a list of free pages,
// or one that bbolt's own tools have written.
func (r *pageReader) checkFreelist() {
	if r.freelist == noFreelist {
		return
	}
	page, ok := r.page(r.freelist)
	if !ok {
		return
	}
	r.markUsed(r.freelist, page)
	// A count that does not fit in the header comes before the ids.
	from, count := int64(pageHeaderSize), int64(order.Uint16(page.start[10:]))
	if count == 0xFFFF {
		from, count = from+8, int64(uint32(order.Uint64(page.start[from:])))
	}
	ids := page.read(from, 8*count)
	if ids == nil || order.Uint16(page.start[8:]) != freelistPage {
		r.problem("its list of free pages cannot be read")
		return
	}
	for b := range slices.Chunk(ids, 8) {
		id := order.Uint64(b)
		if id < 2 || id >= uint64(len(r.used)) || r.used[id] {
			r.problem("page %d is wrongly listed as free", id)
			return
		}
		r.used[id] = true
	}
}
