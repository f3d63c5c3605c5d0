package settings

// BrokerClient is how the broker logs in to the clusters that it replicates to.
type BrokerClient struct {
	ClientPlugin           string `key:"brokerClientAuthenticationPlugin" dynamic:"true"`
	ClientParameters       string `key:"brokerClientAuthenticationParameters" dynamic:"true" secret:"true"`
	ClientTLS              bool   `key:"brokerClientTlsEnabled" dynamic:"true"`
	ClientTrustFile        string `key:"brokerClientTrustCertsFilePath"`
	ClientCertificateFile  string `key:"brokerClientCertificateFilePath"`
	ClientKeyFile          string `key:"brokerClientKeyFilePath"`
	ClientProtocols        string `key:"brokerClientTlsProtocols"`
	ClientCiphers          string `key:"brokerClientTlsCiphers"`
	ClientVerifiesHostname bool   `key:"tlsHostnameVerificationEnabled" default:"true"`
}
