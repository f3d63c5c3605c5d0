package records

import (
	"github.com/pulsarkit/pulsarkit/pkg/internal/broker/storage"
)

// DedupMarks is a record of Deduplication.
type DedupMarks struct {
	// The marks cover the entries before Upto.
	Upto storage.Seq `json:"upto"`
	// Marks is by producer.
	Marks map[string]DedupMark `json:"marks"`
}

// DedupMark is how far one producer has got. Its slice is replaced, never changed, so a mark can be copied.
type DedupMark struct {
	Sequence int64 `json:"sequence"`
	// Ledger is set in the mark of another cluster, whose Sequence is an entry in that ledger there.
	Ledger int64 `json:"ledger,omitzero"`
	// Following counts the further messages of the last batch, if its client has named only the first one's id.
	Following int64 `json:"following,omitzero"`
	// Gaps has the latest ids that the producer has passed over, oldest first.
	Gaps []SequenceGap `json:"gaps,omitempty"`
	// Chunk is the last that was stored of a message that is not complete yet.
	Chunk StoredChunk `json:"chunk,omitzero"`
	// StoredAt is in milliseconds.
	StoredAt int64 `json:"storedAt"`
}

// SequenceGap is the sequence ids from First to Last, both included.
type SequenceGap struct {
	First int64 `json:"first"`
	Last  int64 `json:"last"`
	// ByBatch says that the entry that passed over them was a batch.
	ByBatch bool `json:"byBatch,omitzero"`
}

// StoredChunk names a chunk. Its publish time tells a resent one from another run's message with the same sequence id.
type StoredChunk struct {
	Sequence    int64 `json:"sequence"`
	PublishTime int64 `json:"publishTime"`
	Index       int32 `json:"index"`
}
