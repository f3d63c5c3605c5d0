package policy

import (
	"maps"
	"net/http"
	"strings"

	"github.com/pulsarkit/pulsarkit/pkg/internal/pulsar/api"
	"github.com/pulsarkit/pulsarkit/pkg/internal/pulsar/settings"
)

// Grants is who may do what in a namespace and on its topics.
var Grants = &Policy[api.AuthPolicies]{
	Spec: Spec{
		Name:  "grants",
		Field: "auth_policies",
		Unset: `{"namespace_auth":{},"destination_auth":{},"subscription_auth_roles":{}}`,
	},
	Tidy: copyGrants,
}

// Access is the part of a namespace's policies that decides what a role may do on one of its topics.
type Access struct {
	Namespace api.Grants
	// Topic has the grants on the topic, and those on the partitioned topic that it is a part of.
	Topic []api.Grants
	// Subscriptions has the roles for which each is reserved.
	Subscriptions    map[string][]string
	SubscriptionMode api.AuthMode
}

// SubscriptionAuthMode counts only where consumers are authorized.
var SubscriptionAuthMode = &Policy[api.AuthMode]{Spec: Spec{
	Name:           "subscriptionAuthMode",
	Field:          "subscription_auth_mode",
	Unset:          `"None"`,
	Access:         "SUBSCRIPTION_AUTH_MODE",
	HindersCopying: true,
	About:          "whether a subscription's name must start with its consumer's role",
	Namespace: Level{
		Noun:      "subscription-auth-mode",
		Path:      "subscriptionAuthMode",
		Unset:     `"None"`,
		Permanent: true,
	},
	Inputs: []Input{
		{Flag: "--subscription-auth-mode,-m", Kind: Word, Words: []string{"None", "Prefix"}, Help: "The mode"},
	},
}}

// ReplicationClusters is the clusters that hold a namespace's messages.
var ReplicationClusters = &Policy[[]string]{Spec: Spec{
	Name: "replicationClusters", Field: "replication_clusters", Unset: "[]", Timed: true,
}}

// AllowedClusters narrows the clusters that a namespace may replicate to.
var AllowedClusters = &Policy[[]string]{Spec: Spec{Name: "allowedClusters", Field: "allowed_clusters", Unset: "[]"}}

// Bundles is how a namespace's topics are spread over brokers.
var Bundles = &Policy[api.Bundles]{Spec: Spec{Name: "bundles", Field: "bundles", RecordedOnly: true}}

// Properties is the user's own notes on a namespace.
var Properties = &Policy[map[string]string]{Spec: Spec{Name: "properties", Field: "properties", Unset: "{}"}}

// ResourceGroup names the group whose publish limits a namespace shares.
var ResourceGroup = &Policy[string]{
	Spec: Spec{HindersCopying: true, Name: "resourceGroup", Field: "resource_group_name"},
}

// AutoTopicCreation says what first use does with a missing topic.
var AutoTopicCreation = &Policy[api.AutoTopicCreation]{
	Spec: Spec{
		Name: "autoTopicCreation", Field: "autoTopicCreationOverride", About: "whether first use creates a topic",
		Access:    "AUTO_TOPIC_CREATION",
		Namespace: Level{Path: "autoTopicCreation"},
	},
	Broker: func(b *settings.Broker) api.AutoTopicCreation {
		return api.AutoTopicCreation{
			Allowed:    b.AutoTopicCreation,
			Type:       b.AutoTopicCreationType,
			Partitions: &b.DefaultPartitions,
		}
	},
	Check: checkAutoTopicCreation,
}

func checkAutoTopicCreation(rule api.AutoTopicCreation, c Change) error {
	var detail string
	switch partitioned := strings.EqualFold(rule.Type, api.Partitioned); {
	case !rule.Allowed:
		return nil
	case !partitioned && !strings.EqualFold(rule.Type, api.NonPartitioned):
		detail = "Unknown topic type [" + rule.Type + "]"
	case !partitioned && rule.Partitions != nil:
		detail = "[defaultNumPartitions] is not allowed to be set when the type is non-partition."
	case !partitioned:
		return nil
	case rule.Partitions == nil:
		detail = "[defaultNumPartitions] cannot be null when the type is partitioned."
	case *rule.Partitions <= 0:
		detail = "[defaultNumPartitions] cannot be less than 1 for partition type."
	default:
		return CheckPartitions(*rule.Partitions, c.Broker)
	}
	return api.Invalid("Invalid configuration for autoTopicCreationOverride. the detail is %s", detail)
}

// MaxPartitions bounds a partitioned topic, so that a mistyped count is refused rather than attempted.
const MaxPartitions = 100_000

// CheckPartitions refuses a partition count that is out of range.
func CheckPartitions(count int32, b *settings.Broker) error {
	most := int32(MaxPartitions)
	if b.MaxPartitions > 0 {
		most = min(most, b.MaxPartitions)
	}
	if count <= 0 {
		return api.Refuse(http.StatusNotAcceptable, "Number of partitions should be more than 0")
	}
	if count > most {
		return api.Refuse(http.StatusNotAcceptable, "Number of partitions should be less than or equal to %d", most)
	}
	return nil
}

// AutoSubscriptionCreation says what subscribing does with a missing subscription.
var AutoSubscriptionCreation = &Policy[api.AutoSubscriptionCreation]{
	Spec: Spec{
		Name:      "autoSubscriptionCreation",
		Field:     "autoSubscriptionCreationOverride",
		About:     "whether subscribing creates a subscription",
		Access:    "AUTO_SUBSCRIPTION_CREATION",
		Namespace: Level{Noun: "auto-subscription-creation", Path: "autoSubscriptionCreation"},
		Topic: Level{
			Noun:    "auto-subscription-creation",
			Path:    "autoSubscriptionCreation",
			Applied: shortAppliedFlag,
		},
		Inputs: []Input{
			{
				Flag:  "--enable,-e",
				Kind:  Switch,
				Field: "allowAutoSubscriptionCreation",
				Help:  "Allow it; without this flag it is forbidden",
			},
		},
	},
	Broker: func(b *settings.Broker) api.AutoSubscriptionCreation {
		return api.AutoSubscriptionCreation{Allowed: b.AutoSubscriptionCreation}
	},
}

// ChangeGrants returns a copy of the set with its grants changed. The maps that change is given are not nil.
func ChangeGrants(set Set, change func(*api.AuthPolicies)) Set {
	stored, _ := Grants.In(set)
	all := copyGrants(stored)
	change(&all)
	return Grants.Put(set, all)
}

func copyGrants(stored api.AuthPolicies) api.AuthPolicies {
	all := api.AuthPolicies{
		Namespace:     api.Grants{},
		Topics:        map[string]api.Grants{},
		Subscriptions: map[string][]string{},
	}
	maps.Copy(all.Namespace, stored.Namespace)
	maps.Copy(all.Topics, stored.Topics)
	maps.Copy(all.Subscriptions, stored.Subscriptions)
	return all
}
