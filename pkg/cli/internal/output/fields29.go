package output

import "strings"

// Document is a kind of answer that had fewer fields in Pulsar 2.9.
type Document string

// The kinds. Each lists its fields in 2.9.1's order.
const (
	Cluster Document = `serviceUrl serviceUrlTls brokerServiceUrl brokerServiceUrlTls proxyServiceUrl
		authenticationPlugin authenticationParameters proxyProtocol peerClusterNames brokerClientTlsEnabled
		tlsAllowInsecureConnection brokerClientTlsEnabledWithKeyStore brokerClientTlsTrustStoreType
		brokerClientTlsTrustStore brokerClientTlsTrustStorePassword brokerClientTrustCertsFilePath listenerName`
	PartitionCount  Document = `partitions`
	DelayedDelivery Document = `tickTime active`

	// Stats is that of a topic, whether it is partitioned, non-persistent or neither.
	Stats Document = `msgRateIn msgThroughputIn msgRateOut msgThroughputOut bytesInCounter msgInCounter bytesOutCounter
		msgOutCounter averageMsgSize msgChunkPublished storageSize backlogSize offloadedStorageSize lastOffloadLedgerId
		lastOffloadSuccessTimeStamp lastOffloadFailureTimeStamp publishers waitingPublishers subscriptions replication
		deduplicationStatus topicEpoch nonContiguousDeletedMessagesRanges
		nonContiguousDeletedMessagesRangesSerializedSize compaction msgDropRate metadata partitions`
	publisherStats Document = `accessMode msgRateIn msgThroughputIn averageMsgSize chunkedMessageRate producerId metadata
		msgDropRate address producerName connectedSince clientVersion`
	subscriptionStats Document = `msgRateOut msgThroughputOut bytesOutCounter msgOutCounter msgRateRedeliver
		chunkedMessageRate msgBacklog backlogSize msgBacklogNoDelayed blockedSubscriptionOnUnackedMsgs msgDelayed
		unackedMessages type activeConsumerName msgRateExpired totalMsgExpired lastExpireTimestamp
		lastConsumedFlowTimestamp lastConsumedTimestamp lastAckedTimestamp lastMarkDeleteAdvancedTimestamp consumers
		isDurable isReplicated allowOutOfOrderDelivery keySharedMode consumersAfterMarkDeletePosition
		nonContiguousDeletedMessagesRanges nonContiguousDeletedMessagesRangesSerializedSize msgDropRate durable replicated`
	consumerStats Document = `msgRateOut msgThroughputOut bytesOutCounter msgOutCounter msgRateRedeliver
		chunkedMessageRate consumerName availablePermits unackedMessages avgMessagesPerEntry
		blockedConsumerOnUnackedMsgs readPositionWhenJoining lastAckedTimestamp lastConsumedTimestamp keyHashRanges
		metadata address connectedSince clientVersion`
	replicatorStats Document = `msgRateIn msgThroughputIn msgRateOut msgThroughputOut msgRateExpired replicationBacklog
		connected replicationDelayInSeconds inboundConnection inboundConnectedSince outboundConnection
		outboundConnectedSince msgDropRate`

	// InternalStats is that of a topic, partitioned or not.
	InternalStats Document = `entriesAddedCounter numberOfEntries totalSize currentLedgerEntries currentLedgerSize
		lastLedgerCreatedTimestamp lastLedgerCreationFailureTimestamp waitingCursorsCount pendingAddEntriesCount
		lastConfirmedEntry state ledgers cursors schemaLedgers compactedLedger metadata partitions`
	ledgerStats Document = `ledgerId entries size offloaded metadata underReplicated`
	cursorStats Document = `markDeletePosition readPosition waitingReadOp pendingReadOps messagesConsumedCounter
		cursorLedger cursorLedgerLastEntry individuallyDeletedMessages lastLedgerSwitchTimestamp state
		numberOfEntriesSinceFirstNotAckedMessage totalNonContiguousDeletedMessagesRange subscriptionHavePendingRead
		subscriptionHavePendingReplayRead properties`
)

// Versioned prints a document with the fields that it has in the version that is reproduced.
func (p Printer) Versioned(kind Document, doc Value) error {
	if p.Compat == pulsar29 && p.Format == "" {
		doc = kind.in29(doc)
	}
	return p.JSON(doc)
}

func (d Document) in29(doc Value) Value {
	if doc.Kind != Object {
		return doc
	}
	doc = doc.Pick(strings.Fields(string(d))...).WithoutNulls()
	for i, field := range doc.Items {
		switch field.Key {
		case "metadata":
			if d == Stats || d == InternalStats {
				doc.Items[i] = PartitionCount.in29(field)
			}
		case "partitions":
			if d != PartitionCount {
				doc.Items[i] = field.Each(d.in29)
			}
		case "publishers":
			doc.Items[i] = field.Each(publisherStats.in29)
		case "subscriptions":
			doc.Items[i] = field.Each(subscriptionStats.in29)
		case "consumers":
			doc.Items[i] = field.Each(consumerStats.in29)
		case "replication":
			doc.Items[i] = field.Each(replicatorStats.in29)
		case "cursors":
			doc.Items[i] = field.Each(cursorStats.in29)
		case "ledgers", "schemaLedgers":
			doc.Items[i] = field.Each(ledgerStats.in29)
		case "compactedLedger":
			doc.Items[i] = ledgerStats.in29(field)
		}
	}
	return doc
}
