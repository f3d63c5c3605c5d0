package topic_test

import (
	"fmt"
	"log/slog"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/pulsarkit/pulsarkit/pkg/internal/broker/memory"
	"github.com/pulsarkit/pulsarkit/pkg/internal/broker/rate"
	"github.com/pulsarkit/pulsarkit/pkg/internal/broker/records"
	"github.com/pulsarkit/pulsarkit/pkg/internal/broker/storage"
	"github.com/pulsarkit/pulsarkit/pkg/internal/broker/storage/faultfs"
	"github.com/pulsarkit/pulsarkit/pkg/internal/broker/subscription"
	"github.com/pulsarkit/pulsarkit/pkg/internal/broker/topic"
	"github.com/pulsarkit/pulsarkit/pkg/internal/broker/txn"
	"github.com/pulsarkit/pulsarkit/pkg/internal/pulsar/api"
	"github.com/pulsarkit/pulsarkit/pkg/internal/pulsar/names"
	"github.com/pulsarkit/pulsarkit/pkg/internal/pulsar/policy"
	"github.com/pulsarkit/pulsarkit/pkg/internal/pulsar/settings"
	"github.com/pulsarkit/pulsarkit/pkg/internal/pulsar/wire"
	"github.com/pulsarkit/pulsarkit/pkg/internal/pulsar/wire/pb"
)

// rig is one persistent topic, in a synctest bubble. It stands in for the catalog.
type rig struct {
	*testing.T
	*topic.Topic
	env    *topic.Env
	fs     *faultfs.FS
	layers policy.Layers
	sent   uint64
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func (r *rig) check(err error) {
	r.Helper()
	if err != nil {
		r.Fatal(err)
	}
}

func (r *rig) want(what string, got, want any) {
	r.Helper()
	if fmt.Sprint(got) != fmt.Sprint(want) {
		r.Errorf("%s: got %v, want %v", what, got, want)
	}
}

func (r *rig) Layers(names.Topic) (policy.Layers, error) { return r.layers, nil }

func (*rig) GroupLimit(string) *rate.Shared { return nil }

func topicName() names.Topic { return must(names.ParseTopic("t")) }

// inBubble takes settings as key=value.
func inBubble(t *testing.T, test func(*rig), given ...string) {
	t.Helper()
	synctest.Test(t, func(t *testing.T) {
		values := map[string]string{}
		for _, setting := range given {
			key, value, _ := strings.Cut(setting, "=")
			values[key] = value
		}
		parsed, _, err := settings.Default().With(values)
		r := &rig{T: t, fs: faultfs.New(), layers: policy.Layers{Broker: parsed}}
		r.check(err)
		r.open()
		defer func() {
			r.Close("the test has closed it")
			r.env.Wait()
			r.check(r.env.Store.Close())
		}()
		test(r)
	})
}

func (r *rig) open() {
	logger := slog.New(slog.DiscardHandler)
	store := must(storage.Open(r.TempDir(), storage.Options{
		Now: time.Now, Logger: logger, FS: r.fs, SegmentSize: 1 << 20, SkipSync: true,
		Rollover: storage.Rollover{MaxEntries: 1 << 20, MaxBytes: 1 << 30, MaxAge: time.Hour},
	}))
	r.check(store.Update(func(tx *storage.Tx) error {
		stream := must(tx.CreateStream(topicName().String()))
		return records.Topics.Put(tx, records.TopicKey(topicName()), records.Topic{Stream: stream})
	}))
	r.env = &topic.Env{
		Store:    store,
		Logger:   logger,
		Now:      time.Now,
		OpenedAt: time.Now(),
		Policies: r,
		Txns:     must(txn.Open(txn.Options{Store: store, Now: time.Now})),
		Memory:   memory.NewBudget(),
		Saver:    topic.NewSaver(store),
	}
	r.Topic = must(topic.Load(r.env, topicName(), topic.Past{}))
}

// reload forgets what has not been saved, as a crash does.
func (r *rig) reload(past topic.Past) {
	r.Close("the test has closed it")
	r.Retire()
	r.Topic = must(topic.Load(r.env, topicName(), past))
}

func (r *rig) save() { r.check(r.env.Saver.SaveAll()) }

// client is the other end of a producer or a consumer.
type client struct {
	mu    sync.Mutex
	grant topic.Grant
	got   []api.MessageID
}

func (*client) Address() string { return "127.0.0.1:1" }
func (*client) Version() string { return "test" }
func (*client) Probe() bool     { return true }
func (*client) Refused(error)   {}
func (*client) Disconnected()   {}
func (*client) Attached()       {}
func (*client) SetActive(bool)  {}
func (*client) ReachedEnd()     {}

func (*client) Writable(bool) bool { return true }

func (c *client) Admitted(grant topic.Grant, _ bool) { c.grant = grant }

func (c *client) Deliver(d subscription.Delivery, _ topic.Source) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.got = append(c.got, d.ID)
}

func (c *client) take() []api.MessageID {
	synctest.Wait()
	c.mu.Lock()
	defer c.mu.Unlock()
	got := c.got
	c.got = nil
	return got
}

// produce sends entries of a size with a producer of its own, and returns the last sequence id that it was told.
// An entry is a batch of that many messages unless that is 0.
func (r *rig) produce(producer string, entries, size int, batch int32) int64 {
	c := new(client)
	p := must(r.OpenProducer(topic.ProducerSpec{Topic: topicName(), Name: producer, Client: c, Events: c}))
	for range entries {
		r.sent += uint64(max(batch, 1))
		metadata := &pb.MessageMetadata{
			ProducerName: &c.grant.Name,
			SequenceId:   new(r.sent),
			PublishTime:  new(uint64(1)),
		}
		if batch > 0 {
			metadata.NumMessagesInBatch = &batch
		}
		r.check(p.Publish(must(wire.NewEntry(metadata, make([]byte, size))), func(_ api.MessageID, err error) {
			if err != nil {
				r.Error(err)
			}
		}))
	}
	closed := make(chan struct{})
	p.Close(func() { close(closed) })
	<-closed
	return c.grant.LastSequence
}

func (r *rig) subscribe(name string) (*topic.Consumer, *client) {
	c := new(client)
	consumer := must(r.Subscribe(topic.ConsumerSpec{
		Topic:        topicName(),
		Subscription: name,
		Type:         api.Exclusive,
		Durable:      true,
		FromEarliest: true,
		Client:       c,
		Events:       c,
	}))
	consumer.Flow(1 << 30)
	return consumer, c
}
