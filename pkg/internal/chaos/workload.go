package chaos

import (
	"fmt"
	"net/http"
	"slices"

	"github.com/pulsarkit/pulsarkit/pkg/internal/chaos/history"
	"github.com/pulsarkit/pulsarkit/pkg/internal/chaos/load"
)

// topicSpec is a topic with its clients. A round fills in the clients' names and addresses.
type topicSpec struct {
	name string
	// partitions is 0 for a topic without any.
	partitions   int
	deduplicated bool
	// replicated puts the topic, with all its clients, in both clusters.
	replicated bool
	// trimmed gives the topic no retention, so that acknowledged ledgers go. The others keep everything.
	trimmed bool
	// goOnly is for what only the load in Go does: bursts, and following new partitions.
	goOnly        bool
	producers     []load.Producer
	subscriptions []load.Subscription
}

// The topics that a disturbance asks for by name.
const (
	bulkTopic      = "bulk"
	growingTopic   = "growing"
	compactedTopic = "compacted"
	plainTopic     = "plain"
)

func topicSpecs() []topicSpec {
	exclusive := load.Subscription{Type: load.Exclusive}
	failover := load.Subscription{Type: load.Failover}
	shared := load.Subscription{Type: load.Shared, Nacks: true}
	keyShared := load.Subscription{Type: load.KeyShared}
	reader := load.Subscription{Type: load.Reader}
	late := load.Subscription{Type: load.Exclusive, Late: true}
	// Key_Shared routes a batch by its first key, so a producer that batches for it has one.
	batched := load.Producer{Mode: load.Batched, Keys: 1}
	unbatched := load.Producer{Mode: load.Unbatched, Keys: 8}
	chunked := load.Producer{Mode: load.Chunked}
	return []topicSpec{{
		name:          plainTopic,
		producers:     []load.Producer{batched, unbatched},
		subscriptions: []load.Subscription{failover, shared, keyShared, reader, late},
	}, {
		name:          growingTopic,
		partitions:    2,
		deduplicated:  true,
		trimmed:       true,
		goOnly:        true,
		producers:     []load.Producer{batched, unbatched},
		subscriptions: []load.Subscription{failover, shared, keyShared},
	}, {
		name:          bulkTopic,
		deduplicated:  true,
		trimmed:       true,
		goOnly:        true,
		producers:     []load.Producer{{Mode: load.Bulk}},
		subscriptions: []load.Subscription{exclusive},
	}, {
		name:          "chunked",
		deduplicated:  true,
		producers:     []load.Producer{chunked},
		subscriptions: []load.Subscription{exclusive, {Type: load.Shared}, late},
	}, {
		name:         compactedTopic,
		deduplicated: true,
		producers:    []load.Producer{{Mode: load.Batched, Keys: 50}},
		subscriptions: []load.Subscription{
			{Type: load.Exclusive, Seeks: true},
			{Type: load.Exclusive, Seeks: true, Compacted: true},
			{Type: load.Reader, Seeks: true, Compacted: true},
			{Type: load.Reader, Late: true, Compacted: true},
		},
	}, {
		name:         "transactions",
		partitions:   2,
		deduplicated: true,
		producers: []load.Producer{
			{Mode: load.Batched, Keys: 8, Transactional: true},
			{Mode: load.Unbatched, Keys: 8, Transactional: true},
			unbatched,
		},
		subscriptions: []load.Subscription{exclusive, {Type: load.Shared, AcksInTransactions: true}, late},
	}, {
		name:          "replicated",
		deduplicated:  true,
		replicated:    true,
		producers:     []load.Producer{batched, chunked},
		subscriptions: []load.Subscription{exclusive, late},
	}}
}

// topic is a topicSpec in one cluster, for one load.
type topic struct {
	topicSpec
	node *node
	// path is the topic in the admin API, and url its name for clients.
	path, url string
	// added counts the partitions that it has gained. Only the track that adds them uses it.
	added int
}

// workload is what the loads of a round are to do, and what the checker is to expect of them.
type workload struct {
	topics []*topic
	// plans is in the order of the loads.
	plans         []load.Plan
	producers     []history.Producer
	subscriptions []history.Subscription
}

// add gives a load topics of its own, since the events of two processes have no common order.
func (w *workload) add(program Load, plan load.Plan, number int, nodes []*node) {
	for _, spec := range topicSpecs() {
		spec.producers = slices.DeleteFunc(spec.producers, program.cannotRun)
		isForOthers := spec.goOnly && !program.isGo()
		if isForOthers || len(spec.producers) == 0 {
			continue
		}
		namespace := localNamespace
		homes := nodes[:1]
		if spec.replicated {
			namespace = replicatedNamespace
			homes = nodes
		}
		name := fmt.Sprintf("%s/%s-%s-%d", namespace, program.Name, spec.name, number)
		for _, home := range homes {
			t := &topic{topicSpec: spec, node: home, path: "persistent/" + name, url: "persistent://" + name}
			prefix := fmt.Sprintf("%s-%s-%s", program.Name, home.name, spec.name)
			t.producers = w.addProducers(t, prefix)
			t.subscriptions = w.addSubscriptions(t, prefix)
			plan.Producers = append(plan.Producers, t.producers...)
			plan.Subscriptions = append(plan.Subscriptions, t.subscriptions...)
			w.topics = append(w.topics, t)
		}
	}
	w.plans = append(w.plans, plan)
}

func (w *workload) addProducers(t *topic, prefix string) []load.Producer {
	var added []load.Producer
	for i, p := range t.producers {
		p.Name = fmt.Sprintf("%s-%s%d", prefix, p.Mode, i)
		p.Topic = t.url
		p.AdminURL = t.node.adminURL()
		p.URL = serviceURL(t.node.clients)
		if p.Mode == load.Bulk {
			p.URL = serviceURL(t.node.bulk)
		}
		added = append(added, p)
		w.producers = append(w.producers, history.Producer{
			Name:         p.Name,
			Cluster:      t.node.name,
			Topic:        t.url,
			Deduplicated: t.deduplicated,
		})
	}
	return added
}

func (w *workload) addSubscriptions(t *topic, prefix string) []load.Subscription {
	orders := map[load.Type]history.Order{
		load.Exclusive: history.ByProducer,
		load.Failover:  history.ByProducer,
		load.Reader:    history.ByProducer,
		load.KeyShared: history.ByKey,
		load.Shared:    history.Unordered,
	}
	var added []load.Subscription
	for i, s := range t.subscriptions {
		s.Name = fmt.Sprintf("%s-%s%d", prefix, s.Type, i)
		s.Topic = t.url
		s.URL = serviceURL(t.node.clients)
		s.AdminURL = t.node.adminURL()
		added = append(added, s)
		w.subscriptions = append(w.subscriptions, history.Subscription{
			Name:      s.Name,
			Cluster:   t.node.name,
			Topic:     t.url,
			Order:     orders[s.Type],
			Compacted: s.Compacted,
		})
	}
	return added
}

// creation returns the calls that create the topic, with its policies and the subscriptions that it must wait for.
func (t *topic) creation() []call {
	calls := []call{{http.MethodPut, t.path, ""}}
	if t.partitions > 0 {
		calls = []call{{http.MethodPut, t.path + "/partitions", fmt.Sprint(t.partitions)}}
	}
	if t.deduplicated {
		calls = append(calls, call{http.MethodPost, t.path + "/deduplicationEnabled", "true"})
	}
	if !t.trimmed {
		return calls
	}
	calls = append(calls, call{http.MethodPost, t.path + "/retention", retention(0)})
	for _, s := range t.subscriptions {
		calls = append(calls, call{http.MethodPut, t.path + "/subscription/" + s.Name, ""})
	}
	return calls
}

// isolation ends the topic's replication, which would create it again after its deletion.
func (t *topic) isolation() []call {
	if !t.replicated {
		return nil
	}
	return []call{{http.MethodPost, t.path + "/replication", fmt.Sprintf("[%q]", t.node.name)}}
}

func (t *topic) deletion() []call {
	if t.partitions > 0 {
		return []call{{http.MethodDelete, t.path + "/partitions?force=true", ""}}
	}
	return []call{{http.MethodDelete, t.path + "?force=true", ""}}
}

func retention(limit int) string {
	return fmt.Sprintf(`{"retentionTimeInMinutes":%d,"retentionSizeInMB":%d}`, limit, limit)
}
