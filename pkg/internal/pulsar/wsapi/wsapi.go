// Package wsapi holds the JSON messages of Pulsar's WebSocket API and of its REST publish routes,
// with their fields in Pulsar's order.
package wsapi

// ProducerMessage is what a producer sends.
type ProducerMessage struct {
	// Payload is base64 on a WebSocket, and the value as text over REST.
	Payload    *string           `json:"payload"`
	Properties map[string]string `json:"properties,omitempty"`
	// Context comes back in the receipt.
	Context             *string  `json:"context,omitempty"`
	Key                 *string  `json:"key,omitempty"`
	ReplicationClusters []string `json:"replicationClusters,omitempty"`
	// EventTime is ISO 8601 on a WebSocket, and milliseconds since 1970 over REST.
	EventTime          string `json:"eventTime,omitempty"`
	SequenceID         int64  `json:"sequenceId,omitempty"`
	DisableReplication bool   `json:"disableReplication,omitempty"`
	DeliverAt          int64  `json:"deliverAt,omitempty"`
	DeliverAfterMillis int64  `json:"deliverAfterMs,omitempty"`
	KeySchema          string `json:"keySchema,omitempty"`
	ValueSchema        string `json:"valueSchema,omitempty"`

	// These describe a payload that the client has encrypted.
	EncryptionParam  string  `json:"encryptionParam,omitempty"`
	Compression      string  `json:"compressionType,omitempty"`
	UncompressedSize *uint32 `json:"uncompressedMessageSize,omitempty"`
}

// LocalOnly is the name that no cluster has, by which Pulsar's clients keep a message from being replicated.
const LocalOnly = "__local__"

// The results in a receipt.
const (
	OK           = "ok"
	BadJSON      = "send-error:3"
	BadPayload   = "send-error:7"
	NotPublished = "send-error:8"
)

// Receipt answers a ProducerMessage. Over REST it has no Result, and a failure has an ErrorCode.
type Receipt struct {
	Result        string  `json:"result,omitempty"`
	Error         string  `json:"errorMsg,omitempty"`
	MessageID     string  `json:"messageId,omitempty"`
	Context       *string `json:"context,omitempty"`
	ErrorCode     int     `json:"errorCode"`
	SchemaVersion int64   `json:"schemaVersion"`
}

// Post is the body of a REST publish. A schema is a JSON document inside a string.
type Post struct {
	SchemaVersion *int64            `json:"schemaVersion"`
	KeySchema     string            `json:"keySchema"`
	ValueSchema   string            `json:"valueSchema"`
	ProducerName  string            `json:"producerName"`
	Messages      []ProducerMessage `json:"messages"`
}

// Receipts answers a Post.
type Receipts struct {
	Results       []Receipt `json:"messagePublishResults"`
	SchemaVersion int64     `json:"schemaVersion"`
}

// ConsumerMessage is what a consumer or a reader is sent.
type ConsumerMessage struct {
	MessageID       string             `json:"messageId"`
	Payload         []byte             `json:"payload"`
	Properties      map[string]string  `json:"properties"`
	PublishTime     string             `json:"publishTime"`
	RedeliveryCount uint32             `json:"redeliveryCount"`
	EventTime       string             `json:"eventTime,omitempty"`
	Encryption      *EncryptionContext `json:"encryptionContext,omitempty"`
	Key             *string            `json:"key,omitempty"`
}

// EncryptionContext is what a client needs to decrypt a payload, and then to unpack it.
type EncryptionContext struct {
	Keys             map[string]EncryptionKey `json:"keys"`
	Param            []byte                   `json:"param,omitempty"`
	Algorithm        string                   `json:"algorithm,omitempty"`
	Compression      string                   `json:"compressionType"`
	UncompressedSize uint32                   `json:"uncompressedMessageSize"`
	BatchSize        *int32                   `json:"batchSize"`
}

// EncryptionKey is a payload's key, encrypted for one of its readers.
type EncryptionKey struct {
	Value    []byte            `json:"keyValue"`
	Metadata map[string]string `json:"metadata"`
}

// The types of a Command. One without a type acknowledges.
const (
	Permit       = "permit"
	Unsubscribe  = "unsubscribe"
	NegativeAck  = "negativeAcknowledge"
	IsEndOfTopic = "isEndOfTopic"
)

// Command is what a consumer or a reader sends.
type Command struct {
	Type      string `json:"type,omitempty"`
	MessageID string `json:"messageId,omitempty"`
	Permits   *int32 `json:"permitMessages,omitempty"`
}

// EndOfTopic answers the command IsEndOfTopic.
type EndOfTopic struct {
	IsReached bool `json:"endOfTopic"`
}
