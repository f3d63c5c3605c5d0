package client

import (
	"cmp"
	"math"

	"github.com/apache/pulsar-client-go/pulsar"
)

// position is a place in a topic: an entry, and an index in its batch.
type position struct {
	ledger, entry int64
	index         int32
}

func earliest() position { return position{ledger: -1, entry: -1} }

func afterEntry(ledger, entry int64) position { return position{ledger, entry, math.MaxInt32} }

func positionOf(id pulsar.MessageID) position {
	return position{id.LedgerID(), id.EntryID(), max(id.BatchIdx(), 0)}
}

func (p position) isBefore(other position) bool {
	return cmp.Or(cmp.Compare(p.ledger, other.ledger), cmp.Compare(p.entry, other.entry), cmp.Compare(p.index, other.index)) < 0
}
