package policy

import (
	"github.com/pulsarkit/pulsarkit/pkg/internal/pulsar/api"
	"github.com/pulsarkit/pulsarkit/pkg/internal/pulsar/settings"
)

// PublishRate limits what a topic takes in.
var PublishRate = &Policy[api.PublishRate]{
	Spec: Spec{
		Name:           "publishRate",
		Field:          "publishMaxMessageRate",
		Unset:          "{}",
		PerCluster:     true,
		About:          "how fast a topic takes messages",
		Access:         "RATE",
		HindersCopying: true,
		Namespace:      Level{Noun: "publish-rate", Path: "publishRate"},
		Topic: Level{
			Noun: "publish-rate", Path: "publishRate",
			NoContent: true, OlderNouns: []string{"publish-rate"},
		},
		Inputs: []Input{
			{
				Flag:    "--msg-publish-rate,-m",
				Kind:    Int32,
				Field:   "publishThrottlingRateInMsg",
				Key:     "messages",
				Default: "-1",
				Help:    "Messages a second; -1 is no limit",
			},
			{
				Flag:    "--byte-publish-rate,-b",
				Kind:    Int64,
				Field:   "publishThrottlingRateInByte",
				Key:     "bytes",
				Default: "-1",
				Help:    "Bytes a second; -1 is no limit",
			},
		},
	},
	Broker: func(b *settings.Broker) api.PublishRate {
		return api.PublishRate{Messages: b.PublishMessages, Bytes: b.PublishBytes}
	},
}

var dispatchInputs = []Input{
	{
		Flag:    "--msg-dispatch-rate,-md",
		Kind:    Int32,
		Field:   "dispatchThrottlingRateInMsg",
		Key:     "messages",
		Default: "-1",
		Help:    "Messages a period; -1 is no limit",
	},
	{
		Flag:    "--byte-dispatch-rate,-bd",
		Kind:    Int64,
		Field:   "dispatchThrottlingRateInByte",
		Key:     "bytes",
		Default: "-1",
		Help:    "Bytes a period; -1 is no limit",
	},
	{
		Flag:    "--dispatch-rate-period,-dt",
		Kind:    Int32,
		Field:   "ratePeriodInSecond",
		Key:     "period",
		Default: "1",
		Help:    "The period, in seconds",
	},
	{
		Flag:  "--relative-to-publish-rate,-rp",
		Kind:  Switch,
		Field: "relativeToPublishRate",
		Key:   "relativeToPublishRate",
		Help:  "Add the topic's publish rate to the limits",
	},
}

// DispatchRate limits what a topic delivers, over all its subscriptions.
var DispatchRate = &Policy[api.DispatchRate]{
	Spec: Spec{
		Name:           "dispatchRate",
		Field:          "topicDispatchRate",
		Unset:          "{}",
		PerCluster:     true,
		About:          "how fast a topic delivers",
		Access:         "RATE",
		HindersCopying: true,
		Namespace:      Level{Noun: "dispatch-rate", Path: "dispatchRate"},
		Topic: Level{
			Noun: "dispatch-rate", Path: "dispatchRate",
			Applied: AppliedFlag, OlderNouns: []string{"dispatch-rate"},
		},
		Inputs: dispatchInputs,
	},
	Broker: func(b *settings.Broker) api.DispatchRate {
		return api.DispatchRate{
			Messages:              b.DispatchMessages,
			Bytes:                 b.DispatchBytes,
			RelativeToPublishRate: b.DispatchRelative,
			PeriodSeconds:         1,
		}
	},
}

// olderDispatchRate shows the same value under its earlier name.
var olderDispatchRate = &Policy[api.DispatchRate]{
	Spec: Spec{Name: "dispatchRate", Field: "clusterDispatchRate", Unset: "{}", PerCluster: true},
}

// SubscriptionDispatchRate limits what each subscription is delivered.
var SubscriptionDispatchRate = &Policy[api.DispatchRate]{
	Spec: Spec{
		Name:           "subscriptionDispatchRate",
		Field:          "subscriptionDispatchRate",
		Unset:          "{}",
		PerCluster:     true,
		About:          "how fast each subscription is delivered to",
		Access:         "RATE",
		HindersCopying: true,
		Namespace:      Level{Noun: "subscription-dispatch-rate", Path: "subscriptionDispatchRate"},
		Topic: Level{
			Noun: "subscription-dispatch-rate", Path: "subscriptionDispatchRate",
			Applied: AppliedFlag, OlderNouns: []string{"subscription-dispatch-rate"},
		},
		Inputs: dispatchInputs,
	},
	Broker: func(b *settings.Broker) api.DispatchRate {
		return api.DispatchRate{
			Messages:      b.SubscriptionDispatchMessages,
			Bytes:         b.SubscriptionDispatchBytes,
			PeriodSeconds: 1,
		}
	},
}

// OwnDispatchRates holds the rates of single subscriptions, by name. They beat SubscriptionDispatchRate.
var OwnDispatchRates = &Policy[map[string]api.DispatchRate]{Spec: Spec{Name: "ownDispatchRates"}}

// DispatchRateOf returns the rate that is in force for one subscription.
func DispatchRateOf(subscription string, l Layers) api.DispatchRate {
	for _, set := range []Set{l.Topic, l.GlobalTopic} {
		rates, _ := OwnDispatchRates.In(set)
		if rate, ok := rates[subscription]; ok {
			return rate
		}
	}
	return SubscriptionDispatchRate.Effective(l)
}

// ReplicatorDispatchRate limits what is sent to each other cluster.
var ReplicatorDispatchRate = &Policy[api.DispatchRate]{
	Spec: Spec{
		Name:       "replicatorDispatchRate",
		Field:      "replicatorDispatchRate",
		Unset:      "{}",
		PerCluster: true,
		About:      "how fast messages go to each other cluster",
		Access:     "REPLICATION_RATE",
		Namespace:  Level{Noun: "replicator-dispatch-rate", Path: "replicatorDispatchRate", MissingOnGet: NoPolicies},
		Topic: Level{
			Noun: "replicator-dispatch-rate", Path: "replicatorDispatchRate",
			Applied: AppliedFlag, OlderNouns: []string{"replicator-dispatch-rate"},
		},
		Inputs: dispatchInputs,
	},
	Broker: func(b *settings.Broker) api.DispatchRate {
		return api.DispatchRate{
			Messages:      b.ReplicatorDispatchMessages,
			Bytes:         b.ReplicatorDispatchBytes,
			PeriodSeconds: 1,
		}
	},
}

// SubscribeRate limits how often one consumer subscribes.
var SubscribeRate = &Policy[api.SubscribeRate]{
	Spec: Spec{
		Name:           "subscribeRate",
		Field:          "clusterSubscribeRate",
		Unset:          "{}",
		PerCluster:     true,
		About:          "how often a consumer may subscribe",
		Access:         "RATE",
		HindersCopying: true,
		Namespace:      Level{Noun: "subscribe-rate", Path: "subscribeRate"},
		Topic: Level{
			Noun: "subscribe-rate", Path: "subscribeRate",
			Applied: AppliedFlag, OlderNouns: []string{"subscribe-rate"},
		},
		Inputs: []Input{
			{
				Flag:    "--subscribe-rate,-sr",
				Kind:    Int32,
				Field:   "subscribeThrottlingRatePerConsumer",
				Key:     "attempts",
				Default: "-1",
				Help:    "Attempts a period; -1 is no limit",
			},
			{
				Flag:    "--subscribe-rate-period,-st",
				Kind:    Int32,
				Field:   "ratePeriodInSecond",
				Key:     "period",
				Default: "30",
				Help:    "The period, in seconds",
			},
		},
	},
	Broker: func(b *settings.Broker) api.SubscribeRate {
		return api.SubscribeRate{PerConsumer: b.SubscribesPerConsumer, PeriodSeconds: b.SubscribePeriodSeconds}
	},
}
