package daemon

import (
	"context"
	"runtime"
	"runtime/debug"
	"runtime/metrics"
	"time"
)

const (
	// ballastBytes is never touched, so it takes no memory, but the collector counts it. A broker keeps so little else
	// that it would otherwise collect a hundred times a second under load.
	ballastBytes = 80 << 20
	// gcPercent lets 16 MB of garbage gather for the ballast, and a fifth of what the broker keeps.
	// Go's default would double the memory of a broker with many topics.
	gcPercent    = 20
	heapInterval = 2 * time.Second
	// quietBytes is less than an interval of work allocates, and more than one of idling does.
	quietBytes = 256 << 10
	// worthFreeing is the garbage for which an idle broker collects.
	worthFreeing = 1 << 20
)

// tendHeap gives memory back to the system whenever the work has ended.
// Like the ballast, it is for a process that is only a broker.
func tendHeap(ctx context.Context) {
	ticker := time.NewTicker(heapInterval)
	defer ticker.Stop()
	var before, freed uint64
	sample := []metrics.Sample{{Name: "/gc/heap/allocs:bytes"}}
	for {
		select {
		case <-ctx.Done():
			return
		case <-ticker.C:
		}
		metrics.Read(sample)
		now := sample[0].Value.Uint64()
		if now-before < quietBytes && now-freed > worthFreeing {
			runtime.GC() // It takes two to empty a sync.Pool.
			debug.FreeOSMemory()
			freed = now
		}
		before = now
	}
}
