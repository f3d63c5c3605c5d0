package peer_test

import (
	"context"
	"crypto/tls"
	"errors"
	"io"
	"net"
	"net/http"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/pulsarkit/pulsarkit/pkg/internal/auth/authtest"
	"github.com/pulsarkit/pulsarkit/pkg/internal/client/peer"
	"github.com/pulsarkit/pulsarkit/pkg/internal/client/rest"
	"github.com/pulsarkit/pulsarkit/pkg/internal/pulsar/api"
	"github.com/pulsarkit/pulsarkit/pkg/internal/pulsar/names"
	"github.com/pulsarkit/pulsarkit/pkg/internal/pulsar/schema"
	"github.com/pulsarkit/pulsarkit/pkg/internal/pulsar/wire"
	"github.com/pulsarkit/pulsarkit/pkg/internal/pulsar/wire/pb"
	"github.com/pulsarkit/pulsarkit/pkg/pulsartest"
)

func must[T any](value T, err error) T { return authtest.Must(value, err) }

func topicNamed(name string) names.Topic { return must(names.ParseTopic(name)) }

func newClient(t *testing.T, config peer.Config) *peer.Client {
	t.Helper()
	c := must(peer.New(config))
	t.Cleanup(c.Close)
	return c
}

func entryOf(sequence uint64, payload string) wire.Entry {
	metadata := &pb.MessageMetadata{ProducerName: new("origin"), SequenceId: &sequence, PublishTime: new(uint64(7))}
	return must(wire.NewEntry(metadata, []byte(payload)))
}

func produce(t *testing.T, c *peer.Client, options peer.ProducerOptions, payloads ...string) (ids []api.MessageID) {
	t.Helper()
	producer := must(c.NewProducer(t.Context(), options))
	defer producer.Close()
	for i, payload := range payloads {
		must(
			0,
			producer.Send(t.Context(), entryOf(uint64(i), payload), func(id api.MessageID) { ids = append(ids, id) }),
		)
	}
	must(0, producer.Flush(t.Context()))
	return ids
}

func webOf(b *pulsartest.Broker) *rest.Client {
	return &rest.Client{BaseURL: b.AdminURL(), HTTP: &http.Client{Transport: &http.Transport{DisableKeepAlives: true}}}
}

func TestEntriesArePassedOnAsTheyAre(t *testing.T) {
	t.Parallel()
	c := newClient(t, peer.Config{URL: pulsartest.Start(t).ServiceURL()})
	topic := topicNamed("t")
	ids := produce(t, c, peer.ProducerOptions{Topic: topic, Name: "p", Renumbers: true}, "a", "b", "c")
	reader := must(c.NewReader(t.Context(), peer.ReaderOptions{Topic: topic, From: ids[1]}))
	defer reader.Close(t.Context())
	produce(t, c, peer.ProducerOptions{Topic: topic, Name: "later"}, "after the end")
	for i, payload := range []string{"b", "c"} {
		got := must(reader.Next(t.Context()))
		if got.ID != ids[i+1] || !slices.Equal(got.Bytes, entryOf(uint64(i+1), payload).Bytes) {
			t.Errorf("entry %s is %q", got.ID, got.Bytes)
		}
	}
	if _, err := reader.Next(t.Context()); !errors.Is(err, io.EOF) {
		t.Errorf("after the last entry comes %v", err)
	}
}

func TestEntriesAreAcknowledgedWithoutBeingReceived(t *testing.T) {
	t.Parallel()
	b := pulsartest.Start(t)
	topic := topicNamed("t")
	c := newClient(t, peer.Config{URL: b.ServiceURL()})
	ids := produce(t, c, peer.ProducerOptions{Topic: topic, Name: "p"}, "a", "b", "c")
	must(0, c.Ack(t.Context(), topic, "s", []api.MessageID{ids[0], ids[2]}))
	stats := must(rest.Get[api.TopicStats](t.Context(), webOf(b), rest.TopicPath(topic)+"/stats"))
	if got := stats.Subscriptions["s"].MsgBacklog; got != 1 {
		t.Errorf("the backlog is %d, want 1", got)
	}
}

func TestTheFirstFailureEndsAProducer(t *testing.T) {
	t.Parallel()
	b := pulsartest.Start(t, pulsartest.WithSetting("maxMessageSize", "1000"))
	c := newClient(t, peer.Config{URL: b.ServiceURL()})
	ignore := func(api.MessageID) { t.Error("an entry was confirmed") }
	large := must(c.NewProducer(t.Context(), peer.ProducerOptions{Topic: topicNamed("t"), Name: "large"}))
	for _, payload := range []string{strings.Repeat("x", 20_000), "small"} {
		if err := large.Send(t.Context(), entryOf(0, payload), ignore); !errors.Is(err, peer.ErrTooLarge) {
			t.Errorf("a send of %d bytes gives %v", len(payload), err)
		}
	}
	path := rest.TopicPath(topicNamed("t")) + "/maxMessageSize"
	must(webOf(b).Do(t.Context(), rest.Request{Method: http.MethodPost, Path: path, Body: 1}))
	refused := must(c.NewProducer(t.Context(), peer.ProducerOptions{Topic: topicNamed("t"), Name: "refused"}))
	err := refused.Send(t.Context(), entryOf(0, "a"), ignore)
	if !peer.IsRefusal(err, pb.ServerError_NotAllowedError) || refused.Context().Err() == nil {
		t.Errorf("a refused send gives %v", err)
	}
}

func TestLookupsGiveTheSameOverEitherProtocol(t *testing.T) {
	t.Parallel()
	b := pulsartest.Start(t)
	parted := topicNamed("parted")
	text := schema.Schema{Type: schema.String}
	must(
		webOf(
			b,
		).Do(t.Context(), rest.Request{Method: http.MethodPut, Path: rest.TopicPath(parted) + "/partitions", Body: 2}),
	)
	binary := peer.Config{URL: strings.Replace(b.ServiceURL(), "://", "://127.0.0.1:1,", 1)}
	for name, config := range map[string]peer.Config{"binary": binary, "web": {Web: webOf(b)}} {
		c := newClient(t, config)
		ctx := t.Context()
		if _, err := c.Partitions(ctx, topicNamed("missing")); !peer.IsRefusal(err, pb.ServerError_TopicNotFound) {
			t.Errorf("%s: a missing topic gives %v", name, err)
		}
		topics := must(c.Topics(ctx, parted.Namespace, names.Persistent))
		if count := must(c.PartitionsOnFirstUse(ctx, parted)); count != 2 || len(topics) != 2 {
			t.Errorf("%s: %d partitions, and the topics %q", name, count, topics)
		}
		producer := must(c.NewProducer(ctx, peer.ProducerOptions{Topic: parted.Partition(1), Name: name}))
		version := must(producer.SchemaVersion(ctx, text))
		if got := must(c.Schema(ctx, parted.Partition(0), version)); got.Type != text.Type {
			t.Errorf("%s: the schema is %v", name, got)
		}
		if got := must(c.Schema(ctx, topicNamed("missing"), nil)); got != nil {
			t.Errorf("%s: a missing topic has the schema %v", name, got)
		}
	}
}

// mock is a broker that greets each connection, and answers its other commands by a function, which may return nil.
type mock struct {
	address string

	mu        sync.Mutex
	greetings []*pb.CommandConnect
}

func startMock(t *testing.T, secure *tls.Config, answer func(*pb.BaseCommand) *pb.BaseCommand) *mock {
	t.Helper()
	listener := must(net.Listen("tcp", "127.0.0.1:0"))
	m := &mock{address: listener.Addr().String()}
	if secure != nil {
		listener = tls.NewListener(listener, secure)
	}
	var workers sync.WaitGroup
	t.Cleanup(workers.Wait)
	context.AfterFunc(t.Context(), func() { _ = listener.Close() })
	workers.Go(func() {
		for socket, err := listener.Accept(); err == nil; socket, err = listener.Accept() {
			context.AfterFunc(t.Context(), func() { _ = socket.Close() })
			workers.Go(func() { m.serve(socket, answer) })
		}
	})
	return m
}

func (m *mock) serve(socket net.Conn, answer func(*pb.BaseCommand) *pb.BaseCommand) {
	for frame, err := wire.ReadFrame(socket, 1<<20); err == nil; frame, err = wire.ReadFrame(socket, 1<<20) {
		reply := &pb.BaseCommand{
			Type:      pb.BaseCommand_CONNECTED.Enum(),
			Connected: &pb.CommandConnected{ServerVersion: new("mock")},
		}
		if frame.Command.Connect == nil {
			reply = answer(frame.Command)
		} else {
			m.mu.Lock()
			m.greetings = append(m.greetings, frame.Command.Connect)
			m.mu.Unlock()
		}
		if reply != nil {
			_, _ = socket.Write(must(wire.AppendFrame(nil, reply, nil))) // The next read fails too.
		}
	}
}

func lookupAnswer(request *pb.BaseCommand, response *pb.CommandLookupTopicResponse) *pb.BaseCommand {
	response.RequestId = request.LookupTopic.RequestId
	return &pb.BaseCommand{Type: pb.BaseCommand_LOOKUP_RESPONSE.Enum(), LookupTopicResponse: response}
}

func TestALookupFollowsARedirectAndGoesThroughAProxy(t *testing.T) {
	t.Parallel()
	second := startMock(t, nil, func(request *pb.BaseCommand) *pb.BaseCommand {
		if !request.LookupTopic.GetAuthoritative() {
			t.Error("the redirect's authority was not passed on")
		}
		return lookupAnswer(request, &pb.CommandLookupTopicResponse{
			Response:               pb.CommandLookupTopicResponse_Connect.Enum(),
			BrokerServiceUrl:       new("pulsar://inner.invalid:6650"),
			ProxyThroughServiceUrl: new(true),
		})
	})
	first := startMock(t, nil, func(request *pb.BaseCommand) *pb.BaseCommand {
		return lookupAnswer(request, &pb.CommandLookupTopicResponse{
			Response:         pb.CommandLookupTopicResponse_Redirect.Enum(),
			BrokerServiceUrl: new("pulsar://" + second.address),
			Authoritative:    new(true),
		})
	})
	must(newClient(t, peer.Config{URL: "pulsar://" + first.address}).Owner(t.Context(), topicNamed("t")))
	first.mu.Lock()
	defer first.mu.Unlock()
	if len(first.greetings) != 2 || first.greetings[1].GetProxyToBrokerUrl() != "inner.invalid:6650" {
		t.Errorf("the proxy was greeted with %v", first.greetings)
	}
}

func TestAnSNIProxyIsToldEachBrokersName(t *testing.T) {
	t.Parallel()
	own := authtest.Issue(t, "proxy", nil, time.Hour)
	asked := make(chan string, 2)
	secure := &tls.Config{GetCertificate: func(hello *tls.ClientHelloInfo) (*tls.Certificate, error) {
		asked <- hello.ServerName
		return &own.Certificate, nil
	}}
	proxy := startMock(t, secure, func(request *pb.BaseCommand) *pb.BaseCommand {
		return lookupAnswer(request, &pb.CommandLookupTopicResponse{
			Response:            pb.CommandLookupTopicResponse_Connect.Enum(),
			BrokerServiceUrlTls: new("pulsar+ssl://owner.invalid:6651"),
		})
	})
	config := peer.Config{
		URL:      "pulsar+ssl://first.invalid",
		SNIProxy: "pulsar+ssl://" + proxy.address,
		TLS:      &tls.Config{InsecureSkipVerify: true},
	}
	must(newClient(t, config).Owner(t.Context(), topicNamed("t")))
	if first, second := <-asked, <-asked; first != "first.invalid" || second != "owner.invalid" {
		t.Errorf("the proxy was asked for %s and %s", first, second)
	}
}

func TestASilentBrokerAndABadAddressAreNamed(t *testing.T) {
	t.Parallel()
	silent := startMock(t, nil, func(*pb.BaseCommand) *pb.BaseCommand { return nil })
	c := newClient(t, peer.Config{URL: "pulsar://" + silent.address, AnswerTimeout: time.Millisecond})
	if _, err := c.Owner(t.Context(), topicNamed("t")); err == nil ||
		!strings.Contains(err.Error(), "has not answered LOOKUP") {
		t.Errorf("a silent broker gives %v", err)
	}
	err := newClient(t, peer.Config{URL: "pulsar://127.0.0.1:1"}).Connect(t.Context())
	if failed, ok := errors.AsType[*peer.ConnectError](err); !ok || failed.URL != "pulsar://127.0.0.1:1" {
		t.Errorf("a closed port gives %v", err)
	}
	for _, url := range []string{"", "localhost:6650", "http://localhost", "pulsar://ann:secret@:1"} {
		if _, err := peer.New(peer.Config{URL: url}); err == nil || strings.Contains(err.Error(), "secret") {
			t.Errorf("the URL %q gives %v", url, err)
		}
	}
}
