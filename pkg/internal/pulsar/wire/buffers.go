package wire

import (
	"math/bits"
	"sync"
	"sync/atomic"
)

// The sizes of the buffers that are used again are the powers of two between these.
// Smaller ones cost the collector little.
const smallestPooled, largestPooled = 9, 19

// Buffers holds memory whose entries have been dealt with, for the next ones. The zero value is ready.
type Buffers struct {
	bySize [largestPooled + 1]sync.Pool
}

// Buffer is memory that is used again once each of its holders has released it. A holder need not do so: the memory
// then stays as it is, and is left to the collector. Hold and Release do nothing to a nil Buffer.
type Buffer struct {
	Bytes   []byte
	holders atomic.Int32
	pool    *sync.Pool
}

// Take returns a buffer of the size, which the caller holds. It returns nil for a size that is not pooled.
func (b *Buffers) Take(size int) *Buffer {
	class := bits.Len(uint(size - 1))
	if class < smallestPooled || class > largestPooled {
		return nil
	}
	pool := &b.bySize[class]
	buffer, ok := pool.Get().(*Buffer)
	if !ok {
		buffer = &Buffer{Bytes: make([]byte, 1<<class), pool: pool}
	}
	buffer.Bytes = buffer.Bytes[:size]
	buffer.holders.Store(1)
	return buffer
}

// Hold adds a holder. Only one who holds the buffer may call it.
func (b *Buffer) Hold() {
	if b != nil {
		b.holders.Add(1)
	}
}

// Release says that one holder refers to the bytes no more.
func (b *Buffer) Release() {
	if b != nil && b.holders.Add(-1) == 0 {
		b.pool.Put(b)
	}
}
