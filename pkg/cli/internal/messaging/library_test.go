package messaging_test

import (
	"crypto/rand"
	"crypto/rsa"
	"crypto/x509"
	"encoding/pem"
	"maps"
	"slices"
	"time"

	"github.com/apache/pulsar-client-go/pulsar"
	"github.com/apache/pulsar-client-go/pulsar/crypto"
	"github.com/apache/pulsar-client-go/pulsar/log"

	"github.com/pulsarkit/pulsarkit/pkg/cli/internal/messaging"
	"github.com/pulsarkit/pulsarkit/pkg/internal/pulsar/wire"
	"github.com/pulsarkit/pulsarkit/pkg/internal/pulsar/wire/pb"
)

// keyPair is in PEM form.
type keyPair struct{ public, private []byte }

func newRSAKeys() *keyPair {
	key := must(rsa.GenerateKey(rand.Reader, 1024))
	return &keyPair{
		pem.EncodeToMemory(&pem.Block{Type: "PUBLIC KEY", Bytes: must(x509.MarshalPKIXPublicKey(&key.PublicKey))}),
		pem.EncodeToMemory(&pem.Block{Type: "RSA PRIVATE KEY", Bytes: x509.MarshalPKCS1PrivateKey(key)}),
	}
}

func (p *keyPair) PublicKey(name string, metadata map[string]string) (*crypto.EncryptionKeyInfo, error) {
	return crypto.NewEncryptionKeyInfo(name, p.public, metadata), nil
}

func (p *keyPair) PrivateKey(name string, metadata map[string]string) (*crypto.EncryptionKeyInfo, error) {
	return crypto.NewEncryptionKeyInfo(name, p.private, metadata), nil
}

// packing is how messages become entries.
type packing struct {
	compression     pb.CompressionType
	batches, chunks bool
	keys            *keyPair
}

// transport is one side of a contract. The receiver takes from the subscription "s", and acknowledges.
type transport struct {
	send    func(*kit, packing, []messaging.Message)
	receive func(k *kit, p packing, count int) []messaging.Message
}

// transports has pulsar-client-go too, so that ours are held to a client that shares no code with them.
func transports() map[string]transport {
	return map[string]transport{
		"entries": ours(func(k *kit) string { return k.serviceURL }),
		"socket":  ours((*kit).socketURL),
		"library": {sendByLibrary, receiveByLibrary},
	}
}

func ours(url func(*kit) string) transport {
	return transport{
		send: func(k *kit, p packing, messages []messaging.Message) {
			options := messaging.SenderOptions{Compression: p.compression, Chunking: p.chunks}
			if p.batches {
				options.Batching = oneBatch().Batching
			}
			if p.keys != nil {
				options.Encryptor = must(messaging.NewEncryptor("k", p.keys.public))
			}
			k.send(k.clientWith(messaging.Config{URL: url(k)}), options, messages)
		},
		receive: func(k *kit, p packing, count int) []messaging.Message {
			options := subscription(pb.CommandSubscribe_Exclusive)
			if p.keys != nil {
				options.Decryptor = must(messaging.NewDecryptor(p.keys.private))
			}
			return k.receive(k.clientWith(messaging.Config{URL: url(k)}), options, count)
		},
	}
}

func (k *kit) library() pulsar.Client {
	client := must(pulsar.NewClient(pulsar.ClientOptions{URL: k.serviceURL, Logger: log.DefaultNopLogger()}))
	k.Cleanup(client.Close)
	return client
}

func sendByLibrary(k *kit, p packing, messages []messaging.Message) {
	options := pulsar.ProducerOptions{
		Topic:                   k.topic.String(),
		CompressionType:         pulsar.CompressionType(p.compression),
		DisableBatching:         !p.batches,
		EnableChunking:          p.chunks,
		BatchingMaxPublishDelay: time.Hour,
	}
	if p.keys != nil {
		options.Encryption = &pulsar.ProducerEncryptionInfo{Keys: []string{"k"}, KeyReader: p.keys}
	}
	producer := must(k.library().CreateProducer(options))
	defer producer.Close()
	outcomes := make(chan error, len(messages))
	for _, m := range messages {
		out := &pulsar.ProducerMessage{
			Payload:     m.Payload,
			Key:         string(m.Key),
			OrderingKey: string(m.OrderingKey),
			Properties:  map[string]string{},
		}
		if m.EventTime != 0 {
			out.EventTime = time.UnixMilli(m.EventTime)
		}
		for _, property := range m.Properties {
			out.Properties[property.Name] = property.Value
		}
		producer.SendAsync(
			k.ctx,
			out,
			func(_ pulsar.MessageID, _ *pulsar.ProducerMessage, err error) { outcomes <- err },
		)
	}
	k.check(producer.FlushWithCtx(k.ctx))
	for range messages {
		k.check(<-outcomes)
	}
}

func receiveByLibrary(k *kit, p packing, count int) (messages []messaging.Message) {
	options := pulsar.ConsumerOptions{Topic: k.topic.String(), SubscriptionName: "s", AckWithResponse: true}
	if p.keys != nil {
		options.Decryption = &pulsar.MessageDecryptionInfo{KeyReader: p.keys}
	}
	consumer := must(k.library().Subscribe(options))
	defer consumer.Close()
	for range count {
		in, err := consumer.Receive(k.ctx)
		k.check(err)
		k.check(consumer.Ack(in))
		m := messaging.Message{Payload: in.Payload()}
		m.Attributes = wire.Attributes{
			Key:         []byte(in.Key()),
			OrderingKey: []byte(in.OrderingKey()),
			EventTime:   in.EventTime().UnixMilli(),
		}
		for _, name := range slices.Sorted(maps.Keys(in.Properties())) {
			m.Properties = append(m.Properties, wire.Property{Name: name, Value: in.Properties()[name]})
		}
		messages = append(messages, m)
	}
	return messages
}
