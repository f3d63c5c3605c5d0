package publish

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"strconv"
	"sync"
	"time"

	"github.com/pulsarkit/pulsarkit/pkg/internal/broker/engine"
	"github.com/pulsarkit/pulsarkit/pkg/internal/broker/refusal"
	"github.com/pulsarkit/pulsarkit/pkg/internal/pulsar/api"
	"github.com/pulsarkit/pulsarkit/pkg/internal/pulsar/names"
	"github.com/pulsarkit/pulsarkit/pkg/internal/pulsar/schema"
	"github.com/pulsarkit/pulsarkit/pkg/internal/pulsar/wire/pb"
	"github.com/pulsarkit/pulsarkit/pkg/internal/pulsar/wsapi"
)

const (
	// maxPostMessages bounds what one request makes the broker hold.
	maxPostMessages = 100_000
	postTimeout     = 30 * time.Second
	// notPublished is Pulsar's errorCode for a message that was refused.
	notPublished = 2
)

// Poster serves the REST publish routes. Requests with the same topic and producer name take turns,
// since a name is one producer's.
type Poster struct {
	Engine *engine.Engine

	mu    sync.Mutex
	turns map[turnKey]chan struct{}
}

type turnKey struct {
	topic names.Topic
	name  string
}

// failed has Pulsar's status, which is 500 whoever is at fault.
func failed(cause error) error {
	return api.Refuse(http.StatusInternalServerError, "Fail to publish message: %v", cause)
}

// ParsePost counts the messages before it decodes them,
// since an empty one takes three bytes of text and far more memory.
func ParsePost(text []byte) (post wsapi.Post, err error) {
	var outline struct {
		Messages []skipped `json:"messages"`
	}
	if len(text) > maxPostMessages {
		_ = json.Unmarshal(text, &outline) // The second pass reports what is malformed.
	}
	if len(outline.Messages) > maxPostMessages {
		return post, api.Refuse(http.StatusRequestEntityTooLarge,
			"The request has more than %d messages", maxPostMessages)
	}
	err = api.UnmarshalMessage(text, &post)
	return post, err
}

// skipped stands for any JSON value, and takes no memory.
type skipped struct{}

func (*skipped) UnmarshalJSON([]byte) error { return nil }

// Post stores nothing unless every message is well formed, and returns when each is on disk or refused.
// It creates no topic.
// The spec needs its topic, its client and its permit. A partition of -1 is any.
func (s *Poster) Post(
	ctx context.Context, spec Spec, partition int, post wsapi.Post,
) (receipts wsapi.Receipts, err error) {
	if post.Messages == nil {
		return receipts, failed(
			errors.New(`the request needs a list of messages, as in {"messages":[{"payload":"text"}]}`),
		)
	}
	spec.Name = cmp.Or(post.ProducerName, "RestProducer")
	spec.IsNameless = post.ProducerName == ""
	spec.Timeout = postTimeout
	p, err := New(s.Engine, spec)
	if err != nil {
		return receipts, failed(err)
	} else if partition >= p.Partitions() {
		//nolint:staticcheck // It is a reason.
		return receipts, failed(fmt.Errorf("Topic %s not found", spec.Topic.Partition(partition)))
	}
	described, err := s.schemaOf(spec.Topic, post)
	if err != nil {
		return receipts, failed(err)
	}
	letters, err := encodeAll(described, post.Messages)
	if err != nil {
		return receipts, err
	}
	if described.Type == schema.Bytes {
		described.Type = schema.None // Pulsar stores it so.
	}
	p.spec.Schema = &described
	defer p.Close()
	done, err := s.awaitTurn(ctx, turnKey{spec.Topic.Base(), spec.Name})
	if err != nil {
		return receipts, failed(err)
	}
	defer done()
	defer p.Detach()
	return p.post(ctx, partition, letters)
}

// post returns receipts that are complete once the producer is closed.
func (p *Producer) post(ctx context.Context, partition int, letters []letter) (wsapi.Receipts, error) {
	first := p.links[max(partition, 0)]
	if err := p.connect(first); err != nil && refusal.Of(err).Code != pb.ServerError_TopicTerminatedError {
		return wsapi.Receipts{}, failed(err)
	}
	receipts := wsapi.Receipts{
		Results:       make([]wsapi.Receipt, len(letters)),
		SchemaVersion: first.events.grant.SchemaVersion,
	}
	ctx, cancel := context.WithTimeoutCause(ctx,
		postTimeout, fmt.Errorf("the topic held the request back for %s", postTimeout))
	defer cancel()
	for i, l := range letters {
		at := partition
		if at < 0 && l.metadata.PartitionKey != nil {
			at = p.Route(l.metadata)
		} else if at < 0 {
			at = i % len(p.links)
		}
		settle := func(id wsapi.ID, err error) {
			receipts.Results[i].MessageID = id.String()
			if err != nil {
				// Pulsar leaves the partition where the id would be.
				receipts.Results[i] = wsapi.Receipt{
					Error:     err.Error(),
					MessageID: strconv.Itoa(min(at, p.Partitions()-1)),
					ErrorCode: notPublished,
				}
			}
		}
		if err := p.Send(ctx, at, l.metadata, l.payload, settle); err != nil {
			settle(wsapi.ID{}, err)
		}
	}
	return receipts, nil
}

func (s *Poster) awaitTurn(ctx context.Context, who turnKey) (done func(), err error) {
	for {
		s.mu.Lock()
		over, isTaken := s.turns[who]
		if !isTaken {
			if s.turns == nil {
				s.turns = map[turnKey]chan struct{}{}
			}
			over = make(chan struct{})
			s.turns[who] = over
		}
		s.mu.Unlock()
		if !isTaken {
			return func() {
				s.mu.Lock()
				defer s.mu.Unlock()
				delete(s.turns, who)
				close(over)
			}, nil
		}
		select {
		case <-over:
		case <-ctx.Done():
			return nil, context.Cause(ctx)
		}
	}
}
