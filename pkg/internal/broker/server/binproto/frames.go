package binproto

import (
	"encoding/binary"
	"fmt"
	"io"
	"net"
	"sync"

	"github.com/pulsarkit/pulsarkit/pkg/internal/broker/memory"
	"github.com/pulsarkit/pulsarkit/pkg/internal/broker/subscription"
	"github.com/pulsarkit/pulsarkit/pkg/internal/broker/topic"
	"github.com/pulsarkit/pulsarkit/pkg/internal/pulsar/wire"
)

const (
	blockSize = 64 << 10
	// maxCopied is the size up to which an entry is copied into a block.
	maxCopied = blockSize / 2
	// frameRoom is enough for nearly any command.
	frameRoom = 256
)

type block [blockSize]byte

// frames is bytes on their way to one connection. They count against the broker's budget until release.
type frames struct {
	pool   *memory.Pool
	blocks *sync.Pool

	parts []part
	// bytes is what will be written, and held is the memory that that takes.
	bytes, held int
	// isTight says that the budget was spent when memory was last taken.
	isTight bool
	// lastBuffer is the last one that has been counted in held.
	lastBuffer *wire.Buffer
}

// part is a run of frames in a block, or one large entry.
type part struct {
	data  []byte
	block *block
	// buffer, unless it is nil, has the large entry.
	buffer *wire.Buffer
	// stored takes the place of data for an entry that the budget had no room for. It is read again as it is written.
	stored *storedEntry
}

type storedEntry struct {
	source *topic.Log
	seq    subscription.Seq
	size   int
}

func (f *frames) empty() frames { return frames{pool: f.pool, blocks: f.blocks} }

func (f *frames) hold(bytes int) {
	f.pool.Overdraw(bytes)
	f.held += bytes
	f.isTight = f.pool.IsExhausted()
}

func (f *frames) newBlock() *block {
	if b, ok := f.blocks.Get().(*block); ok {
		return b
	}
	return new(block)
}

// add appends a frame whose entry has so many bytes, and returns the frame's size.
func (f *frames) add(entrySize int, appendFrame func([]byte) []byte) int {
	last := len(f.parts) - 1
	if last < 0 || f.parts[last].block == nil || len(f.parts[last].data)+entrySize+frameRoom > blockSize {
		b := f.newBlock()
		f.parts = append(f.parts, part{data: b[:0], block: b})
		f.hold(blockSize)
		last++
	}
	p := &f.parts[last]
	before := len(p.data)
	p.data = appendFrame(p.data)
	if len(p.data) > blockSize { // A long answer has outgrown the block.
		f.hold(len(p.data))
	}
	f.bytes += len(p.data) - before
	return len(p.data) - before
}

func (f *frames) addDelivery(delivery wire.Delivery, seq subscription.Seq, source topic.Source) {
	entry := delivery.Entry
	if len(entry) <= maxCopied {
		f.add(len(entry), delivery.AppendFrame)
		source.Buffer.Release()
		return
	}
	delivery.Entry = nil
	head := delivery.AppendFrame(nil)
	binary.BigEndian.PutUint32(head, binary.BigEndian.Uint32(head)+uint32(len(entry)))
	f.parts = append(f.parts, part{data: head})
	f.bytes += len(head) + len(entry)
	f.isTight = f.pool.IsExhausted()
	if f.isTight && source.Log != nil {
		f.parts = append(f.parts, part{stored: &storedEntry{source: source.Log, seq: seq, size: len(entry)}})
		source.Buffer.Release()
		return
	}
	f.parts = append(f.parts, part{data: entry, buffer: source.Buffer})
	switch {
	case source.Buffer == nil:
		f.hold(len(entry))
	case source.Buffer != f.lastBuffer: // One entry keeps all of its buffer.
		f.lastBuffer = source.Buffer
		f.hold(cap(source.Buffer.Bytes))
	}
}

func (f *frames) writeTo(w io.Writer) error {
	if len(f.parts) == 1 {
		_, err := w.Write(f.parts[0].data)
		return err
	}
	var pending net.Buffers
	for _, p := range f.parts {
		if p.stored == nil {
			pending = append(pending, p.data)
			continue
		}
		if _, err := pending.WriteTo(w); err != nil {
			return err
		}
		if err := f.writeStored(w, p.stored); err != nil {
			return err
		}
	}
	_, err := pending.WriteTo(w)
	return err
}

// writeStored holds back the end of an entry whose checksum is wrong. After any failure the connection is closed,
// and its consumers are sent afresh what they have not acknowledged.
func (f *frames) writeStored(w io.Writer, entry *storedEntry) error {
	b := f.newBlock()
	defer f.blocks.Put(b)
	var sum wire.RunningChecksum
	for at := 0; at < entry.size; at += blockSize {
		piece := b[:min(blockSize, entry.size-at)]
		if err := entry.source.ReadPart(entry.seq, at, piece); err != nil {
			return fmt.Errorf("read an entry again: %w", err)
		}
		sum.Add(piece)
		if at+len(piece) == entry.size && !sum.IsRight() {
			return fmt.Errorf("read an entry again: %w", wire.ErrChecksum)
		}
		if _, err := w.Write(piece); err != nil {
			return err
		}
	}
	return nil
}

func (f *frames) release() {
	for _, p := range f.parts {
		if p.block != nil {
			f.blocks.Put(p.block)
		}
		p.buffer.Release()
	}
	f.pool.Release(f.held)
	clear(f.parts)
	f.parts = f.parts[:0]
	f.bytes = 0
	f.held = 0
	f.lastBuffer = nil
}
