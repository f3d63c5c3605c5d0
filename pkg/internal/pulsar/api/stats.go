package api

// TopicStats is a topic's statistics. Counters start at zero when the topic loads.
// The fields about offloading and entry filters stay zero, because the bundled broker has neither.
type TopicStats struct {
	TopicTotals
	Publishers        []PublisherStats             `json:"publishers"`
	WaitingPublishers int                          `json:"waitingPublishers"`
	Subscriptions     map[string]SubscriptionStats `json:"subscriptions"`
	Replication       map[string]ReplicatorStats   `json:"replication"`
	Deduplication     string                       `json:"deduplicationStatus,omitzero"`
	TopicEpoch        *int64                       `json:"topicEpoch,omitzero"`
	TopicIndexes
	// Lag is nil unless it was asked for.
	Lag *TopicLag `json:"lag,omitzero"`
}

// TopicTotals is the numbers with which every kind of topic statistics starts.
type TopicTotals struct {
	MsgRateIn                        Double `json:"msgRateIn"`
	MsgThroughputIn                  Double `json:"msgThroughputIn"`
	MsgRateOut                       Double `json:"msgRateOut"`
	MsgThroughputOut                 Double `json:"msgThroughputOut"`
	BytesInCounter                   int64  `json:"bytesInCounter"`
	MsgInCounter                     int64  `json:"msgInCounter"`
	SystemTopicBytesInCounter        int64  `json:"systemTopicBytesInCounter"`
	BytesOutCounter                  int64  `json:"bytesOutCounter"`
	MsgOutCounter                    int64  `json:"msgOutCounter"`
	BytesOutInternalCounter          int64  `json:"bytesOutInternalCounter"`
	AverageMsgSize                   Double `json:"averageMsgSize"`
	MsgChunkPublished                bool   `json:"msgChunkPublished"`
	StorageSize                      int64  `json:"storageSize"`
	BacklogSize                      int64  `json:"backlogSize"`
	BacklogQuotaLimitSize            int64  `json:"backlogQuotaLimitSize"`
	BacklogQuotaLimitTime            int64  `json:"backlogQuotaLimitTime"`
	OldestBacklogMessageAgeSeconds   int64  `json:"oldestBacklogMessageAgeSeconds"`
	OldestBacklogMessageSubscription string `json:"oldestBacklogMessageSubscriptionName,omitzero"`
	PublishRateLimitedTimes          int64  `json:"publishRateLimitedTimes"`
	EarliestMsgPublishTimeInBacklogs int64  `json:"earliestMsgPublishTimeInBacklogs"`
	OffloadedStorageSize             int64  `json:"offloadedStorageSize"`
	LastOffloadLedgerID              int64  `json:"lastOffloadLedgerId"`
	LastOffloadSuccessTimeStamp      int64  `json:"lastOffloadSuccessTimeStamp"`
	LastOffloadFailureTimeStamp      int64  `json:"lastOffloadFailureTimeStamp"`
	OngoingTxnCount                  int64  `json:"ongoingTxnCount"`
	AbortedTxnCount                  int64  `json:"abortedTxnCount"`
	CommittedTxnCount                int64  `json:"committedTxnCount"`
}

// TopicIndexes is what topic statistics say of the structures beside the log.
type TopicIndexes struct {
	AckHoles
	Compaction  CompactionStats `json:"compaction"`
	OwnerBroker string          `json:"ownerBroker,omitzero"`
}

// AckHoles measures what is kept about entries that are acknowledged, or delivered, out of order.
type AckHoles struct {
	Ranges            int   `json:"nonContiguousDeletedMessagesRanges"`
	SerializedSize    int64 `json:"nonContiguousDeletedMessagesRangesSerializedSize"`
	DelayedIndexBytes int64 `json:"delayedMessageIndexSizeInBytes"`
}

// CompactionStats describes a topic's last compaction.
type CompactionStats struct {
	RemovedEvents    int64 `json:"lastCompactionRemovedEventCount"`
	SucceedTimestamp int64 `json:"lastCompactionSucceedTimestamp"`
	FailedTimestamp  int64 `json:"lastCompactionFailedTimestamp"`
	DurationMillis   int64 `json:"lastCompactionDurationTimeInMills"`
}

// NonPersistentTopicStats has its lists last.
type NonPersistentTopicStats struct {
	TopicTotals
	WaitingPublishers int `json:"waitingPublishers"`
	TopicIndexes
	MsgDropRate   Double                       `json:"msgDropRate"`
	Publishers    []PublisherStats             `json:"publishers"`
	Subscriptions map[string]SubscriptionStats `json:"subscriptions"`
	Replication   map[string]ReplicatorStats   `json:"replication"`
}

// PublisherStats describes a connected producer.
type PublisherStats struct {
	AccessMode              string            `json:"accessMode"`
	MsgRateIn               Double            `json:"msgRateIn"`
	MsgThroughputIn         Double            `json:"msgThroughputIn"`
	AverageMsgSize          Double            `json:"averageMsgSize"`
	ChunkedMessageRate      Double            `json:"chunkedMessageRate"`
	ProducerID              int64             `json:"producerId"`
	SupportsPartialProducer bool              `json:"supportsPartialProducer"`
	ProducerName            string            `json:"producerName,omitzero"`
	Address                 string            `json:"address,omitzero"`
	ConnectedSince          string            `json:"connectedSince,omitzero"`
	ClientVersion           string            `json:"clientVersion,omitzero"`
	Metadata                map[string]string `json:"metadata,omitzero"`
}

// DeliveryStats is what a subscription and each of its consumers have been sent.
type DeliveryStats struct {
	MsgRateOut         Double `json:"msgRateOut"`
	MsgThroughputOut   Double `json:"msgThroughputOut"`
	BytesOutCounter    int64  `json:"bytesOutCounter"`
	MsgOutCounter      int64  `json:"msgOutCounter"`
	MsgRateRedeliver   Double `json:"msgRateRedeliver"`
	MessageAckRate     Double `json:"messageAckRate"`
	ChunkedMessageRate Double `json:"chunkedMessageRate"`
}

// DrainingStats counts the Key_Shared slots that wait for their earlier owner.
type DrainingStats struct {
	Hashes          int   `json:"drainingHashesCount"`
	ClearedTotal    int64 `json:"drainingHashesClearedTotal"`
	UnackedMessages int   `json:"drainingHashesUnackedMessages"`
}

// TypeInUse is a SubscriptionType, or None for a subscription that has had no consumer.
// Only a request is refused for that.
type TypeInUse string

// SubscriptionStats describes a subscription.
type SubscriptionStats struct {
	DeliveryStats
	MsgBacklog                       int64           `json:"msgBacklog"`
	BacklogSize                      int64           `json:"backlogSize"`
	EarliestMsgPublishTimeInBacklog  int64           `json:"earliestMsgPublishTimeInBacklog"`
	MsgBacklogNoDelayed              int64           `json:"msgBacklogNoDelayed"`
	BlockedOnUnackedMsgs             bool            `json:"blockedSubscriptionOnUnackedMsgs"`
	MsgDelayed                       int64           `json:"msgDelayed"`
	MsgInReplay                      int64           `json:"msgInReplay"`
	UnackedMessages                  int64           `json:"unackedMessages"`
	Type                             TypeInUse       `json:"type,omitzero"`
	ActiveConsumerName               string          `json:"activeConsumerName,omitzero"`
	MsgRateExpired                   Double          `json:"msgRateExpired"`
	TotalMsgExpired                  int64           `json:"totalMsgExpired"`
	LastExpireTimestamp              int64           `json:"lastExpireTimestamp"`
	LastConsumedFlowTimestamp        int64           `json:"lastConsumedFlowTimestamp"`
	LastConsumedTimestamp            int64           `json:"lastConsumedTimestamp"`
	LastAckedTimestamp               int64           `json:"lastAckedTimestamp"`
	LastMarkDeleteAdvancedTimestamp  int64           `json:"lastMarkDeleteAdvancedTimestamp"`
	Consumers                        []ConsumerStats `json:"consumers"`
	IsDurable                        bool            `json:"isDurable"`
	IsReplicated                     bool            `json:"isReplicated"`
	AllowOutOfOrderDelivery          bool            `json:"allowOutOfOrderDelivery"`
	KeySharedMode                    string          `json:"keySharedMode,omitzero"`
	ConsumersAfterMarkDeletePosition struct{}        `json:"consumersAfterMarkDeletePosition"`
	DrainingStats
	AckHoles
	Properties               map[string]string `json:"subscriptionProperties"`
	FilterProcessedMsgCount  int64             `json:"filterProcessedMsgCount"`
	FilterAcceptedMsgCount   int64             `json:"filterAcceptedMsgCount"`
	FilterRejectedMsgCount   int64             `json:"filterRejectedMsgCount"`
	FilterRescheduledCount   int64             `json:"filterRescheduledMsgCount"`
	ThrottledSubscriptionMsg int64             `json:"dispatchThrottledMsgEventsBySubscriptionLimit"`
	ThrottledSubscriptionB   int64             `json:"dispatchThrottledBytesEventsBySubscriptionLimit"`
	ThrottledTopicMsg        int64             `json:"dispatchThrottledMsgEventsByTopicLimit"`
	ThrottledTopicB          int64             `json:"dispatchThrottledBytesEventsByTopicLimit"`
	ThrottledBrokerMsg       int64             `json:"dispatchThrottledMsgEventsByBrokerLimit"`
	ThrottledBrokerB         int64             `json:"dispatchThrottledBytesEventsByBrokerLimit"`
	Durable                  bool              `json:"durable"`
	Replicated               bool              `json:"replicated"`
	// Lag is nil unless it was asked for.
	Lag *Lag `json:"lag,omitzero"`
}

// ConsumerStats describes a connected consumer.
type ConsumerStats struct {
	DeliveryStats
	ConsumerName         string `json:"consumerName"`
	AvailablePermits     int64  `json:"availablePermits"`
	UnackedMessages      int64  `json:"unackedMessages"`
	AvgMessagesPerEntry  int64  `json:"avgMessagesPerEntry"`
	BlockedOnUnackedMsgs bool   `json:"blockedConsumerOnUnackedMsgs"`
	DrainingStats
	Address                   string            `json:"address"`
	ConnectedSince            string            `json:"connectedSince"`
	ClientVersion             string            `json:"clientVersion"`
	LastAckedTimestamp        int64             `json:"lastAckedTimestamp"`
	LastConsumedTimestamp     int64             `json:"lastConsumedTimestamp"`
	LastConsumedFlowTimestamp int64             `json:"lastConsumedFlowTimestamp"`
	KeyHashRanges             [][2]int          `json:"keyHashRangeArrays,omitzero"`
	Metadata                  map[string]string `json:"metadata"`
	LastAckedTime             string            `json:"lastAckedTime"`
	LastConsumedTime          string            `json:"lastConsumedTime"`
}
