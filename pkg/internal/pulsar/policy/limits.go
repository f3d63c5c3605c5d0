package policy

import (
	"github.com/pulsarkit/pulsarkit/pkg/internal/pulsar/api"
	"github.com/pulsarkit/pulsarkit/pkg/internal/pulsar/settings"
)

var limitInput = []Input{{Kind: Int32, Help: "The limit; 0 is none"}}

// MaxProducers limits a topic's producers.
var MaxProducers = &Policy[int32]{
	Spec: Spec{
		Name:   "maxProducers",
		Field:  "max_producers_per_topic",
		About:  "the most producers on a topic",
		Inputs: limitInput,
		Access: "MAX_PRODUCERS",
		Namespace: Level{
			Noun:     "max-producers-per-topic",
			Path:     "maxProducersPerTopic",
			Flag:     "--max-producers-per-topic,-p",
			Negative: "maxProducersPerTopic must be 0 or more",
		},
		Topic: Level{
			Noun:       "max-producers",
			Path:       "maxProducers",
			Flag:       "--max-producers,-p",
			Negative:   "maxProducers must be 0 or more",
			Applied:    AppliedFlag,
			OlderNouns: []string{"max-producers", "maxProducers"},
		},
	},
	Broker: func(b *settings.Broker) int32 { return b.MaxProducers },
}

// MaxConsumers limits a topic's consumers, over all its subscriptions.
var MaxConsumers = &Policy[int32]{
	Spec: Spec{
		Name:           "maxConsumers",
		Field:          "max_consumers_per_topic",
		About:          "the most consumers on a topic",
		Inputs:         limitInput,
		Access:         "MAX_CONSUMERS",
		HindersCopying: true,
		Namespace: Level{
			Noun:     "max-consumers-per-topic",
			Path:     "maxConsumersPerTopic",
			Flag:     "--max-consumers-per-topic,-c",
			Negative: "maxConsumersPerTopic must be 0 or more",
		},
		Topic: Level{
			Noun:       "max-consumers",
			Path:       "maxConsumers",
			Flag:       "--max-consumers,-c",
			Negative:   "maxConsumers must be 0 or more",
			Applied:    AppliedFlag,
			OlderNouns: []string{"max-consumers"},
		},
	},
	Broker: func(b *settings.Broker) int32 { return b.MaxConsumers },
}

// MaxConsumersPerSubscription limits a subscription's consumers.
var MaxConsumersPerSubscription = &Policy[int32]{
	Spec: Spec{
		Name:   "maxConsumersPerSubscription",
		Field:  "max_consumers_per_subscription",
		About:  "the most consumers on a subscription",
		Inputs: limitInput,
		Access: "MAX_CONSUMERS",
		Namespace: Level{
			Noun:     "max-consumers-per-subscription",
			Path:     "maxConsumersPerSubscription",
			Flag:     "--max-consumers-per-subscription,-c",
			Negative: "maxConsumersPerSubscription must be 0 or more",
		},
		Topic: Level{
			Noun:       "max-consumers-per-subscription",
			Path:       "maxConsumersPerSubscription",
			Flag:       "--max-consumers-per-subscription,-c",
			Negative:   "Invalid value for maxConsumersPerSubscription",
			NoContent:  true,
			OlderNouns: []string{"max-consumers-per-subscription"},
		},
	},
	Broker: func(b *settings.Broker) int32 { return b.MaxConsumersPerSubscription },
}

// MaxSubscriptions limits a topic's subscriptions.
var MaxSubscriptions = &Policy[int32]{
	Spec: Spec{
		Name:           "maxSubscriptions",
		Field:          "max_subscriptions_per_topic",
		About:          "the most subscriptions on a topic",
		Inputs:         limitInput,
		Access:         "MAX_SUBSCRIPTIONS",
		HindersCopying: true,
		Namespace: Level{
			Noun:     "max-subscriptions-per-topic",
			Path:     "maxSubscriptionsPerTopic",
			Flag:     "--max-subscriptions-per-topic,-m",
			Negative: "maxSubscriptionsPerTopic must be 0 or more",
			Missing:  NoPolicies,
		},
		Topic: Level{
			Noun:       "max-subscriptions-per-topic",
			Path:       "maxSubscriptionsPerTopic",
			Flag:       "--max-subscriptions-per-topic,-s",
			Negative:   "maxSubscriptionsPerTopic must be 0 or more",
			NoContent:  true,
			OlderNouns: []string{"max-subscriptions"},
			OlderFlag:  "--max-subscriptions-per-topic,-m",
		},
	},
	Broker: func(b *settings.Broker) int32 { return b.MaxSubscriptions },
}

// MaxUnackedPerConsumer pauses a Shared or Key_Shared consumer.
var MaxUnackedPerConsumer = &Policy[int32]{
	Spec: Spec{
		Name:   "maxUnackedPerConsumer",
		Field:  "max_unacked_messages_per_consumer",
		About:  "the most unacknowledged messages of a consumer",
		Inputs: limitInput,
		Access: "MAX_UNACKED",
		Namespace: Level{
			Noun:     "max-unacked-messages-per-consumer",
			Path:     "maxUnackedMessagesPerConsumer",
			Flag:     "--max-unacked-messages-per-topic,-c",
			Negative: "maxUnackedMessagesPerConsumer must be 0 or more",
		},
		Topic: Level{
			Noun:       "max-unacked-messages-per-consumer",
			Path:       "maxUnackedMessagesOnConsumer",
			Flag:       "--maxNum,-m",
			Negative:   "maxUnackedNum must be 0 or more",
			Applied:    AppliedFlag,
			OlderNouns: []string{"max-unacked-messages-per-consumer", "max-unacked-messages-on-consumer"},
		},
	},
	Broker: func(b *settings.Broker) int32 { return b.MaxUnackedPerConsumer },
}

// MaxUnackedPerSubscription pauses a Shared or Key_Shared subscription.
var MaxUnackedPerSubscription = &Policy[int32]{
	Spec: Spec{
		Name:   "maxUnackedPerSubscription",
		Field:  "max_unacked_messages_per_subscription",
		About:  "the most unacknowledged messages of a subscription",
		Inputs: limitInput,
		Access: "MAX_UNACKED",
		Namespace: Level{
			Noun:     "max-unacked-messages-per-subscription",
			Path:     "maxUnackedMessagesPerSubscription",
			Flag:     "--max-unacked-messages-per-subscription,-c",
			Negative: "maxUnackedMessagesPerSubscription must be 0 or more",
		},
		Topic: Level{
			Noun:       "max-unacked-messages-per-subscription",
			Path:       "maxUnackedMessagesOnSubscription",
			Flag:       "--maxNum,-m",
			Negative:   "maxUnackedNum must be 0 or more",
			Applied:    AppliedFlag,
			OlderNouns: []string{"max-unacked-messages-per-subscription", "max-unacked-messages-on-subscription"},
		},
	},
	Broker: func(b *settings.Broker) int32 { return b.MaxUnackedPerSubscription },
}

// MaxTopics limits a namespace's topics, in which each partition counts.
var MaxTopics = &Policy[int32]{
	Spec: Spec{
		Name:   "maxTopics",
		Field:  "max_topics_per_namespace",
		About:  "the most topics in the namespace",
		Inputs: limitInput,
		Access: "MAX_TOPICS",
		Namespace: Level{
			Noun:     "max-topics-per-namespace",
			Path:     "maxTopicsPerNamespace",
			Flag:     "--max-topics-per-namespace,-t",
			Negative: "maxTopicsPerNamespace must be 0 or more",
			Unset:    "0",
			Missing:  NoPolicies,
		},
	},
	Broker: func(b *settings.Broker) int32 { return b.MaxTopics },
}

// MaxMessageSize narrows the broker's limit for one topic.
var MaxMessageSize = &Policy[int32]{
	Spec: Spec{
		Name: "maxMessageSize", About: "the largest message, in bytes", Inputs: limitInput,
		Access: TenantAdmin, HindersCopying: true,
		InFile: []Input{{Kind: SmallSize}},
		Topic: Level{
			Noun: "max-message-size", Path: "maxMessageSize", Flag: "--max-message-size,-m",
			NoContent: true, OlderNouns: []string{"max-message-size"},
		},
	},
	Check: func(size int32, c Change) error {
		if size < 0 || size > c.Broker.MaxMessageSize {
			return api.Invalid(
				"topic-level maxMessageSize must be greater than or equal to 0 and must be smaller than that in the broker-level",
			)
		}
		return nil
	},
}
