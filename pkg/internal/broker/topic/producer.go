package topic

import (
	"fmt"
	"slices"
	"time"

	"github.com/pulsarkit/pulsarkit/pkg/internal/broker/storage"
	"github.com/pulsarkit/pulsarkit/pkg/internal/pulsar/names"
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

	// Role is the client's, for the log.
	Role   string
	Client Client
	Permit Permit
	Events ProducerEvents
}

// ProducerEvents is how a client hears of changes. The methods do not block, and do not call back into the topic.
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
	t           *Topic
	spec        ProducerSpec
	appender    *storage.Appender // nil on a non-persistent topic
	connectedAt time.Time
	// origin is the cluster for which it replicates, or "".
	origin string

	// Topic.mu guards the rest.
	state     producerState
	grant     Grant
	sequences sequences
	meters    inMeters
}

// OpenProducer connects a producer. If it succeeds, Admitted has been called.
func (t *Topic) OpenProducer(spec ProducerSpec) (*Producer, error) {
	env := t.env
	if spec.Name == "" {
		// The time keeps a new producer from inheriting the deduplication mark of one from an earlier run.
		number := env.producersNamed.Add(1) - 1
		spec.Name = fmt.Sprintf("%s-%d-%d", t.layers().Broker.ClusterName, env.OpenedAt.UnixMicro(), number)
	}
	if err := t.producers.check(spec); err != nil {
		return nil, err
	}
	if err := t.producers.createInitialSubscription(spec); err != nil {
		return nil, err
	}
	version, err := t.AcceptProducerSchema(spec.Schema)
	if err != nil {
		return nil, err
	}
	p := &Producer{
		t:           t,
		spec:        spec,
		connectedAt: env.Now(),
		origin:      wire.ReplicatorOrigin(spec.Name),
		grant:       Grant{Name: spec.Name, LastSequence: noSequence, SchemaVersion: version},
	}
	p.spec.Schema = nil // It may be large, and the version stands for it.
	if t.IsPersistent() {
		p.appender = t.log.stream.NewAppender()
	}
	if err := t.producers.add(p); err != nil {
		return nil, err
	}
	return p, nil
}

// Grant returns what the producer was told, and false if it is waiting or gone.
func (p *Producer) Grant() (Grant, bool) {
	p.t.mu.Lock()
	defer p.t.mu.Unlock()
	return p.grant, p.state == producerActive
}

// Close frees the producer's name, and calls done after its last receipt. done must not block.
func (p *Producer) Close(done func()) {
	t := p.t
	t.mu.Lock()
	p.detachLocked(leavingCause(p.spec.Client))
	p.afterReceiptsLocked(done)
	hasWaiting := len(t.producers.waiting) > 0
	t.mu.Unlock()
	if hasWaiting {
		t.adminMu.Lock()
		defer t.adminMu.Unlock()
		t.producers.admitNextAdminLocked()
	}
}

func (p *Producer) detachLocked(cause string) {
	set := &p.t.producers
	switch p.state {
	case producerActive:
		p.logEvent("a producer has left", "cause", cause)
		delete(set.byName, p.spec.Name)
		p.t.noteActiveLocked(p.t.env.Now())
	case producerWaiting:
		set.waiting = slices.DeleteFunc(set.waiting, func(other *Producer) bool { return other == p })
	}
	p.state = producerClosed
}

// disconnectLocked sends the producer away to connect again.
func (p *Producer) disconnectLocked(cause string) {
	p.detachLocked(cause)
	p.afterReceiptsLocked(p.spec.Events.Disconnected)
}

// dismiss sends away a producer that has lost its right.
func (p *Producer) dismiss(reason error) {
	p.t.mu.Lock()
	defer p.t.mu.Unlock()
	switch p.state {
	case producerActive:
		p.disconnectLocked(reason.Error())
	case producerWaiting:
		p.detachLocked(reason.Error())
		p.spec.Events.Refused(reason)
	}
}

// afterReceiptsLocked keeps an answer from overtaking the receipts of earlier sends,
// on which clients drop the connection.
func (p *Producer) afterReceiptsLocked(answer func()) {
	answer = p.afterHeldReceipts(answer)
	if p.appender == nil || p.t.append(p.appender, wire.Entry{}, func(storage.Appended, error) { answer() }) != nil {
		answer()
	}
}
