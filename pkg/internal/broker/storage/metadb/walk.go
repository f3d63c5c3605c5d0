package metadb

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"slices"
)

// This file has an inspection's way through the tree.

func (in *inspection) readBuckets(id uint64) {
	p := in.open(id)
	hasBuckets := func() bool { return in.isNode(p) && p.data.kind() == leafPage && hasOurBuckets(p.data) }
	if p == nil || !hasBuckets() && !in.mendHead(p, int(in.pageSize), hasBuckets) {
		in.broken("the page that holds its buckets is unreadable")
		return
	}
	in.use(p)
	for i := range p.data.count() {
		r := p.data.record(i)
		isIndex := string(r.key) == indexBucket
		in.lastKey = nil
		in.sum = 0
		in.isInIndex = isIndex
		in.skipsLeaves = isIndex && in.visit == nil && in.size > maxFullyChecked
		if inline := r.value[bucketHeadSize:]; len(inline) > 0 {
			in.readInline(p, inline)
		} else {
			in.roots[i] = cmp.Or(in.roots[i], u64(r.value))
			if in.roots[i] != u64(r.value) {
				binary.NativeEndian.PutUint64(r.value, in.roots[i])
				in.noteMended(p, Key{})
			}
			in.descend(edge{root: in.roots[i]})
		}
		// Damage to a value may have reached its own checksum, which is the upper half of what it adds.
		addsUp := func() bool {
			return u64(r.value[8:]) == in.sum || len(in.Damaged) > 0 && uint32(u64(r.value[8:])) == uint32(in.sum)
		}
		if !isIndex && !addsUp() && !in.MayLackRecords && !in.mend(p, r.value[8:bucketHeadSize], addsUp) {
			in.broken("its records do not add up, so some are missing or out of date")
		}
	}
}

// hasOurBuckets also holds for a file that has had no commit, and so has none.
func hasOurBuckets(n node) bool {
	names := []string{indexBucket, recordsBucket}
	for i := range min(n.count(), len(names)) {
		r := n.record(i)
		if u32(n.element(i)) != 1 || string(r.key) != names[i] || len(r.value) < bucketHeadSize {
			return false
		}
		inline := node(r.value[bucketHeadSize:])
		if isInline := u64(r.value) == 0; isInline != (len(inline) > 0) || isInline && !isInlineLeaf(inline) {
			return false
		}
	}
	return n.count() == 0 || n.count() == len(names)
}

func isInlineLeaf(n node) bool {
	return len(n) >= pageHeadSize && n.kind() == leafPage && n.size() == int64(len(n)) && n.id() == 0
}

func (in *inspection) readInline(p *page, leaf node) {
	isRight := func() bool { return isInlineLeaf(leaf) && hasRightRecords(leaf) }
	if !isRight() && !in.mendRecords(p, leaf) {
		in.mend(p, leaf[:pageHeadSize+leaf.count()*elementSize], isRight)
	}
	in.readLeaf(p, leaf, false)
}

// isNode reports whether the page has the shape of a branch or a leaf, and reads all of it if so.
func (in *inspection) isNode(p *page) bool {
	size := p.data.size()
	return size > 0 && uint64((size-1)/in.pageSize) == p.data.further() && in.complete(p)
}

func (in *inspection) isRight(p *page) bool {
	return in.isNode(p) &&
		(p.data.kind() == branchPage && p.data.count() > 0 || p.data.kind() == leafPage && hasRightRecords(p.data))
}

func hasRightRecords(leaf node) bool {
	for i := range leaf.count() {
		if leaf.isBucket(i) || !leaf.record(i).isRight() {
			return false
		}
	}
	return true
}

// fits reports whether a node can follow what has been read, under its key in its parent. A root has no such key.
func (in *inspection) fits(n node, key []byte) bool {
	return key == nil || n.count() > 0 && bytes.Compare(key, n.record(0).key) <= 0 && bytes.Compare(in.lastKey, key) < 0
}

// edge leads to a page: from an element of a branch, or from a bucket's head.
type edge struct {
	branch *page
	index  int
	root   uint64
}

func (e edge) child() uint64 {
	if e.branch == nil {
		return e.root
	}
	return u64(e.branch.data.element(e.index)[8:])
}

func (e edge) key() []byte {
	if e.branch == nil {
		return nil
	}
	return e.branch.data.record(e.index).key
}

func (in *inspection) descend(e edge) {
	p := in.open(e.child())
	if p != nil && in.skipsLeaves && !in.isFree[p.id] && in.skip(p) {
		return
	}
	isRight := p != nil && !in.isFree[p.id] && in.isRight(p) && in.fits(p.data, e.key())
	if !isRight {
		p = in.recover(e, p)
		if p == nil {
			in.broken("page %d is unreadable", e.child())
			return
		}
	}
	defer in.close(p)
	in.use(p)
	if p.data.kind() == leafPage {
		in.readLeaf(p, p.data, isRight)
		return
	}
	for i := 0; i < p.data.count() && in.failure == nil; i++ {
		in.descend(edge{branch: p, index: i})
	}
}

// skip counts a leaf as used without reading the rest of it.
func (in *inspection) skip(p *page) bool {
	n := p.data
	if n.kind() != leafPage || n.id() != p.id || n.size() == 0 || uint64((n.size()-1)/in.pageSize) != n.further() ||
		!in.isAvailable(p.id, n.further()) {
		return false
	}
	in.use(p)
	in.close(p)
	return true
}

// recover looks for the flipped bit in the page, and then in the edge to it.
// It returns a page that can be read, or nil.
func (in *inspection) recover(e edge, p *page) *page {
	if p != nil && !in.isFree[p.id] && !in.isRight(p) {
		in.mendPage(p)
	}
	// A leaf whose first key is damaged cannot be compared with its parent.
	isReadable := p != nil && in.isNode(p) &&
		(in.fits(p.data, e.key()) || p.data.kind() == leafPage && p.data.count() > 0 && !p.data.record(0).hasRightKey())
	if e.branch != nil && (!isReadable || in.isFree[p.id]) {
		var child *page
		leadsRight := func() bool {
			if size := e.branch.data.size(); size == 0 || size > int64(len(e.branch.data)) {
				return false
			}
			if child == nil || child.id != e.child() {
				child = in.open(e.child())
			}
			return child != nil && !in.isFree[child.id] && in.isNode(child) && child.data.count() > 0 &&
				bytes.Equal(child.data.record(0).key, e.key())
		}
		if in.mend(e.branch, e.branch.data.element(e.index), leadsRight) || in.mend(e.branch, e.key(), leadsRight) {
			return child
		}
	}
	if isReadable {
		return p // If it is on the free list, that is where the fault is.
	}
	return nil
}

func (in *inspection) mendPage(p *page) {
	isRight := func() bool { return in.isRight(p) }
	if in.isNode(p) && p.data.kind() == leafPage && in.mendRecords(p, p.data) || in.mendHead(p, pageHeadSize, isRight) {
		return
	}
	in.mendHead(p, pageHeadSize+p.data.count()*elementSize, isRight)
}

// mendRecords reports whether all of a leaf's records are right afterwards.
func (in *inspection) mendRecords(p *page, leaf node) bool {
	for i := range leaf.count() {
		if r := leaf.record(i); !r.isRight() && r.mend() {
			in.noteMended(p, r.name())
		}
	}
	return hasRightRecords(leaf)
}

// readLeaf does not compute the checksums of a leaf again that is known to be right.
func (in *inspection) readLeaf(p *page, leaf node, isRight bool) {
	for i := range leaf.count() {
		r := leaf.record(i)
		hasRightKey := isRight || !leaf.isBucket(i) && r.hasRightKey()
		if !hasRightKey || bytes.Compare(in.lastKey, r.key) >= 0 {
			in.broken("page %d has the unreadable key %.80q", p.id, r.key)
			continue
		}
		in.lastKey = append(in.lastKey[:0], r.key...)
		in.sum += weight(r.value)
		if !isRight && !r.isRight() {
			in.Damaged = append(in.Damaged, r.name())
		} else if in.visit != nil {
			in.failure = cmp.Or(in.failure, in.visit(record{slices.Clone(r.key), slices.Clone(r.value)}))
		}
	}
}
