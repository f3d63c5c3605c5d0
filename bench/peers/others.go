package main

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"syscall"
	"time"

	natsclient "github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
)

// This file has the loads on JetStream, and on the disk and the loopback interface with no broker at all.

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

// repeat returns the milliseconds of each time.
func repeat(length time.Duration, work func() error) (took []float64, err error) {
	for begun := time.Now(); err == nil && time.Since(begun) < length; {
		before := time.Now()
		err = work()
		took = append(took, millis(time.Since(before)))
	}
	return took, err
}

// appendAndSync writes to space that is allocated already, which is the cheapest way to append.
func (b *bench) appendAndSync(size int) ([]float64, error) {
	file, err := os.CreateTemp(b.dir, "disk-")
	if err != nil {
		return nil, err
	}
	data := randomBytes(size)
	fd := int(file.Fd())
	if err := syscall.Fallocate(fd, 0, 0, 4<<30); err != nil {
		return nil, errors.Join(err, file.Close())
	}
	took, err := repeat(b.length, func() error {
		_, err := file.Write(data)
		return errors.Join(err, syscall.Fdatasync(fd))
	})
	return took, errors.Join(err, file.Close(), os.Remove(file.Name()), settle())
}

func (b *bench) streamToDisk(int) error {
	const group = 4 << 20 // as the broker's largest
	took, err := b.appendAndSync(group)
	var total float64
	for _, each := range took {
		total += each
	}
	b.add(batched+perSecond, floor, float64(len(took))*group/messageSize/total*1000)
	return err
}

func (b *bench) singlesToDisk(int) error {
	syncs, err := b.appendAndSync(messageSize)
	trips, failure := roundTrips(b.length / 3)
	b.add(oneByOne, floor, median(syncs)+median(trips))
	return errors.Join(err, failure)
}

func roundTrips(length time.Duration) ([]float64, error) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return nil, err
	}
	near, err := net.Dial("tcp", listener.Addr().String())
	if err != nil {
		return nil, errors.Join(err, listener.Close())
	}
	far, err := listener.Accept()
	if err = errors.Join(err, listener.Close()); err != nil {
		return nil, errors.Join(err, near.Close())
	}
	echoed := make(chan error)
	go func() {
		_, err := io.Copy(struct{ io.Writer }{far}, struct{ io.Reader }{far}) // Plain reads and writes, not splice.
		echoed <- errors.Join(err, far.Close())
	}()
	data := make([]byte, messageSize)
	took, err := repeat(length, func() error {
		_, err := near.Write(data)
		_, failure := io.ReadFull(near, data)
		return errors.Join(err, failure)
	})
	return took, errors.Join(err, near.Close(), <-echoed)
}
