package wire

import (
	"math/bits"
	"sync"
)

// The sizes of the buffers that are used again are the powers of two between these.
// Smaller ones cost the collector little.
const smallestPooled, largestPooled = 9, 18

// Buffers holds the bodies of frames that have been dealt with, for the next ones. The zero value is ready.
type Buffers struct {
	bySize [largestPooled + 1]sync.Pool
}

// Buffer is the memory of one frame. It is empty for a size that is not pooled.
type Buffer struct{ bytes *[]byte }

func (b *Buffers) take(size int) Buffer {
	class := bits.Len(uint(size - 1))
	if class < smallestPooled || class > largestPooled {
		return Buffer{}
	}
	if bytes, ok := b.bySize[class].Get().(*[]byte); ok {
		return Buffer{bytes}
	}
	return Buffer{new(make([]byte, 1<<class))}
}

// Release takes back a frame's memory. Nothing may refer to its entry any more. A buffer need not be released.
func (b *Buffers) Release(buffer Buffer) {
	if buffer.bytes != nil {
		b.bySize[bits.Len(uint(len(*buffer.bytes)-1))].Put(buffer.bytes)
	}
}
