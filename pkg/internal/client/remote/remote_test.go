package remote_test

import (
	"strings"
	"testing"

	"github.com/pulsarkit/pulsarkit/pkg/broker"
	"github.com/pulsarkit/pulsarkit/pkg/internal/auth/authtest"
	"github.com/pulsarkit/pulsarkit/pkg/internal/client/remote"
	"github.com/pulsarkit/pulsarkit/pkg/internal/pulsar/api"
	"github.com/pulsarkit/pulsarkit/pkg/internal/pulsar/names"
	"github.com/pulsarkit/pulsarkit/pkg/internal/pulsar/settings"
)

func TestAClustersHostNameIsVerifiedByDefault(t *testing.T) {
	certificate := authtest.IssueElsewhere(t)
	b := authtest.Must(broker.Start(t.Context(), broker.Config{Settings: map[string]string{
		"brokerServicePortTls":   "0",
		"tlsCertificateFilePath": certificate.File,
		"tlsKeyFilePath":         certificate.KeyFile,
	}}))
	defer func() { authtest.Must(0, b.Close()) }()
	record := api.Cluster{BrokerServiceURL: new(b.ServiceURLTLS()), BrokerClientTrustCertsFilePath: &certificate.File}
	connect := func(own settings.BrokerClient) error {
		cluster := authtest.Must(remote.Open(record, own))
		defer cluster.Close()
		_, err := cluster.NewProducer(t.Context(), remote.Topic{Name: authtest.Must(names.ParseTopic("t"))}, "p")
		return err
	}

	own := settings.Default().BrokerClient
	if err := connect(own); err == nil || !strings.Contains(err.Error(), "tlsHostnameVerificationEnabled=false") {
		t.Errorf("by default: %v", err)
	}
	own.ClientVerifiesHostname = false
	if err := connect(own); err != nil {
		t.Errorf("with the check turned off: %v", err)
	}
}
