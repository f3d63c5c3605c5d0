package ws

import (
	"bytes"
	"testing"

	"github.com/pulsarkit/pulsarkit/pkg/internal/broker/subscription"
	"github.com/pulsarkit/pulsarkit/pkg/internal/pulsar/api"
	"github.com/pulsarkit/pulsarkit/pkg/internal/pulsar/wire"
	"github.com/pulsarkit/pulsarkit/pkg/internal/pulsar/wire/pb"
	"github.com/pulsarkit/pulsarkit/pkg/internal/pulsar/wsapi"
)

func FuzzAPathNamesATopicThatLeadsBackToItself(f *testing.F) {
	f.Add("v2/consumer/persistent/a/b/c%2B+d/s", "subscriptionType=Shared&maxRedeliverCount=1&ackTimeoutMillis=1000")
	f.Add("reader/non-persistent/a/c/b/t//u", "messageId=CAMQADAA")
	f.Add("v3/consumer/s", "topicsPattern=a.*")
	f.Add("v2/producer/persistent/a/b/t", "encryptionKeys=eyJrIjp7ImtleVZhbHVlIjoiQVFJPSJ9fQ")
	f.Fuzz(func(t *testing.T, path, rawQuery string) {
		at, err := parsePath(Prefix + path)
		if err != nil {
			return
		}
		q := newQuery(rawQuery)
		at.newSession(new(socket), q)
		if q.err != nil && api.StatusOf(q.err) == 0 {
			t.Fatalf("a refusal has no status: %v", q.err)
		}
		if at.topic.Local == "" {
			return
		}
		version := map[bool]string{false: "v2/"}[at.topic.Namespace.IsV1()]
		again, err := parsePath(Prefix + version + "consumer/" + at.topic.Path() + "/s")
		if err != nil || again.topic != at.topic {
			t.Fatalf("%s became %s, %v", at.topic, again.topic, err)
		}
	})
}

func FuzzAnAcceptedMessageIsDeliveredWithItsPayload(f *testing.F) {
	f.Add(
		[]byte(
			`{"payload":"aGk","key":"k","properties":{"a":1},"eventTime":"2020-01-02T03:04Z","deliverAfterMs":"5","sequenceId":3}`,
		),
	)
	f.Fuzz(func(t *testing.T, text []byte) {
		var given wsapi.ProducerMessage
		if api.Unmarshal(text, &given) != nil {
			return
		}
		m, payload, err := decodeMessage(given, nil)
		if err != nil {
			return
		}
		m.ProducerName = new("p")
		m.SequenceId = new(uint64(0))
		m.PublishTime = new(uint64(0))
		entry, err := wire.NewEntry(m, payload)
		if err != nil {
			t.Fatal(err)
		}
		messages, _, err := unpack(delivery{Delivery: subscription.Delivery{Entry: subscription.Entry{Entry: entry}}},
			wsapi.ID{})
		if err != nil || len(messages) != 1 || !bytes.Equal(messages[0].document().Payload, payload) {
			t.Fatal(messages, err)
		}
	})
}

func chunk(entry int64, uuid string, index, count int32, payload string) delivery {
	m := &pb.MessageMetadata{Uuid: &uuid, ChunkId: &index, NumChunksFromMsg: &count}
	return delivery{
		Delivery: subscription.Delivery{
			Entry: subscription.Entry{
				ID:    api.MessageID{Entry: entry},
				Entry: wire.Entry{Metadata: m, Payload: []byte(payload)},
			},
		},
	}
}

func TestChunksMayInterleaveRepeatAndStartAgain(t *testing.T) {
	var c chunks
	for _, d := range []delivery{chunk(0, "a", 0, 3, "old"), chunk(1, "b", 0, 2, "x"), chunk(2, "a", 0, 3, "1"), chunk(3, "a", 1, 3, "2"), chunk(4, "a", 1, 3, "2")} {
		if whole, err := c.add(d); whole != nil || err != nil {
			t.Fatal(whole, err)
		}
	}
	if whole, err := c.add(chunk(5, "a", 2, 3, "3")); err != nil || string(whole.payload) != "123" ||
		len(whole.ids) != 5 {
		t.Fatal(whole, err)
	}
	if _, err := c.add(chunk(6, "orphan", 1, 2, "")); err == nil {
		t.Error("a chunk without its first was taken")
	}
	for i := range 2 * maxIncomplete {
		if _, err := c.add(
			chunk(int64(7+i), string(rune('A'+i))+"!", 0, 2, ""),
		); (err != nil) != (i+1 >= maxIncomplete) ||
			len(c) > maxIncomplete {
			t.Fatal(i, err, len(c))
		}
	}
}
