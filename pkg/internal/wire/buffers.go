package wire

import (
	"math/bits"
	"sync"
)

// The sizes of the buffers that are used again are the powers of two between these. Smaller ones cost the collector little.
const smallestPooled, largestPooled = 9, 18

// Buffers holds the bodies of frames that have been dealt with, for the next ones. The zero value is ready, and nil holds none.
type Buffers struct {
	bySize [largestPooled + 1]sync.Pool
}

// take returns nil for a size that is not pooled.
func (b *Buffers) take(size int) *[]byte {
	class := bits.Len(uint(size - 1))
	if b == nil || class < smallestPooled || class > largestPooled {
		return nil
	}
	if buffer, ok := b.bySize[class].Get().(*[]byte); ok {
		return buffer
	}
	return new(make([]byte, 1<<class))
}

// Release takes back a frame's memory. Nothing may refer to its entry any more. A frame need not be released.
func (b *Buffers) Release(frame Frame) {
	if frame.buffer != nil {
		b.bySize[bits.Len(uint(len(*frame.buffer)-1))].Put(frame.buffer)
	}
}
