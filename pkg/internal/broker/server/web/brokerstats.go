package web

import (
	"net/http"
	"runtime"

	"github.com/pulsarkit/pulsarkit/pkg/internal/auth"
	"github.com/pulsarkit/pulsarkit/pkg/internal/broker/engine"
	"github.com/pulsarkit/pulsarkit/pkg/internal/broker/server/metrics"
	"github.com/pulsarkit/pulsarkit/pkg/internal/pulsar/api"
	"github.com/pulsarkit/pulsarkit/pkg/internal/pulsar/names"
)

func (s *Server) mountBrokerStats() {
	readers := auth.Public
	if s.Engine.Settings().AuthenticateMetrics {
		readers = auth.Authenticated
	}
	s.mount("GET /metrics", readers, s.metrics, "")
	s.onAdmin("GET /broker-stats/topics", auth.SuperUser, s.dumpTopics)
	s.onAdmin("GET /broker-stats/destinations", auth.SuperUser, s.dumpTopics)
	s.onAdmin("GET /broker-stats/metrics", auth.SuperUser, s.monitoringMetrics)
	s.onAdmin("GET /broker-stats/allocator-stats/{allocator}", auth.SuperUser, allocatorStats)
	// The bundled broker has no JVM, no bookies and no load manager.
	s.onAdmin("GET /broker-stats/mbeans", auth.SuperUser, func(*request) (any, error) { return []struct{}{}, nil })
	s.onAdmin("GET /broker-stats/bookieops", auth.SuperUser, func(*request) (any, error) { return struct{}{}, nil })
	s.onAdmin("GET /broker-stats/load-report", auth.SuperUser, func(*request) (any, error) { return noContent{}, nil })
}

func (s *Server) metrics(r *request) (any, error) {
	isShown := func(name names.Topic) bool {
		return !s.Engine.Settings().AuthenticateMetrics ||
			s.Guard.Check(r.client, auth.GetStats, auth.OnTopic(name, "")) == nil
	}
	scrape, err := metrics.Take(s.Engine, isShown)
	r.response.Header().Set("Content-Type", "text/plain; version=0.0.4; charset=utf-8")
	return streamed(scrape.Write), err
}

// topicDump's fields about entry filters stay empty, and a write is pending for no measurable time.
type topicDump struct {
	Publishers       []api.PublisherStats           `json:"publishers"`
	Replication      map[string]api.ReplicatorStats `json:"replication"`
	Subscriptions    map[string]subscriptionDump    `json:"subscriptions"`
	ProducerCount    int                            `json:"producerCount"`
	AverageMsgSize   api.Double                     `json:"averageMsgSize"`
	MsgRateIn        api.Double                     `json:"msgRateIn"`
	MsgRateOut       api.Double                     `json:"msgRateOut"`
	MsgInCount       int64                          `json:"msgInCount"`
	BytesInCount     int64                          `json:"bytesInCount"`
	MsgOutCount      int64                          `json:"msgOutCount"`
	BytesOutCount    int64                          `json:"bytesOutCount"`
	MsgThroughputIn  api.Double                     `json:"msgThroughputIn"`
	MsgThroughputOut api.Double                     `json:"msgThroughputOut"`
	StorageSize      int64                          `json:"storageSize"`
	BacklogSize      int64                          `json:"backlogSize"`
	PendingEntries   int64                          `json:"pendingAddEntriesCount"`
	FilteredEntries  int64                          `json:"filteredEntriesCount"`
}

type subscriptionDump struct {
	Consumers        []api.ConsumerStats  `json:"consumers"`
	MsgBacklog       int64                `json:"msgBacklog"`
	MsgRateExpired   api.Double           `json:"msgRateExpired"`
	MsgRateOut       api.Double           `json:"msgRateOut"`
	MessageAckRate   api.Double           `json:"messageAckRate"`
	MsgThroughputOut api.Double           `json:"msgThroughputOut"`
	MsgRateRedeliver api.Double           `json:"msgRateRedeliver"`
	AckedRanges      int                  `json:"totalNonContiguousDeletedMessagesRange"`
	Type             api.SubscriptionType `json:"type"`
	IsBlocked        bool                 `json:"blockedSubscriptionOnUnackedMsgs"`
	UnackedMessages  int64                `json:"unackedMessages"`
}

func dumpTopic(t engine.Sample) topicDump {
	dump := topicDump{
		Publishers:       t.Publishers,
		Replication:      t.Replication,
		Subscriptions:    map[string]subscriptionDump{},
		ProducerCount:    len(t.Publishers),
		AverageMsgSize:   t.AverageMsgSize,
		MsgRateIn:        t.MsgRateIn,
		MsgRateOut:       t.MsgRateOut,
		MsgInCount:       t.MsgInCounter,
		BytesInCount:     t.BytesInCounter,
		MsgOutCount:      t.MsgOutCounter,
		BytesOutCount:    t.BytesOutCounter,
		MsgThroughputIn:  t.MsgThroughputIn,
		MsgThroughputOut: t.MsgThroughputOut,
		StorageSize:      t.StorageSize,
		BacklogSize:      t.BacklogSize,
		PendingEntries:   t.Pending,
	}
	for name, s := range t.Subscriptions {
		dump.Subscriptions[name] = subscriptionDump{
			Consumers:        s.Consumers,
			MsgBacklog:       s.MsgBacklog,
			MsgRateExpired:   s.MsgRateExpired,
			MsgRateOut:       s.MsgRateOut,
			MessageAckRate:   s.MessageAckRate,
			MsgThroughputOut: s.MsgThroughputOut,
			MsgRateRedeliver: s.MsgRateRedeliver,
			AckedRanges:      s.Ranges,
			Type:             api.SubscriptionType(s.Type),
			IsBlocked:        s.BlockedOnUnackedMsgs,
			UnackedMessages:  s.UnackedMessages,
		}
	}
	return dump
}

// dumpTopics is by namespace, bundle, domain and topic.
func (s *Server) dumpTopics(*request) (any, error) {
	dump := map[string]map[string]map[string]map[string]topicDump{}
	bundleOf := s.bundleFinder()
	err := s.Engine.Survey(engine.Selection{}, func(t engine.Sample) {
		if bundle, ok := bundleOf(t.Name); ok {
			inBundle := inner(inner(dump, t.Name.Namespace.String()), bundle)
			inner(inBundle, string(t.Name.Domain))[t.Name.String()] = dumpTopic(t)
		}
	})
	return dump, err
}

// inner returns the map under a key, and adds it if it is missing.
func inner[V any](outer map[string]map[string]V, key string) map[string]V {
	if outer[key] == nil {
		outer[key] = map[string]V{}
	}
	return outer[key]
}

type monitoringRecord struct {
	Metrics    monitoringFigures `json:"metrics"`
	Dimensions map[string]string `json:"dimensions"`
}

type monitoringFigures struct {
	RateIn        api.Double `json:"brk_in_rate"`
	ThroughputIn  api.Double `json:"brk_in_tp_rate"`
	Backlog       api.Double `json:"brk_msg_backlog"`
	Consumers     int64      `json:"brk_no_of_consumers"`
	Producers     int64      `json:"brk_no_of_producers"`
	Subscriptions int64      `json:"brk_no_of_subscriptions"`
	RateOut       api.Double `json:"brk_out_rate"`
	ThroughputOut api.Double `json:"brk_out_tp_rate"`
	StorageSize   api.Double `json:"brk_storage_size"`
}

func (s *Server) namespaceMetrics(*request) (any, error) {
	var sums metrics.ByNamespace
	err := s.Engine.Survey(engine.Selection{}, sums.Add)
	list := []monitoringRecord{}
	for _, u := range sums {
		figures := monitoringFigures{
			RateIn:        u.RateIn,
			ThroughputIn:  u.ThroughputIn,
			RateOut:       u.RateOut,
			ThroughputOut: u.ThroughputOut,
			Consumers:     u.Consumers,
			Producers:     u.Producers,
			Subscriptions: u.Subscriptions,
			Backlog:       api.Double(u.Backlog),
			StorageSize:   api.Double(u.StorageBytes),
		}
		list = append(
			list,
			monitoringRecord{Metrics: figures, Dimensions: map[string]string{"namespace": u.Name.String()}},
		)
	}
	return list, err
}

// allocatorStats answers to the names of Pulsar's two allocators with Go's heap, which serves for both.
func allocatorStats(r *request) (any, error) {
	if name := r.param("allocator"); name != "default" && name != "ml-cache" {
		return nil, api.Refuse(http.StatusNotAcceptable, "Invalid allocator name : %s", name)
	}
	var memory runtime.MemStats
	runtime.ReadMemStats(&memory)
	return map[string]uint64{"usedHeapMemory": memory.HeapAlloc}, nil
}
