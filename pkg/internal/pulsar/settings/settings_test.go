package settings_test

import (
	"slices"
	"strings"
	"testing"

	"github.com/pulsarkit/pulsarkit/pkg/internal/pulsar/api"
	"github.com/pulsarkit/pulsarkit/pkg/internal/pulsar/settings"
)

func TestWithChangesACopy(t *testing.T) {
	original := settings.Default()
	b, _, err := original.With(map[string]string{
		"defaultNumPartitions":                                 " 010 ",
		"allowAutoTopicCreation":                               "FALSE",
		"subscriptionTypesEnabled":                             "Shared, Failover",
		"brokerDeleteInactiveTopicsMaxInactiveDurationSeconds": "0",
		"webServicePort":                                       "",
	})
	if err != nil {
		t.Fatal(err)
	}
	if b.DefaultPartitions != 10 || b.AutoTopicCreation || b.WebPort != 8080 || b.DeleteInactiveAfter == nil ||
		*b.DeleteInactiveAfter != 0 ||
		!slices.Equal(b.SubscriptionTypes, []api.SubscriptionType{api.Shared, api.Failover}) {
		t.Errorf("got %+v", b)
	}
	if original.DefaultPartitions != 1 || original.DeleteInactiveAfter != nil || len(original.SubscriptionTypes) != 4 {
		t.Errorf("the original changed: %+v", original)
	}
}

func TestABadValueIsNamedByItsKey(t *testing.T) {
	for _, setting := range []string{
		"webServicePort=65536", "defaultNumPartitions=0", "maxProducersPerTopic=2147483648", "maxMessageSize=5M", "allowAutoTopicCreation=yes",
		"allowAutoTopicCreationType=both", "backlogQuotaDefaultLimitGB=NaN", "subscriptionTypesEnabled=Shared,Round", "clusterName=a/b",
		// Running without these would leave open what they are meant to close.
		"proxyRoles=proxy", "authorizationEnabled=TRUE", "tlsEnabled=true", "brokerServicePortTls=6651", "webServicePortTls=8443",
		"tlsRequireTrustedClientCertOnConnect=true", "brokerInterceptors=audit", "authenticateMetricsEndpoint=true",
		"tlsEnabledWithKeyStore=true", "authorizationProvider=com.example.Provider", "sslFactoryPlugin=com.example.Factory",
		"brokerClientTlsEnabledWithKeyStore=true", "brokerClientSslFactoryPlugin=com.example.Factory",
		// So would a slip in a name.
		"authenticationEnable=true", "authorisationEnabled=true", "AuthenticationEnabled=true", "AUTHORIZATION_ENABLED=true", "tokenAudiance=shop",
	} {
		key, value, _ := strings.Cut(setting, "=")
		if _, _, err := settings.Default().
			With(map[string]string{key: value}); err == nil ||
			!strings.Contains(err.Error(), key) {
			t.Errorf("%s: got %v", setting, err)
		}
	}
}

func TestSettingsThatAreNotReadAreNoted(t *testing.T) {
	_, notes, err := settings.Default().With(map[string]string{
		"authenticationEnabled":    "false",
		"webServicePortTls":        "",
		"enablePackagesManagement": "true",
		"numIOThreads":             "4",
	})
	if err != nil || !slices.Equal(notes.Ignored, []string{"numIOThreads"}) ||
		len(notes.Warnings) != 1 || !strings.Contains(notes.Warnings[0], "enablePackagesManagement") {
		t.Errorf("got %+v and %v", notes, err)
	}
}

func TestNoSettingIsBothLiveAndRecordedOnly(t *testing.T) {
	for _, key := range settings.DynamicKeys() {
		if slices.Contains(settings.RecordedKeys(), key) {
			t.Error(key)
		}
	}
}
