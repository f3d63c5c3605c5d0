package api

import (
	"maps"
	"slices"
)

// Tenant is a tenant's settings. A list that was never given is left out, and an empty one is written.
type Tenant struct {
	AdminRoles      []string `json:"adminRoles,omitzero"`
	AllowedClusters []string `json:"allowedClusters,omitzero"`
}

// Cluster says how to reach a cluster.
type Cluster struct {
	ServiceURL                         *string  `json:"serviceUrl,omitzero"`
	ServiceURLTLS                      *string  `json:"serviceUrlTls,omitzero"`
	BrokerServiceURL                   *string  `json:"brokerServiceUrl,omitzero"`
	BrokerServiceURLTLS                *string  `json:"brokerServiceUrlTls,omitzero"`
	ProxyServiceURL                    *string  `json:"proxyServiceUrl,omitzero"`
	AuthenticationPlugin               *string  `json:"authenticationPlugin,omitzero"`
	AuthenticationParameters           *string  `json:"authenticationParameters,omitzero"`
	ProxyProtocol                      *string  `json:"proxyProtocol,omitzero"`
	PeerClusterNames                   []string `json:"peerClusterNames,omitzero"`
	BrokerClientTLSEnabled             bool     `json:"brokerClientTlsEnabled"`
	TLSAllowInsecureConnection         bool     `json:"tlsAllowInsecureConnection"`
	BrokerClientTLSEnabledWithKeyStore bool     `json:"brokerClientTlsEnabledWithKeyStore"`
	BrokerClientTLSTrustStoreType      string   `json:"brokerClientTlsTrustStoreType"`
	BrokerClientTLSTrustStore          *string  `json:"brokerClientTlsTrustStore,omitzero"`
	BrokerClientTLSTrustStorePassword  *string  `json:"brokerClientTlsTrustStorePassword,omitzero"`
	BrokerClientTLSKeyStoreType        string   `json:"brokerClientTlsKeyStoreType"`
	BrokerClientTLSKeyStore            *string  `json:"brokerClientTlsKeyStore,omitzero"`
	BrokerClientTLSKeyStorePassword    *string  `json:"brokerClientTlsKeyStorePassword,omitzero"`
	BrokerClientTrustCertsFilePath     *string  `json:"brokerClientTrustCertsFilePath,omitzero"`
	BrokerClientKeyFilePath            *string  `json:"brokerClientKeyFilePath,omitzero"`
	BrokerClientCertificateFilePath    *string  `json:"brokerClientCertificateFilePath,omitzero"`
	BrokerClientSSLFactoryPlugin       string   `json:"brokerClientSslFactoryPlugin"`
	BrokerClientSSLFactoryPluginParams *string  `json:"brokerClientSslFactoryPluginParams,omitzero"`
	ListenerName                       *string  `json:"listenerName,omitzero"`
}

// NewCluster returns a cluster with the values that Pulsar gives to absent fields.
func NewCluster() Cluster {
	return Cluster{
		BrokerClientTLSTrustStoreType: "JKS",
		BrokerClientTLSKeyStoreType:   "JKS",
		BrokerClientSSLFactoryPlugin:  "org.apache.pulsar.common.util.DefaultPulsarSslFactory",
	}
}

// Action is something that a role can be granted.
type Action string

// Actions lists them in the order in which Pulsar declares them.
func Actions() []Action {
	return []Action{"produce", "consume", "functions", "sources", "sinks", "packages"}
}

// UnmarshalText refuses an unknown action.
func (a *Action) UnmarshalText(text []byte) error { return decodeEnum(a, text, Actions()...) }

// Grants maps a role to its actions.
type Grants map[string][]Action

// With returns a copy in which the role has the actions, or that lacks the role if they are nil.
func (g Grants) With(role string, actions []Action) Grants {
	changed := Grants{}
	maps.Copy(changed, g)
	if actions == nil {
		delete(changed, role)
	} else {
		changed[role] = ActionSet(actions)
	}
	return changed
}

// ActionSet returns the distinct actions, in the order of Actions.
func ActionSet(actions []Action) []Action {
	return slices.DeleteFunc(Actions(), func(a Action) bool { return !slices.Contains(actions, a) })
}

// AuthPolicies is every grant within a namespace.
type AuthPolicies struct {
	Namespace     Grants              `json:"namespace_auth"`
	Topics        map[string]Grants   `json:"destination_auth"`
	Subscriptions map[string][]string `json:"subscription_auth_roles"`
}
