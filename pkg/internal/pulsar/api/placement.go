package api

// ResourceGroup is limits that several namespaces share.
// A limit of 0 or less is no limit, and a nil one is not being set.
type ResourceGroup struct {
	PublishMessages  *int32 `json:"publishRateInMsgs,omitzero"`
	PublishBytes     *int64 `json:"publishRateInBytes,omitzero"`
	DispatchMessages *int32 `json:"dispatchRateInMsgs,omitzero"`
	DispatchBytes    *int64 `json:"dispatchRateInBytes,omitzero"`
}

// ResourceQuota is the load that a cluster's load manager expects of a bundle.
type ResourceQuota struct {
	MsgRateIn    Double `json:"msgRateIn"`
	MsgRateOut   Double `json:"msgRateOut"`
	BandwidthIn  Double `json:"bandwidthIn"`
	BandwidthOut Double `json:"bandwidthOut"`
	Memory       Double `json:"memory"`
	Dynamic      bool   `json:"dynamic"`
}

// BookieAffinity names the groups of bookies that a namespace writes to.
type BookieAffinity struct {
	Primary   *string `json:"bookkeeperAffinityGroupPrimary,omitzero"`
	Secondary *string `json:"bookkeeperAffinityGroupSecondary,omitzero"`
}

// BookieRack says where a bookie stands.
type BookieRack struct {
	Rack     *string `json:"rack,omitzero"`
	Hostname *string `json:"hostname,omitzero"`
}

// FailureDomain is brokers that may fail together.
type FailureDomain struct {
	Brokers []string `json:"brokers,omitzero"`
}

// IsolationPolicy keeps namespaces on certain brokers. Its lists hold regular expressions.
type IsolationPolicy struct {
	Namespaces  []string     `json:"namespaces"`
	Primary     []string     `json:"primary"`
	Secondary   []string     `json:"secondary"`
	Failover    AutoFailover `json:"auto_failover_policy"`
	UnloadScope UnloadScope  `json:"unload_scope,omitzero"`
}

// AutoFailover says when an isolation policy turns to its secondary brokers.
type AutoFailover struct {
	Parameters map[string]string `json:"parameters"`
	Type       string            `json:"policy_type"`
}

// UnloadScope says which namespaces move when an isolation policy changes.
type UnloadScope string

// UnmarshalText refuses an unknown scope.
func (s *UnloadScope) UnmarshalText(text []byte) error {
	return decodeEnum(s, text, "all_matching", "none", "changed")
}

// Migration says whether, and where to, a cluster has moved.
type Migration struct {
	Migrated bool          `json:"migrated"`
	To       MigrationURLs `json:"migratedClusterUrl"`
}

// MigrationURLs is the addresses of the cluster that takes over.
type MigrationURLs struct {
	ServiceURL          *string `json:"serviceUrl,omitzero"`
	ServiceURLTLS       *string `json:"serviceUrlTls,omitzero"`
	BrokerServiceURL    *string `json:"brokerServiceUrl,omitzero"`
	BrokerServiceURLTLS *string `json:"brokerServiceUrlTls,omitzero"`
	Empty               bool    `json:"empty"`
}
