package admin

import (
	"errors"
	"fmt"
	"net/url"
	"slices"

	"github.com/pulsarkit/pulsarkit/pkg/cli/internal/output"
	"github.com/pulsarkit/pulsarkit/pkg/internal/cmdline"
)

func isolationCommands() []command {
	const policies = "/namespaceIsolationPolicies"
	cluster := onCluster()
	policy := target{[]string{"cluster", "policy"}, func(c *call) error {
		if c.args[1] == "" {
			return cmdline.Usagef("The policy's name is empty")
		}
		err := cluster.resolve(c)
		c.path += policies + "/" + url.PathEscape(c.args[1])
		return err
	}}
	broker := cmdline.String("--broker", "The broker, as 'brokers list' shows it").Required()
	return []command{
		{
			Name:  "list",
			Short: "List a cluster's policies",
			On:    cluster,
			Call:  "GET ~" + policies,
			Print: asMapOf(describeIsolation),
		},
		{Name: "get", Short: "Show a policy", On: policy, Call: "GET ~", Print: asJSON},
		setIsolation(policy),
		{Name: "delete", Short: "Delete a policy", On: policy, Call: "DELETE ~"},
		{
			Name:  "brokers",
			Short: "Show the policy of each broker",
			On:    cluster,
			Call:  "GET ~" + policies + "/brokers",
			Print: asLines,
		},
		{
			Name:  "broker",
			Short: "Show a broker's policy",
			On:    cluster,
			Flags: flags{broker},
			Call:  "GET ~" + policies + "/brokers/{--broker}",
			Print: asJSON,
		},
	}
}

func describeIsolation(policy output.Value) string {
	failover := policy.Field("auto_failover_policy")
	return fmt.Sprintf("NamespaceIsolationDataImpl(namespaces=%s, primary=%s, secondary=%s, "+
		"autoFailoverPolicy=AutoFailoverPolicyDataImpl(policyType=%s, parameters=%s), unloadScope=%s)",
		policy.Field("namespaces").Java(), policy.Field("primary").Java(), policy.Field("secondary").Java(),
		failover.Field("policy_type").Java(), failover.Field("parameters").Java(), policy.Field("unload_scope").Java())
}

func setIsolation(policy target) command {
	patterns := func(list []string) []string {
		return slices.DeleteFunc(append([]string{}, list...), func(pattern string) bool { return pattern == "" })
	}
	someGiven := func(list []string) error {
		if len(patterns(list)) == 0 {
			return errors.New("it has no pattern")
		}
		return nil
	}
	namespaces := cmdline.List("--namespaces", "Regular expressions for the namespaces").Required().Check(someGiven)
	primary := cmdline.List("--primary", "Regular expressions for the brokers that serve them").
		Required().
		Check(someGiven)
	secondary := cmdline.List("--secondary", "Regular expressions for the brokers that stand in")
	kind := cmdline.EnumAnyCase("--auto-failover-policy-type", "When they stand in", "min_available").Required()
	parameters := cmdline.MapList("--auto-failover-policy-params",
		"They stand in when fewer than min_limit primary brokers are below usage_threshold percent of load").Required()
	unload := cmdline.Enum("--unload-scope", "Which namespaces are moved at once", "changed", "all_matching", "none")
	type failover struct {
		Type       string            `json:"policy_type"`
		Parameters map[string]string `json:"parameters"`
	}
	return command{
		Name:  "set",
		Short: "Create or replace a policy",
		On:    policy,
		Flags: flags{namespaces, primary, secondary, kind, parameters, unload},
		Call:  "POST ~",
		Example: "pulsar-admin ns-isolation-policy set east gold --namespaces 'acme/.*' --primary 'broker-1.*' \\\n" +
			"  --auto-failover-policy-type min_available --auto-failover-policy-params min_limit=1,usage_threshold=80",
		Body: func(*call) (any, error) {
			if given := parameters.Value; len(given) != 2 || given["min_limit"] == "" ||
				given["usage_threshold"] == "" {
				return nil, cmdline.Usagef("%s takes exactly min_limit and usage_threshold", parameters.Name())
			}
			return struct {
				Namespaces  []string `json:"namespaces"`
				Primary     []string `json:"primary"`
				Secondary   []string `json:"secondary"`
				Failover    failover `json:"auto_failover_policy"`
				UnloadScope string   `json:"unload_scope,omitzero"`
			}{patterns(namespaces.Value), patterns(primary.Value), patterns(secondary.Value), failover{kind.Value, parameters.Value}, unload.Value}, nil
		},
	}
}
