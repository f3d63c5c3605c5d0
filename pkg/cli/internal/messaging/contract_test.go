package messaging_test

// The tests of this file hold on any broker. compat/pipes/run gives them Apache Pulsar.

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"math/rand/v2"
	"net/http"
	"path/filepath"
	"reflect"
	"regexp"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/apache/pulsar-client-go/pulsar"

	"github.com/pulsarkit/pulsarkit/pkg/cli/internal/messaging"
	"github.com/pulsarkit/pulsarkit/pkg/internal/pulsar/names"
	"github.com/pulsarkit/pulsarkit/pkg/internal/pulsar/schema"
	"github.com/pulsarkit/pulsarkit/pkg/internal/pulsar/wire"
	"github.com/pulsarkit/pulsarkit/pkg/internal/pulsar/wire/pb"
)

func samples(p packing) []messaging.Message {
	random := rand.NewChaCha8([32]byte{})
	messages := make([]messaging.Message, 30)
	for i := range messages {
		m := &messages[i]
		m.Payload = make([]byte, 1+7*i)
		if p.chunks && i%10 == 5 {
			m.Payload = make([]byte, 2*maxMessageSize+i)
		}
		_, _ = random.Read(m.Payload) // It never fails.
		m.Properties = []wire.Property{{Name: "n", Value: fmt.Sprint("é", i)}}
		m.EventTime = int64(1_700_000_000_000 + i)
		if i >= 10 {
			m.Key = fmt.Append(nil, "key-", i/5)
		}
	}
	return messages
}

func describe(m messaging.Message) string {
	return fmt.Sprintf("%q %q %v %d %x", m.Key, m.OrderingKey, m.Properties, m.EventTime, sha256.Sum256(m.Payload))
}

func (k *kit) exchange(from, to string, p packing) {
	k.keep()
	want := samples(p)
	transports()[from].send(k, p, want)
	for i, got := range transports()[to].receive(k, p, len(want)) {
		if describe(got) != describe(want[i]) {
			k.Fatalf("message %d is %s, want %s", i, describe(got), describe(want[i]))
		}
	}
	k.wantPayloads(k.receive(k.client(), toEnd(subscription(pb.CommandSubscribe_Exclusive)), -1), "")
}

func TestContractEachTransportReadsWhatEachWrites(t *testing.T) {
	k := newKit(t)
	for from := range transports() {
		for to := range transports() {
			k.run(
				from+" to "+to,
				func(k *kit) { k.exchange(from, to, packing{batches: true, compression: pb.CompressionType_LZ4}) },
			)
		}
	}
}

func TestContractEachPackingIsReadByAnotherClient(t *testing.T) {
	k := newKit(t)
	keys := newRSAKeys()
	packings := map[string]packing{
		"plain":             {},
		"chunks":            {chunks: true, compression: pb.CompressionType_ZSTD},
		"encrypted":         {keys: keys},
		"encrypted batches": {keys: keys, batches: true},
		"encrypted zlib":    {keys: keys, batches: true, compression: pb.CompressionType_ZLIB},
	}
	for number, name := range pb.CompressionType_name {
		packings[name] = packing{batches: true, compression: pb.CompressionType(number)}
	}
	for name, p := range packings {
		k.run(name+" out", func(k *kit) { k.exchange("entries", "library", p) })
		k.run(name+" in", func(k *kit) { k.exchange("library", "entries", p) })
	}
	k.run("encrypted chunks", func(k *kit) { k.exchange("entries", "entries", packing{keys: keys, chunks: true}) })
}

func TestContractEveryFieldSurvives(t *testing.T) {
	k := newKit(t)
	text := &schema.Schema{Type: schema.String}
	var want []messaging.Message
	for _, attributes := range []wire.Attributes{
		{}, {Key: []byte{}, OrderingKey: []byte{}}, {Key: []byte("/w=="), KeyIsBase64: true, OrderingKey: []byte{0xff}},
		{KeyIsNull: true, ValueIsNull: true, EventTime: 1}, {Properties: []wire.Property{{Name: "", Value: ""}}},
	} {
		m := messaging.Message{Attributes: attributes, Schema: text}
		want = append(want, m, m)
	}
	want = append(want, messaging.Message{DeliverAt: 5, ReplicateTo: []string{"__local__"}, Schema: text})
	for name, options := range map[string]messaging.SenderOptions{"plain": {}, "batches": oneBatch()} {
		k.run(name, func(k *kit) {
			options.Schema = text
			c := k.client()
			k.send(c, options, want)
			for i, got := range k.receive(c, reader(), len(want)) {
				sent := want[i]
				sent.SequenceID = int64(i)
				isSame := reflect.DeepEqual(got.Attributes, sent.Attributes) && got.DeliverAt == sent.DeliverAt &&
					reflect.DeepEqual(got.ReplicateTo, sent.ReplicateTo) && len(got.Payload) == 0
				if !isSame || must(c.Schema(k.ctx, k.topic, got.SchemaVersion)).Type != schema.String ||
					len(got.SchemaVersion) != 8 {
					k.Errorf("message %d is %+v, want %+v", i, got, sent)
				}
			}
		})
	}
}

func TestContractKeySharedGetsEachKeyOnOneConsumer(t *testing.T) {
	k := newKit(t)
	messages := make([]messaging.Message, 400)
	for i := range messages {
		messages[i].Payload = []byte("x")
		messages[i].Key = strconv.AppendInt(nil, int64(i/4%25), 10)
	}
	arrivals := make(chan pulsar.ConsumerMessage, len(messages))
	for range 3 {
		must(k.library().Subscribe(pulsar.ConsumerOptions{
			Topic: k.topic.String(), SubscriptionName: "s", Type: pulsar.KeyShared, MessageChannel: arrivals,
		}))
	}
	k.send(k.client(), oneBatch(), messages)
	owners := map[string]string{}
	for range messages {
		select {
		case m := <-arrivals:
			if owner, ok := owners[m.Key()]; ok && owner != m.Name() || m.ID().BatchSize() != 4 {
				t.Fatalf("the key %s went to two consumers, or came in a batch of %d", m.Key(), m.ID().BatchSize())
			}
			owners[m.Key()] = m.Name()
		case <-k.ctx.Done():
			t.Fatal("not all messages came")
		}
	}
}

func TestContractAPositionInsideABatchIsAPosition(t *testing.T) {
	k := newKit(t)
	dir := t.TempDir()
	k.keep()
	c := k.client()
	k.send(c, oneBatch(), texts("a", "b", "c", "d"))
	options := reader()
	options.Start.ID = k.receive(c, options, 2)[1].ID
	k.wantPayloads(k.receive(c, toEnd(options), -1), "c d")
	options.Start.IsInclusive = true
	k.wantPayloads(k.receive(c, toEnd(options), -1), "b c d")

	options = subscription(pb.CommandSubscribe_Shared)
	options.Subscription.Bookmarks = &messaging.Bookmarks{
		Path: func(names.Topic) string { return filepath.Join(dir, "marks") },
	}
	for _, want := range []string{"a", "b", "c", "d"} {
		k.wantPayloads(k.receive(k.client(), options, 1), want)
	}
	k.wantPayloads(k.receive(c, toEnd(subscription(pb.CommandSubscribe_Shared)), -1), "")
}

func TestContractTheEndIsReachedThoughMessagesAreLeft(t *testing.T) {
	k := newKit(t)
	k.keep()
	c := k.client()
	delayed := messaging.Message{DeliverAt: time.Now().Add(time.Hour).UnixMilli()}
	k.send(c, messaging.SenderOptions{}, append(texts("a"), delayed, texts("b")[0], delayed))
	k.send(
		c,
		messaging.SenderOptions{Encryptor: must(messaging.NewEncryptor("k", newRSAKeys().public))},
		texts("hidden"),
	)
	k.wantPayloads(k.receive(c, toEnd(subscription(pb.CommandSubscribe_Shared)), -1), "a b")
	k.wantPayloads(k.receive(c, toEnd(subscription(pb.CommandSubscribe_Shared)), -1), "")
	if len(k.warnings) != 2 || !strings.Contains(k.warnings[0], "stays unacknowledged") {
		t.Errorf("the warnings are %q", k.warnings)
	}
}

func TestContractSilenceIsNotTheEnd(t *testing.T) {
	k := newKit(t)
	k.keep()
	k.send(k.client(), messaging.SenderOptions{}, texts("a", "b"))
	holder := k.open(k.client(), subscription(pb.CommandSubscribe_Shared))
	k.check(holder.Wait(k.ctx, time.Time{}))

	impatient := k.clientWith(messaging.Config{URL: k.serviceURL, OperationTimeout: 2 * time.Second})
	waiter := k.open(impatient, toEnd(subscription(pb.CommandSubscribe_Shared)))
	first, err := k.take(waiter, -1)
	if err == nil || !strings.Contains(err.Error(), "was not reached") {
		t.Fatalf("beside a consumer that has the messages, it ends with %v", err)
	}
	k.check(holder.Close(k.ctx))
	k.check(waiter.Close(k.ctx))
	rest := k.receive(k.client(), toEnd(subscription(pb.CommandSubscribe_Shared)), -1)
	if len(first)+len(rest) != 2 {
		t.Errorf("%d and then %d messages came", len(first), len(rest))
	}
}

func TestContractAnUnloadLosesAndReordersNothing(t *testing.T) {
	k := newKit(t)
	k.keep()
	c := k.client()
	sender := must(c.NewSender(k.ctx, messaging.SenderOptions{Topic: k.topic}))
	options := reader()
	options.QueueSize = 10
	receiver := k.open(k.client(), options)
	var want []string
	var got []messaging.Message
	for round := range 3 {
		for i := range 50 {
			want = append(want, fmt.Sprint(round, ".", i))
			k.check(sender.Send(k.ctx, &texts(want[len(want)-1])[0], 0))
		}
		k.check(sender.Flush(k.ctx))
		got = append(got, must(k.take(receiver, 25))...)
		k.admin(http.MethodPut, "/unload", nil)
	}
	k.wantPayloads(append(got, must(k.take(receiver, 75))...), strings.Join(want, " "))
}

func TestContractAMissingTopicIsNotCreated(t *testing.T) {
	k := newKit(t)
	for _, url := range []string{k.serviceURL, k.adminURL} {
		options := reader()
		options.Topics = []names.Topic{k.topic}
		options.MustExist = true
		_, err := k.clientWith(messaging.Config{URL: url}).NewReceiver(k.ctx, options)
		if _, ok := errors.AsType[*messaging.MissingError](err); !ok {
			t.Errorf("at %s it gives %v", url, err)
		}
	}
}

func TestContractAMessageThatIsTooLargeIsNotSent(t *testing.T) {
	k := newKit(t)
	k.keep()
	sender := must(k.client().NewSender(k.ctx, messaging.SenderOptions{Topic: k.topic}))
	err := sender.Send(
		k.ctx, &messaging.Message{Payload: make([]byte, maxMessageSize)}, 0,
	)
	if !errors.Is(err, messaging.ErrNotSent) {
		t.Fatalf("it gives %v", err)
	}
	k.check(errors.Join(sender.Send(k.ctx, &texts("a")[0], 0), sender.Flush(k.ctx)))
	k.wantPayloads(k.receive(k.client(), toEnd(reader()), -1), "a")
}

func TestContractAPatternFindsNewTopicsInEitherDomain(t *testing.T) {
	k := newKit(t)
	for _, domain := range names.Domains() {
		k.run(string(domain), func(k *kit) {
			k.topic.Domain = domain
			options := subscription(pb.CommandSubscribe_Exclusive)
			options.Start = messaging.Latest()
			options.Pattern = regexp.MustCompile("^" + k.topic.Local + "$")
			receiver := k.open(k.clientWith(messaging.Config{URL: k.adminURL}), options)
			sender := must(k.client().NewSender(k.ctx, messaging.SenderOptions{Topic: k.topic}))
			// A non-persistent topic drops what comes before the consumer.
			for err, count := messaging.ErrIdle, 0; err != nil; count++ {
				k.check(
					errors.Join(
						k.ctx.Err(),
						sender.Send(k.ctx, &texts(strconv.Itoa(count))[0], 0),
						sender.Flush(k.ctx),
					),
				)
				err = receiver.Wait(k.ctx, time.Now().Add(100*time.Millisecond))
			}
			if got := must(k.take(receiver, 1)); domain == names.Persistent {
				k.wantPayloads(got, "0")
			}
		})
	}
}

func TestContractGoNamesThePartitionOfADeadLetter(t *testing.T) {
	k := newKit(t)
	k.admin(http.MethodPut, "/partitions", 1)
	home := k.topic.Partition(0)
	dead := k.topic.String() + "-dead"
	consumer := must(k.library().Subscribe(pulsar.ConsumerOptions{
		Topic: k.topic.String(), SubscriptionName: "s", Type: pulsar.Shared, NackRedeliveryDelay: time.Millisecond,
		DLQ: &pulsar.DLQPolicy{MaxDeliveries: 1, DeadLetterTopic: dead},
	}))
	k.send(k.client(), messaging.SenderOptions{}, texts("a"))
	consumer.Nack(must(consumer.Receive(k.ctx)))
	k.topic = must(names.ParseTopic(dead))
	got := map[string]string{}
	for _, property := range k.receive(k.client(), reader(), 1)[0].Properties {
		got[property.Name] = property.Value
	}
	if got["REAL_TOPIC"] != home.String() || got["ORIGIN_MESSAGE_ID"] == "" || got["ORIGIN_MESSAGE_IDY_TIME"] == "" ||
		len(got) != 3 {
		t.Errorf("its properties are %v", got)
	}
}
