package lag_test

import (
	"crypto/rand"
	"encoding/json"
	"flag"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/apache/pulsar-client-go/pulsar"
	pulsarlog "github.com/apache/pulsar-client-go/pulsar/log"

	"github.com/pulsarkit/pulsarkit/pkg/cli"
	"github.com/pulsarkit/pulsarkit/pkg/cli/admin"
	"github.com/pulsarkit/pulsarkit/pkg/cli/internal/lag"
	"github.com/pulsarkit/pulsarkit/pkg/pulsartest"
)

var (
	serviceURL = flag.String("service-url", "", "a broker with transactions, in place of the bundled one")
	adminURL   = flag.String("admin-url", "", "that broker's web address")
)

// stage is a namespace of a test's own, with a topic whose subscription is called s.
type stage struct {
	*testing.T
	client           pulsar.Client
	adminURL         string
	namespace, topic string
}

func newStage(t *testing.T) *stage {
	t.Helper()
	t.Parallel()
	s := &stage{T: t, adminURL: *adminURL, namespace: "public/lag-" + strings.ToLower(rand.Text())}
	url := *serviceURL
	if url == "" {
		broker := pulsartest.Start(t, pulsartest.WithSetting("transactionCoordinatorEnabled", "true"))
		url = broker.ServiceURL()
		s.adminURL = broker.AdminURL()
	}
	client, err := pulsar.NewClient(
		pulsar.ClientOptions{URL: url, Logger: pulsarlog.DefaultNopLogger(), EnableTransaction: true},
	)
	s.check(err)
	t.Cleanup(client.Close)
	s.client = client
	s.topic = s.namespace + "/t"
	s.admin("namespaces create NS")
	return s
}

func (s *stage) check(err error) {
	s.Helper()
	if err != nil {
		s.Fatal(err)
	}
}

// try runs pulsar-admin. NS and TOPIC stand for those of the stage, whose own names are in lower case.
func (s *stage) try(line string) (stdout, stderr string, code int) {
	line = strings.NewReplacer("NS", s.namespace, "TOPIC", s.topic).Replace(line)
	var out, errs strings.Builder
	code = admin.Run(s.Context(), cli.Process{
		Args: append(strings.Fields(line), "--admin-url", s.adminURL),
		Env:  []string{"PULSAR_HOME=" + s.TempDir()}, Stdout: &out, Stderr: &errs,
	})
	return out.String(), errs.String(), code
}

func (s *stage) admin(line string) string {
	s.Helper()
	stdout, stderr, code := s.try(line)
	if code != 0 {
		s.Fatalf("%s: exit code %d: %s", line, code, stderr)
	}
	return stdout
}

func decode[T any](s *stage, line string) (document T) {
	s.Helper()
	s.check(json.Unmarshal([]byte(s.admin(line+" --output json")), &document))
	return document
}

// await asks until the subscription's row is as wanted, because clients and brokers get there in their own time.
func (s *stage) await(isWanted func(lag.Row) bool) lag.Row {
	s.Helper()
	timeout := time.After(time.Minute)
	ticks := time.Tick(20 * time.Millisecond)
	for {
		rows := decode[[]lag.Row](s, "topics lag TOPIC -s s")
		if isWanted(rows[0]) {
			return rows[0]
		}
		select {
		case <-ticks:
		case <-timeout:
			s.Fatalf("the row is still %+v", rows[0])
		}
	}
}

func (s *stage) awaitReason(reason lag.Reason) lag.Row {
	s.Helper()
	return s.await(func(row lag.Row) bool { return row.Reason == reason })
}

func (s *stage) subscribe(options pulsar.ConsumerOptions) pulsar.Consumer {
	s.Helper()
	options.Topic = s.topic
	options.SubscriptionName = "s"
	consumer, err := s.client.Subscribe(options)
	s.check(err)
	return consumer
}

// consume hands each message to a function until the test ends.
func (s *stage) consume(consumer pulsar.Consumer, handle func(pulsar.Message)) {
	ended := make(chan struct{})
	s.Cleanup(func() { <-ended })
	go func() {
		defer close(ended)
		for {
			message, err := consumer.Receive(s.Context())
			if err != nil {
				return
			}
			handle(message)
		}
	}()
}

func (s *stage) acknowledgeAll(consumer pulsar.Consumer) {
	s.consume(consumer, func(message pulsar.Message) { _ = consumer.Ack(message) })
}

// send makes so many entries, each a batch of that size. Each entry has a key of its own.
func (s *stage) send(entries, batchSize int, template pulsar.ProducerMessage) {
	s.Helper()
	producer, err := s.client.CreateProducer(pulsar.ProducerOptions{
		Topic:                   s.topic,
		DisableBatching:         batchSize == 1,
		BatchingMaxMessages:     uint(batchSize),
		BatchingMaxPublishDelay: time.Hour,
	})
	s.check(err)
	defer producer.Close()
	results := make(chan error, entries*batchSize)
	for i := range entries * batchSize {
		message := template
		message.Key = fmt.Sprint("key-", i/batchSize)
		message.Payload = []byte("x")
		producer.SendAsync(
			s.Context(),
			&message,
			func(_ pulsar.MessageID, _ *pulsar.ProducerMessage, err error) { results <- err },
		)
	}
	s.check(producer.FlushWithCtx(s.Context()))
	for range cap(results) {
		s.check(<-results)
	}
}

func (s *stage) sendPlain(count int) {
	s.Helper()
	s.send(count, 1, pulsar.ProducerMessage{})
}
