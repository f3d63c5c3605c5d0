package wire_test

import (
	"testing"

	"github.com/pulsarkit/pulsarkit/pkg/internal/pulsar/wire"
)

func TestABufferIsNotLentAgainWhileSomeoneHoldsIt(t *testing.T) {
	var buffers wire.Buffers
	held := buffers.Take(100_000)
	held.Hold()
	held.Release()
	for range 100 {
		other := buffers.Take(70_000)
		if other == held || len(other.Bytes) != 70_000 {
			t.Fatalf("got %d bytes; it is the held buffer: %t", len(other.Bytes), other == held)
		}
		other.Release()
	}
}
