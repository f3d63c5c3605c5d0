package api

// LagQuery is the parameter by which a request for a topic's statistics asks for its TopicLag and each
// subscription's Lag. Apache Pulsar passes over it.
const LagQuery = "getLag"

// TopicLag is what the bundled broker says of a topic beyond Pulsar's statistics.
type TopicLag struct {
	// Now is the broker's clock, in milliseconds, by which the other timestamps are to be read.
	Now int64 `json:"now"`
	// PublishRateHolds says that the publish rate lets nothing in at this moment.
	PublishRateHolds bool `json:"publishRateHolds"`
}

// Lag is what the bundled broker knows of a backlog beyond Pulsar's statistics.
type Lag struct {
	// Messages counts inside batches.
	Messages   int64 `json:"messages"`
	IsEstimate bool  `json:"estimated"`
	// The oldest entry of the backlog: its id, how long ago it was stored, and how often it has been sent.
	OldestID         string `json:"oldestId,omitzero"`
	OldestAgeSeconds int64  `json:"oldestAgeSeconds"`
	OldestDeliveries int64  `json:"oldestDeliveries"`
	// WaitsForTxn says that everything before an open transaction has been sent.
	WaitsForTxn bool `json:"waitsForTransaction"`
	// These say that a dispatch rate lets nothing through at this moment.
	SubscriptionRateHolds bool `json:"subscriptionRateHolds"`
	TopicRateHolds        bool `json:"topicRateHolds"`
}
