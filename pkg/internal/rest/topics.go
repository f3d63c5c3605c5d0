package rest

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"sync"

	"github.com/pulsarkit/pulsarkit/pkg/internal/names"
)

// Parallelism is how many requests Each has on their way.
const Parallelism = 8

// Get decodes the answer to a GET. An empty answer is the zero value.
func Get[T any](ctx context.Context, c *Client, path string) (result T, err error) {
	response, err := c.Do(ctx, Request{Method: http.MethodGet, Path: path})
	if err != nil {
		return result, err
	}
	return Decode[T](response)
}

// Decode reads an answer's JSON. An empty answer is the zero value.
func Decode[T any](response Response) (result T, err error) {
	if len(response.Body) == 0 {
		return result, nil
	}
	if err := json.Unmarshal(response.Body, &result); err != nil {
		return result, fmt.Errorf("the broker's answer is not what was asked for: %w", err)
	}
	return result, nil
}

// Each asks about several items at once, and returns the answers in their order, or the first error.
func Each[T, R any](ctx context.Context, items []T, ask func(context.Context, T) (R, error)) ([]R, error) {
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	answers := make([]R, len(items))
	var workers sync.WaitGroup
	for first := range min(Parallelism, len(items)) {
		workers.Go(func() {
			for i := first; i < len(items) && ctx.Err() == nil; i += Parallelism {
				var err error
				if answers[i], err = ask(ctx, items[i]); err != nil {
					cancel(err)
				}
			}
		})
	}
	workers.Wait()
	return answers, context.Cause(ctx)
}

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
		isListed, first := map[names.Topic]bool{}, len(all)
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
					isListed[topic], all = true, append(all, ListedTopic{topic, suffix != ""})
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
	case "__change_events", "__transaction_buffer_snapshot", "__transaction_buffer_snapshot_segments", "__transaction_buffer_snapshot_indexes":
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
