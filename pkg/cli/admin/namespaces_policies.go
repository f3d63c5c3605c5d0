package admin

import (
	"slices"
	"strings"

	"github.com/pulsarkit/pulsarkit/pkg/internal/client/rest"
	"github.com/pulsarkit/pulsarkit/pkg/internal/cmdline"
	"github.com/pulsarkit/pulsarkit/pkg/internal/pulsar/api"
	"github.com/pulsarkit/pulsarkit/pkg/internal/pulsar/policy"
)

// namespacePolicyVerbs gives each row of the policy table its verbs, and adds those that do not fit the table.
func namespacePolicyVerbs() (all verbs) {
	for _, p := range policy.All() {
		if spec := p.Describe(); spec.Namespace.Noun != "" {
			all = append(all, policyVerbs(spec, spec.Namespace)...)
		}
	}
	strategy := cmdline.EnumAnyCase("--compatibility,-c", "The strategy", api.SchemaStrategies()...).Required()
	return slices.Concat(
		all,
		backlogQuotaVerbs("backlog-quotas", true),
		autoTopicCreationVerbs(),
		schemaStrategyVerbs(strategy),
		autoUpdateStrategyVerbs(),
		offloadPolicyVerbs(namespaceOffloadFlags(), "removeOffloadPolicies"),
		offloadValueVerbs(),
		placementVerbs(),
		metricKeyVerbs(),
	)
}

func autoTopicCreationVerbs() verbs {
	allowed := toggle("--enable,-e", "--disable,-d", "creation on first use")
	kind := cmdline.String("--type,-t", "What is created: partitioned or non-partitioned").Default(api.NonPartitioned)
	partitions := cmdline.Int32("--num-partitions,-n", "The partitions of a partitioned topic")
	body := func(c *call) (any, error) {
		choice, err := allowed.value(c)
		rule := api.AutoTopicCreation{
			Allowed:    choice == true,
			Type:       strings.ToLower(strings.TrimSpace(kind.Value)),
			Partitions: partitions.Pointer(),
		}
		switch {
		case err != nil || !rule.Allowed || rule.Type == api.NonPartitioned:
		case rule.Type != api.Partitioned:
			err = cmdline.Usagef(
				"Invalid value for option '--type': expected partitioned or non-partitioned but was %s",
				cmdline.Quote(kind.Value),
			)
		case partitions.Value <= 0:
			err = cmdline.Usagef("A partitioned topic needs --num-partitions above 0")
		}
		return rule, err
	}
	about := policy.AutoTopicCreation.About
	return verbs{
		{Name: "get-auto-topic-creation", Short: "Show " + about, Call: "GET ~/autoTopicCreation", Print: asJSON},
		{
			Name:  "set-auto-topic-creation",
			Short: "Set " + about,
			Flags: append(allowed.flags, kind, partitions),
			Call:  "POST ~/autoTopicCreation",
			Body:  body,
		},
		{Name: "remove-auto-topic-creation", Short: "Inherit " + about, Call: "DELETE ~/autoTopicCreation"},
	}
}

func schemaStrategyVerbs(strategy cmdline.Flag) verbs {
	const path = " ~/schemaCompatibilityStrategy"
	about := policy.SchemaStrategy.About
	return verbs{
		{Name: "get-schema-compatibility-strategy", Short: "Show " + about, Call: "GET" + path, Print: asEnumName},
		{
			Name:  "set-schema-compatibility-strategy",
			Short: "Set " + about,
			Flags: flags{strategy},
			Call:  "PUT" + path,
			Body:  valueOf(strategy),
		},
	}
}

func autoUpdateStrategyVerbs() verbs {
	strategy := cmdline.EnumAnyCase("--compatibility,-c", "The strategy", "Full", "Backward", "Forward", "None")
	disabled := cmdline.Bool("--disabled,-d", "Allow no change")
	body := func(*call) (any, error) {
		switch {
		case disabled.Value:
			return "AutoUpdateDisabled", nil
		case !strategy.Given:
			return nil, cmdline.Usagef("Either --compatibility or --disabled must be specified")
		case strategy.Value == "None":
			return "AlwaysCompatible", nil
		}
		return strategy.Value, nil
	}
	const path = " ~/schemaAutoUpdateCompatibilityStrategy"
	about := policy.AutoUpdateStrategy.About
	return verbs{
		{Name: "get-schema-autoupdate-strategy", Short: "Show " + about, Call: "GET" + path, Print: asEnumName},
		{
			Name:  "set-schema-autoupdate-strategy",
			Short: "Set " + about,
			Flags: flags{strategy, disabled},
			Call:  "PUT" + path,
			Body:  body,
		},
	}
}

// placementVerbs say which brokers, bookies and shared limits a namespace is given.
func placementVerbs() verbs {
	group := cmdline.String("--group,-g", "The group, whose namespaces are kept on different brokers").Required()
	primary := cmdline.String("--primary-group,-pg", "The group of bookies to write to").Required()
	secondary := cmdline.String("--secondary-group,-sg", "The group to fall back on")
	resources := cmdline.String("--resource-group-name,-rgn", "The resource group").Required()
	migrated := cmdline.Bool("--migrated", "It has moved to another cluster; without this flag it has not")
	const bookies = " ~/persistence/bookieAffinity"
	return verbs{
		{
			Name:  "get-anti-affinity-group",
			Short: "Show a namespace's anti-affinity group",
			Call:  "GET ~/antiAffinity",
			Print: asText,
		},
		{
			Name:  "set-anti-affinity-group",
			Short: "Put a namespace in an anti-affinity group",
			Flags: flags{group},
			Call:  "POST ~/antiAffinity",
			Body:  func(*call) (any, error) { return rest.Raw{Data: []byte(group.Value)}, nil },
		},
		{
			Name:  "delete-anti-affinity-group",
			Short: "Take a namespace out of its anti-affinity group",
			Call:  "DELETE ~/antiAffinity",
		},
		{
			Name:  "get-bookie-affinity-group",
			Short: "Show which bookies a namespace writes to",
			Call:  "GET" + bookies,
			Print: asJSON,
		},
		{
			Name:  "set-bookie-affinity-group",
			Short: "Set which bookies a namespace writes to",
			Flags: flags{primary, secondary},
			Call:  "POST" + bookies,
			Body: func(*call) (any, error) {
				return api.BookieAffinity{Primary: primary.Pointer(), Secondary: secondary.Pointer()}, nil
			},
		},
		{Name: "delete-bookie-affinity-group", Short: "Let a namespace write to any bookie", Call: "DELETE" + bookies},
		{
			Name:  "get-resource-group",
			Short: "Show a namespace's resource group",
			Call:  "GET ~/resourcegroup",
			Print: asText,
		},
		{
			Name:  "set-resource-group",
			Short: "Put a namespace under a resource group's limits",
			Flags: flags{resources},
			Call:  "POST ~/resourcegroup/{-rgn}",
		},
		{
			Name:  "remove-resource-group",
			Short: "Take a namespace out of its resource group",
			Call:  "DELETE ~/resourcegroup",
		},
		{
			Name:  "update-migration-state",
			Short: "Say whether a namespace has moved to another cluster",
			Flags: flags{migrated},
			Call:  "POST ~/migration",
			Body:  valueOf(migrated),
		},
	}
}
