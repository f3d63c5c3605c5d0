// Package messaging sends and receives the messages of pulsar-client, with every field that the protocol gives them.
// The URL chooses one of two transports, and nothing falls back: entries on the binary protocol, or the WebSocket API.
//
// Invariants:
//   - A message counts as confirmed only after the broker's receipt. After a lost connection, the unconfirmed are sent
//     again.
//   - A receiver acknowledges only what its caller has. What it cannot read stays in the subscription, unless it is
//     told to discard that.
//   - A receiver that has an end reaches it or fails. It asks the broker, and never takes silence for the end.
//   - A first connection that fails is an error at once, with its cause. One that breaks later is made again.
//
// A Client, with its senders and receivers, belongs to one goroutine, and does its work while that goroutine is in one
// of their methods. The readers of its connections only fill its inbox, whose lock is a leaf.
package messaging

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/pulsarkit/pulsarkit/pkg/internal/pulsar/api"
	"github.com/pulsarkit/pulsarkit/pkg/internal/pulsar/names"
	"github.com/pulsarkit/pulsarkit/pkg/internal/pulsar/schema"
	"github.com/pulsarkit/pulsarkit/pkg/internal/pulsar/wire"
	"github.com/pulsarkit/pulsarkit/pkg/internal/pulsar/wire/pb"
)

var (
	// ErrNotSent marks an error about one message, which was not sent. The sender can go on.
	ErrNotSent = errors.New("the message was not sent")
	// ErrTooLarge is such an error.
	ErrTooLarge error = notSent{
		errors.New("the message is larger than the broker's maxMessageSize: send it with --chunking"),
	}
	// ErrIdle ends a wait in which no message came from a broker that is there.
	ErrIdle = errors.New("no message has come")
	// ErrUnconfirmed is a receiver that has ended without the broker's word.
	ErrUnconfirmed = errors.New(
		"the broker did not confirm the last acknowledgements, so their messages may be delivered again",
	)
)

type notSent struct{ error }

func (e notSent) Unwrap() error { return e.error }

func (notSent) Is(target error) bool { return target == ErrNotSent }

// Message is a message to send, or one that was received, which may be sent as it is.
type Message struct {
	// Attributes has a SequenceID that a sender replaces with its own.
	wire.Attributes
	Payload []byte
	// DeliverAt is in milliseconds since 1970, or 0.
	DeliverAt int64
	// ReplicateTo names the only clusters that get the message, unless it is empty.
	ReplicateTo []string
	// Schema is what a sender says the payload was encoded by. A receiver leaves it nil, and sets SchemaVersion.
	Schema *schema.Schema
	// Sealed is nil unless the payload is an entry's cipher text, which may hold a batch or be a chunk.
	Sealed *wire.Packing
	// Txn is the transaction that a sender sends it in, if any.
	Txn *Transaction

	Origin
}

// Origin is where a message was received. A sender ignores it.
type Origin struct {
	Source *Source
	// ID is that of the last chunk if there were several, and FirstChunk is then not nil.
	ID         ID
	FirstChunk *api.MessageID
	// BatchSize is 0 outside a batch.
	BatchSize                int32
	Producer, ReplicatedFrom []byte
	PublishTime              int64
	Redeliveries             uint32
	SchemaVersion            []byte
	// Broker is nil unless the broker has added metadata of its own.
	Broker *pb.BrokerEntryMetadata
	// SocketText is the JSON in which a WebSocket has brought the message.
	SocketText []byte
	// Ticket acknowledges it.
	Ticket Ticket
}

// Source is a topic or a partition that messages come from.
type Source struct {
	Topic names.Topic
	// Name is the topic's full name. It is empty for a pattern on a WebSocket, where the broker does not say.
	Name string
	// Partition is -1 if the topic is none.
	Partition int
}

func newSource(topic names.Topic) *Source {
	_, partition := topic.CutPartition()
	return &Source{Topic: topic, Name: topic.String(), Partition: partition}
}

// ID names a message in its topic or partition.
type ID struct {
	api.MessageID
	// Index is the message's place in its batch, or -1.
	Index int32
}

// ParseID reads ledger:entry, ledger:entry:index, or ledger:entry:partition:index as Pulsar's tools print it.
// Of a chunked message's two ids it takes the last.
func ParseID(text string) (id ID, ok bool) {
	parts := strings.Split(text[strings.LastIndex(text, ";")+1:], ":")
	if len(parts) < 2 || len(parts) > 4 {
		return id, false
	}
	numbers := make([]int64, len(parts))
	for i, part := range parts {
		number, err := strconv.ParseInt(part, 10, 64)
		if err != nil || i >= 2 && (number < -1 || number > wire.MaxBatchMessages) {
			return id, false
		}
		numbers[i] = number
	}
	id = ID{api.MessageID{Ledger: numbers[0], Entry: numbers[1]}, -1}
	if len(numbers) > 2 {
		id.Index = int32(numbers[len(numbers)-1])
	}
	return id, true
}

// String is ledger:entry, with :index in a batch.
func (id ID) String() string {
	if id.Index < 0 {
		return id.MessageID.String()
	}
	return fmt.Sprintf("%s:%d", id.MessageID, id.Index)
}

// Start is where reading begins: after a message, or at it. Without an index it is after or at a whole entry.
type Start struct {
	ID
	IsInclusive bool
}

// After starts after a whole entry.
func After(entry api.MessageID) Start { return Start{ID: ID{entry, -1}} }

// Earliest starts at the oldest message that is stored.
func Earliest() Start { return After(api.Earliest()) }

// Latest starts after the message that is the last when a receiver is opened.
func Latest() Start { return After(api.Latest()) }

// IsLatest reports whether it is Latest, inclusive or not.
func (s Start) IsLatest() bool { return s.MessageID == api.Latest() }

// Admits reports whether a message is to be read.
func (s Start) Admits(id ID) bool {
	order := id.Compare(s.MessageID)
	if order == 0 && id.Index >= 0 && s.Index >= 0 {
		order = cmp.Compare(id.Index, s.Index)
	}
	return order > 0 || order == 0 && s.IsInclusive
}

// admitsPartOf reports whether any message of an entry may be admitted.
func (s Start) admitsPartOf(entry api.MessageID) bool {
	return s.Admits(ID{entry, -1}) || entry == s.MessageID && s.Index >= 0
}

// Sender sends to a topic and its partitions. After an error other than ErrNotSent it sends no more.
type Sender interface {
	// Send copies a message, which may wait for more until the next Pause or Flush. It waits while too much is
	// unconfirmed. The tag is for SenderOptions.Confirmed.
	Send(ctx context.Context, message *Message, tag int64) error
	// AwaitRoom does that waiting for a payload of some size, so that a caller who measures can leave it out.
	AwaitRoom(ctx context.Context, size int) error
	// Pause sends what is waiting, and takes receipts until the time, which may have passed.
	Pause(ctx context.Context, until time.Time) error
	// Flush returns when each message is confirmed, or is not going to be.
	Flush(ctx context.Context) error
	// MaxMessageSize is the broker's.
	MaxMessageSize() int
	// Close does not flush.
	Close(ctx context.Context)
}

// Receiver is a consumer or a reader of some topics and their partitions.
type Receiver interface {
	// Next never waits. It returns nil if the caller must Wait first, and io.EOF at the end, if there is one.
	// The message is valid until the next call. What it refers to, and its Ticket, may be kept.
	Next() (*Message, error)
	// Wait returns when Next may have more. At the deadline, unless that is zero, it returns ErrIdle or why the broker
	// is out of reach.
	Wait(ctx context.Context, deadline time.Time) error
	// Ack notes that a message is dealt with. A reader's caller acknowledges too, for its Progress.
	Ack(Ticket)
	// Commit sends the acknowledgements that were noted. Wait and Close do so as well.
	Commit()
	// Close returns ErrUnconfirmed if a durable subscription may have missed an acknowledgement.
	Close(ctx context.Context) error
}
