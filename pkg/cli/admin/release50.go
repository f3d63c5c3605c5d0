package admin

import (
	"encoding/json"
	"maps"
	"net/url"
	"slices"
	"strings"

	"github.com/pulsarkit/pulsarkit/pkg/internal/cmdline"
)

// This file has what Pulsar 5.0 adds to, and takes from, the commands of 4.0. A new flag changes a request only when it
// is given, so the same command drives both releases. PULSAR_COMPAT=5.0 brings 5.0's defaults and refusals too.

// goneIn50 refuses, under PULSAR_COMPAT=5.0, what that release no longer has.
func (c *call) goneIn50(what string) error {
	if c.out.Compat.Is50() {
		return cmdline.Usagef("Pulsar 5.0 no longer has %s", what)
	}
	return nil
}

func metricKeyVerbs() verbs {
	const (
		noun  = "allowed-topic-property-keys-for-metrics"
		about = "the properties of topics that become labels of their metrics"
		path  = " ~/allowedTopicPropertyKeysForMetrics"
	)
	keys := cmdline.List("--keys,-k", "The keys of the properties").Required()
	return verbs{
		{Name: "get-" + noun, Short: "Show " + about, Call: "GET" + path, Print: asJSON},
		{Name: "set-" + noun, Short: "Set " + about, Flags: flags{keys}, Call: "POST" + path, Body: setOf(keys)},
		{Name: "remove-" + noun, Short: "Inherit " + about, Call: "DELETE" + path},
	}
}

// withPartitionCheck is for set-clusters.
func (row command) withPartitionCheck() command {
	skip := cmdline.Bool("--skipCompareTopicPartitions",
		"Do not check that the clusters agree on each topic's partitions")
	row.Flags = append(slices.Clip(row.Flags), skip)
	return row.withCall(func(c *call, template string) (string, error) {
		switch {
		case skip.Value:
			return template + "?compareTopicPartitions=false", nil
		case c.out.Compat.Is50():
			return template + "?compareTopicPartitions=true", nil
		}
		return template, nil
	})
}

// withReplicatorSchemas is for set-is-allow-auto-update-schema.
func (row command) withReplicatorSchemas() command {
	allowed := cmdline.OptionalBool("--enable-for-replicator", "Whether replicators may still register a schema")
	enabled := row.Body
	row.Body = func(c *call) (any, error) {
		body, err := enabled(c)
		if err == nil && body == true && allowed.Given && !allowed.Value {
			return nil, cmdline.Usagef("--enable cannot leave out replicators")
		}
		return body, err
	}
	return row.withQuery("allowAutoUpdateSchemaWithReplicator", allowed)
}

// withBrokersMarkDeleteRate is for set-persistence, where 5.0 leaves that rate to the broker unless it is given.
func (row command) withBrokersMarkDeleteRate() command {
	body := row.Body
	row.Body = func(c *call) (any, error) {
		for _, flag := range c.flags {
			spec := flag.Describe()
			if spec.Name() == "--ml-mark-delete-max-rate" && !spec.Given && c.out.Compat.Is50() {
				return withMember(c, body, "managedLedgerMaxMarkDeleteRate", "-1")
			}
		}
		return body(c)
	}
	return row
}

func withMember(c *call, body func(*call) (any, error), key, value string) (any, error) {
	document, err := body(c)
	if members, ok := document.(map[string]json.RawMessage); ok {
		members[key] = json.RawMessage(value)
	}
	return document, err
}

// propertiesQuery is for a broker's plugin that lists topics. Its pairs are escaped once more than the query.
func propertiesQuery(properties map[string]string) string {
	if len(properties) == 0 {
		return ""
	}
	var pairs []string
	for _, key := range slices.Sorted(maps.Keys(properties)) {
		pairs = append(pairs, url.QueryEscape(key)+"="+url.QueryEscape(properties[key]))
	}
	return "&properties=" + url.QueryEscape(strings.Join(pairs, ","))
}
