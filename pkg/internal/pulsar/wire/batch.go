package wire

import (
	"fmt"

	"github.com/pulsarkit/pulsarkit/pkg/internal/pulsar/wire/pb"
)

// Message is one message of a batch.
type Message struct {
	Metadata *pb.SingleMessageMetadata
	Payload  []byte
}

// SplitBatch opens a batch's payload, which is neither compressed nor encrypted.
func SplitBatch(payload []byte, count int) ([]Message, error) {
	var messages []Message
	for i := range count {
		metadata := new(pb.SingleMessageMetadata)
		rest, err := cutMessage(payload, metadata)
		if err != nil {
			return nil, fmt.Errorf("message %d of a batch: %w", i, err)
		}
		size := int(metadata.GetPayloadSize())
		if size < 0 || size > len(rest) {
			return nil, fmt.Errorf("%w: message %d of a batch claims %d bytes of the %d that are left",
				ErrMalformed, i, size, len(rest))
		}
		messages = append(messages, Message{metadata, rest[:size:size]})
		payload = rest[size:]
	}
	return messages, nil
}

// JoinBatch is the reverse of SplitBatch.
func JoinBatch(messages []Message) (payload []byte, err error) {
	for _, message := range messages {
		message.Metadata.PayloadSize = new(int32(len(message.Payload)))
		payload, err = appendMessage(payload, message.Metadata)
		if err != nil {
			return nil, fmt.Errorf("encode a batch: %w", err)
		}
		payload = append(payload, message.Payload...)
	}
	return payload, nil
}
