package migrate

import (
	"context"

	"github.com/pulsarkit/pulsarkit/pkg/internal/client/peer"
	"github.com/pulsarkit/pulsarkit/pkg/internal/pulsar/api"
	"github.com/pulsarkit/pulsarkit/pkg/internal/pulsar/wire/pb"
)

// writer is one producer's life.
type writer struct {
	*peer.Producer
	log      *log
	versions translator
	// round has the copies since the acknowledgements last caught up.
	// Confirmations add to it, so it is read only after a Flush.
	round      copies
	roundBytes int
}

func (l *log) newWriter(ctx context.Context) (*writer, error) {
	schemas, err := l.readSchemas(ctx)
	if err != nil {
		return nil, err
	}
	client, err := l.target.client(ctx, l.topic)
	if err != nil {
		return nil, err
	}
	options := peer.ProducerOptions{Topic: l.topic, Name: producerName, Renumbers: true}
	producer, err := client.NewProducer(ctx, options)
	if peer.IsRefusal(err, pb.ServerError_IncompatibleSchema) && len(schemas.target) > 0 {
		options.Schema = &schemas.target[len(schemas.target)-1].Schema
		producer, err = client.NewProducer(ctx, options)
	}
	return &writer{Producer: producer, log: l, versions: schemas.translator()}, l.target.explain(err)
}

func (w *writer) write(ctx context.Context, original entry) error {
	l := w.log
	version, err := w.versions.translate(original)
	if err != nil {
		return err
	}
	copied, err := original.Copy(l.origin(original.ID), version)
	if err != nil {
		return err
	}
	from := original.ID
	messages := messagesIn(original)
	err = w.Send(ctx, copied, func(to api.MessageID) {
		w.round.add(from, to)
		l.stored.Add(messages)
		l.copied.Add(1)
	})
	w.roundBytes += len(copied.Bytes)
	if err != nil || w.roundBytes < roundBytes {
		return l.target.explain(err)
	}
	if err := w.Flush(ctx); err != nil {
		return l.target.explain(err)
	}
	_, err = l.acknowledge(ctx, w.round)
	w.round = nil
	w.roundBytes = 0
	return err
}
