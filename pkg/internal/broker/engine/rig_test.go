package engine_test

import (
	"errors"
	"log/slog"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/pulsarkit/pulsarkit/pkg/internal/broker/engine"
	"github.com/pulsarkit/pulsarkit/pkg/internal/broker/refusal"
	"github.com/pulsarkit/pulsarkit/pkg/internal/broker/storage"
	"github.com/pulsarkit/pulsarkit/pkg/internal/broker/storage/faultfs"
	"github.com/pulsarkit/pulsarkit/pkg/internal/broker/subscription"
	"github.com/pulsarkit/pulsarkit/pkg/internal/broker/topic"
	"github.com/pulsarkit/pulsarkit/pkg/internal/pulsar/api"
	"github.com/pulsarkit/pulsarkit/pkg/internal/pulsar/names"
	"github.com/pulsarkit/pulsarkit/pkg/internal/pulsar/policy"
	"github.com/pulsarkit/pulsarkit/pkg/internal/pulsar/settings"
	"github.com/pulsarkit/pulsarkit/pkg/internal/pulsar/wire"
	"github.com/pulsarkit/pulsarkit/pkg/internal/pulsar/wire/pb"
)

// rig is an engine in a synctest bubble, where time.Sleep is instant and exact.
type rig struct {
	*testing.T
	*engine.Engine
	disk
	settings    *settings.Broker
	segmentSize uint32
}

// inBubble runs a test on a new engine. Settings are key=value. Inactive topics are kept unless they say otherwise.
func inBubble(t *testing.T, test func(*rig), given ...string) {
	t.Helper()
	synctest.Test(t, func(t *testing.T) {
		values := map[string]string{"brokerDeleteInactiveTopicsEnabled": "false"}
		for _, setting := range given {
			key, value, _ := strings.Cut(setting, "=")
			values[key] = value
		}
		parsed, notes, err := settings.Default().With(values)
		if err != nil || len(notes.Ignored) > 0 {
			t.Fatal(err, notes)
		}
		r := &rig{T: t, disk: disk{t.TempDir(), faultfs.New()}, settings: parsed, segmentSize: 64 << 10}
		r.open()
		defer func() { r.check(r.Close()) }()
		test(r)
	})
}

func (r *rig) check(err error) {
	r.Helper()
	if err != nil {
		r.Fatal(err)
	}
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func (r *rig) options() engine.Options {
	return engine.Options{
		Settings: r.settings,
		Logger:   slog.New(slog.DiscardHandler),
		Now:      time.Now,
		Storage: storage.Options{
			FS: r.fs, SegmentSize: r.segmentSize, CheckpointBytes: int(r.segmentSize), SkipSync: true,
			BeforeCommit: func() error { return r.fs.Try("commit") },
		},
	}
}

func (r *rig) open() { r.Engine = must(engine.Open(r.dir, r.options())) }

// restart stops the engine cleanly, and opens it again after a while.
func (r *rig) restart(after time.Duration) {
	r.check(r.Close())
	time.Sleep(after)
	r.open()
}

// disk is where an engine has its files.
type disk struct {
	dir string
	fs  *faultfs.FS
}

// copyMetadata counts on bbolt's file being whole between commits, and before one writes.
func (r *rig) copyMetadata(from string) string {
	dir := r.TempDir()
	for _, name := range []string{"FORMAT", "meta.db"} {
		r.check(os.WriteFile(filepath.Join(dir, name), must(os.ReadFile(filepath.Join(from, name))), 0o600))
	}
	return dir
}

func (r *rig) copyOf(d disk) disk { return disk{r.copyMetadata(d.dir), d.fs.Clone()} }

// kill and powerCut return what they would leave.
func (r *rig) kill() disk {
	synctest.Wait()
	return r.copyOf(r.disk)
}

func (r *rig) powerCut(random *rand.Rand) disk {
	return disk{r.copyMetadata(r.dir), r.fs.PowerCut(random)}
}

func (r *rig) moveTo(d disk) {
	_ = r.Close() // The test may have broken its disk.
	r.disk = d
	r.open()
}

// crash goes on with what a power cut would leave.
func (r *rig) crash() {
	synctest.Wait()
	r.moveTo(r.powerCut(rand.New(rand.NewPCG(1, 1))))
}

func (r *rig) wait(length time.Duration) {
	time.Sleep(length)
	synctest.Wait()
}

func named(name string) names.Topic { return must(names.ParseTopic(name)) }

func setOnNamespace[T any](r *rig, p *policy.Policy[T], value T) {
	r.check(
		r.Catalog.Policies.ChangeNamespace(
			named("t").Namespace,
			func(l policy.Layers) (policy.Set, error) { return p.Put(l.Namespace, value), nil },
		),
	)
}

func setOnTopic[T any](r *rig, name string, p *policy.Policy[T], value T) {
	put := func(own policy.Set, _ policy.Layers) (policy.Set, error) { return p.Put(own, value), nil }
	r.check(r.Catalog.Policies.ChangeTopic(named(name), false, put))
}

func (r *rig) topics() (locals []string) {
	for _, domain := range []names.Domain{names.Persistent, names.NonPersistent} {
		for _, name := range must(r.Catalog.Topics.List(named("t").Namespace, domain)) {
			locals = append(locals, name.Local)
		}
	}
	return locals
}

func (r *rig) backlog(name, subscription string) int64 {
	return must(r.Stats(named(name), topic.StatsOptions{})).Subscriptions[subscription].MsgBacklog
}

func (r *rig) stored(name string) int64 { return must(r.InternalStats(named(name))).Entries }

func (r *rig) addSubscription(name, subscription string) {
	r.check(r.CreateSubscription(named(name), subscription, api.PositionAt(api.Earliest()), false))
}

func equal[T comparable](r *rig, what string, got, want T) {
	r.Helper()
	if got != want {
		r.Fatalf("%s: got %v, want %v", what, got, want)
	}
}

func (r *rig) wantList(what string, got []string, want ...string) {
	r.Helper()
	if !slices.Equal(got, want) {
		r.Fatalf("%s: got %q, want %q", what, got, want)
	}
}

func (r *rig) wantRefusal(err error, code pb.ServerError, text string) {
	r.Helper()
	if err == nil || refusal.Of(err).Code != code || !strings.Contains(err.Error(), text) {
		r.Fatalf("got %v, want %s with %q", err, code, text)
	}
}

// peer is a client's end of a producer or a consumer.
type peer struct {
	mu     sync.Mutex
	grant  topic.Grant
	events []string
	got    []subscription.Delivery
}

func (*peer) Address() string    { return "127.0.0.1:1" }
func (*peer) Version() string    { return "test" }
func (*peer) Probe() bool        { return true }
func (*peer) Writable(bool) bool { return true }
func (*peer) SetActive(bool)     {}
func (*peer) Attached()          {}

func (p *peer) note(event string) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.events = append(p.events, event)
}

func (p *peer) ReachedEnd()       { p.note("end") }
func (p *peer) Disconnected()     { p.note("disconnected") }
func (p *peer) Refused(err error) { p.note(err.Error()) }

func (p *peer) Admitted(grant topic.Grant, isReady bool) {
	p.grant = grant
	p.note(map[bool]string{true: "ready", false: "waiting"}[isReady])
}

func (p *peer) Deliver(d subscription.Delivery, _ topic.Source) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.got = append(p.got, d)
}

// news returns the events since the last call.
func (p *peer) news() []string {
	synctest.Wait()
	p.mu.Lock()
	defer p.mu.Unlock()
	events := p.events
	p.events = nil
	return events
}

type producer struct {
	*topic.Producer
	*peer
	sequence uint64
}

func (r *rig) tryProducer(name string, spec topic.ProducerSpec) (p *producer, err error) {
	p = &producer{peer: new(peer)}
	spec.Topic = named(name)
	spec.Client = p.peer
	spec.Events = p.peer
	p.Producer, err = r.OpenProducer(spec)
	p.sequence = uint64(p.grant.LastSequence + 1)
	return p, err
}

func (r *rig) producer(name string) *producer {
	p := must(r.tryProducer(name, topic.ProducerSpec{}))
	p.news()
	return p
}

// produce sends messages with a producer of their own. "key=value" has a key.
func (r *rig) produce(name string, messages ...string) {
	p := r.producer(name)
	defer p.Close(func() {})
	for _, message := range messages {
		metadata := new(pb.MessageMetadata)
		if key, value, ok := strings.Cut(message, "="); ok {
			metadata.PartitionKey = &key
			message = value
		}
		must(p.send(metadata, message))
	}
}

func (p *producer) send(metadata *pb.MessageMetadata, payload string) (id api.MessageID, err error) {
	if metadata.SequenceId == nil {
		metadata.SequenceId = new(p.sequence)
		p.sequence++
	}
	metadata.ProducerName, metadata.PublishTime = &p.grant.Name, new(uint64(time.Now().UnixMilli()))
	done := make(chan error, 1)
	err = p.Publish(
		must(wire.NewEntry(metadata, []byte(payload))),
		func(got api.MessageID, err error) { id = got; done <- err },
	)
	if err != nil {
		return id, err
	}
	err = <-done
	return id, err
}

type consumer struct {
	*topic.Consumer
	*peer
	taken []subscription.Delivery
}

// trySubscribe starts at the earliest entry. It is an Exclusive reader unless the spec says otherwise.
func (r *rig) trySubscribe(name, subscriptionName string, spec topic.ConsumerSpec) (c *consumer, err error) {
	c = &consumer{peer: new(peer)}
	spec.Topic = named(name)
	spec.Subscription = subscriptionName
	spec.Client = c.peer
	spec.Events = c.peer
	spec.FromEarliest = true
	spec.MayCreateTopic = true
	if spec.Type == "" {
		spec.Type = api.Exclusive
	}
	c.Consumer, err = r.Subscribe(spec)
	if err == nil {
		c.Flow(10_000)
	}
	return c, err
}

func (r *rig) subscribe(name, subscription string, kind api.SubscriptionType) *consumer {
	return must(r.trySubscribe(name, subscription, topic.ConsumerSpec{Type: kind, Durable: true}))
}

// take returns the payloads that have come since the last call, with those of a batch that compaction has left.
func (c *consumer) take() (payloads []string) {
	synctest.Wait()
	c.mu.Lock()
	defer c.mu.Unlock()
	c.taken = c.got
	c.got = nil
	for _, d := range c.taken {
		if !d.IsBatch() {
			payloads = append(payloads, string(d.Payload))
			continue
		}
		for _, message := range must(d.Batch()) {
			if !message.Metadata.GetCompactedOut() {
				payloads = append(payloads, string(message.Payload))
			}
		}
	}
	return payloads
}

// ack acknowledges entries of the last take, by their places in it.
func (c *consumer) ack(places ...int) (err error) {
	for _, i := range places {
		err = errors.Join(err, c.Ack([]topic.Position{{ID: c.taken[i].ID}}, false))
	}
	return err
}

func repeat(text string, count int) []string { return slices.Repeat([]string{text}, count) }
