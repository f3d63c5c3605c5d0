package main

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"time"

	natsclient "github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
)

func randomBytes(size int) []byte {
	data := make([]byte, size)
	_, _ = rand.Read(data) // It never fails.
	return data
}

// withStream gives the work a new stream on disk, whose subject is its name.
func withStream(s *server, name string, work func(jetstream.JetStream) error) error {
	conn, err := natsclient.Connect(s.url)
	if err != nil {
		return err
	}
	defer conn.Close()
	js, err := jetstream.New(conn, jetstream.WithPublishAsyncMaxPending(outstanding))
	if err != nil {
		return err
	}
	ctx := context.Background()
	if _, err := js.CreateStream(ctx, jetstream.StreamConfig{Name: name, Storage: jetstream.FileStorage}); err != nil {
		return err
	}
	return errors.Join(work(js), js.DeleteStream(ctx, name), settle())
}

func (b *bench) pipelineToNATS(s *server, _ int) error {
	const subject = "pipelined"
	return withStream(s, subject, func(js jetstream.JetStream) error {
		payload := randomBytes(messageSize)
		begun := time.Now()
		sent := uint64(0)
		for ; time.Since(begun) < b.length; sent++ {
			if _, err := js.PublishAsync(subject, payload, jetstream.WithStallWait(time.Minute)); err != nil {
				return err
			}
		}
		<-js.PublishAsyncComplete()
		b.add(pipelined+perSecond, s.name, float64(sent)/time.Since(begun).Seconds())
		stream, err := js.Stream(context.Background(), subject)
		if err == nil && stream.CachedInfo().State.Msgs != sent {
			err = fmt.Errorf("it has %d of %d messages", stream.CachedInfo().State.Msgs, sent)
		}
		return err
	})
}

func (b *bench) singlesToNATS(s *server, _ int) error {
	const subject = "single"
	return withStream(s, subject, func(js jetstream.JetStream) error {
		payload := randomBytes(messageSize)
		took, err := repeat(b.length, func() error {
			_, err := js.Publish(context.Background(), subject, payload)
			return err
		})
		b.add(oneByOne, s.name, median(took))
		return err
	})
}
