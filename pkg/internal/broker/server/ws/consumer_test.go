package ws_test

import (
	"fmt"
	"math/rand/v2"
	"net/url"
	"strings"
	"testing"
	"time"

	"github.com/apache/pulsar-client-go/pulsar"
	"github.com/apache/pulsar-client-go/pulsar/log"
	"github.com/coder/websocket"

	"github.com/pulsarkit/pulsarkit/pkg/internal/auth/authtest"
	"github.com/pulsarkit/pulsarkit/pkg/internal/pulsar/wsapi"
)

func (r rig) binary() pulsar.Client {
	c := authtest.Must(
		pulsar.NewClient(pulsar.ClientOptions{URL: r.broker.ServiceURL(), Logger: log.DefaultNopLogger()}),
	)
	r.Cleanup(c.Close)
	return c
}

// batch stores one entry. Each message has its payload as its key too.
func (r rig) batch(options pulsar.ProducerOptions, payloads ...string) {
	options.BatchingMaxPublishDelay = time.Hour
	p := authtest.Must(r.binary().CreateProducer(options))
	defer p.Close()
	for _, payload := range payloads {
		p.SendAsync(
			r.Context(),
			&pulsar.ProducerMessage{Payload: []byte(payload), Key: payload},
			func(pulsar.MessageID, *pulsar.ProducerMessage, error) {},
		)
	}
	authtest.Must(0, p.FlushWithCtx(r.Context()))
}

func TestEachCodecIsReadAndWrittenAsABinaryClientDoes(t *testing.T) {
	r := start(t, nil)
	long := strings.Repeat("compressible ", 1000)
	for name, codec := range map[string]pulsar.CompressionType{"NONE": pulsar.NoCompression, "LZ4": pulsar.LZ4, "ZLIB": pulsar.ZLib, "ZSTD": pulsar.ZSTD, "SNAPPY": pulsar.SNAPPY} {
		c := r.open(consumerOf + name + "/s")
		r.batch(pulsar.ProducerOptions{Topic: name, CompressionType: codec}, "a", "b")
		for i, payload := range []string{"a", "b"} {
			m := c.take(payload)
			if id := authtest.Must(wsapi.ParseID(m.MessageID)); *m.Key != payload || id.BatchIndex != int32(i) ||
				id.BatchSize != 2 {
				t.Errorf("%s: %+v", name, m)
			}
		}
		binary := authtest.Must(r.binary().Subscribe(pulsar.ConsumerOptions{Topic: name, SubscriptionName: "binary"}))
		p := r.open(producerOf + name + "?compressionType=" + name)
		for _, payload := range []string{long, "x"} {
			p.publish(payload)
			if got := authtest.Must(binary.Receive(t.Context())).Payload(); string(got) != payload {
				t.Errorf("%s: %.40q", name, got)
			}
		}
		binary.Close()
		if size, _ := r.lookUp(adminOf+name+"/stats", "bytesInCounter").(float64); (int(size) > len(long)) != (name == "NONE") {
			t.Errorf("%s stored %v bytes", name, size)
		}
	}
}

func TestABatchIsAcknowledgedWhenAllItsMessagesAre(t *testing.T) {
	for setting, again := range map[string][]string{"false": {"a", "b", "c"}, "true": {"b"}} {
		r := start(t, map[string]string{"acknowledgmentAtBatchIndexLevelEnabled": setting})
		c := r.open(consumerOf + "t/s")
		r.batch(pulsar.ProducerOptions{Topic: "t"}, "a", "b", "c")
		first := c.take("a")
		_ = c.take("b")
		last := c.take("c")
		c.ack(first)
		c.ack(last)
		c.ack(last)
		authtest.Must(0, c.conn.Close(websocket.StatusNormalClosure, ""))
		c = r.open(consumerOf + "t/s")
		for _, payload := range again {
			c.ack(c.take(payload))
		}
		r.await(adminOf+"t/stats", "subscriptions/s/msgBacklog", "0")
	}
}

func TestAReaderStartsAndGoesOnInsideABatch(t *testing.T) {
	r := start(t, nil)
	c := r.open(consumerOf + "t/keep")
	r.batch(pulsar.ProducerOptions{Topic: "t"}, "a", "b", "c")
	reader := r.open(
		readerOf + "t?receiverQueueSize=1&readerName=mine&messageId=" + url.QueryEscape(c.take("a").MessageID),
	)
	second := reader.take("b")
	r.do("PUT", adminOf+"t/unload", "")
	r.open(producerOf + "t").publish("d")
	reader.ack(second)
	reader.ack(reader.take("c"))
	reader.take("d")
}

func TestChunksAreJoinedAndAcknowledgedTogether(t *testing.T) {
	r := start(t, nil)
	c := r.open(consumerOf + "t/s?subscriptionType=Shared&negativeAckRedeliveryDelay=0&receiverQueueSize=0")
	random := rand.New(rand.NewPCG(1, 2))
	large := ""
	for range 2000 {
		large += fmt.Sprint(random.Int())
	}
	p := authtest.Must(r.binary().CreateProducer(pulsar.ProducerOptions{
		Topic:               "t",
		EnableChunking:      true,
		DisableBatching:     true,
		ChunkMaxMessageSize: 1000,
		CompressionType:     pulsar.ZLib,
	}))
	authtest.Must(p.Send(t.Context(), &pulsar.ProducerMessage{Payload: []byte(large)}))
	c.nack(c.take(large))
	m := c.take(large)
	if id := authtest.Must(wsapi.ParseID(m.MessageID)); m.RedeliveryCount != 1 || id.FirstChunk.Entry != 0 ||
		id.Entry < 10 {
		t.Errorf("%+v, %d", id, m.RedeliveryCount)
	}
	c.ack(m)
	r.await(adminOf+"t/stats", "subscriptions/s/msgBacklog", "0")
}

func TestDeadLettersKeepTheirSchemaAndWaitForTheirTopic(t *testing.T) {
	r := start(t, nil)
	r.do("POST", "/admin/v2/namespaces/public/default/maxProducersPerTopic", "1")
	dead := r.open(consumerOf + "dead/s")
	inTheWay := r.open(producerOf + "dead")
	c := r.open(
		consumerOf + "t/s?subscriptionType=Key_Shared&negativeAckRedeliveryDelay=0&maxRedeliverCount=1&deadLetterTopic=dead",
	)
	r.batch(pulsar.ProducerOptions{Topic: "t", Schema: pulsar.NewStringSchema(nil)}, "a")
	c.nack(c.take("a"))
	c.nack(c.take("a"))
	r.await(adminOf+"t/stats", "subscriptions/s/msgOutCounter", "4")
	r.await(adminOf+"t/stats", "subscriptions/s/msgBacklog", "1")
	authtest.Must(0, inTheWay.conn.CloseNow())
	if m := dead.take("a"); m.Properties["REAL_TOPIC"] != "persistent://public/default/t" || *m.Key != "a" {
		t.Errorf("%+v", m)
	}
	r.await(adminOf+"t/stats", "subscriptions/s/msgBacklog", "0")
	r.await("/admin/v2/schemas/public/default/dead/schema", "type", `"STRING"`)
}

func TestNewPartitionsAndMatchingTopicsAreFollowed(t *testing.T) {
	r := start(t, nil)
	r.do("PUT", adminOf+"t/partitions", "1")
	all := r.open(consumerOf + "t/s")
	like := r.open("/ws/v3/consumer/like?topicsPattern=t|later")
	p := r.open(producerOf + "t?messageRoutingMode=RoundRobinPartition")
	r.do("POST", adminOf+"t/partitions", "2")
	r.await(adminOf+"t-partition-1/stats", "publishers/0/clientVersion", `"WebSocket"`)
	if first, second := p.publish("a"), p.publish("a"); first.Partition == second.Partition {
		t.Error("both went to", first.Partition)
	}
	for _, c := range []client{all, all, like, like} {
		c.ack(c.take("a"))
	}
	r.open(producerOf + "lateral").publish("not this")
	later := r.open(producerOf + "later")
	later.publish("b")
	like.take("b")
	authtest.Must(0, later.conn.CloseNow())
	r.await(adminOf+"later/stats", "publishers", "[]")
	r.do("DELETE", adminOf+"later?force=true", "")
	p.publish("c")
	like.take("c")
	r.await(adminOf+"later/stats", "subscriptions", "null")
}

func TestNothingIsLostOrOutOfOrderThroughUnloads(t *testing.T) {
	const count = 2000
	r := start(t, nil)
	consumer := r.open(consumerOf + "t/s")
	brief := r.open(consumerOf + "t/brief?subscriptionMode=NonDurable")
	reader := r.open(readerOf + "t")
	p := r.open(producerOf + "t")
	for i := range count {
		p.send(withPayload(fmt.Sprint(i)))
		if i%100 == 0 {
			r.do("PUT", adminOf+"t/unload", "")
		}
	}
	for range count {
		if receipt := next[wsapi.Receipt](p); receipt.Result != wsapi.OK {
			t.Fatalf("%+v", receipt)
		}
	}
	for i := range count {
		reader.ack(reader.take(fmt.Sprint(i)))
	}
	for _, c := range []client{brief, consumer} {
		for due := 0; due < count; {
			m := next[wsapi.ConsumerMessage](c)
			got := 0
			authtest.Must(fmt.Sscan(string(m.Payload), &got))
			if got > due {
				t.Fatalf("%d came before %d", got, due)
			}
			c.ack(m)
			due = max(due, got+1)
		}
	}
	r.await(adminOf+"t/stats", "subscriptions/s/msgBacklog", "0")
}

func TestAConsumerFollowsAResetAndAFailover(t *testing.T) {
	r := start(t, map[string]string{"activeConsumerFailoverDelayTimeMillis": "0"})
	active := r.open(consumerOf + "t/s?subscriptionType=Failover&priorityLevel=0")
	standby := r.open(consumerOf + "t/s?subscriptionType=Failover&priorityLevel=1")
	r.open(producerOf + "t").publish("a")
	active.take("a")
	authtest.Must(0, active.conn.CloseNow())
	standby.ack(standby.take("a"))
	r.await(adminOf+"t/stats", "subscriptions/s/msgBacklog", "0")
	r.do("POST", adminOf+"t/subscription/s/resetcursor/0", "")
	standby.take("a")
}

func TestAConsumerIsToldOfANamespaceThatHasGone(t *testing.T) {
	r := start(t, map[string]string{"forceDeleteNamespaceAllowed": "true"})
	c := r.open(consumerOf + "t/s")
	p := r.open(producerOf + "t")
	r.do("DELETE", "/admin/v2/namespaces/public/default?force=true", "")
	c.wantClosed(websocket.StatusPolicyViolation, "Namespace not found")
	p.wantClosed(websocket.StatusPolicyViolation, "Namespace not found")
}
