package metrics

import (
	"bufio"
	"cmp"
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"
	"strconv"

	"github.com/pulsarkit/pulsarkit/pkg/internal/broker/engine"
	"github.com/pulsarkit/pulsarkit/pkg/internal/broker/topic"
	"github.com/pulsarkit/pulsarkit/pkg/internal/pulsar/api"
	"github.com/pulsarkit/pulsarkit/pkg/internal/pulsar/names"
	"github.com/pulsarkit/pulsarkit/pkg/internal/pulsar/settings"
	"github.com/pulsarkit/pulsarkit/pkg/internal/sys/version"
)

// Scrape is a broker's figures at one time.
type Scrape struct {
	settings *settings.Broker
	cluster  string
	all      Usage
	sums     ByNamespace

	topics        *table[*topicRow]
	compactions   *table[*topic.Stats]
	producers     *table[*api.PublisherStats]
	replicators   *table[*api.ReplicatorStats]
	subscriptions *table[*api.SubscriptionStats]
	consumers     *table[*api.ConsumerStats]
	others        []interface{ write(*bufio.Writer) }
}

type topicRow struct {
	*topic.Stats
	usage Usage
}

// Take measures the broker, and those of its topics that pass the test.
func Take(e *engine.Engine, isShown func(names.Topic) bool) (*Scrape, error) {
	s := &Scrape{
		settings:      e.Settings(),
		cluster:       label("cluster", e.Settings().ClusterName)[1:],
		topics:        newTable(of(usageFamilies(), func(r *topicRow) *Usage { return &r.usage }), topicFamilies()),
		compactions:   newTable(compactionFamilies()),
		producers:     newTable(producerFamilies()),
		replicators:   newTable(replicationFamilies()),
		subscriptions: newTable(subscriptionFamilies()),
		consumers:     newTable(consumerFamilies()),
	}
	err := e.Survey(engine.Selection{}, func(t engine.Sample) {
		if isShown(t.Name) {
			s.addTopic(t)
		}
	})
	s.addNamespaces()
	s.addBroker(e)
	return s, errors.Join(err, s.addCoordinators(e))
}

// Write sends the text. A client that has gone needs no more of it.
func (s *Scrape) Write(out io.Writer) {
	w := bufio.NewWriterSize(out, 64<<10)
	s.topics.write(w)
	s.compactions.write(w)
	s.producers.write(w)
	s.replicators.write(w)
	s.subscriptions.write(w)
	s.consumers.write(w)
	for _, t := range s.others {
		t.write(w)
	}
	_ = w.Flush()
}

func (s *Scrape) addTopic(t engine.Sample) {
	s.all.Add(t.Stats)
	s.sums.Add(t)
	if !s.settings.TopicMetrics {
		return
	}
	labels := s.cluster + label("namespace", t.Name.Namespace.String()) + label("topic", t.Name.String())
	row := &topicRow{Stats: &t.Stats}
	row.usage.Add(t.Stats)
	s.topics.add(labels, row)
	if t.Compactions != (topic.Compactions{}) {
		s.compactions.add(labels, &t.Stats)
	}
	for i := 0; s.settings.ProducerMetrics && i < len(t.Publishers); i++ {
		p := &t.Publishers[i]
		s.producers.add(labels+label("producer_name", p.ProducerName)+label("producer_id", fmt.Sprint(p.ProducerID)), p)
	}
	for _, cluster := range slices.Sorted(maps.Keys(t.Replication)) {
		s.replicators.add(labels+label("remote_cluster", cluster), new(t.Replication[cluster]))
	}
	for _, name := range slices.Sorted(maps.Keys(t.Subscriptions)) {
		s.addSubscription(labels+label("subscription", name), t.Subscriptions[name])
	}
}

func (s *Scrape) addSubscription(labels string, stats api.SubscriptionStats) {
	s.subscriptions.add(labels, &stats)
	for i := 0; s.settings.ConsumerMetrics && i < len(stats.Consumers); i++ {
		// Names may repeat, so the place in the list keeps the series apart.
		c := &stats.Consumers[i]
		s.consumers.add(labels+label("consumer_name", c.ConsumerName)+label("consumer_id", strconv.Itoa(i)), c)
	}
}

func (s *Scrape) addNamespaces() {
	namespaces := newTable(namespaceFamilies())
	if !s.settings.TopicMetrics {
		namespaces = newTable(namespaceFamilies(), usageFamilies(), subscriptionSumFamilies())
	}
	for i, ns := range s.sums {
		namespaces.add(s.cluster+label("namespace", ns.Name.String()), &s.sums[i].Usage)
	}
	s.others = append(s.others, namespaces)
}

func addRow[T any](s *Scrape, labels string, row T, families ...family[T]) {
	t := newTable(families)
	t.add(s.cluster+labels, row)
	s.others = append(s.others, t)
}

func (s *Scrape) addBroker(e *engine.Engine) {
	addRow(s, "", &s.all, brokerFamilies()...)
	addRow(
		s,
		label("system_topic", "false"),
		&s.all,
		family[*Usage]{
			"pulsar_broker_in_bytes_total",
			"Bytes published to all topics.",
			func(u *Usage) any { return u.BytesIn },
		},
	)
	addRow(
		s,
		label("system_subscription", "false"),
		&s.all,
		family[*Usage]{
			"pulsar_broker_out_bytes_total",
			"Bytes sent to all consumers.",
			func(u *Usage) any { return u.BytesOut },
		},
	)
	addRow(
		s,
		label("version", version.Full()),
		1,
		family[int]{
			"pulsar_version_info",
			"Is 1, with the broker's version as a label.",
			func(one int) any { return one },
		},
	)
	addRow(
		s,
		"",
		e.Health() == nil,
		family[bool]{
			"pulsar_health",
			"Is 1 while the broker can store messages.",
			func(is bool) any { return oneIf(is) },
		},
	)
	addRow(s, label("metric", "broker_connection"), &e.Clients, connectionFamilies()...)
	addRow(s, "", &e.Clients, lookupFamilies()...)
	if p, err := readProcess(); err == nil { // Only Linux has these figures.
		addRow(s, "", p, processFamilies()...)
	}
}

func (s *Scrape) addCoordinators(e *engine.Engine) error {
	if !s.settings.Transactions {
		return nil
	}
	count, err := e.Catalog.CoordinatorCount()
	coordinators := newTable(coordinatorFamilies())
	for id := range int64(count) {
		stats, failure := e.Txns.Stats(id)
		err = cmp.Or(err, failure)
		coordinators.add(s.cluster+label("coordinator_id", fmt.Sprint(id)), stats)
	}
	s.others = append(s.others, coordinators)
	return err
}
