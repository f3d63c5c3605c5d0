package metadb

import (
	"encoding/binary"
	"hash/fnv"
	"slices"
)

// This file has the layout of version 2 of bbolt's file, whose integers are in the machine's order:
//
//	page:           u64 id | u16 kind | u16 count | u32 further pages | element... | key and value...
//	branch element: u32 distance to its key | u32 key size | u64 child page
//	leaf element:   u32 is a bucket | u32 distance to its key | u32 key size | u32 value size
//	bucket:         u64 root page, or 0 | u64 sequence number | the root page itself, if that was 0
//	meta page:      u32 magic | u32 version | u32 page size | u32 flags | bucket | u64 free list page | u64 pages | u64 commit | u64 FNV-1a
const (
	pageHeadSize   = 16
	elementSize    = 16
	bucketHeadSize = 16
	metaSize       = 64

	branchPage   = 0x01
	leafPage     = 0x02
	freelistPage = 0x10

	// A free list with this count has its true count in its first eight bytes.
	longFreelist = 0xffff
)

func u16(b []byte) int    { return int(binary.NativeEndian.Uint16(b)) }
func u32(b []byte) int64  { return int64(binary.NativeEndian.Uint32(b)) }
func u64(b []byte) uint64 { return binary.NativeEndian.Uint64(b) }

// meta is a meta page without its head.
type meta []byte

func (m meta) pageSize() int64  { return u32(m[8:]) }
func (m meta) root() uint64     { return u64(m[16:]) }
func (m meta) freelist() uint64 { return u64(m[32:]) }
func (m meta) pages() uint64    { return u64(m[40:]) }
func (m meta) commit() uint64   { return u64(m[48:]) }

func (m meta) isRight() bool {
	sum := fnv.New64a()
	_, _ = sum.Write(m[:metaSize-8]) // It never fails.
	return sum.Sum64() == u64(m[metaSize-8:])
}

// node is a page's bytes: at least its head and its elements.
type node []byte

func (n node) id() uint64      { return u64(n) }
func (n node) kind() int       { return u16(n[8:]) }
func (n node) count() int      { return u16(n[10:]) }
func (n node) further() uint64 { return uint64(u32(n[12:])) }

func (n node) element(i int) []byte { return n[pageHeadSize+i*elementSize:][:elementSize] }

// span returns where an element's key starts, where its value starts, and where that ends.
func (n node) span(i int) (key, value, end int64) {
	e := n.element(i)
	at := int64(pageHeadSize + i*elementSize)
	if n.kind() == branchPage {
		key = at + u32(e)
		return key, key + u32(e[4:]), key + u32(e[4:])
	}
	key = at + u32(e[4:])
	return key, key + u32(e[8:]), key + u32(e[8:]) + u32(e[12:])
}

// size is the bytes in use, or 0 unless the node is a branch or a leaf whose keys and values follow each other without
// gaps.
func (n node) size() int64 {
	size := int64(pageHeadSize + n.count()*elementSize)
	if n.kind() != branchPage && n.kind() != leafPage || size > int64(len(n)) {
		return 0
	}
	if n.count() == 0 &&
		slices.ContainsFunc(n[size:min(len(n), int(size)+elementSize)], func(b byte) bool { return b != 0 }) {
		return 0
	}
	for i := range n.count() {
		key, _, end := n.span(i)
		if key != size {
			return 0
		}
		size = end
	}
	return size
}

// record needs all the bytes of a node whose size is right. A branch has only keys.
func (n node) record(i int) record {
	key, value, end := n.span(i)
	return record{n[key:value], n[value:end]}
}

func (n node) isBucket(i int) bool { return u32(n.element(i)) != 0 }

// freePages returns the ids on a free list, as bytes.
func (n node) freePages() (ids []byte, ok bool) {
	count := uint64(n.count())
	ids = n[pageHeadSize:]
	if count == longFreelist {
		count = u64(ids)
		ids = ids[8:]
	}
	if n.kind() != freelistPage || count > uint64(len(ids)/8) {
		return nil, false
	}
	return ids[:count*8], true
}
