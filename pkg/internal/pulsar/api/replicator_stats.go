package api

// ReplicatorStats describes a topic's traffic with one other cluster, in both directions.
type ReplicatorStats struct {
	MsgRateIn              Double `json:"msgRateIn"`
	MsgInCount             int64  `json:"msgInCount"`
	MsgThroughputIn        Double `json:"msgThroughputIn"`
	BytesInCount           int64  `json:"bytesInCount"`
	MsgRateOut             Double `json:"msgRateOut"`
	MsgOutCount            int64  `json:"msgOutCount"`
	MsgThroughputOut       Double `json:"msgThroughputOut"`
	BytesOutCount          int64  `json:"bytesOutCount"`
	MsgRateExpired         Double `json:"msgRateExpired"`
	MsgExpiredCount        int64  `json:"msgExpiredCount"`
	Backlog                int64  `json:"replicationBacklog"`
	IsConnected            bool   `json:"connected"`
	DelaySeconds           int64  `json:"replicationDelayInSeconds"`
	InboundConnection      string `json:"inboundConnection,omitzero"`
	InboundConnectedSince  string `json:"inboundConnectedSince,omitzero"`
	OutboundConnection     string `json:"outboundConnection,omitzero"`
	OutboundConnectedSince string `json:"outboundConnectedSince,omitzero"`
}

// addReplication is connected only if every partition is, and has the longest of their delays.
func (sum *PartitionedStats) addReplication(part map[string]ReplicatorStats) {
	for cluster, own := range part {
		total, isKnown := sum.Replication[cluster]
		isConnected := own.IsConnected && (total.IsConnected || !isKnown)
		delay := max(total.DelaySeconds, own.DelaySeconds)
		accumulate(&total, own)
		total.IsConnected = isConnected
		total.DelaySeconds = delay
		sum.Replication[cluster] = total
	}
}
