# Every key of the format, as export writes it. The broker must know a second cluster, east.
version: 1
resourceGroups:
  batch: {publishMessages: 2000, publishBytes: 2M, dispatchMessages: 3000, dispatchBytes: 3M}
tenants:
  acme:
    adminRoles: [ops, sre]
    allowedClusters: [east, standalone]
  public:
    allowedClusters: [standalone]
namespaces:
  acme/moved:
    policies:
      migrated: true
      offload:
        driver: filesystem
        afterSize: 10G
        afterTime: 7d
        fileSystemURI: file:///tmp/offload
      replicationClusters: [standalone]
  acme/shop:
    bundles: 2
    properties: {a/b c: "010", team: payments}
    grants:
      auditor: [consume]
      billing: [produce, consume]
    subscriptionGrants:
      audit: [auditor, billing]
    policies:
      allowedClusters: [east, standalone]
      antiAffinity: spread
      autoSubscriptionCreation: false
      autoTopicCreation: {enabled: true, partitions: 3}
      autoUpdateStrategy: Backward
      backlogAgeQuota: {time: 1h, policy: consumer_backlog_eviction}
      backlogSizeQuota: {size: 1G, policy: producer_exception}
      bookieAffinity: {primary: fast, secondary: slow}
      compactionThreshold: 100M
      deduplication: true
      deduplicationSnapshotInterval: 2m
      delayedDelivery: {enabled: true, tickTime: 250ms, maxDelay: 1d}
      dispatchRate: {messages: 1000, bytes: 1M, period: 2s, relativeToPublishRate: true}
      dispatcherPause: true
      encryptionRequired: true
      inactiveTopics: {delete: false, after: 10m, mode: delete_when_subscriptions_caught_up}
      maxConsumers: 20
      maxConsumersPerSubscription: 5
      maxProducers: 10
      maxSubscriptions: 8
      maxTopics: 2
      maxUnackedPerConsumer: 100
      maxUnackedPerSubscription: 500
      messageTTL: 2h
      offload: {afterSize: 1G, deletionLag: 4h}
      persistence: {ensemble: 1, writeQuorum: 1, ackQuorum: 1, maxMarkDeleteRate: 0.5}
      publishRate: {messages: 500}
      replicationClusters: [standalone]
      replicatorDispatchRate: {messages: 50}
      resourceGroup: batch
      retention: {time: 3d, size: 10G}
      schemaAutoUpdate: false
      schemaStrategy: FULL
      schemaValidation: true
      subscribeRate: {attempts: 5, period: 1m}
      subscriptionAuthMode: Prefix
      subscriptionDispatchRate: {bytes: 512K}
      subscriptionExpiry: 7d
      subscriptionTypes: [Exclusive, Shared]
  public/default:
    policies:
      replicationClusters: [standalone]
topics:
  non-persistent://acme/shop/ticks:
    partitions: 2
    grants:
      billing: [produce]
  acme/shop/archived:
    partitions: 1
    policies:
      offload:
        driver: aws-s3
        bucket: cold
        region: eu-west-1
        readPriority: BOOKKEEPER_FIRST
        s3Bucket: cold
        s3Region: eu-west-1
        s3Role: archiver
  acme/shop/orders:
    partitions: 2
    properties: {owner: payments}
    grants:
      shipping: [consume]
    policies:
      autoSubscriptionCreation: true
      backlogAgeQuota: {time: 30m, policy: producer_request_hold}
      backlogSizeQuota: {size: 100M, policy: producer_request_hold}
      compactionThreshold: 1G
      deduplication: false
      deduplicationSnapshotInterval: 30s
      delayedDelivery: {enabled: false}
      dispatchRate: {messages: 100}
      dispatcherPause: true
      inactiveTopics: {delete: false, after: 1h, mode: delete_when_no_subscriptions}
      maxConsumers: 4
      maxConsumersPerSubscription: 2
      maxMessageSize: 64K
      maxProducers: 3
      maxSubscriptions: 1
      maxUnackedPerConsumer: 10
      maxUnackedPerSubscription: 50
      messageTTL: 0
      persistence: {ensemble: 1, writeQuorum: 1, ackQuorum: 1}
      publishRate: {messages: 50, bytes: 100K}
      replicationClusters: [standalone]
      replicatorDispatchRate: {bytes: 1000}
      retention: {time: -1, size: -1}
      schemaStrategy: BACKWARD
      schemaValidation: true
      subscribeRate: {attempts: 2}
      subscriptionDispatchRate: {messages: 10}
      subscriptionTypes: [Failover, Key_Shared]
    globalPolicies:
      maxProducers: 7
      messageTTL: 1d
    schema:
      - type: AVRO
        definition: '{"type":"record","name":"Order","fields":[{"name":"id","type":"long"}]}'
      - type: AVRO
        definition: '{"type":"record","name":"Order","fields":[{"name":"id","type":"long"},{"name":"note","type":["null","string"],"default":null}]}'
        properties: {by: payments}
      - type: AVRO
        definition: '{"type":"record","name":"Order","fields":[{"name":"id","type":"string"}]}'
        force: true
    subscriptions:
      audit: {}
      billing/eu 100%:
        replicated: true
        properties: {team: finance}
        policies:
          dispatchRate: {messages: 5}
  acme/shop/pairs:
    schema:
      type: KEY_VALUE
      definition: '{"key":"","value":{"type":"record","name":"V","fields":[{"name":"n","type":"int"}]}}'
      properties:
        key.schema.name: ""
        key.schema.properties: '{}'
        key.schema.type: STRING
        kv.encoding.type: INLINE
        value.schema.name: ""
        value.schema.properties: '{}'
        value.schema.type: AVRO
  public/default/grüße & more:
    properties: {"no": "yes"}
    schema: {type: STRING}
    subscriptions:
      reader: {}
