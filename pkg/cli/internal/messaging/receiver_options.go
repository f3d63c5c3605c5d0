package messaging

import (
	"regexp"

	"github.com/pulsarkit/pulsarkit/pkg/internal/pulsar/api"
	"github.com/pulsarkit/pulsarkit/pkg/internal/pulsar/names"
	"github.com/pulsarkit/pulsarkit/pkg/internal/pulsar/wire/pb"
)

// ReceiverOptions is what a receiver asks for.
type ReceiverOptions struct {
	Topics []names.Topic
	// Pattern, unless it is nil, matches the local names of the topics to take, in the domain and namespace of the
	// first of Topics.
	Pattern   *regexp.Regexp
	MustExist bool
	// Subscription is nil for a reader.
	Subscription *Subscription
	// Start is where a reader begins. A new subscription begins at Latest, or else at Earliest.
	Start Start
	// Since, unless it is 0, has the broker move the subscription or the reader to this publish time first.
	Since int64
	// Until, unless it is nil, is the last publish time that is wanted. The first later message ends its partition.
	Until     *int64
	Compacted bool
	Ending    Ending
	// IsMerged orders the partitions' messages up to the end by publish time. Otherwise one partition follows the
	// other.
	IsMerged bool

	// QueueSize is how many messages each partition fetches ahead. If it is 0 that is 1000, or as many as help if
	// IsBulk.
	QueueSize int
	IsBulk    bool
	// Name is the consumer's. If it is empty, one is made up.
	Name string

	// Decryptor may be nil.
	Decryptor   *Decryptor
	Undecrypted CryptoAction
	// MaxChunked is how many chunked messages may be incomplete, or 0 for 100. The oldest is then left, or
	// acknowledged.
	MaxChunked      int
	AcksOldestChunk bool
	// IsStrict makes an entry that cannot be read an error. Otherwise it is left where it is, with a warning.
	IsStrict bool
	// IsQuiet drops the warnings, for a first look at messages that are going to be read again.
	IsQuiet bool

	// Progress and Meter may be nil.
	Progress Progress
	Meter    Meter

	// isRaw returns each entry as one message, unopened.
	isRaw bool
}

// Subscription is what a consumer joins.
type Subscription struct {
	Name                    string
	Type                    pb.CommandSubscribe_SubType
	IsDurable, IsReplicated bool
	// Bookmarks may be nil.
	Bookmarks *Bookmarks
}

// Ending says what the message that is the last when a receiver is opened means to it.
type Ending int

// The endings.
const (
	// NoEnd takes messages as they come.
	NoEnd Ending = iota
	// StopAtEnd stops there.
	StopAtEnd
	// FollowAfterEnd takes messages in order up to there, and then as they come.
	FollowAfterEnd
)

// CryptoAction is what becomes of a message that cannot be decrypted. The names are Pulsar's.
type CryptoAction string

// The actions. The zero value is the first.
const (
	// CryptoFail leaves it in the subscription.
	CryptoFail CryptoAction = "FAIL"
	// CryptoDiscard acknowledges it.
	CryptoDiscard CryptoAction = "DISCARD"
	// CryptoConsume returns it Sealed.
	CryptoConsume CryptoAction = "CONSUME"
)

// Meter is told how far a receiver that has an end has got.
type Meter interface {
	// Expect adds entries to those that are to come.
	Expect(entries int64)
	// Advance counts one.
	Advance()
}

// Progress is how far each topic or partition has been dealt with. A receiver that is given the Progress of an earlier
// one, be that of another client, neither repeats nor misses a message, and keeps to the same ends.
type Progress map[names.Topic]*Place

// Place is a topic's or a partition's part of a Progress.
type Place struct {
	// Start, unless it is nil, takes the place of the options' Start and Since.
	Start *Start
	// End is nil until a receiver has asked for it.
	End *api.MessageID

	wasOpened bool
	// batches are those of a subscription that are not acknowledged in full.
	batches map[api.MessageID]*group
}

// Of adds the place if it is missing.
func (p Progress) Of(topic names.Topic) *Place {
	if p[topic] == nil {
		p[topic] = new(Place)
	}
	return p[topic]
}
