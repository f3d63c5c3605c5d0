package web

import (
	"encoding/base64"
	"fmt"
	"net/http"
	"strings"
	"unicode/utf16"

	"google.golang.org/protobuf/proto"

	"github.com/pulsarkit/pulsarkit/pkg/internal/broker/topic"
	"github.com/pulsarkit/pulsarkit/pkg/internal/pulsar/api"
	"github.com/pulsarkit/pulsarkit/pkg/internal/pulsar/wire/pb"
	"github.com/pulsarkit/pulsarkit/pkg/internal/pulsar/wsapi"
)

// messageHeaders keeps the names' case, by which Java's admin library finds them. Control characters become spaces.
type messageHeaders http.Header

func (h messageHeaders) add(name string, value any) {
	printable := strings.Map(func(r rune) rune {
		if r < ' ' || r == 0x7f {
			return ' '
		}
		return r
	}, fmt.Sprint(value))
	h["X-Pulsar-"+name] = append(h["X-Pulsar-"+name], printable)
}

func addIfSet[T any](h messageHeaders, name string, value *T) {
	if value != nil {
		h.add(name, *value)
	}
}

func addTime[T int64 | uint64](h messageHeaders, name string, millis *T) {
	if millis != nil {
		h.add(name, wsapi.FormatTime(uint64(*millis)))
	}
}

func (h messageHeaders) addBytes(name string, value []byte) {
	if value != nil {
		h.add("Base64-"+name, base64.StdEncoding.EncodeToString(value))
	}
}

func describe(h messageHeaders, entry topic.Entry) error {
	m := entry.Metadata
	h.add("Message-ID", entry.ID)
	h.add("Is-Encrypted", len(m.EncryptionKeys) > 0)
	addTime(h, "publish-time", m.PublishTime)
	addTime(h, "event-time", m.EventTime)
	addTime(h, "deliver-at-time", m.DeliverAtTime)
	if entry.IsBatch() {
		h.add("num-batch-message", entry.Messages())
		h.add("batch-size", len(entry.Bytes)-proto.Size(m))
	}
	for name, value := range map[string]*string{
		"producer-name": m.ProducerName, "replicated-from": m.ReplicatedFrom, "partition-key": m.PartitionKey,
		"encryption-algo": m.EncryptionAlgo, "uuid": m.Uuid,
	} {
		addIfSet(h, name, value)
	}
	for name, value := range map[string]*int32{
		"PROPERTY-TOTAL-CHUNKS": m.NumChunksFromMsg, "PROPERTY-CHUNK-ID": m.ChunkId, "num-chunks-from-msg": m.NumChunksFromMsg,
		"chunk-id": m.ChunkId, "total-chunk-msg-size": m.TotalChunkMsgSize, "marker-type": m.MarkerType,
	} {
		addIfSet(h, name, value)
	}
	if m.SequenceId != nil {
		h.add("sequence-id", int64(m.GetSequenceId())) // A marker's is -1.
	}
	addIfSet(h, "txnid-most-bits", m.TxnidMostBits)
	addIfSet(h, "txnid-least-bits", m.TxnidLeastBits)
	addIfSet(h, "highest-sequence-id", m.HighestSequenceId)
	addIfSet(h, "null-value", m.NullValue)
	addIfSet(h, "null-partition-key", m.NullPartitionKey)
	addIfSet(h, "partition-key-b64-encoded", m.PartitionKeyB64Encoded)
	addIfSet(h, "compression", m.Compression)
	addIfSet(h, "uncompressed-size", m.UncompressedSize)
	h.addBytes("encryption-param", m.EncryptionParam)
	h.addBytes("schema-version", m.SchemaVersion)
	h.addBytes("ordering-key", m.OrderingKey)
	for _, cluster := range m.ReplicateTo {
		h.add("replicated-to", cluster)
	}
	for _, key := range m.EncryptionKeys {
		encoded, err := proto.Marshal(key)
		if err != nil {
			return err
		}
		h.addBytes("encryption-keys", encoded)
	}
	properties, err := propertiesHeader(m.Properties)
	h.add("PROPERTY", properties)
	return err
}

// propertiesHeader is JSON in ASCII, because clients read a header's other bytes in different ways.
func propertiesHeader(pairs []*pb.KeyValue) (string, error) {
	properties := map[string]string{}
	for _, pair := range pairs {
		properties[pair.GetKey()] = pair.GetValue()
	}
	encoded, err := api.Marshal(properties)
	var ascii strings.Builder
	for _, unit := range utf16.Encode([]rune(string(encoded))) {
		if unit < 0x7f {
			ascii.WriteByte(byte(unit))
		} else {
			fmt.Fprintf(&ascii, `\u%04x`, unit)
		}
	}
	return ascii.String(), err
}
