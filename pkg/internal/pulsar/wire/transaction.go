package wire

import (
	"google.golang.org/protobuf/proto"

	"github.com/pulsarkit/pulsarkit/pkg/internal/pulsar/api"
	"github.com/pulsarkit/pulsarkit/pkg/internal/pulsar/wire/pb"
)

// TxnOf returns the transaction that a command or an entry names, or nil.
func TxnOf(most, least *uint64) *api.TxnID {
	if most == nil || least == nil {
		return nil
	}
	return &api.TxnID{Coordinator: int64(*most), Number: int64(*least)}
}

// TxnBits is the reverse of TxnOf.
func TxnBits(id *api.TxnID) (most, least *uint64) {
	if id == nil {
		return nil, nil
	}
	return new(uint64(id.Coordinator)), new(uint64(id.Number))
}

// Txn returns the transaction that the entry's metadata names, or nil.
func (e Entry) Txn() *api.TxnID { return TxnOf(e.Metadata.TxnidMostBits, e.Metadata.TxnidLeastBits) }

// InTxn returns the entry with metadata that names this transaction, or none.
func (e Entry) InTxn(id *api.TxnID) (Entry, error) {
	if own := e.Txn(); own == id || own != nil && id != nil && *own == *id {
		return e, nil
	}
	m := proto.CloneOf(e.Metadata)
	m.TxnidMostBits, m.TxnidLeastBits = TxnBits(id)
	return NewEntry(m, e.Payload)
}

// NewTxnMarker returns the entry that follows a transaction's last in a topic.
func NewTxnMarker(id api.TxnID, isCommitted bool, millis int64) (Entry, error) {
	kind := pb.MarkerType_TXN_ABORT
	if isCommitted {
		kind = pb.MarkerType_TXN_COMMIT
	}
	m := &pb.MessageMetadata{
		ProducerName: new("pulsar.txn.marker"),
		SequenceId:   new(^uint64(0)),
		PublishTime:  new(uint64(millis)),
		MarkerType:   new(int32(kind)),
	}
	m.TxnidMostBits, m.TxnidLeastBits = TxnBits(&id)
	return NewEntry(m, nil)
}
