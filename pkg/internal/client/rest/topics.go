package rest

import (
	"context"
	"net/http"
	"slices"
	"strings"

	"github.com/pulsarkit/pulsarkit/pkg/internal/pulsar/api"
	"github.com/pulsarkit/pulsarkit/pkg/internal/pulsar/names"
	"github.com/pulsarkit/pulsarkit/pkg/internal/pulsar/schema"
)

// ListedTopic is a topic as its user thinks of it: a partitioned topic is one, and its partitions are none.
type ListedTopic struct {
	names.Topic
	IsPartitioned bool
}

// StatsPath gives the topic's statistics. Those of a partitioned topic are the sum of its partitions'.
func (t ListedTopic) StatsPath() string {
	if t.IsPartitioned {
		return TopicPath(t.Topic) + "/partitioned-stats"
	}
	return TopicPath(t.Topic) + "/stats"
}

// Topics lists a namespace's topics in both domains, sorted, without those that the broker keeps for itself.
func (c *Client) Topics(ctx context.Context, ns names.Namespace) (all []ListedTopic, err error) {
	for _, domain := range []names.Domain{names.Persistent, names.NonPersistent} {
		isListed := map[names.Topic]bool{}
		first := len(all)
		for _, suffix := range []string{"/partitioned", ""} {
			list, err := Get[[]string](ctx, c, DomainPath(ns, domain)+suffix+"?includeSystemTopic=false")
			if err != nil {
				return nil, err
			}
			for _, name := range list {
				topic, err := names.ParseTopic(name)
				if err != nil {
					return nil, err
				}
				if topic.Domain == domain && !isListed[topic.Base()] && !isListed[topic] && !isSystemTopic(topic) {
					isListed[topic] = true
					all = append(all, ListedTopic{topic, suffix != ""})
				}
			}
		}
		slices.SortFunc(all[first:], func(a, b ListedTopic) int { return strings.Compare(a.Local, b.Local) })
	}
	return all, nil
}

// isSystemTopic is for the brokers that list them whatever they are asked. It goes by Pulsar's exact names,
// because a user's topic that passed for one would be missing from an export or a migration without a word.
func isSystemTopic(topic names.Topic) bool {
	switch local := topic.Base().Local; local {
	case "__change_events",
		"__transaction_buffer_snapshot",
		"__transaction_buffer_snapshot_segments",
		"__transaction_buffer_snapshot_indexes":
		return true
	default:
		isLog := topic.Namespace.String() == "pulsar/system" && strings.HasPrefix(local, "__transaction_log_")
		return isLog || strings.HasSuffix(local, "__transaction_pending_ack")
	}
}

// IsSystemSubscription reports whether a broker keeps the subscription for itself.
func IsSystemSubscription(name string) bool {
	return name == "__compaction" || name == "pulsar.dedup" || strings.HasPrefix(name, "__system_reader")
}

// Schemas returns every version of a topic's schema, or none.
func (c *Client) Schemas(ctx context.Context, topic names.Topic) (history schema.History, err error) {
	answer, err := Get[struct {
		GetSchemaResponses []struct {
			Version    int64
			Type       schema.Type
			Data       string
			Properties map[string]string
		}
	}](ctx, c, SchemaPath(topic.Base())+"/schemas")
	if err != nil && api.StatusOf(err) != http.StatusNotFound {
		return nil, err
	}
	for _, stored := range answer.GetSchemaResponses {
		parsed, err := schema.FromText(stored.Type, stored.Data, stored.Properties)
		if err != nil {
			return nil, err
		}
		history = append(history, schema.Version{Schema: parsed, Number: stored.Version})
	}
	return history, nil
}
