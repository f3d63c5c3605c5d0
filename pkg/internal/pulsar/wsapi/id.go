package wsapi

import (
	"encoding/base64"
	"errors"
	"fmt"
	"strings"
	"time"

	"google.golang.org/protobuf/proto"

	"github.com/pulsarkit/pulsarkit/pkg/internal/pulsar/api"
	"github.com/pulsarkit/pulsarkit/pkg/internal/pulsar/wire"
	"github.com/pulsarkit/pulsarkit/pkg/internal/pulsar/wire/pb"
)

// ID names a message. Its text is what Pulsar's Java client makes of it with toByteArray, in base64.
type ID struct {
	api.MessageID
	// Partition and BatchIndex are -1 if there is none, and BatchSize is then 0.
	Partition, BatchIndex, BatchSize int32
	// FirstChunk is set if the message was sent in chunks, of which the id names the last.
	FirstChunk *api.MessageID
}

// EntryID is the id of an entry that is one whole message.
func EntryID(entry api.MessageID, partition int) ID {
	return ID{MessageID: entry, Partition: int32(partition), BatchIndex: -1}
}

func (id ID) data() *pb.MessageIdData {
	data := &pb.MessageIdData{
		LedgerId:  new(uint64(id.Ledger)),
		EntryId:   new(uint64(id.Entry)),
		BatchSize: &id.BatchSize,
	}
	if id.Partition >= 0 {
		data.Partition = &id.Partition
	}
	if id.BatchIndex >= 0 {
		data.BatchIndex = &id.BatchIndex
	}
	if id.FirstChunk != nil {
		data.FirstChunkMessageId = EntryID(*id.FirstChunk, int(id.Partition)).data()
	}
	return data
}

// Encode returns the id as it stands in JSON.
func (id ID) Encode() string {
	data, _ := proto.Marshal(id.data()) // It has its required fields.
	return base64.StdEncoding.EncodeToString(data)
}

// String is ledger:entry:partition, with :index in a batch.
func (id ID) String() string {
	text := fmt.Sprintf("%d:%d:%d", id.Ledger, id.Entry, id.Partition)
	if id.BatchIndex >= 0 {
		text += fmt.Sprintf(":%d", id.BatchIndex)
	}
	return text
}

// ParseID is the reverse of Encode. It reads a space as the plus that a query has lost.
func ParseID(text string) (ID, error) {
	raw, err := DecodeBase64(strings.ReplaceAll(text, " ", "+"))
	if err != nil {
		return ID{}, fmt.Errorf("the messageId is not base64: %w", err)
	}
	var data pb.MessageIdData
	if proto.Unmarshal(raw, &data) != nil || data.GetBatchIndex() >= wire.MaxBatchMessages ||
		data.GetBatchSize() > wire.MaxBatchMessages {
		return ID{}, errors.New("the messageId is not the id of a message")
	}
	entryOf := func(data *pb.MessageIdData) api.MessageID {
		return api.MessageID{Ledger: int64(data.GetLedgerId()), Entry: int64(data.GetEntryId())}
	}
	id := EntryID(entryOf(&data), int(max(data.GetPartition(), -1)))
	if data.FirstChunkMessageId != nil {
		id.FirstChunk = new(entryOf(data.FirstChunkMessageId))
	} else if data.GetBatchIndex() >= 0 {
		id.BatchIndex, id.BatchSize = data.GetBatchIndex(), max(data.GetBatchSize(), 0)
	}
	return id, nil
}

// DecodeBase64 does not need the padding, as Java's decoder does not.
func DecodeBase64(text string) ([]byte, error) {
	if strings.Contains(text, "=") {
		return base64.StdEncoding.DecodeString(text)
	}
	return base64.RawStdEncoding.DecodeString(text)
}

// FormatTime writes milliseconds since 1970 as Pulsar does, in the local time zone.
func FormatTime(millis uint64) string {
	return time.UnixMilli(int64(millis)).Format("2006-01-02T15:04:05.999Z07:00")
}

// ParseTime reads a time with its offset. The seconds may be left out.
func ParseTime(text string) (millis int64, err error) {
	for _, layout := range []string{time.RFC3339, "2006-01-02T15:04Z07:00", "2006-01-02T15:04:05Z07"} {
		if at, err := time.Parse(layout, strings.ToUpper(text)); err == nil {
			return at.UnixMilli(), nil
		}
	}
	return 0, fmt.Errorf("%.64q is not a time such as 2030-01-02T03:04:05Z", text)
}
