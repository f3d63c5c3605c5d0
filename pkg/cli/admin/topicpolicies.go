package admin

import (
	"cmp"
	"net/url"
	"slices"
	"strings"

	"github.com/pulsarkit/pulsarkit/pkg/internal/cmdline"
	"github.com/pulsarkit/pulsarkit/pkg/internal/pulsar/api"
	"github.com/pulsarkit/pulsarkit/pkg/internal/pulsar/policy"
)

func topicPolicyCommands() []command {
	topic := onPersistentTopic()
	commands := slices.Concat(
		backlogQuotaVerbs("backlog-quota", true).applied(policy.AppliedFlag).on(topic),
		offloadPolicyVerbs(topicOffloadFlags(), "offloadPolicies").applied(policy.AppliedFlag).on(topic),
		topicReplicationVerbs().on(topic),
	)
	for _, p := range policy.All() {
		if spec := p.Describe(); spec.Topic.Noun != "" {
			commands = append(commands, policyVerbs(spec, spec.Topic).on(policyTopic(p))...)
		}
	}
	global := cmdline.OptionalBool("--global,-g",
		"The policy that is shared by all clusters, instead of this cluster's")
	for i, row := range commands {
		commands[i] = row.withQuery("isGlobal", global)
		if strings.HasSuffix(row.Name, "-"+policy.SubscriptionDispatchRate.Topic.Noun) {
			commands[i] = forOneSubscription(commands[i])
		}
	}
	strategy := cmdline.Enum("--strategy,-s", "The strategy", api.SchemaStrategies()...).Required()
	return slices.Concat(commands, schemaStrategyVerbs(strategy).applied(policy.AppliedFlag).on(topic), verbs{
		{
			Name:  "remove-schema-compatibility-strategy",
			Short: "Inherit how a schema may change",
			Call:  "DELETE ~/schemaCompatibilityStrategy",
		},
		{Name: "delete", Short: "Remove all of a topic's own policies", Call: "DELETE ~/policies"},
	}.on(topic))
}

// policyTopic is a persistent topic, for all policies but one.
func policyTopic(p policy.Descriptor) target {
	if p == policy.DelayedDelivery {
		return onTopic()
	}
	return onPersistentTopic()
}

// forOneSubscription lets a verb of the subscription dispatch rate address a single subscription.
func forOneSubscription(row command) command {
	subscription := cmdline.String("--subscription,-s", "One subscription's own rate, instead of the rate of each")
	row.Flags = append(slices.Clip(row.Flags), subscription)
	return row.withCall(func(_ *call, template string) (string, error) {
		if strings.TrimSpace(subscription.Value) == "" {
			return template, nil
		}
		return strings.Replace(template,
			policy.SubscriptionDispatchRate.Topic.Path, url.QueryEscape(subscription.Value)+"/dispatchRate", 1), nil
	})
}

func topicReplicationVerbs() verbs {
	clusters := cmdline.List("--clusters,-c", "The clusters that hold the topic's messages").Required().Once()
	return verbs{
		{Name: "get-replication-clusters", Short: "Show a topic's clusters", Call: "GET ~/replication", Print: asJSON},
		{
			Name:  "set-replication-clusters",
			Short: "Set a topic's clusters",
			Flags: flags{clusters},
			Call:  "POST ~/replication",
			Body:  valueOf(clusters),
		},
		{Name: "remove-replication-clusters", Short: "Inherit the namespace's clusters", Call: "DELETE ~/replication"},
	}.applied(policy.AppliedFlag)
}

// olderTopicPolicyCommands is the policy verbs of the topics group.
// Most are hidden, because topicPolicies has taken their place.
func olderTopicPolicyCommands() []command {
	topic := onPersistentTopic()
	always := func(value bool) func(*call) (any, error) { return func(*call) (any, error) { return value, nil } }
	const deduplication = " ~/deduplicationEnabled"
	commands := slices.Concat(
		backlogQuotaVerbs("backlog-quotas", false).applied(policy.AppliedFlag).on(topic),
		offloadPolicyVerbs(olderTopicOffloadFlags(), "offloadPolicies").applied(policy.AppliedFlag).on(topic),
		verbs{
			{
				Name:  "get-deduplication-enabled",
				Short: "Show whether deduplication is on",
				Call:  "GET" + deduplication + "?applied=false",
				Print: asJSON,
			},
			{
				Name:  "enable-deduplication",
				Short: "Turn deduplication on",
				Call:  "POST" + deduplication,
				Body:  always(true),
			},
			{
				Name:  "disable-deduplication",
				Short: "Turn deduplication off",
				Call:  "POST" + deduplication,
				Body:  always(false),
			},
		}.on(topic),
	)
	for _, p := range policy.All() {
		level := p.Describe().Topic
		level.Flag = cmp.Or(level.OlderFlag, level.Flag)
		for _, level.Noun = range level.OlderNouns {
			commands = append(commands, policyVerbs(p.Describe(), level).on(policyTopic(p))...)
		}
	}
	for i := range commands {
		commands[i].Hidden = true
	}
	enforce := cmdline.Bool("--enable,-e", "Require it; without this flag it is not required")
	about := policy.SchemaValidation.About
	return slices.Concat(commands, topicReplicationVerbs().on(topic), verbs{
		{
			Name:  "get-schema-validation-enforce",
			Short: "Show " + about,
			Call:  "GET ~/schemaValidationEnforced",
			Print: asJSON,
		},
		{
			Name:  "set-schema-validation-enforce",
			Short: "Set " + about,
			Flags: flags{enforce},
			Call:  "POST ~/schemaValidationEnforced",
			Body:  valueOf(enforce),
		},
	}.applied(policy.AppliedFlag).on(onTopic()))
}
