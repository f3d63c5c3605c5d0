package storage

import (
	"math"
	"time"

	"github.com/pulsarkit/pulsarkit/pkg/internal/broker/storage/seglog"
)

// Seq numbers a stream's entries from 0, across its ledgers.
type Seq = int64

// Ledger is a run of a stream's entries that share the first half of their ids, and are trimmed together.
type Ledger struct {
	ID      int64
	First   Seq
	Entries int64
	// BytesBefore is the size of everything that the stream took in before this ledger.
	BytesBefore, Bytes int64
	// The times are in milliseconds. Only a stream's last ledger is open, and has no ClosedAt.
	CreatedAt, LastAppendAt, ClosedAt int64
}

// End is the number after the ledger's last entry.
func (l Ledger) End() Seq { return l.First + l.Entries }

func (l Ledger) next(id, millis int64) Ledger {
	return Ledger{ID: id, First: l.End(), BytesBefore: l.BytesBefore + l.Bytes, CreatedAt: millis}
}

func (l *Ledger) add(size, millis int64) {
	if l.Entries == 0 {
		l.CreatedAt = millis // Else one that has long stood empty would be closed, and trimmed, right after its first entry.
	}
	l.Entries++
	l.Bytes += size
	l.LastAppendAt = millis
}

// Rollover says when a ledger is closed.
type Rollover struct {
	MaxEntries, MaxBytes int64
	// A ledger younger than MinAge stays open even if it is full.
	MinAge, MaxAge time.Duration
}

func (r Rollover) isDue(l Ledger, millis int64) bool {
	if l.Entries > 0 && isAhead(l.LastAppendAt, millis) {
		return true // The clock has been set back, and a ledger's times never fall.
	}
	age := max(millis-l.CreatedAt, 0)
	isFull := l.Entries >= r.MaxEntries || l.Bytes >= r.MaxBytes || age >= r.MaxAge.Milliseconds()
	return l.Entries > 0 && isFull && age >= r.MinAge.Milliseconds() || l.Entries == math.MaxInt32
}

// storedLedger is a ledger as of a checkpoint, which has indexed all its entries.
type storedLedger struct {
	Ledger
	// Head is its newest index block, or 0.
	Head uint64
}

// liveLedger adds what has happened since.
type liveLedger struct {
	storedLedger
	tail []seglog.Location // The last entries, which are in no block yet.
	// tailCounts has the number of messages in each of those.
	tailCounts []int32
	links      []link // Its blocks, oldest first; nil until they are needed.
}

func (l *liveLedger) tailStart() Seq { return l.End() - Seq(len(l.tail)) }

func dataSize(at seglog.Location) int64 { return int64(at.Size) - recordHeadSize }

func totalDataSize(locations []seglog.Location) (total int64) {
	for _, at := range locations {
		total += dataSize(at)
	}
	return total
}
