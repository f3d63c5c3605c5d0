package messaging_test

import (
	"context"
	"crypto/rand"
	"errors"
	"flag"
	"io"
	"net/http"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/pulsarkit/pulsarkit/pkg/cli/internal/messaging"
	"github.com/pulsarkit/pulsarkit/pkg/internal/client/rest"
	"github.com/pulsarkit/pulsarkit/pkg/internal/pulsar/names"
	"github.com/pulsarkit/pulsarkit/pkg/internal/pulsar/wire/pb"
	"github.com/pulsarkit/pulsarkit/pkg/pulsartest"
)

var (
	serviceURL = flag.String("service-url", "", "a broker for the contract tests, whose maxMessageSize is 262144")
	adminURL   = flag.String("admin-url", "", "that broker's web address")
)

const maxMessageSize = 262144

// kit is a test's broker, and a topic of its own there.
type kit struct {
	*testing.T
	ctx                  context.Context
	serviceURL, adminURL string
	topic                names.Topic

	mu       sync.Mutex
	warnings []string
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func newKit(t *testing.T) *kit {
	t.Helper()
	t.Parallel()
	if *serviceURL != "" {
		return kitAt(t, *serviceURL, *adminURL)
	}
	b := pulsartest.Start(t, pulsartest.WithSetting("maxMessageSize", "262144"))
	return kitAt(t, b.ServiceURL(), b.AdminURL())
}

func kitAt(t *testing.T, serviceURL, adminURL string) *kit {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	t.Cleanup(cancel)
	return &kit{
		T:          t,
		ctx:        ctx,
		serviceURL: serviceURL,
		adminURL:   adminURL,
		topic:      must(names.ParseTopic("contract-" + rand.Text())),
	}
}

// run is for a part of the test that needs another topic.
func (k *kit) run(name string, test func(*kit)) {
	k.Run(name, func(t *testing.T) { test(kitAt(t, k.serviceURL, k.adminURL)) })
}

func (k *kit) check(err error) {
	k.Helper()
	if err != nil {
		k.Fatal(err)
	}
}

func (k *kit) clientWith(config messaging.Config) *messaging.Client {
	config.Warn = func(text string) {
		k.mu.Lock()
		defer k.mu.Unlock()
		k.warnings = append(k.warnings, text)
	}
	c := must(messaging.NewClient(config))
	k.Cleanup(c.Close)
	return c
}

func (k *kit) client() *messaging.Client { return k.clientWith(messaging.Config{URL: k.serviceURL}) }

func (k *kit) socketURL() string { return "ws" + strings.TrimPrefix(k.adminURL, "http") }

// admin sends a request about the test's topic.
func (k *kit) admin(method, path string, body any) {
	k.Helper()
	client := rest.Client{BaseURL: k.adminURL, HTTP: &http.Client{Transport: &http.Transport{DisableKeepAlives: true}}}
	_, err := client.Do(k.ctx, rest.Request{Method: method, Path: rest.TopicPath(k.topic) + path, Body: body})
	k.check(err)
}

// keep makes the subscription "s", which keeps the topic's messages from being trimmed.
func (k *kit) keep() { k.admin(http.MethodPut, "/subscription/s", nil) }

func texts(payloads ...string) (messages []messaging.Message) {
	for _, payload := range payloads {
		messages = append(messages, messaging.Message{Payload: []byte(payload)})
	}
	return messages
}

func oneBatch() messaging.SenderOptions {
	return messaging.SenderOptions{Batching: messaging.Batching{MaxMessages: 1000, MaxBytes: 64 << 10}}
}

func (k *kit) send(c *messaging.Client, options messaging.SenderOptions, messages []messaging.Message) {
	k.Helper()
	confirmed := 0
	options.Topic = k.topic
	options.Confirmed = func(tags []int64) { confirmed += len(tags) }
	sender, err := c.NewSender(k.ctx, options)
	k.check(err)
	defer sender.Close(k.ctx)
	for i := range messages {
		k.check(sender.Send(k.ctx, &messages[i], int64(i)))
	}
	k.check(sender.Flush(k.ctx))
	if confirmed != len(messages) {
		k.Fatalf("%d of %d messages were confirmed", confirmed, len(messages))
	}
}

func subscription(kind pb.CommandSubscribe_SubType) messaging.ReceiverOptions {
	return messaging.ReceiverOptions{
		Subscription: &messaging.Subscription{Name: "s", Type: kind, IsDurable: true},
		Start:        messaging.Earliest(),
	}
}

func toEnd(options messaging.ReceiverOptions) messaging.ReceiverOptions {
	options.Ending = messaging.StopAtEnd
	return options
}

func reader() messaging.ReceiverOptions {
	return messaging.ReceiverOptions{Start: messaging.Earliest()}
}

func (k *kit) open(c *messaging.Client, options messaging.ReceiverOptions) messaging.Receiver {
	k.Helper()
	options.Topics = []names.Topic{k.topic}
	receiver, err := c.NewReceiver(k.ctx, options)
	k.check(err)
	return receiver
}

// take acknowledges what it returns. A negative count is all up to the end.
func (k *kit) take(receiver messaging.Receiver, count int) (messages []messaging.Message, err error) {
	for len(messages) != count && err == nil {
		var m *messaging.Message
		m, err = receiver.Next()
		if m != nil {
			messages = append(messages, *m)
			receiver.Ack(m.Ticket)
		} else if err == nil {
			err = receiver.Wait(k.ctx, time.Time{})
		}
	}
	if errors.Is(err, io.EOF) {
		err = nil
	}
	return messages, err
}

func (k *kit) receive(c *messaging.Client, options messaging.ReceiverOptions, count int) []messaging.Message {
	k.Helper()
	receiver := k.open(c, options)
	messages, err := k.take(receiver, count)
	k.check(errors.Join(err, receiver.Close(k.ctx)))
	return messages
}

func (k *kit) wantPayloads(messages []messaging.Message, want string) {
	k.Helper()
	var got []string
	for _, m := range messages {
		got = append(got, string(m.Payload))
	}
	if text := strings.Join(got, " "); text != want {
		k.Fatalf("got %.200q, want %.200q", text, want)
	}
}
