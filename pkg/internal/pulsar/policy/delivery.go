package policy

import (
	"net/http"

	"github.com/pulsarkit/pulsarkit/pkg/internal/pulsar/api"
	"github.com/pulsarkit/pulsarkit/pkg/internal/pulsar/settings"
)

const enableOrDisable = "--enable,-e|--disable,-d"

func words[T ~string](values []T) []string {
	list := make([]string, len(values))
	for i, value := range values {
		list[i] = string(value)
	}
	return list
}

// Deduplication stores a producer's resent message once.
var Deduplication = &Policy[bool]{
	Spec: Spec{
		Name: "deduplication", Field: "deduplicationEnabled", About: "whether a resent message is stored only once",
		Access:    "DEDUPLICATION",
		Namespace: Level{Noun: "deduplication", Path: "deduplication"},
		Topic: Level{
			Noun: "deduplication", Path: "deduplicationEnabled",
			Applied: AppliedFlag, OlderNouns: []string{"deduplication"},
		},
		Inputs: []Input{{Flag: enableOrDisable, Kind: Toggle, Help: "deduplication"}},
	},
	Broker: func(b *settings.Broker) bool { return b.Deduplication },
}

// DelayedDelivery holds a message until its delivery time.
var DelayedDelivery = &Policy[api.DelayedDelivery]{
	Spec: Spec{
		Name:           "delayedDelivery",
		Field:          "delayed_delivery_policies",
		About:          "whether messages wait for their delivery time",
		Access:         "DELAYED_DELIVERY",
		HindersCopying: true,
		Namespace: Level{
			Noun:          "delayed-delivery",
			Path:          "delayedDelivery",
			Missing:       NoPolicies,
			SuperUserSets: true,
		},
		Topic: Level{
			Noun: "delayed-delivery", Path: "delayedDelivery",
			Applied: AppliedFlag, OlderNouns: []string{"delayed-delivery"},
		},
		Inputs: []Input{
			{Flag: enableOrDisable, Kind: Toggle, Field: "active", Key: "enabled", Help: "delayed delivery"},
			{
				Flag:    "--time,-t",
				Kind:    Millis,
				Field:   "tickTime",
				Key:     "tickTime",
				Default: "1s",
				Help:    "How far a delivery may be off its time",
			},
			{
				Flag:    "--maxDelay,-md",
				Kind:    Millis,
				Field:   "maxDeliveryDelayInMillis",
				Key:     "maxDelay",
				Default: "0",
				Help:    "The longest delay accepted; 0 is no limit",
			},
		},
	},
	Broker: func(b *settings.Broker) api.DelayedDelivery {
		return api.DelayedDelivery{
			TickMillis:     b.DelayedDeliveryTick,
			Active:         b.DelayedDelivery,
			MaxDelayMillis: b.DelayedDeliveryMaxDelay,
		}
	},
}

// SubscriptionTypes is the types that consumers may use.
var SubscriptionTypes = &Policy[[]api.SubscriptionType]{
	Spec: Spec{
		Name:           "subscriptionTypes",
		Field:          "subscription_types_enabled",
		Unset:          "[]",
		About:          "the subscription types that are allowed",
		Access:         "SUBSCRIPTION_AUTH_MODE",
		HindersCopying: true,
		Namespace:      Level{Noun: "subscription-types-enabled", Path: "subscriptionTypesEnabled", Unset: "[]"},
		Topic: Level{
			Noun: "subscription-types-enabled", Path: "subscriptionTypesEnabled", Unset: "[]",
			NoContent: true, OlderNouns: []string{"subscription-types-enabled"},
		},
		Inputs: []Input{{Flag: "--types,-t", Kind: WordList, Words: words(api.SubscriptionTypes()), Help: "The types"}},
	},
	Broker: func(b *settings.Broker) []api.SubscriptionType { return b.SubscriptionTypes },
	Tidy:   api.Set[api.SubscriptionType],
}

// EncryptionRequired refuses producers that do not encrypt.
var EncryptionRequired = &Policy[bool]{
	Spec: Spec{
		Name:           "encryptionRequired",
		Field:          "encryption_required",
		Unset:          "false",
		About:          "whether producers must encrypt",
		Access:         "ENCRYPTION",
		HindersCopying: true,
		Namespace:      Level{Noun: "encryption-required", Path: "encryptionRequired", Unset: "false", Permanent: true},
		Inputs:         []Input{{Flag: enableOrDisable, Kind: Toggle, Help: "the requirement"}},
	},
	Broker: func(b *settings.Broker) bool { return b.EncryptionRequired },
}

// SchemaStrategy is how a topic's schema may change.
var SchemaStrategy = &Policy[api.SchemaStrategy]{
	Spec: Spec{
		Name:   "schemaStrategy",
		Field:  "schema_compatibility_strategy",
		Unset:  `"UNDEFINED"`,
		About:  "how a schema may change",
		Access: "SCHEMA_COMPATIBILITY_STRATEGY",
		InFile: []Input{{Kind: Word, Words: words(api.SchemaStrategies())}},
		Namespace: Level{
			Path:      "schemaCompatibilityStrategy",
			Method:    http.MethodPut,
			Unset:     `"UNDEFINED"`,
			Permanent: true,
		},
		Topic: Level{Path: "schemaCompatibilityStrategy", Method: http.MethodPut, Applied: AppliedFlag},
	},
	Broker: func(b *settings.Broker) api.SchemaStrategy {
		if b.SchemaStrategy == api.StrategyUndefined {
			return api.Full
		}
		return b.SchemaStrategy
	},
	Older: func(namespace Set) (api.SchemaStrategy, bool) {
		older, ok := AutoUpdateStrategy.In(namespace)
		return older.Current(), ok
	},
}

// AutoUpdateStrategy counts where SchemaStrategy is not set.
var AutoUpdateStrategy = &Policy[api.AutoUpdateStrategy]{Spec: Spec{
	Name:   "autoUpdateStrategy",
	Field:  "schema_auto_update_compatibility_strategy",
	About:  "the older rule for how a schema may change",
	Access: "SCHEMA_COMPATIBILITY_STRATEGY",
	InFile: []Input{{Kind: Word, Words: []string{
		"AutoUpdateDisabled", "AlwaysCompatible", "Backward", "Forward", "Full",
		"BackwardTransitive", "ForwardTransitive", "FullTransitive",
	}}},
	Namespace: Level{
		Path:      "schemaAutoUpdateCompatibilityStrategy",
		Method:    http.MethodPut,
		NoContent: true,
		Permanent: true,
	},
}}

// SchemaAutoUpdate lets clients register schemas.
var SchemaAutoUpdate = &Policy[bool]{
	Spec: Spec{
		Name:   "schemaAutoUpdate",
		Field:  "is_allow_auto_update_schema",
		About:  "whether clients may register a schema",
		Access: "SCHEMA_COMPATIBILITY_STRATEGY",
		Namespace: Level{
			Noun:           "is-allow-auto-update-schema",
			Path:           "isAllowAutoUpdateSchema",
			Permanent:      true,
			UnsetIsApplied: true,
		},
		Inputs: []Input{{Flag: enableOrDisable, Kind: Toggle, Help: "registration by clients"}},
	},
	Broker: func(b *settings.Broker) bool { return b.SchemaAutoUpdate },
}

// SchemaValidation refuses producers without a schema on a topic that has one.
var SchemaValidation = &Policy[bool]{
	Spec: Spec{
		Name:           "schemaValidation",
		Field:          "schema_validation_enforced",
		Unset:          "false",
		About:          "whether producers need the topic's schema",
		Access:         "SCHEMA_COMPATIBILITY_STRATEGY",
		HindersCopying: true,
		Namespace: Level{
			Noun:      "schema-validation-enforce",
			Path:      "schemaValidationEnforced",
			Unset:     "false",
			Permanent: true,
			Applied:   AppliedFlag,
		},
		Topic:  Level{Path: "schemaValidationEnforced", Unset: "false", Permanent: true, Applied: AppliedFlag},
		Inputs: []Input{{Flag: enableOrDisable, Kind: Toggle, Help: "the requirement"}},
	},
	Broker: func(b *settings.Broker) bool { return b.SchemaValidation },
}
