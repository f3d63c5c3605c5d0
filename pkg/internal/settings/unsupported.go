package settings

import (
	"fmt"
	"slices"
	"strings"
)

// missingFeature is something that Apache Pulsar has and the bundled broker lacks.
type missingFeature struct {
	name string
	// guards is true if running without the feature would leave open what the user meant to close.
	guards bool
	// off maps each key to the value that leaves the feature off, as an empty value does too.
	off map[string]string
}

func missingFeatures() []missingFeature {
	const defaultSSLFactory = "org.apache.pulsar.common.util.DefaultPulsarSslFactory"
	return []missingFeature{
		{"Java key stores: export the keys to PEM files", true, map[string]string{"tlsEnabledWithKeyStore": "false", "brokerClientTlsEnabledWithKeyStore": "false"}},
		{"roles for proxies", true, map[string]string{"proxyRoles": ""}},
		{"other ways to authorize", true, map[string]string{"authorizationProvider": "org.apache.pulsar.broker.authorization.PulsarAuthorizationProvider"}},
		{"Java plugins for TLS", true, map[string]string{"sslFactoryPlugin": defaultSSLFactory, "brokerClientSslFactoryPlugin": defaultSSLFactory}},
		{"discovery through Kubernetes", true, map[string]string{"openIDFallbackDiscoveryMode": "DISABLED"}},
		{"further listeners", true, map[string]string{"bindAddresses": ""}},
		{"plugins, which may be what guards the broker", true, map[string]string{"brokerInterceptors": "", "entryFilterNames": ""}},
		{"that switch, which Pulsar ignores too: set brokerClientTlsEnabled", false, map[string]string{"replicationTlsEnabled": "false"}},
		{"grants on missing topics", false, map[string]string{"allowAclChangesOnNonExistentTopics": "false"}},
		{"advertised listeners", false, map[string]string{"advertisedListeners": "", "internalListenerName": ""}},
		{"the HAProxy protocol", false, map[string]string{"haProxyProtocolEnabled": "false", "webServiceHaProxyProtocolEnabled": "false"}},
		{"a functions worker", false, map[string]string{"functionsWorkerEnabled": "false", "enablePackagesManagement": "false"}},
		{"offloading", false, map[string]string{"managedLedgerOffloadDriver": ""}},
		{"protocol handlers or servlets", false, map[string]string{"messagingProtocols": "", "additionalServlets": ""}},
		{"broker entry metadata", false, map[string]string{"brokerEntryMetadataInterceptors": "", "brokerEntryPayloadProcessors": ""}},
		{"a switch for that", false, map[string]string{
			"enablePersistentTopics": "true", "enableNonPersistentTopics": "true", "subscriptionKeySharedEnable": "true",
			"subscriptionRedeliveryTrackerEnabled": "true", "topicLevelPoliciesEnabled": "true", "systemTopicEnabled": "true",
			"strictlyVerifySubscriptionName": "false", "clientLibraryVersionCheckEnabled": "false", "bootstrapNamespaces": "",
			"dispatchThrottlingOnBatchMessageEnabled": "false", "dispatchThrottlingOnNonBacklogConsumerEnabled": "true",
		}},
		{"that limit", false, map[string]string{
			"maxSameAddressProducersPerTopic": "0",
			"maxSameAddressConsumersPerTopic": "0", "maxUnackedMessagesPerBroker": "0",
			"brokerPublisherThrottlingMaxMessageRate": "0",
			"brokerPublisherThrottlingMaxByteRate":    "0", "dispatchThrottlingRateInMsg": "0", "dispatchThrottlingRateInByte": "0",
			"httpRequestsLimitEnabled": "false", "httpMaxRequestSize": "-1",
		}},
	}
}

// add files a key that the broker does not read. It fails if ignoring the value would be unsafe.
func (n *Notes) add(key, value string) error {
	features := missingFeatures()
	at := slices.IndexFunc(features, func(f missingFeature) bool { _, ok := f.off[key]; return ok })
	switch {
	case at < 0:
		if meant := misspelledGuard(key); meant != "" && value != "" && !strings.EqualFold(value, "false") {
			return fmt.Errorf("setting %s: there is none of that name, so it would protect nothing: did you mean %s?", key, meant)
		}
		n.Ignored = append(n.Ignored, key)
	case value == "" || strings.EqualFold(value, features[at].off[key]):
	case features[at].guards:
		return fmt.Errorf("setting %s: cannot honour %q: the bundled broker does not have %s", key, value, features[at].name)
	default:
		n.Warnings = append(n.Warnings,
			fmt.Sprintf("setting %s=%q has no effect: the bundled broker does not have %s", key, value, features[at].name))
	}
	return nil
}

// IsKey reports whether the broker reads a key, if only to warn of it or to refuse it.
func IsKey(key string) bool {
	_, isRead := Default().Values()[key]
	return isRead
}
