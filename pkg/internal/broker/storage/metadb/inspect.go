package metadb

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"

	"github.com/pulsarkit/pulsarkit/pkg/internal/broker/storage/damage"
)

// Report is the damage that a file has.
type Report struct {
	// Mended has the records in which a flipped bit was pinned down, and the zero Key for each in the file's structure.
	Mended []Key
	// Damaged has the records whose keys are right and whose values are not.
	Damaged []Key
	// Broken describes damage after which records may be missing, or writing could overwrite them.
	Broken []string
	// MayLackRecords is false if all that is broken is the index or the list of free pages: the others add up,
	// and so are all there.
	MayLackRecords bool
}

// page is a part of the file, as read.
type page struct {
	id   uint64
	data node
}

// inspection reads a file's pages without trusting any. It mends only its own copies.
type inspection struct {
	Report
	mended []*page

	file           *os.File
	size, pageSize int64
	visit          func(record) error
	// roots are the buckets' first pages. One that is set beforehand replaces what the file says.
	roots [2]uint64
	// failure is an error from the disk or from visit, as opposed to damage.
	failure error

	isUsed, isFree []bool // by page
	spare          []node // Buffers, which spare the collector a file's worth of them.

	// These are about the bucket that is being read.
	isInIndex   bool
	skipsLeaves bool
	lastKey     []byte
	sum         uint64
}

// inspect calls visit, which may be nil, with each record that is right.
func inspect(file *os.File, visit func(record) error) (*inspection, error) {
	info, err := file.Stat()
	if err != nil {
		return nil, err
	}
	walk := func(roots [2]uint64, visit func(record) error) *inspection {
		in := &inspection{file: file, size: info.Size(), roots: roots, visit: visit}
		in.run()
		return in
	}
	in := walk([2]uint64{}, nil)
	// A bucket's root has no key by which it could be recognised,
	// so a flipped bit in its number shows only in the whole.
	for bit := 0; bit < 2*64 && len(in.Broken) > 0; bit++ {
		roots := in.roots
		if root := &roots[bit/64]; *root != 0 && *root^1<<(bit%64) < uint64(len(in.isUsed)) {
			*root ^= 1 << (bit % 64)
			if other := walk(roots, nil); len(other.Broken) == 0 {
				in = other
			}
		}
	}
	if visit != nil {
		in = walk(in.roots, visit)
	}
	return in, in.failure
}

func (in *inspection) run() {
	m := in.newestMeta()
	if m == nil {
		return
	}
	pages := min(m.pages(), uint64(in.size/in.pageSize))
	if pages < m.pages() {
		in.broken("it has %d of its %d pages", pages, m.pages())
	}
	in.isUsed = make([]bool, pages)
	in.isFree = make([]bool, pages)
	list := in.readFreelist(m.freelist())
	in.readBuckets(m.root())
	if len(in.Broken) == 0 {
		in.checkFreelist(list)
	}
}

func (in *inspection) broken(format string, args ...any) {
	in.Broken = append(in.Broken, fmt.Sprintf(format, args...))
	in.MayLackRecords = in.MayLackRecords || !in.isInIndex
}

// mend corrects bytes of a page's structure.
func (in *inspection) mend(p *page, part []byte, isRight func() bool) bool {
	return damage.Mend(part, isRight) && in.noteMended(p, Key{})
}

func (in *inspection) noteMended(p *page, key Key) bool {
	in.Mended = append(in.Mended, key)
	in.mended = append(in.mended, p)
	return true
}

// read leaves zeros for what lies beyond the end of the file.
func (in *inspection) read(into []byte, offset int64) {
	n, err := in.file.ReadAt(into, offset)
	clear(into[n:])
	if !errors.Is(err, io.EOF) {
		in.failure = cmp.Or(in.failure, err)
	}
}

// newestMeta takes a meta page that is not right for damage, because it is written within one sector.
func (in *inspection) newestMeta() (newest meta) {
	in.pageSize = int64(os.Getpagesize()) // In case the first page does not say.
	for id := range uint64(2) {
		p := &page{id, make(node, pageHeadSize+metaSize)}
		in.read(p.data, int64(id)*in.pageSize)
		m := meta(p.data[pageHeadSize:])
		if !m.isRight() && !in.mend(p, m, m.isRight) || m.pageSize() < 1024 {
			in.broken("meta page %d is unreadable, so the last change may be missing", id)
		} else if in.pageSize = m.pageSize(); newest == nil || m.commit() > newest.commit() {
			newest = m
		}
	}
	return newest
}

// isAvailable reports whether a run of pages lies in the file, and belongs to nothing yet.
func (in *inspection) isAvailable(id, further uint64) bool {
	pages := uint64(len(in.isUsed))
	return id >= 2 && id < pages && further < pages-id && !slices.Contains(in.isUsed[id:id+further+1], true)
}

func (in *inspection) use(p *page) {
	for id := range p.data.further() + 1 {
		in.isUsed[p.id+id] = true
	}
}

// open reads the first of a run of pages, or returns nil if there can be none there.
func (in *inspection) open(id uint64) *page {
	if !in.isAvailable(id, 0) {
		return nil
	}
	p := &page{id: id}
	if last := len(in.spare) - 1; last >= 0 {
		p.data = in.spare[last][:in.pageSize]
		in.spare = in.spare[:last]
	} else {
		p.data = make(node, in.pageSize)
	}
	in.read(p.data, int64(id)*in.pageSize)
	return p
}

func (in *inspection) close(p *page) {
	if !slices.Contains(in.mended, p) {
		in.spare = append(in.spare, p.data)
	}
}

// complete checks a page's head, and reads the rest of its run.
func (in *inspection) complete(p *page) bool {
	if p.data.id() != p.id || !in.isAvailable(p.id, p.data.further()) {
		return false
	}
	if have, size := int64(len(p.data)), int64(p.data.further()+1)*in.pageSize; have < size {
		p.data = slices.Grow(p.data, int(size-have))[:size]
		in.read(p.data[have:], int64(p.id)*in.pageSize+have)
	}
	return true
}

// mendHead corrects a page's head or elements. It works on a copy, because reading the rest of a run may move the data.
func (in *inspection) mendHead(p *page, size int, isRight func() bool) bool {
	head := slices.Clone(p.data[:min(size, int(in.pageSize))])
	if in.mend(p, head, func() bool { copy(p.data, head); return isRight() }) {
		return true
	}
	copy(p.data, head)
	return false
}

func (in *inspection) readFreelist(id uint64) *page {
	p := in.open(id)
	if p == nil {
		return nil
	}
	if in.complete(p) {
		ids, _ := p.data.freePages()
		for b := range slices.Chunk(ids, 8) {
			if u64(b) < uint64(len(in.isFree)) {
				in.isFree[u64(b)] = true
			}
		}
	}
	return p
}

// checkFreelist wants every page to be in the tree, on the list or a part of the list, and only one of these.
func (in *inspection) checkFreelist(p *page) {
	var ids, want []byte
	isWhole := func() (ok bool) {
		if !in.complete(p) {
			return false
		}
		want = want[:0]
		for id := uint64(2); id < uint64(len(in.isUsed)); id++ {
			if !in.isUsed[id] && (id < p.id || id > p.id+p.data.further()) {
				want = binary.NativeEndian.AppendUint64(want, id)
			}
		}
		ids, ok = p.data.freePages()
		return ok && len(ids) == len(want)
	}
	isRight := func() bool { return bytes.Equal(ids, want) }
	if p == nil || !isWhole() && !in.mendHead(p, pageHeadSize, func() bool { return isWhole() && isRight() }) ||
		!isRight() && !in.mend(p, ids, isRight) {
		in.Broken = append(in.Broken, "its list of free pages disagrees with its tree")
		// A list that can be read may be right, and the tree an older one.
		in.MayLackRecords = p == nil || in.complete(p)
	}
}
