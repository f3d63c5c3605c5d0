package load

import (
	"bytes"
	"fmt"
	"hash/crc32"
	"math/rand/v2"
	"strconv"

	"github.com/apache/pulsar-client-go/pulsar"

	"github.com/pulsarkit/pulsarkit/pkg/internal/chaos/history"
)

func checksum(payload []byte) uint32 { return crc32.ChecksumIEEE(payload) }

// newPayload names the message, and pads it with random bytes, so that no two chunks are alike.
func newPayload(producer string, number, padding int, random *rand.Rand) []byte {
	filler := make([]byte, padding)
	seed := [32]byte{byte(random.Uint32()), byte(number), byte(number >> 8)}
	_, _ = rand.NewChaCha8(seed).Read(filler) // It never fails.
	return append(fmt.Appendf(nil, "%s %d ", producer, number), filler...)
}

// delivery describes a message. One whose payload names no producer is left for the checker to object to.
func delivery(subscription string, message pulsar.Message) history.Event {
	event := history.Event{
		Kind:         history.Receive,
		Subscription: subscription,
		Key:          message.Key(),
		Sum:          checksum(message.Payload()),
		ID:           historyID(message.ID()),
	}
	fields := bytes.SplitN(message.Payload(), []byte(" "), 3)
	if len(fields) < 3 {
		return event
	}
	number, err := strconv.Atoi(string(fields[1]))
	if err == nil {
		event.Producer = string(fields[0])
		event.Number = number
	}
	return event
}

// historyID returns nil for the id in the receipt of a duplicate.
func historyID(id pulsar.MessageID) *history.ID {
	if id.LedgerID() < 0 {
		return nil
	}
	return &history.ID{
		Partition: int(max(0, id.PartitionIdx())),
		Ledger:    id.LedgerID(),
		Entry:     id.EntryID(),
		Batch:     int(max(0, id.BatchIdx())),
	}
}
