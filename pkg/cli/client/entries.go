package client

import (
	"encoding/binary"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/apache/pulsar-client-go/pulsar"

	"github.com/pulsarkit/pulsarkit/pkg/internal/pulsar/wire"
	"github.com/pulsarkit/pulsarkit/pkg/internal/pulsar/wire/pb"
)

// emptyMarker is the key of a property that an empty message is given on its way into the library. That would take it for
// a corrupt one if it had no properties, and would hand over what compression or encryption made of it.
const emptyMarker = "\x00empty"

// maxEmptySize is more than any compression and encryption together make of nothing.
const maxEmptySize = 32

// emptyMessage hides the marker.
type emptyMessage struct{ pulsar.Message }

func unmarked(message pulsar.Message) pulsar.Message {
	if _, ok := message.Properties()[emptyMarker]; !ok {
		return message
	}
	if delete(message.Properties(), emptyMarker); message.GetEncryptionContext() != nil {
		return message
	}
	return emptyMessage{message}
}

func (emptyMessage) Payload() []byte { return []byte{} }

func isEmpty(entry wire.Entry) bool {
	m := entry.Metadata
	isPacked := m.GetCompression() != pb.CompressionType_NONE || len(m.EncryptionKeys) > 0
	return len(entry.Payload) == 0 || isPacked && m.UncompressedSize != nil && m.GetUncompressedSize() == 0
}

// entryBuffer is what follows a MESSAGE command, which the library has not read yet.
type entryBuffer interface {
	ReadableSlice() []byte
	Clear()
	Write([]byte)
}

// entryKey has the publish time because all ids of a non-persistent topic are the same.
type entryKey struct{ ledger, entry, publishTime int64 }

// entryFacts are what the library's messages do not tell.
type entryFacts struct {
	isBatch bool
	// sequenceIDs has only the first if the batch is encrypted.
	sequenceIDs []int64
}

func factsOf(entry wire.Entry) entryFacts {
	facts := entryFacts{entry.IsBatch(), []int64{int64(entry.Metadata.GetSequenceId())}}
	if entry.IsBatch() && !entry.IsOpaque() {
		messages, _ := entry.Batch() // The library discards a batch that cannot be opened.
		for _, message := range messages[min(1, len(messages)):] {
			if message.Metadata.SequenceId != nil {
				facts.sequenceIDs = append(facts.sequenceIDs, int64(message.Metadata.GetSequenceId()))
			}
		}
	}
	return facts
}

func (f entryFacts) sequenceID(index int32) int64 {
	if len(f.sequenceIDs) == 0 {
		return -1
	}
	known := min(max(int(index), 0), len(f.sequenceIDs)-1)
	return f.sequenceIDs[known] + int64(max(int(index), 0)-known)
}

// entryLog keeps the facts of the entries that wait in the library's queue, if they are going to be printed, and how far the broker has got.
type entryLog struct {
	isWanted atomic.Bool

	mu      sync.Mutex
	waiting map[entryKey][]entryFacts
	// delivered has the highest entry of each ledger. No two topics share a ledger.
	delivered map[int64]int64
	// acknowledged is from the last answer about a topic's end.
	acknowledged position
}

func (e *entryLog) noteDelivered(id *pb.MessageIdData) {
	e.mu.Lock()
	defer e.mu.Unlock()
	if e.delivered == nil {
		e.delivered = map[int64]int64{}
	}
	ledger := int64(id.GetLedgerId())
	e.delivered[ledger] = max(e.delivered[ledger], int64(id.GetEntryId()))
}

func (e *entryLog) wasDelivered(at position) bool {
	e.mu.Lock()
	defer e.mu.Unlock()
	highest, ok := e.delivered[at.ledger]
	return ok && highest >= at.entry
}

func (e *entryLog) forgetDelivered() {
	e.mu.Lock()
	defer e.mu.Unlock()
	clear(e.delivered)
}

func (e *entryLog) noteMarkDelete(id *pb.MessageIdData) {
	e.mu.Lock()
	defer e.mu.Unlock()
	if e.acknowledged = earliest(); id != nil {
		e.acknowledged = afterEntry(int64(id.GetLedgerId()), int64(id.GetEntryId()))
	}
}

func (e *entryLog) markDelete() position {
	e.mu.Lock()
	defer e.mu.Unlock()
	return e.acknowledged
}

func (e *entryLog) inspect(id *pb.MessageIdData, buffer entryBuffer) {
	e.noteDelivered(id)
	prefix, data := cutBrokerMetadata(buffer.ReadableSlice())
	if !e.isWanted.Load() && !mayBeEmpty(data) {
		return
	}
	entry, err := wire.ParseEntry(data)
	if err != nil {
		return // The library discards it.
	}
	if isEmpty(entry) {
		entry.Metadata.Properties = append(entry.Metadata.Properties, &pb.KeyValue{Key: new(emptyMarker), Value: new("")})
		if marked, err := wire.NewEntry(entry.Metadata, entry.Payload); err == nil {
			whole := slices.Concat(prefix, marked.Bytes)
			buffer.Clear()
			buffer.Write(whole)
		}
	}
	if e.isWanted.Load() && entry.IsLastChunk() {
		key := entryKey{int64(id.GetLedgerId()), int64(id.GetEntryId()), int64(entry.Metadata.GetPublishTime())}
		e.mu.Lock()
		defer e.mu.Unlock()
		if e.waiting == nil {
			e.waiting = map[entryKey][]entryFacts{}
		}
		e.waiting[key] = append(e.waiting[key], factsOf(entry))
	}
}

// take returns the facts of a message's entry, and forgets them with the entry's last message.
func (e *entryLog) take(message pulsar.Message) entryFacts {
	id := message.ID()
	key := entryKey{id.LedgerID(), id.EntryID(), message.PublishTime().UnixMilli()}
	e.mu.Lock()
	defer e.mu.Unlock()
	queue := e.waiting[key]
	if len(queue) == 0 {
		return entryFacts{}
	}
	if id.BatchIdx()+1 >= id.BatchSize() {
		if e.waiting[key] = queue[1:]; len(queue) == 1 {
			delete(e.waiting, key)
		}
	}
	return queue[0]
}

// cutBrokerMetadata splits off the optional prefix 0x0e02 | u32 size | BrokerEntryMetadata.
func cutBrokerMetadata(data []byte) (prefix, entry []byte) {
	const magic, head = 0x0e02, 6
	if len(data) < head || binary.BigEndian.Uint16(data) != magic {
		return nil, data
	}
	end := min(head+uint64(binary.BigEndian.Uint32(data[2:])), uint64(len(data)))
	return data[:end], data[end:]
}

// mayBeEmpty goes by the sizes, without decoding anything.
func mayBeEmpty(entry []byte) bool {
	const sizeAt, head = 6, 10
	return len(entry) >= head && uint64(binary.BigEndian.Uint32(entry[sizeAt:]))+maxEmptySize >= uint64(len(entry)-head)
}
