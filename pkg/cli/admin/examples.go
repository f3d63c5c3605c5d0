package admin

import "strings"

// exampleArguments has examples for much-used commands whose rows have none, many of which are made from a policy.
// Each is what follows the command's name.
func exampleArguments() map[string][]string {
	return map[string][]string{
		"brokers healthcheck":                   {""},
		"clusters list":                         {""},
		"clusters get":                          {"standalone"},
		"tenants list":                          {""},
		"tenants get":                           {"acme"},
		"tenants update":                        {"acme --admin-roles ann,bob"},
		"tenants delete":                        {"acme"},
		"namespaces list":                       {"acme"},
		"namespaces delete":                     {"acme/shop"},
		"namespaces policies":                   {"acme/shop"},
		"namespaces permissions":                {"acme/shop"},
		"namespaces revoke-permission":          {"acme/shop --role ann"},
		"namespaces get-retention":              {"acme/shop"},
		"namespaces set-retention":              {"acme/shop --time 7d --size 10G", "acme/shop --time -1 --size -1"},
		"namespaces set-message-ttl":            {"acme/shop --messageTTL 2h"},
		"namespaces set-deduplication":          {"acme/shop --enable"},
		"namespaces set-backlog-quota":          {"acme/shop --limit 1G --policy producer_request_hold"},
		"namespaces set-dispatch-rate":          {"acme/shop --msg-dispatch-rate 1000"},
		"namespaces set-auto-topic-creation":    {"acme/shop --disable", "acme/shop --enable --type partitioned -n 4"},
		"topics list-partitioned-topics":        {"public/default"},
		"topics delete-partitioned-topic":       {"orders --force"},
		"topics get-partitioned-topic-metadata": {"orders"},
		"topics partitioned-stats":              {"orders --per-partition"},
		"topics stats-internal":                 {"orders"},
		"topics subscriptions":                  {"orders"},
		"topics permissions":                    {"orders"},
		"topics unload":                         {"orders"},
		"topics truncate":                       {"orders"},
		"topics compact":                        {"prices"},
		"topics get-message-by-id":              {"orders --ledgerId 12 --entryId 3"},
		"topics get-message-id":                 {"orders --datetime 2025-01-31T12:00:00Z"},
		"topics last-message-id":                {"orders --all-partitions"},
		"topicPolicies get-retention":           {"orders --applied"},
		"topicPolicies set-retention":           {"orders --time 7d --size 10G"},
		"topicPolicies set-message-ttl":         {"orders --ttl 2h"},
		"topicPolicies set-deduplication":       {"orders --enable"},
		"schemas delete":                        {"orders"},
		"functions list":                        {"--tenant public --namespace default"},
		"functions get":                         {"--name shout"},
		"functions status":                      {"--name shout"},
		"functions delete":                      {"--name shout"},
	}
}

// rows returns the group's commands, with their examples.
func (g group) rows() []command {
	rows := g.Commands()
	examples := exampleArguments()
	for i, row := range rows {
		name := g.Name + " " + row.Name
		for _, arguments := range examples[name] {
			rows[i].Example = strings.TrimSpace(rows[i].Example + "\npulsar-admin " + name + " " + arguments)
		}
	}
	return rows
}
