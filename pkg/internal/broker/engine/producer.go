package engine

import (
	"fmt"
	"slices"
	"time"

	"github.com/pulsarkit/pulsarkit/pkg/internal/broker/storage"
	"github.com/pulsarkit/pulsarkit/pkg/internal/pulsar/api"
	"github.com/pulsarkit/pulsarkit/pkg/internal/pulsar/names"
	"github.com/pulsarkit/pulsarkit/pkg/internal/pulsar/policy"
	"github.com/pulsarkit/pulsarkit/pkg/internal/pulsar/schema"
	"github.com/pulsarkit/pulsarkit/pkg/internal/pulsar/wire"
	"github.com/pulsarkit/pulsarkit/pkg/internal/pulsar/wire/pb"
)

// ProducerSpec is what a client asks for.
type ProducerSpec struct {
	Topic names.Topic
	// Name is generated if it is empty.
	Name      string
	ID        int64
	Mode      pb.ProducerAccessMode
	Encrypted bool
	Metadata  map[string]string
	// TopicEpoch is what an exclusive producer was given when it last connected.
	TopicEpoch          *int64
	InitialSubscription string
	Schema              *schema.Schema
	// MayReorder is for a client that numbers messages before it queues them, and so can send them out of order.
	MayReorder bool
	// Reconnects says that the client has had this producer open before.
	Reconnects bool

	Client Client
	Permit Permit
	Events ProducerEvents
}

// ProducerEvents is how a client hears of changes. The methods do not block, and do not call back into the engine.
type ProducerEvents interface {
	// Admitted comes once the producer may publish. Before that, one that must wait is told with isReady false.
	Admitted(grant Grant, isReady bool)
	// Refused ends the wait of a producer that was not ready.
	Refused(error)
	// Disconnected comes after the last receipt. The client should look the topic up and connect again.
	Disconnected()
}

// Grant is what an admitted producer is told.
type Grant struct {
	Name          string
	LastSequence  int64
	TopicEpoch    *int64
	SchemaVersion int64
	// Deduplicates says that the topic goes by sequence ids.
	Deduplicates bool
}

type producerState int

const (
	producerWaiting producerState = iota
	producerActive
	producerClosed
	producerFenced
)

// Producer is a connected producer.
type Producer struct {
	topic       *topic
	spec        ProducerSpec
	appender    *storage.Appender // nil on a non-persistent topic
	connectedAt time.Time
	// origin is the cluster for which it replicates, or "".
	origin string

	// topic.mu guards these.
	state producerState
	grant Grant
	// queued is the producer's mark with the entries that are on their way to the log.
	queued dedupMark
	// inFlight counts those entries, and pipelines says that there has been more than one at a time.
	inFlight  int
	pipelines bool
	// relayed is that for a replicator, by the name of the mark.
	relayed map[string]dedupMark
	meters  inMeters
}

// OpenProducer connects a producer, and creates its topic if the policies allow. If it succeeds, Admitted has been called.
func (e *Engine) OpenProducer(spec ProducerSpec) (*Producer, error) {
	e.mu.Lock()
	defer e.mu.Unlock()
	if err := spec.Permit.check(); err != nil {
		return nil, err
	}
	t, err := e.loadOrCreate(spec.Topic, &firstUse{isWanted: true, refusal: api.NotFound("Topic not found %s", spec.Topic)})
	if err != nil {
		return nil, err
	}
	if spec.Name == "" {
		// The time keeps a new producer from inheriting the deduplication mark of one from an earlier run.
		spec.Name = fmt.Sprintf("%s-%d-%d", e.Settings().ClusterName, e.openedAt.UnixMicro(), e.producersNamed)
		e.producersNamed++
	}
	p := &Producer{topic: t, spec: spec, connectedAt: e.now(), origin: wire.ReplicatorOrigin(spec.Name), grant: Grant{Name: spec.Name, LastSequence: noSequence}}
	if t.stream != nil {
		p.appender = t.stream.NewAppender()
	}
	if err := t.prepareFor(spec); err != nil {
		return nil, err
	}
	if p.grant.SchemaVersion, err = t.acceptProducerSchema(spec.Schema); err != nil {
		return nil, err
	}
	mustWait, err := t.reserve(p)
	if err == nil && !mustWait {
		err = t.admit(p)
	}
	if err != nil {
		return nil, err
	}
	return p, nil
}

func (t *topic) prepareFor(spec ProducerSpec) error {
	switch {
	case len(spec.Name) > names.MaxLength:
		return refuse(pb.ServerError_NotAllowedError, "The producer's name is longer than %d bytes", names.MaxLength)
	case t.record.Terminated:
		return topicTerminated()
	case !spec.Encrypted && t.rules.mustEncrypt:
		return refuse(pb.ServerError_MetadataError, "Encryption is required in %s", t.name)
	}
	if err := t.engine.controls.refuseFailed(spec); err != nil {
		return err
	}
	if err := t.checkQuotas(); err != nil {
		return err
	}
	if t.stream != nil {
		if err := t.engine.checkRoom(); err != nil {
			return err
		}
	}
	if spec.InitialSubscription != "" && t.stream != nil && t.sub(spec.InitialSubscription) == nil {
		if !policy.AutoSubscriptionCreation.Effective(t.rules.Layers).Allowed {
			return refuse(pb.ServerError_NotAllowedError,
				"Could not create the initial subscription due to the auto subscription creation is not allowed.")
		}
		if _, err := t.createSubAtEarliest(spec.InitialSubscription); err != nil {
			return err
		}
	}
	return t.syncDedup(true)
}

func topicTerminated() error {
	return refuse(pb.ServerError_TopicTerminatedError, "Topic was already terminated")
}

// Grant returns what the producer was told, and false if it is waiting or gone.
func (p *Producer) Grant() (Grant, bool) {
	p.topic.mu.Lock()
	defer p.topic.mu.Unlock()
	return p.grant, p.state == producerActive
}

// Close frees the producer's name, and calls done after its last receipt. done must not block.
func (p *Producer) Close(done func()) {
	t := p.topic
	t.engine.mu.Lock()
	defer t.engine.mu.Unlock()
	t.mu.Lock()
	t.waiting = slices.DeleteFunc(t.waiting, func(other *Producer) bool { return other == p })
	p.detach()
	p.afterReceipts(done)
	t.mu.Unlock()
	t.admitNext()
}

func (p *Producer) detach() {
	if p.state == producerActive {
		delete(p.topic.producers, p.spec.Name)
		p.topic.lastActive = p.topic.engine.now()
	}
	p.state = producerClosed
}

// disconnect sends the producer away. The caller holds topic.mu.
func (p *Producer) disconnect() {
	p.detach()
	p.afterReceipts(p.spec.Events.Disconnected)
}

func (t *topic) disconnectProducers(toWaiting error) {
	t.refuseWaiting(toWaiting)
	for _, p := range t.producers {
		p.disconnect()
	}
}

// afterReceipts keeps an answer from overtaking the receipts of earlier sends, on which clients drop the connection.
func (p *Producer) afterReceipts(answer func()) {
	if p.appender == nil || p.appender.Append(nil, func(storage.Appended, error) { answer() }) != nil {
		answer()
	}
}
