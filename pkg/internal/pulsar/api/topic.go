package api

import (
	"cmp"
	"fmt"
	"math"
	"strconv"
	"strings"
	"time"
)

// MessageID names an entry within its topic.
type MessageID struct {
	Ledger int64 `json:"ledgerId"`
	Entry  int64 `json:"entryId"`
}

// Earliest is the id before every message.
func Earliest() MessageID { return MessageID{-1, -1} }

// Latest is the id after every message.
func Latest() MessageID { return MessageID{math.MaxInt64, math.MaxInt64} }

// ParseMessageID reads ledger:entry, earliest or latest.
func ParseMessageID(s string) (MessageID, error) {
	switch s {
	case "earliest":
		return Earliest(), nil
	case "latest":
		return Latest(), nil
	}
	ledgerText, entryText, _ := strings.Cut(s, ":")
	ledger, ledgerErr := strconv.ParseInt(ledgerText, 10, 64)
	entry, entryErr := strconv.ParseInt(entryText, 10, 64)
	if ledgerErr != nil || entryErr != nil {
		return MessageID{}, fmt.Errorf("%q is not a message id: expected ledgerId:entryId, earliest or latest", s)
	}
	return MessageID{ledger, entry}, nil
}

func (id MessageID) String() string { return fmt.Sprintf("%d:%d", id.Ledger, id.Entry) }

// Compare orders ids as their entries are ordered.
func (id MessageID) Compare(other MessageID) int {
	return cmp.Or(cmp.Compare(id.Ledger, other.Ledger), cmp.Compare(id.Entry, other.Entry))
}

// Position is a place in a topic, as the requests that create or move a subscription give it.
type Position struct {
	MessageID
	PartitionIndex int32             `json:"partitionIndex"`
	Excluded       bool              `json:"excluded"`
	BatchIndex     int32             `json:"batchIndex"`
	BatchSize      int32             `json:"batchSize"`
	Properties     map[string]string `json:"properties,omitzero"`
}

// PositionAt is the position of a whole entry.
func PositionAt(id MessageID) Position {
	return Position{MessageID: id, PartitionIndex: -1, BatchIndex: -1}
}

// UnmarshalJSON takes an absent batch index for none, and the words earliest and latest for those ends.
func (p *Position) UnmarshalJSON(data []byte) error {
	if end, ok := map[string]MessageID{`"earliest"`: Earliest(), `"latest"`: Latest()}[string(data)]; ok {
		*p = PositionAt(end)
		return nil
	}
	type plain Position
	*p = PositionAt(MessageID{})
	return Unmarshal(data, (*plain)(p))
}

// ReplicatedIsRecorded is the warning for a subscription that is marked as replicated.
const ReplicatedIsRecorded = "a subscription's replicated mark is recorded only: " +
	"the bundled broker sends no cursor to other clusters"

// PartitionedMetadata gives a topic's partition count, which is 0 if it is not partitioned.
type PartitionedMetadata struct {
	Partitions int32             `json:"partitions"`
	Deleted    bool              `json:"deleted"`
	Properties map[string]string `json:"properties,omitempty"`
}

// PartitionedMetadataType is the content type of a request that creates a partitioned topic with properties.
const PartitionedMetadataType = "application/vnd.partitioned-topic-metadata+json"

// Lookup says which broker serves a topic.
type Lookup struct {
	BrokerURL    string `json:"brokerUrl,omitempty"`
	BrokerURLTLS string `json:"brokerUrlTls,omitempty"`
	HTTPURL      string `json:"httpUrl,omitempty"`
	HTTPURLTLS   string `json:"httpUrlTls,omitempty"`
	NativeURL    string `json:"nativeUrl,omitempty"`
	BrokerURLSSL string `json:"brokerUrlSsl"`
}

// SubscriptionType says how a subscription shares messages among its consumers.
type SubscriptionType string

// The four subscription types.
const (
	Exclusive SubscriptionType = "Exclusive"
	Shared    SubscriptionType = "Shared"
	Failover  SubscriptionType = "Failover"
	KeyShared SubscriptionType = "Key_Shared"
)

// SubscriptionTypes lists them in the order of their numbers on the wire.
func SubscriptionTypes() []SubscriptionType {
	return []SubscriptionType{Exclusive, Shared, Failover, KeyShared}
}

// UnmarshalText refuses an unknown type.
func (t *SubscriptionType) UnmarshalText(text []byte) error {
	return decodeEnum(t, text, SubscriptionTypes()...)
}

// FormatTime writes a time as Pulsar's statistics do.
func FormatTime(t time.Time) string { return t.Format("2006-01-02T15:04:05.999999999Z07:00") }
