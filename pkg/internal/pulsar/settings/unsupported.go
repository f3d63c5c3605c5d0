package settings

import (
	"fmt"
	"maps"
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
		{
			name:   "Java key stores: export the keys to PEM files",
			guards: true,
			off:    map[string]string{"tlsEnabledWithKeyStore": "false", "brokerClientTlsEnabledWithKeyStore": "false"},
		},
		{name: "roles for proxies", guards: true, off: map[string]string{"proxyRoles": ""}},
		{
			name:   "other ways to authorize",
			guards: true,
			off: map[string]string{
				"authorizationProvider": "org.apache.pulsar.broker.authorization.PulsarAuthorizationProvider",
			},
		},
		{
			name:   "Java plugins for TLS",
			guards: true,
			off: map[string]string{
				"sslFactoryPlugin":             defaultSSLFactory,
				"brokerClientSslFactoryPlugin": defaultSSLFactory,
			},
		},
		{
			name:   "discovery through Kubernetes",
			guards: true,
			off:    map[string]string{"openIDFallbackDiscoveryMode": "DISABLED"},
		},
		{name: "further listeners", guards: true, off: map[string]string{"bindAddresses": ""}},
		{
			name:   "plugins, which may be what guards the broker",
			guards: true,
			off:    map[string]string{"brokerInterceptors": "", "entryFilterNames": ""},
		},
		{
			name: "that switch, which Pulsar ignores too: set brokerClientTlsEnabled",
			off:  map[string]string{"replicationTlsEnabled": "false"},
		},
		{name: "grants on missing topics", off: map[string]string{"allowAclChangesOnNonExistentTopics": "false"}},
		{
			name: "the HAProxy protocol",
			off:  map[string]string{"haProxyProtocolEnabled": "false", "webServiceHaProxyProtocolEnabled": "false"},
		},
		{name: "a store of packages", off: map[string]string{"enablePackagesManagement": "false"}},
		{name: "offloading", off: map[string]string{"managedLedgerOffloadDriver": ""}},
		{
			name: "protocol handlers or servlets",
			off:  map[string]string{"messagingProtocols": "", "additionalServlets": ""},
		},
		{
			name: "broker entry metadata",
			off:  map[string]string{"brokerEntryMetadataInterceptors": "", "brokerEntryPayloadProcessors": ""},
		},
		{name: "a switch for that", off: map[string]string{
			"enablePersistentTopics":                        "true",
			"enableNonPersistentTopics":                     "true",
			"subscriptionKeySharedEnable":                   "true",
			"subscriptionRedeliveryTrackerEnabled":          "true",
			"topicLevelPoliciesEnabled":                     "true",
			"systemTopicEnabled":                            "true",
			"strictlyVerifySubscriptionName":                "false",
			"clientLibraryVersionCheckEnabled":              "false",
			"bootstrapNamespaces":                           "",
			"dispatchThrottlingOnBatchMessageEnabled":       "false",
			"dispatchThrottlingOnNonBacklogConsumerEnabled": "true",
		}},
		{name: "that limit", off: map[string]string{
			"maxSameAddressProducersPerTopic":         "0",
			"maxSameAddressConsumersPerTopic":         "0",
			"maxUnackedMessagesPerBroker":             "0",
			"brokerPublisherThrottlingMaxMessageRate": "0",
			"brokerPublisherThrottlingMaxByteRate":    "0",
			"dispatchThrottlingRateInMsg":             "0",
			"dispatchThrottlingRateInByte":            "0",
			"httpRequestsLimitEnabled":                "false",
			"httpMaxRequestSize":                      "-1",
		}},
	}
}

// addAll files the keys that the broker does not read, of which a whole conf file has hundreds.
func (n *Notes) addAll(values map[string]string) error {
	if len(values) == 0 {
		return nil
	}
	features := missingFeatures()
	guards := guardKeys()
	for _, key := range slices.Sorted(maps.Keys(values)) {
		if err := n.add(key, strings.TrimSpace(values[key]), features, guards); err != nil {
			return err
		}
	}
	return nil
}

// add fails if ignoring the value would be unsafe.
func (n *Notes) add(key, value string, features []missingFeature, guards []string) error {
	at := slices.IndexFunc(features, func(f missingFeature) bool { _, ok := f.off[key]; return ok })
	switch {
	case at < 0:
		if value != "" && !strings.EqualFold(value, "false") {
			if meant := misspelledGuard(key, guards); meant != "" {
				return fmt.Errorf(
					"setting %s: there is none of that name, so it would protect nothing: did you mean %s?",
					key, meant,
				)
			}
		}
		n.Ignored = append(n.Ignored, key)
	case value == "" || strings.EqualFold(value, features[at].off[key]):
	case features[at].guards:
		return fmt.Errorf("setting %s: cannot honour %q: the bundled broker does not have %s",
			key, value, features[at].name)
	default:
		n.Warnings = append(
			n.Warnings,
			fmt.Sprintf("setting %s=%q has no effect: the bundled broker does not have %s",
				key, value, features[at].name),
		)
	}
	return nil
}

// IsKey reports whether the broker reads a key, if only to warn of it or to refuse it.
func IsKey(key string) bool {
	_, isRead := Default().Values()[key]
	return isRead
}
