package output

// Policies prints a namespace's policies.
func (p Printer) Policies(doc Value) error {
	if p.Compat != pulsar29 || p.Format != "" {
		return p.JSON(doc)
	}
	const autoUpdate = "schema_auto_update_compatibility_strategy"
	if doc.Field(autoUpdate).Kind == Null {
		doc = doc.With(autoUpdate, Text("Full"))
	}
	doc = doc.With("backlog_quota_map", doc.Field("backlog_quota_map").Each(quotaFields))
	doc = doc.With("delayed_delivery_policies", DelayedDelivery.in29(doc.Field("delayed_delivery_policies")))
	return p.JSON(doc.Pick("auth_policies", "replication_clusters", "bundles", "backlog_quota_map",
		"clusterDispatchRate", "topicDispatchRate", "subscriptionDispatchRate", "replicatorDispatchRate",
		"clusterSubscribeRate", "persistence", "deduplicationEnabled", "autoTopicCreationOverride",
		"autoSubscriptionCreationOverride", "publishMaxMessageRate", "latency_stats_sample_rate",
		"message_ttl_in_seconds", "subscription_expiration_time_minutes", "retention_policies", "deleted",
		"encryption_required", "delayed_delivery_policies", "inactive_topic_policies", "subscription_auth_mode",
		"max_producers_per_topic", "max_consumers_per_topic", "max_consumers_per_subscription",
		"max_unacked_messages_per_consumer", "max_unacked_messages_per_subscription", "max_subscriptions_per_topic",
		"compaction_threshold", "offload_threshold", "offload_deletion_lag_ms", "max_topics_per_namespace", autoUpdate,
		"schema_compatibility_strategy", "is_allow_auto_update_schema", "schema_validation_enforced",
		"offload_policies", "deduplicationSnapshotIntervalSeconds", "subscription_types_enabled", "properties",
		"resource_group_name"))
}

// BacklogQuotas prints a line for each type of quota.
func (p Printer) BacklogQuotas(quotas Value) error {
	return p.Map(quotas, func(quota Value) string { return quotaFields(quota).JavaObject("BacklogQuotaImpl") })
}

func quotaFields(quota Value) Value { return quota.Pick("limit", "limitSize", "limitTime", "policy") }

// Is50 reports whether a command has the defaults of Pulsar 5.0, and refuses what that release has dropped.
func (c Compat) Is50() bool { return c == pulsar50 }

// HasMessageTimes reports whether a consumed message's line starts with its publish and event times.
func (c Compat) HasMessageTimes() bool { return c != pulsar29 }
