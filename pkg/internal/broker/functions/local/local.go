// Package local gives the functions worker the broker that it is part of. It starts no goroutine.
package local

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"net/http"
	"slices"
	"strconv"
	"sync"

	"github.com/pulsarkit/pulsarkit/pkg/internal/auth"
	"github.com/pulsarkit/pulsarkit/pkg/internal/broker/catalog"
	"github.com/pulsarkit/pulsarkit/pkg/internal/broker/engine"
	"github.com/pulsarkit/pulsarkit/pkg/internal/broker/functions"
	"github.com/pulsarkit/pulsarkit/pkg/internal/broker/server/publish"
	"github.com/pulsarkit/pulsarkit/pkg/internal/broker/subscription"
	"github.com/pulsarkit/pulsarkit/pkg/internal/broker/topic"
	"github.com/pulsarkit/pulsarkit/pkg/internal/pulsar/api"
	"github.com/pulsarkit/pulsarkit/pkg/internal/pulsar/names"
	"github.com/pulsarkit/pulsarkit/pkg/internal/pulsar/policy"
	"github.com/pulsarkit/pulsarkit/pkg/internal/pulsar/schema"
	"github.com/pulsarkit/pulsarkit/pkg/internal/pulsar/wire"
	"github.com/pulsarkit/pulsarkit/pkg/internal/pulsar/wire/pb"
	"github.com/pulsarkit/pulsarkit/pkg/internal/pulsar/wsapi"
)

// Broker is a functions.Broker, which says what its methods do.
type Broker struct{ Engine *engine.Engine }

// HasTenant looks in the catalog.
func (b Broker) HasTenant(name string) (bool, error) {
	_, err := b.Engine.Catalog.Tenants.Get(name)
	if api.StatusOf(err) == http.StatusNotFound {
		return false, nil
	}
	return err == nil, err
}

// HasNamespace looks in the catalog.
func (b Broker) HasNamespace(ns names.Namespace) (bool, error) {
	all, err := b.Engine.Catalog.Namespaces.List(ns.Tenant)
	return slices.Contains(all, ns), err
}

// EnsureNamespace passes over a refusal, such as for a tenant that the user has deleted: the worker
// needs no namespace.
func (b Broker) EnsureNamespace(ns names.Namespace) error {
	err := b.Engine.Catalog.Namespaces.Create(ns, policy.Set{})
	if api.StatusOf(err) != 0 {
		return nil
	}
	return err
}

// Topics looks in the catalog.
func (b Broker) Topics(ns names.Namespace) ([]names.Topic, error) {
	return b.Engine.Catalog.Topics.List(ns, names.Persistent)
}

// Subscribe is the admin operation.
func (b Broker) Subscribe(name names.Topic, subscription string, fromEarliest bool) error {
	start := api.Latest()
	if fromEarliest {
		start = api.Earliest()
	}
	return b.Engine.CreateSubscription(name, subscription, api.PositionAt(start), false)
}

// ExpectText subscribes for a moment, so the topic's policies decide as they would for the instance.
func (b Broker) ExpectText(name names.Topic) error {
	reader, err := b.tail(name, &schema.Schema{Type: schema.String})
	if err == nil {
		reader.Close()
	}
	return err
}

// IsAttached goes by the metadata that every runtime gives its consumers.
func (b Broker) IsAttached(name names.Topic, subscription string, instance int) (isAttached bool) {
	err := b.Engine.ReadSubscription(name, subscription, func(s *topic.Subscription) {
		isAttached = isAttached || s.HasConsumerWith("instance_id", strconv.Itoa(instance))
	})
	return err == nil && isAttached
}

// Unsubscribe is the admin operation.
func (b Broker) Unsubscribe(name names.Topic, subscription string) error {
	return b.Engine.DeleteSubscription(name, subscription, false)
}

// Authorize needs no providers, because the client has been authenticated.
func (b Broker) Authorize(who auth.Identity, rule auth.Rule, what auth.Resource) error {
	guard := auth.Guard{Directory: b.Engine.Catalog}
	return guard.Check(who, rule, what)
}

// client is the worker as a topic's client.
type client struct{}

func (client) Address() string { return "functions-worker" }

func (client) Version() string { return "trigger" }

func (client) Probe() bool { return true }

// Publish gives the message the topic's latest schema, as Pulsar's trigger does.
func (b Broker) Publish(ctx context.Context, name names.Topic, payload []byte) (api.MessageID, error) {
	spec := publish.Spec{
		Topic:          name,
		MayCreateTopic: true,
		IsNameless:     true,
		Client:         client{},
		Permit:         func(names.Topic) error { return nil },
	}
	if history, _ := b.Engine.Catalog.Schemas.History(name); len(history) > 0 { // Any failure meets the producer too.
		spec.Schema = &history[len(history)-1].Schema
	}
	producer, err := publish.New(b.Engine, spec)
	if err != nil {
		return api.MessageID{}, refused(err)
	}
	var id api.MessageID
	var outcome error
	metadata := new(pb.MessageMetadata)
	err = producer.Send(ctx, producer.Route(metadata), metadata, payload, func(stored wsapi.ID, err error) {
		id = stored.MessageID
		outcome = err
	})
	producer.Close() // It waits for the receipt.
	return id, refused(cmp.Or(err, outcome))
}

func refused(err error) error {
	if err == nil || api.StatusOf(err) != 0 {
		return err
	}
	return api.Refuse(http.StatusInternalServerError, "The function could not be triggered: %v", err)
}

// Tail subscribes to each partition, and leaves no trace.
func (b Broker) Tail(name names.Topic) (functions.Tail, error) {
	t, err := b.tail(name, nil)
	return t, refused(err)
}

func (b Broker) tail(name names.Topic, readAs *schema.Schema) (functions.Tail, error) {
	metadata, err := b.Engine.Catalog.Topics.Metadata(name, true)
	if err != nil {
		return nil, err
	}
	partitions := []names.Topic{name}
	if metadata.Partitions > 0 {
		partitions = catalog.PartitionNames(name, int(metadata.Partitions))
	}
	t := &tail{arrived: make(chan struct{}, 1)}
	subscriptionName := "trigger-" + rand.Text()
	for _, partition := range partitions {
		source := &source{tail: t}
		source.consumer, err = b.Engine.Subscribe(topic.ConsumerSpec{
			Topic:          partition,
			Subscription:   subscriptionName,
			Name:           "trigger",
			Type:           api.Exclusive,
			Schema:         readAs,
			MayCreateTopic: true,
			Client:         client{},
			Permit:         func() error { return nil },
			Events:         source,
		})
		if err != nil {
			t.Close()
			return nil, err
		}
		t.sources = append(t.sources, source)
		source.consumer.Flow(readAhead)
	}
	return t, nil
}

// readAhead is how many messages of a partition may wait in a tail.
const readAhead = 16

type tail struct {
	sources []*source
	arrived chan struct{}

	mu     sync.Mutex
	queue  []delivery
	isGone bool
}

type delivery struct {
	entry wire.Entry
	from  *source
}

func (t *tail) change(apply func()) {
	t.mu.Lock()
	apply()
	t.mu.Unlock()
	select {
	case t.arrived <- struct{}{}:
	default:
	}
}

func (t *tail) take() (next delivery, found, isGone bool) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if len(t.queue) == 0 {
		return next, false, t.isGone
	}
	next = t.queue[0]
	t.queue = t.queue[1:]
	return next, true, false
}

func (t *tail) Next(ctx context.Context) (wire.Entry, error) {
	for ctx.Err() == nil {
		next, found, isGone := t.take()
		if found {
			next.from.consumer.Flow(uint32(next.entry.Messages()))
			return next.entry, nil
		}
		if isGone {
			return wire.Entry{}, refused(errors.New("the input was sent, but the output topic was closed"))
		}
		select {
		case <-t.arrived:
		case <-ctx.Done():
		}
	}
	return wire.Entry{}, ctx.Err()
}

func (t *tail) Close() {
	for _, source := range t.sources {
		source.consumer.Close()
	}
}

// source is one partition of a tail. It implements topic.ConsumerEvents.
type source struct {
	tail     *tail
	consumer *topic.Consumer
}

func (*source) Attached() {}

func (*source) Writable(bool) bool { return true }

func (*source) SetActive(bool) {}

func (*source) ReachedEnd() {}

func (s *source) Disconnected() { s.tail.change(func() { s.tail.isGone = true }) }

func (s *source) Deliver(d subscription.Delivery, from topic.Source) {
	entry := from.Detach(d.Entry.Entry)
	s.tail.change(func() { s.tail.queue = append(s.tail.queue, delivery{entry: entry, from: s}) })
}
