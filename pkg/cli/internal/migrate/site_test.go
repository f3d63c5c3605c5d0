package migrate

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/apache/pulsar-client-go/pulsar"
	pulsarlog "github.com/apache/pulsar-client-go/pulsar/log"

	"github.com/pulsarkit/pulsarkit/pkg/cli/internal/setup"
	"github.com/pulsarkit/pulsarkit/pkg/internal/client/rest"
	"github.com/pulsarkit/pulsarkit/pkg/pulsartest"
)

const path = "/admin/v2/persistent/public/default/t"

// site is a bundled broker with a client. The tests use its topic t.
type site struct {
	*testing.T
	*pulsartest.Broker
	client pulsar.Client
}

func sites(t *testing.T, settings ...string) (source, target site) {
	t.Helper()
	t.Parallel()
	return startSite(t, settings...), startSite(t, settings...)
}

func startSite(t *testing.T, settings ...string) site {
	t.Helper()
	var options []pulsartest.Option
	for _, setting := range append(settings, "acknowledgmentAtBatchIndexLevelEnabled=true", "brokerDeduplicationEnabled=true") {
		key, value, _ := strings.Cut(setting, "=")
		options = append(options, pulsartest.WithSetting(key, value))
	}
	s := site{T: t, Broker: pulsartest.Start(t, options...)}
	client, err := pulsar.NewClient(pulsar.ClientOptions{URL: s.ServiceURL(), Logger: pulsarlog.DefaultNopLogger()})
	s.check(err)
	t.Cleanup(client.Close)
	s.client = client
	return s
}

func (s site) check(err error) {
	s.Helper()
	if err != nil {
		s.Fatal(err)
	}
}

func (s site) broker() Broker {
	return Broker{
		Address: s.AdminURL(),
		Admin: &rest.Client{
			BaseURL: s.AdminURL(),
			HTTP:    &http.Client{Transport: &http.Transport{DisableKeepAlives: true}},
		},
	}
}

func (s site) call(method, path, body string) string {
	s.Helper()
	response, err := s.broker().Admin.Do(
		s.Context(),
		rest.Request{Method: method, Path: path, Body: rest.Raw{Data: []byte(body)}},
	)
	s.check(err)
	return string(response.Body)
}

func (s site) subscribe(name string) pulsar.Consumer {
	consumer, err := s.client.Subscribe(pulsar.ConsumerOptions{
		Topic:                          "t",
		SubscriptionName:               name,
		Type:                           pulsar.Shared,
		SubscriptionInitialPosition:    pulsar.SubscriptionPositionEarliest,
		EnableBatchIndexAcknowledgment: true,
		AckGroupingOptions:             &pulsar.AckGroupingOptions{MaxSize: 1},
	})
	s.check(err)
	return consumer
}

func (s site) send(options pulsar.ProducerOptions, messages ...*pulsar.ProducerMessage) {
	options.Topic = "t"
	options.BatchingMaxPublishDelay = time.Hour
	producer, err := s.client.CreateProducer(options)
	s.check(err)
	defer producer.Close()
	for _, message := range messages {
		producer.SendAsync(s.Context(), message, func(_ pulsar.MessageID, _ *pulsar.ProducerMessage, err error) {
			if err != nil {
				s.Error(err)
			}
		})
	}
	s.check(producer.FlushWithCtx(s.Context()))
}

func numbered(from, to int) (messages []*pulsar.ProducerMessage) {
	for i := from; i < to; i++ {
		messages = append(messages, &pulsar.ProducerMessage{Payload: fmt.Append(nil, i), Key: fmt.Sprint("k", i%3)})
	}
	return messages
}

func plain() pulsar.ProducerOptions { return pulsar.ProducerOptions{DisableBatching: true} }

// consume takes a number of messages, and acknowledges those that isDone picks by their place.
func (s site) consume(name string, count int, isDone func(int) bool) (texts []string) {
	consumer := s.subscribe(name)
	defer consumer.Close()
	ctx, cancel := context.WithTimeout(s.Context(), time.Minute)
	defer cancel()
	for i := range count {
		message, err := consumer.Receive(ctx)
		s.check(err)
		texts = append(texts, string(message.Payload()))
		if isDone(i) {
			s.check(consumer.Ack(message))
		}
	}
	return texts
}

func all(int) bool { return true }

func (s site) stored(isCompacted bool) (messages []pulsar.Message) {
	reader, err := s.client.CreateReader(
		pulsar.ReaderOptions{Topic: "t", StartMessageID: pulsar.EarliestMessageID(), ReadCompacted: isCompacted},
	)
	s.check(err)
	defer reader.Close()
	for reader.HasNext() {
		message, err := reader.Next(s.Context())
		s.check(err)
		messages = append(messages, message)
	}
	return messages
}

func (s site) awaitTrimmed(text string) {
	s.Helper()
	isIt := func(m pulsar.Message) bool { return string(m.Payload()) == text }
	for deadline := time.Now().Add(30 * time.Second); slices.ContainsFunc(s.stored(false), isIt); s.Advance(5 * time.Minute) {
		if time.Now().After(deadline) {
			s.Fatalf("%q is never trimmed", text)
		}
	}
}

func describe(messages []pulsar.Message) (lines []string) {
	for _, m := range messages {
		if len(m.Payload()) > 0 { // pulsar-client-go also delivers those that compaction has emptied.
			lines = append(
				lines,
				fmt.Sprint(string(m.Payload()),
					m.Key(), m.OrderingKey(), m.Properties(), m.EventTime(), m.PublishTime(), m.ProducerName()),
			)
		}
	}
	return lines
}

func (s site) wantSameAs(source site, count int) {
	s.Helper()
	if got, want := describe(s.stored(false)), describe(source.stored(false)); len(got) != count ||
		!slices.Equal(got, want) {
		s.Errorf("the target has %d messages and the source %d, want %d alike:\n%.300q\n%.300q",
			len(got), len(want), count, got[:min(len(got), 5)], want[:min(len(want), 5)])
	}
}

type results []Result

func (*results) Changed(setup.Change, string) error { return nil }

func (r *results) Finished(result Result) error {
	*r = append(*r, result)
	return nil
}

func try(ctx context.Context, from, to Broker) (Result, error) {
	m, err := Prepare(ctx, from, to, []string{"public/default"})
	if err != nil {
		return Result{}, err
	}
	defer m.Close()
	var found results
	if left, err := m.Run(ctx, &found); err != nil || len(left) > 0 {
		return Result{}, errors.Join(err, fmt.Errorf("the set-up lacks %v", left))
	}
	return found[0], nil
}

func (s site) migrateTo(target site) Result {
	s.Helper()
	result, err := try(s.Context(), s.broker(), target.broker())
	s.check(err)
	if len(result.Differences) > 0 {
		s.Errorf("the sides differ: %q", result.Differences)
	}
	return result
}
