package api

import (
	"encoding/json"
)

// Retention says how much acknowledged data a topic keeps. -1 is no limit, and 0 keeps nothing.
type Retention struct {
	Minutes   int32 `json:"retentionTimeInMinutes"`
	Megabytes int64 `json:"retentionSizeInMB"`
}

// QuotaType says what a backlog quota is meant to limit.
type QuotaType string

// The two quota types.
const (
	QuotaBySize QuotaType = "destination_storage"
	QuotaByAge  QuotaType = "message_age"
)

// UnmarshalText refuses an unknown type.
func (t *QuotaType) UnmarshalText(text []byte) error {
	return decodeEnum(t, text, QuotaBySize, QuotaByAge)
}

// QuotaAction is what happens when a backlog exceeds its quota.
type QuotaAction string

// The three quota actions.
const (
	HoldProducers QuotaAction = "producer_request_hold"
	FailProducers QuotaAction = "producer_exception"
	EvictBacklog  QuotaAction = "consumer_backlog_eviction"
)

// QuotaActions lists them.
func QuotaActions() []QuotaAction { return []QuotaAction{HoldProducers, FailProducers, EvictBacklog} }

// UnmarshalText refuses an unknown action.
func (a *QuotaAction) UnmarshalText(text []byte) error { return decodeEnum(a, text, QuotaActions()...) }

// BacklogQuota limits a backlog in bytes and in seconds. A negative limit is no limit.
type BacklogQuota struct {
	Bytes   int64
	Seconds int32
	Action  QuotaAction
}

// backlogQuotaJSON has the size twice: limit is its older name.
type backlogQuotaJSON struct {
	Limit     *int64      `json:"limit"`
	LimitSize *int64      `json:"limitSize"`
	LimitTime int32       `json:"limitTime"`
	Policy    QuotaAction `json:"policy,omitzero"`
}

// MarshalJSON writes the size under both of its names.
func (q BacklogQuota) MarshalJSON() ([]byte, error) {
	return json.Marshal(backlogQuotaJSON{Limit: &q.Bytes, LimitSize: &q.Bytes, LimitTime: q.Seconds, Policy: q.Action})
}

// UnmarshalJSON reads the size from either of its names.
func (q *BacklogQuota) UnmarshalJSON(data []byte) error {
	var doc backlogQuotaJSON
	if err := Unmarshal(data, &doc); err != nil {
		return err
	}
	*q = BacklogQuota{Seconds: doc.LimitTime, Action: doc.Policy}
	if doc.LimitSize != nil {
		q.Bytes = *doc.LimitSize
	} else if doc.Limit != nil {
		q.Bytes = *doc.Limit
	}
	return nil
}

// BacklogQuotas holds at most one quota of each type.
type BacklogQuotas map[QuotaType]BacklogQuota

// Persistence says how BookKeeper replicates a topic's entries.
type Persistence struct {
	Ensemble          int32  `json:"bookkeeperEnsemble"`
	WriteQuorum       int32  `json:"bookkeeperWriteQuorum"`
	AckQuorum         int32  `json:"bookkeeperAckQuorum"`
	MaxMarkDeleteRate Double `json:"managedLedgerMaxMarkDeleteRate"`
	StorageClass      string `json:"managedLedgerStorageClassName,omitzero"`
}

// DispatchRate limits delivery within each period. A limit of 0 or less is no limit.
type DispatchRate struct {
	Messages              int32 `json:"dispatchThrottlingRateInMsg"`
	Bytes                 int64 `json:"dispatchThrottlingRateInByte"`
	RelativeToPublishRate bool  `json:"relativeToPublishRate"`
	PeriodSeconds         int32 `json:"ratePeriodInSecond"`
}

// PublishRate limits publishing within each second. A limit of 0 or less is no limit.
type PublishRate struct {
	Messages int32 `json:"publishThrottlingRateInMsg"`
	Bytes    int64 `json:"publishThrottlingRateInByte"`
}

// SubscribeRate limits how often one consumer subscribes within each period.
type SubscribeRate struct {
	PerConsumer   int32 `json:"subscribeThrottlingRatePerConsumer"`
	PeriodSeconds int32 `json:"ratePeriodInSecond"`
}

// The kinds of topic that first use can create.
const (
	Partitioned    = "partitioned"
	NonPartitioned = "non-partitioned"
)

// AutoTopicCreation says whether, and as what, first use creates a topic.
type AutoTopicCreation struct {
	Allowed    bool   `json:"allowAutoTopicCreation"`
	Type       string `json:"topicType,omitzero"`
	Partitions *int32 `json:"defaultNumPartitions,omitzero"`
}

// AutoSubscriptionCreation says whether subscribing creates a subscription.
type AutoSubscriptionCreation struct {
	Allowed bool `json:"allowAutoSubscriptionCreation"`
}

// DelayedDelivery says whether messages wait for their delivery time.
type DelayedDelivery struct {
	TickMillis     int64 `json:"tickTime"`
	Active         bool  `json:"active"`
	MaxDelayMillis int64 `json:"maxDeliveryDelayInMillis"`
}

// InactiveMode says what keeps a topic without clients from being deleted.
type InactiveMode string

// The two modes.
const (
	WhenNoSubscriptions InactiveMode = "delete_when_no_subscriptions"
	WhenCaughtUp        InactiveMode = "delete_when_subscriptions_caught_up"
)

// UnmarshalText refuses an unknown mode.
func (m *InactiveMode) UnmarshalText(text []byte) error {
	return decodeEnum(m, text, WhenNoSubscriptions, WhenCaughtUp)
}

// InactiveTopics says when a topic that nobody uses is deleted.
type InactiveTopics struct {
	Mode    InactiveMode `json:"inactiveTopicDeleteMode,omitzero"`
	Seconds int32        `json:"maxInactiveDurationSeconds"`
	Delete  bool         `json:"deleteWhileInactive"`
}

// SchemaStrategy says which changes of a topic's schema are allowed.
type SchemaStrategy string

// The schema strategies. An undefined one leaves the choice to the level above.
const (
	StrategyUndefined  SchemaStrategy = "UNDEFINED"
	AlwaysIncompatible SchemaStrategy = "ALWAYS_INCOMPATIBLE"
	AlwaysCompatible   SchemaStrategy = "ALWAYS_COMPATIBLE"
	Backward           SchemaStrategy = "BACKWARD"
	Forward            SchemaStrategy = "FORWARD"
	Full               SchemaStrategy = "FULL"
	BackwardTransitive SchemaStrategy = "BACKWARD_TRANSITIVE"
	ForwardTransitive  SchemaStrategy = "FORWARD_TRANSITIVE"
	FullTransitive     SchemaStrategy = "FULL_TRANSITIVE"
)

// SchemaStrategies lists them.
func SchemaStrategies() []SchemaStrategy {
	return []SchemaStrategy{
		StrategyUndefined, AlwaysIncompatible, AlwaysCompatible, Backward, Forward, Full,
		BackwardTransitive, ForwardTransitive, FullTransitive,
	}
}

// UnmarshalText refuses an unknown strategy.
func (s *SchemaStrategy) UnmarshalText(text []byte) error {
	return decodeEnum(s, text, SchemaStrategies()...)
}

// AutoUpdateStrategy is the older form of a SchemaStrategy.
type AutoUpdateStrategy string

// Current returns the SchemaStrategy that means the same, or none if the value is unknown.
func (s AutoUpdateStrategy) Current() SchemaStrategy {
	return map[AutoUpdateStrategy]SchemaStrategy{
		"AutoUpdateDisabled": AlwaysIncompatible, "AlwaysCompatible": AlwaysCompatible, "Backward": Backward, "Forward": Forward, "Full": Full,
		"BackwardTransitive": BackwardTransitive, "ForwardTransitive": ForwardTransitive, "FullTransitive": FullTransitive,
	}[s]
}

// UnmarshalText refuses an unknown strategy.
func (s *AutoUpdateStrategy) UnmarshalText(text []byte) error {
	return decodeEnum(s, text, "AutoUpdateDisabled", "Backward", "Forward", "Full", "AlwaysCompatible",
		"BackwardTransitive", "ForwardTransitive", "FullTransitive")
}

// AuthMode says whether a subscription's name must start with its consumer's role.
type AuthMode string

// UnmarshalText refuses an unknown mode.
func (m *AuthMode) UnmarshalText(text []byte) error { return decodeEnum(m, text, "None", "Prefix") }

// EntryFilters names the plugins that filter what is delivered, with commas between them.
type EntryFilters struct {
	Names string `json:"entryFilterNames"`
}
