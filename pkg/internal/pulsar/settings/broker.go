// Package settings holds the bundled broker's settings, under Pulsar's names.
package settings

import "github.com/pulsarkit/pulsarkit/pkg/internal/pulsar/api"

// Broker is every setting that the bundled broker acts on. A value is never changed once it is shared.
//
// A field's tags are its key, its default, the least and greatest number allowed, the words allowed,
// whether it can change while the broker runs, and whether it is a secret.
type Broker struct {
	ClusterName       string `key:"clusterName" default:"standalone"`
	BindAddress       string `key:"bindAddress" default:"127.0.0.1"`
	AdvertisedAddress string `key:"advertisedAddress" default:"localhost"`
	ServicePort       int32  `key:"brokerServicePort" default:"6650" min:"0" max:"65535"`
	WebPort           int32  `key:"webServicePort" default:"8080" min:"0" max:"65535"`
	KeepAliveSeconds  int32  `key:"keepAliveIntervalSeconds" default:"30" min:"0"`
	MaxMessageSize    int32  `key:"maxMessageSize" default:"5242880" min:"1" max:"1073741824"`
	MaxPendingSends   int32  `key:"maxPendingPublishRequestsPerConnection" default:"10000" min:"1"`
	StatsSeconds      int32  `key:"statsUpdateFrequencyInSecs" default:"60" min:"1"`

	AdvertisedListeners string `key:"advertisedListeners"`
	InternalListener    string `key:"internalListenerName"`

	MaxConsumerMetadata int32 `key:"maxConsumerMetadataSize" default:"1024" min:"0"`
	MaxConnections      int32 `key:"brokerMaxConnections" min:"0"`
	MaxConnectionsPerIP int32 `key:"brokerMaxConnectionsPerIp" min:"0"`
	MaxHTTPConnections  int32 `key:"maxHttpServerConnections" default:"2048"`

	StatusFile      string `key:"statusFilePath"`
	TopicMetrics    bool   `key:"exposeTopicLevelMetricsInPrometheus" default:"true"`
	ConsumerMetrics bool   `key:"exposeConsumerLevelMetricsInPrometheus"`
	ProducerMetrics bool   `key:"exposeProducerLevelMetricsInPrometheus"`

	SuperUserRoles       []string `key:"superUserRoles" dynamic:"true"`
	NamespaceBundles     int32    `key:"defaultNumberOfNamespaceBundles" default:"4" min:"1" max:"65536" dynamic:"true"`
	SplitAlgorithm       string   `key:"defaultNamespaceBundleSplitAlgorithm" default:"range_equally_divide" dynamic:"true" oneof:"range_equally_divide,topic_count_equally_divide,specified_positions_divide,flow_or_qps_equally_divide"`
	MaxTenants           int32    `key:"maxTenants" dynamic:"true"`
	MaxNamespaces        int32    `key:"maxNamespacesPerTenant" dynamic:"true"`
	ForceDeleteTenant    bool     `key:"forceDeleteTenantAllowed" dynamic:"true"`
	ForceDeleteNamespace bool     `key:"forceDeleteNamespaceAllowed" dynamic:"true"`

	AutoTopicCreation        bool   `key:"allowAutoTopicCreation" default:"true" dynamic:"true"`
	AutoTopicCreationType    string `key:"allowAutoTopicCreationType" default:"non-partitioned" oneof:"non-partitioned,partitioned" dynamic:"true"`
	DefaultPartitions        int32  `key:"defaultNumPartitions" default:"1" min:"1" max:"100000" dynamic:"true"`
	MaxPartitions            int32  `key:"maxNumPartitionsPerPartitionedTopic" dynamic:"true"`
	AutoSubscriptionCreation bool   `key:"allowAutoSubscriptionCreation" default:"true" dynamic:"true"`

	DeleteInactiveTopics      bool             `key:"brokerDeleteInactiveTopicsEnabled" default:"true" dynamic:"true"`
	DeleteInactiveEvery       int32            `key:"brokerDeleteInactiveTopicsFrequencySeconds" default:"60" min:"1" dynamic:"true"`
	DeleteInactiveAfter       *int32           `key:"brokerDeleteInactiveTopicsMaxInactiveDurationSeconds" min:"0" dynamic:"true"`
	DeleteInactiveMode        api.InactiveMode `key:"brokerDeleteInactiveTopicsMode" default:"delete_when_no_subscriptions" dynamic:"true"`
	DeleteInactivePartitioned bool             `key:"brokerDeleteInactivePartitionedTopicMetadataEnabled" dynamic:"true"`

	LedgerMaxEntries     int32 `key:"managedLedgerMaxEntriesPerLedger" default:"50000" min:"1"`
	LedgerMaxMegabytes   int32 `key:"managedLedgerMaxSizePerLedgerMbytes" default:"2048" min:"1"`
	LedgerMinMinutes     int32 `key:"managedLedgerMinLedgerRolloverTimeMinutes" default:"10" min:"0"`
	LedgerMaxMinutes     int32 `key:"managedLedgerMaxLedgerRolloverTimeMinutes" default:"240" min:"1"`
	RetentionMinutes     int32 `key:"defaultRetentionTimeInMinutes" min:"-1"`
	RetentionMegabytes   int32 `key:"defaultRetentionSizeInMB" min:"-1"`
	RetentionEvery       int32 `key:"retentionCheckIntervalInSeconds" default:"120" min:"0"`
	TTLSeconds           int32 `key:"ttlDurationDefaultInSeconds" min:"0"`
	TTLEveryMinutes      int32 `key:"messageExpiryCheckIntervalInMinutes" default:"5" min:"1"`
	SubscriptionMinutes  int32 `key:"subscriptionExpirationTimeMinutes" min:"0"`
	SubscriptionEveryMin int32 `key:"subscriptionExpiryCheckIntervalInMinutes" default:"5" min:"0"`

	// GroupGraceSeconds is how long a V5 consumer that has lost its connection keeps its partitions.
	GroupGraceSeconds int32 `key:"scalableTopicConsumerSessionGracePeriodSeconds" default:"60" min:"0"`

	QuotaCheck     bool            `key:"backlogQuotaCheckEnabled" default:"true"`
	QuotaEvery     int32           `key:"backlogQuotaCheckIntervalInSeconds" default:"60" min:"1"`
	QuotaGigabytes float64         `key:"backlogQuotaDefaultLimitGB" default:"10"`
	QuotaBytes     int64           `key:"backlogQuotaDefaultLimitBytes" default:"-1"`
	QuotaSeconds   int32           `key:"backlogQuotaDefaultLimitSecond" default:"-1"`
	QuotaAction    api.QuotaAction `key:"backlogQuotaDefaultRetentionPolicy" default:"producer_request_hold"`

	MaxTopics                   int32 `key:"maxTopicsPerNamespace" min:"0" dynamic:"true"`
	MaxProducers                int32 `key:"maxProducersPerTopic" min:"0"`
	MaxConsumers                int32 `key:"maxConsumersPerTopic" min:"0"`
	MaxSubscriptions            int32 `key:"maxSubscriptionsPerTopic" min:"0"`
	MaxConsumersPerSubscription int32 `key:"maxConsumersPerSubscription" min:"0"`
	MaxUnackedPerConsumer       int32 `key:"maxUnackedMessagesPerConsumer" default:"50000" min:"0"`
	MaxUnackedPerSubscription   int32 `key:"maxUnackedMessagesPerSubscription" default:"200000" min:"0"`

	PublishMessages              int32 `key:"maxPublishRatePerTopicInMessages" dynamic:"true"`
	PublishBytes                 int64 `key:"maxPublishRatePerTopicInBytes" dynamic:"true"`
	DispatchMessages             int32 `key:"dispatchThrottlingRatePerTopicInMsg" dynamic:"true"`
	DispatchBytes                int64 `key:"dispatchThrottlingRatePerTopicInByte" dynamic:"true"`
	DispatchRelative             bool  `key:"dispatchThrottlingRateRelativeToPublishRate" dynamic:"true"`
	SubscriptionDispatchMessages int32 `key:"dispatchThrottlingRatePerSubscriptionInMsg" dynamic:"true"`
	SubscriptionDispatchBytes    int64 `key:"dispatchThrottlingRatePerSubscriptionInByte" dynamic:"true"`
	ReplicatorDispatchMessages   int32 `key:"dispatchThrottlingRatePerReplicatorInMsg" dynamic:"true"`
	ReplicatorDispatchBytes      int64 `key:"dispatchThrottlingRatePerReplicatorInByte" dynamic:"true"`
	SubscribesPerConsumer        int32 `key:"subscribeThrottlingRatePerConsumer" dynamic:"true"`
	SubscribePeriodSeconds       int32 `key:"subscribeRatePeriodPerConsumerInSecond" default:"30" min:"1" dynamic:"true"`

	SubscriptionTypes       []api.SubscriptionType `key:"subscriptionTypesEnabled" default:"Exclusive,Shared,Failover,Key_Shared" dynamic:"true"`
	BatchIndexAcks          bool                   `key:"acknowledgmentAtBatchIndexLevelEnabled"`
	FailoverDelayMillis     int32                  `key:"activeConsumerFailoverDelayTimeMillis" default:"1000" min:"0"`
	FailoverRing            bool                   `key:"activeConsumerFailoverConsistentHashing"`
	KeySharedRing           bool                   `key:"subscriptionKeySharedUseConsistentHashing" default:"true"`
	KeySharedRingPoints     int32                  `key:"subscriptionKeySharedConsistentHashingReplicaPoints" default:"100" min:"1" max:"65535"`
	RoundRobinEntries       int32                  `key:"dispatcherMaxRoundRobinBatchSize" default:"20" min:"1"`
	ReadEntries             int32                  `key:"dispatcherMaxReadBatchSize" default:"100" min:"1" dynamic:"true"`
	DelayedDelivery         bool                   `key:"delayedDeliveryEnabled" default:"true"`
	DelayedDeliveryTick     int64                  `key:"delayedDeliveryTickTimeMillis" default:"1000" min:"0"`
	DelayedDeliveryMaxDelay int64                  `key:"delayedDeliveryMaxDelayInMillis" min:"0"`
	PatternEvaluation       bool                   `key:"enableBrokerSideSubscriptionPatternEvaluation" default:"true"`
	PatternMaxLength        int32                  `key:"subscriptionPatternMaxLength" default:"50" min:"0"`

	WebSocket

	BrokerClient
	ReplicationQueue int32  `key:"replicationProducerQueueSize" default:"1000" min:"1" dynamic:"true"`
	ReplicationStart string `key:"replicationStartAt" default:"latest" oneof:"latest,earliest" dynamic:"true"`

	Transactions bool  `key:"transactionCoordinatorEnabled"`
	MaxOpenTxns  int32 `key:"maxActiveTransactionsPerCoordinator" min:"0"`

	Deduplication            bool  `key:"brokerDeduplicationEnabled"`
	DeduplicationIdleMinutes int32 `key:"brokerDeduplicationProducerInactivityTimeoutMinutes" default:"360" min:"1"`
	EncryptionRequired       bool  `key:"encryptionRequireOnProducer"`

	SchemaStrategy   api.SchemaStrategy `key:"schemaCompatibilityStrategy" default:"FULL"`
	SchemaAutoUpdate bool               `key:"isAllowAutoUpdateSchemaEnabled" default:"true" dynamic:"true"`
	SchemaValidation bool               `key:"isSchemaValidationEnforced"`

	CompactionThreshold int64 `key:"brokerServiceCompactionThresholdInBytes" min:"0"`
	CompactionEvery     int32 `key:"brokerServiceCompactionMonitorIntervalInSeconds" default:"60" min:"0"`
	CompactionKeepsNull bool  `key:"topicCompactionRetainNullKey"`

	TestControls bool `key:"testControlsEnabled"`

	Functions
	Security
}
