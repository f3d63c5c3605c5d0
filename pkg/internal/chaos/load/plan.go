package load

// Plan is the first line of a load's input, as JSON.
type Plan struct {
	Seed uint64 `json:"seed"`
	// BatchIndexAcks is true if the brokers keep acknowledgements of parts of a batch.
	BatchIndexAcks bool           `json:"batchIndexAcks"`
	Producers      []Producer     `json:"producers"`
	Subscriptions  []Subscription `json:"subscriptions"`
}

// Producer sends numbered messages until the command Finish.
// A payload is the producer's name, a space, the number, a space, and random bytes.
type Producer struct {
	Name     string `json:"name"`
	URL      string `json:"url"`
	AdminURL string `json:"adminUrl"`
	Topic    string `json:"topic"`
	Mode     Mode   `json:"mode"`
	// Keys is how many keys it takes turns with. Each starts with its name.
	Keys int `json:"keys"`
	// Transactional puts most messages in transactions, of which some are aborted and some left to time out.
	Transactional bool `json:"transactional"`
}

// Mode is how a producer turns messages into entries.
type Mode string

// The modes.
const (
	Batched   Mode = "batched"
	Unbatched Mode = "unbatched"
	Chunked   Mode = "chunked"
	// Bulk is Unbatched, and obeys the command Burst.
	Bulk Mode = "bulk"
)

// Subscription is consumed from its earliest message, by two consumers if its type allows that.
type Subscription struct {
	Name     string `json:"name"`
	URL      string `json:"url"`
	AdminURL string `json:"adminUrl"`
	Topic    string `json:"topic"`
	Type     Type   `json:"type"`
	// Compacted reads the compacted view.
	Compacted bool `json:"compacted"`
	// Seeks obeys the command Seek. It needs an Exclusive subscription or a reader, on a topic without partitions.
	Seeks bool `json:"seeks"`
	// Nacks acknowledges a message negatively now and then, and does not count it as received.
	Nacks bool `json:"nacks"`
	// AcksInTransactions acknowledges a message in a transaction now and then. If it aborts that, the message does not
	// count as received.
	AcksInTransactions bool `json:"acksInTransactions"`
	// Late starts with the command Finish, and so shows what is still stored after the disturbances.
	Late bool `json:"late"`
}

// Type is the type of a subscription.
type Type string

// The types.
const (
	Exclusive Type = "exclusive"
	Failover  Type = "failover"
	Shared    Type = "shared"
	KeyShared Type = "keyshared"
	Reader    Type = "reader"
)

// Command is a later line of a load's input. A load may ignore all but Finish.
type Command string

// The commands.
const (
	// Finish makes each producer go on until one more message is published, and then end.
	Finish Command = "finish"
	// Burst makes a Bulk producer send more at once than the buffers of a socket hold.
	Burst Command = "burst"
	// Seek moves subscriptions back.
	Seek Command = "seek"
	// Pause makes some consumers and readers take no message for a while.
	Pause Command = "pause"
	// Rejoin makes some consumers and readers close, and open again.
	Rejoin Command = "rejoin"
)
