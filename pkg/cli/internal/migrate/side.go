package migrate

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"iter"
	"net/http"
	"sync"
	"sync/atomic"

	"github.com/pulsarkit/pulsarkit/pkg/cli/internal/setup"
	"github.com/pulsarkit/pulsarkit/pkg/internal/client/peer"
	"github.com/pulsarkit/pulsarkit/pkg/internal/client/rest"
	"github.com/pulsarkit/pulsarkit/pkg/internal/pulsar/api"
	"github.com/pulsarkit/pulsarkit/pkg/internal/pulsar/names"
	"github.com/pulsarkit/pulsarkit/pkg/internal/pulsar/wire/pb"
)

// Broker is a source or a target.
type Broker struct {
	// Address is how the user names it, which is the same in every run.
	Address string
	Admin   *rest.Client
	// Binary may lack its URL, which the admin API is then asked for.
	Binary peer.Config
}

// side is a Broker in use, by many goroutines.
type side struct {
	Broker
	name string
	// isChecked is set once its two addresses are known to lead to one cluster.
	isChecked atomic.Bool

	mu sync.Mutex
	// clients are by URL. There are several only if lookups name them.
	clients map[string]*peer.Client
}

func (s *side) explain(err error) error {
	if err == nil {
		return nil
	}
	return &setup.Error{Where: "on the " + s.name, Cause: err}
}

func (s *side) client(ctx context.Context, topic names.Topic) (client *peer.Client, err error) {
	config := s.Binary
	if config.URL == "" {
		config.URL, err = s.lookUp(ctx, topic)
		if err != nil {
			return nil, s.explain(err)
		}
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.clients == nil {
		s.clients = map[string]*peer.Client{}
	}
	client = s.clients[config.URL]
	if client == nil {
		client, err = peer.New(config)
		if err != nil {
			return nil, s.explain(refusal(err.Error()))
		}
		if err := s.greet(ctx, client); err != nil {
			client.Close()
			return nil, s.explain(err)
		}
		s.clients[config.URL] = client
	}
	return client, nil
}

// greet takes a failure of the first connection for a mistake in the address or the credentials, which does not pass.
func (s *side) greet(ctx context.Context, client *peer.Client) error {
	err := client.Connect(ctx)
	switch distrust := rest.Distrust("its broker port", err); {
	case distrust != nil:
		return distrust
	case err == nil || len(s.clients) > 0:
		return err
	case s.Binary.URL == "":
		return refuse("%v: a lookup gave that address, so give the right pulsar:// one if it is another from here", err)
	default:
		return refusal(err.Error())
	}
}

func (s *side) lookUp(ctx context.Context, topic names.Topic) (string, error) {
	owner, err := rest.Get[api.Lookup](ctx, s.Admin, rest.LookupPath(topic))
	switch {
	case err != nil:
		return "", err
	case s.Admin.UsesTLS() && owner.BrokerURLTLS == "":
		return "", refuse(
			"its web address has TLS, and its broker port has none: give that pulsar:// address if it may be used",
		)
	case s.Admin.UsesTLS():
		return owner.BrokerURLTLS, nil
	}
	return cmp.Or(owner.BrokerURL, owner.BrokerURLTLS), nil
}

func (s *side) close() {
	for _, client := range s.clients {
		client.Close()
	}
}

func (s *side) reader(ctx context.Context, options peer.ReaderOptions) (*peer.Reader, error) {
	client, err := s.client(ctx, options.Topic)
	if err != nil {
		return nil, err
	}
	reader, err := client.NewReader(ctx, options)
	if peer.IsRefusal(err, pb.ServerError_NotAllowedError) {
		err = fmt.Errorf(
			"%w (a migration needs policies that admit one more subscription, of the type Exclusive or Failover)",
			err,
		)
	}
	return reader, s.explain(err)
}

// withProbe runs a function while the topic has a reader with that name.
// It first checks that the admin API sees the reader.
func (s *side) withProbe(ctx context.Context, topic names.Topic, use func(name string) error) error {
	probe, err := s.reader(ctx, peer.ReaderOptions{Topic: topic, From: api.Latest()})
	if err != nil {
		return err
	}
	defer probe.Close(ctx)
	if isSeen, err := s.hasSubscription(ctx, topic, probe.Name); err != nil {
		return err
	} else if !isSeen {
		return refuse("the %s's web address and its pulsar:// address lead to different brokers", s.name)
	}
	s.isChecked.Store(true)
	return use(probe.Name)
}

// check keeps entries from going to one broker, and the set-up to another.
func (s *side) check(ctx context.Context, topic names.Topic) error {
	if s.isChecked.Load() {
		return nil
	}
	return s.withProbe(ctx, topic, func(string) error { return nil })
}

func (s *side) hasSubscription(ctx context.Context, topic names.Topic, name string) (bool, error) {
	stats, _, err := s.stats(ctx, topic)
	_, ok := stats.Subscriptions[name]
	return ok, err
}

// entry is one that was read.
type entry struct {
	peer.Stored
	// isCompacted marks one that only the topic's compacted view still has. It may have lost messages of its batch.
	isCompacted bool
}

// entries yields all that a topic has, from an id on. An error is the last item.
func (s *side) entries(
	ctx context.Context, topic names.Topic, from api.MessageID, hasView bool,
) iter.Seq2[entry, error] {
	return func(yield func(entry, error) bool) {
		reader, err := s.reader(ctx, peer.ReaderOptions{Topic: topic, From: from})
		if err != nil {
			yield(entry{}, err)
			return
		}
		defer reader.Close(ctx)
		next, err := reader.Next(ctx)
		if errors.Is(err, io.EOF) {
			next.ID = api.Latest()
		}
		if hasView && next.ID != from && (err == nil || errors.Is(err, io.EOF)) &&
			!s.yieldView(ctx, topic, from, next.ID, yield) {
			return
		}
		for ; err == nil; next, err = reader.Next(ctx) {
			if !yield(entry{Stored: next}, nil) {
				return
			}
		}
		if !errors.Is(err, io.EOF) {
			yield(entry{}, s.explain(err))
		}
	}
}

// yieldView yields the entries that compaction has kept of those that are trimmed.
// It reports whether the caller goes on.
func (s *side) yieldView(
	ctx context.Context,
	topic names.Topic,
	from, end api.MessageID,
	yield func(entry, error) bool,
) bool {
	reader, err := s.reader(ctx, peer.ReaderOptions{Topic: topic, From: api.Earliest(), Compacted: true})
	if err != nil {
		yield(entry{}, err)
		return false
	}
	defer reader.Close(ctx)
	for {
		switch next, err := reader.Next(ctx); {
		case errors.Is(err, io.EOF), err == nil && next.ID.Compare(end) >= 0:
			return true
		case err != nil:
			yield(entry{}, s.explain(err))
			return false
		case next.ID.Compare(from) >= 0 && !yield(entry{next, true}, nil):
			return false
		}
	}
}

// last returns nil if the topic has no entry.
func (s *side) last(ctx context.Context, topic names.Topic, hasView bool) (last *entry, err error) {
	reader, err := s.reader(ctx, peer.ReaderOptions{Topic: topic, From: api.Latest()})
	if err != nil {
		return nil, err
	}
	reader.Close(ctx)
	// The last id may be that of an entry which is never delivered.
	for _, from := range []api.MessageID{reader.Last, api.Earliest()} {
		for found, err := range s.entries(ctx, topic, from, hasView) {
			if err != nil {
				return nil, err
			}
			last = &found
		}
		if last != nil || reader.Last.Entry < 0 && !hasView {
			break
		}
	}
	return last, nil
}

// change takes a conflict for a change that has been made.
func (s *side) change(ctx context.Context, method string, topic names.Topic, suffix string, body any) error {
	_, err := s.Admin.Do(ctx, rest.Request{Method: method, Path: rest.TopicPath(topic) + suffix, Body: body})
	if err != nil && api.StatusOf(err) != http.StatusConflict {
		return s.explain(fmt.Errorf("%s %s: %w", method, suffix, err))
	}
	return nil
}
