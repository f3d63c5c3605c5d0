package binproto_test

import (
	"net/http"
	"slices"
	"strconv"
	"testing"

	"github.com/pulsarkit/pulsarkit/pkg/internal/pulsar/wire"
	"github.com/pulsarkit/pulsarkit/pkg/internal/pulsar/wire/pb"
	"github.com/pulsarkit/pulsarkit/pkg/pulsartest"
)

const (
	goClient   = "Pulsar-Go-v0.20.0"
	javaClient = "Pulsar-Java-v4.0.8"
)

func startDeduplicating(t *testing.T) *pulsartest.Broker {
	t.Helper()
	return pulsartest.Start(t, pulsartest.WithSetting("brokerDeduplicationEnabled", "true"))
}

func (c client) reopenProducer(epoch uint64) {
	c.Helper()
	command := producerCommand("p")
	command.Producer.Epoch = &epoch
	c.send(command, nil)
	c.expect(pb.BaseCommand_PRODUCER_SUCCESS)
}

// isStored sends one entry, and reports whether its receipt has an id, which that of a duplicate has not.
func (c client) isStored(sequence int, entry []byte) bool {
	c.Helper()
	c.send(sendCommand(sequence), entry)
	return int64(c.expect(pb.BaseCommand_SEND_RECEIPT).Command.SendReceipt.GetMessageId().GetEntryId()) >= 0
}

func chunk(sequence int, index int32) []byte {
	metadata := &pb.MessageMetadata{
		ProducerName:     new("p"),
		SequenceId:       new(uint64(sequence)),
		PublishTime:      new(uint64(1)),
		Uuid:             new("p-" + strconv.Itoa(sequence)),
		NumChunksFromMsg: new(int32(3)),
		ChunkId:          &index,
	}
	return must(wire.NewEntry(metadata, []byte("x"))).Bytes
}

func TestAStaleSendCannotOvertakeOneThatWasDropped(t *testing.T) {
	cases := map[string]struct {
		dropped, stale []byte
		staleSequence  int
	}{
		"a later message": {dropped: entry(0, 1), stale: entry(1, 1), staleSequence: 1},
		"a later chunk":   {dropped: chunk(0, 0), stale: chunk(0, 2), staleSequence: 0},
	}
	for name, sends := range cases {
		t.Run(name, func(t *testing.T) {
			b := startDeduplicating(t)
			c := connect(t, b, goClient)
			c.openProducer("p")
			admin(t, b, http.MethodPut, "t/unload")
			c.expect(pb.BaseCommand_CLOSE_PRODUCER)
			c.send(sendCommand(0), sends.dropped)
			c.reopenProducer(1)
			c.send(sendCommand(sends.staleSequence), sends.stale)
			if frame, err := wire.ReadFrame(c, 1000); err == nil {
				t.Fatalf("the stale send was answered with %v", frame.Command)
			}

			c = connect(t, b, goClient)
			c.reopenProducer(2)
			if !c.isStored(0, sends.dropped) {
				t.Error("the dropped send was taken for a duplicate")
			}
		})
	}
}

func TestAProducerThatRepeatsItsDroppedSendsKeepsItsConnection(t *testing.T) {
	b := startDeduplicating(t)
	c := connect(t, b, goClient)
	c.openProducer("p")
	admin(t, b, http.MethodPut, "t/unload")
	c.expect(pb.BaseCommand_CLOSE_PRODUCER)
	c.send(sendCommand(0), entry(0, 1))
	c.send(sendCommand(1), entry(1, 1))
	c.reopenProducer(1)
	for sequence := range 3 {
		if !c.isStored(sequence, entry(sequence, 1)) {
			t.Errorf("send %d was not stored", sequence)
		}
	}
}

func TestARejectedSendIsNoDuplicateWhenItComesAgain(t *testing.T) {
	c := connect(t, startDeduplicating(t), javaClient)
	c.openProducer("p")
	damaged := entry(0, 10)
	damaged[len(damaged)-1] ^= 1
	c.send(sendCommand(0), damaged)
	c.send(sendCommand(1), entry(1, 10))
	c.expect(pb.BaseCommand_SEND_ERROR)
	c.expect(pb.BaseCommand_CLOSE_PRODUCER)
	c.reopenProducer(1)
	if !c.isStored(0, entry(0, 10)) || !c.isStored(1, entry(1, 10)) {
		t.Error("a send that had no receipt was taken for a duplicate")
	}
}

func TestEveryChunkOfARepeatedMessageIsADuplicate(t *testing.T) {
	c := connect(t, startDeduplicating(t), javaClient)
	c.openProducer("p")
	var stored []bool
	for range 2 {
		for index := range int32(3) {
			stored = append(stored, c.isStored(0, chunk(0, index)))
		}
	}
	if want := []bool{true, true, true, false, false, false}; !slices.Equal(stored, want) {
		t.Errorf("stored: got %v, want %v", stored, want)
	}
}

func TestASendThatTheGoClientHasLetAnotherOvertakeIsStoredOnce(t *testing.T) {
	b := startDeduplicating(t)
	c := connect(t, b, goClient)
	c.openProducer("p")
	c.isStored(2, entry(2, 1))
	if c.isStored(1, entry(1, 1)) {
		t.Error("an old id from a producer that waits for each receipt was stored")
	}
	b.Restart()

	c = connect(t, b, goClient)
	c.reopenProducer(1)
	var stored []bool
	for _, sequence := range []int{2, 0, 1, 0, 3} {
		stored = append(stored, c.isStored(sequence, entry(sequence, 1)))
	}
	if want := []bool{false, true, true, false, true}; !slices.Equal(stored, want) {
		t.Errorf("stored: got %v, want %v", stored, want)
	}
}

func TestOnlyApachesReplicatorIsToldNoLimitOnSize(t *testing.T) {
	b := pulsartest.Start(t)
	announced := func() (client, int32) {
		c := dial(t, b)
		hello := connectCommand()
		hello.Connect.ClientVersion = new(javaClient)
		c.send(hello, nil)
		return c, c.expect(pb.BaseCommand_CONNECTED).Command.Connected.GetMaxMessageSize()
	}
	const limit = 5 << 20
	for _, producer := range []struct {
		name      string
		isLimited bool
	}{
		{name: wire.ReplicatorName("east", "standalone"), isLimited: false},
		{name: "an application", isLimited: true},
	} {
		first, _ := announced()
		first.send(producerCommand(producer.name), nil)
		first.expectClosed()
		second, size := announced()
		second.openProducer(producer.name)
		if producer.isLimited && size != limit || !producer.isLimited && size < 100*limit {
			t.Errorf("%s was told the size %d", producer.name, size)
		}
	}
}

func TestASendThatIsNotAllowedIsNamedByItsLastMessage(t *testing.T) {
	b := pulsartest.Start(t, pulsartest.WithSetting("delayedDeliveryMaxDelayInMillis", "1"))
	c := connect(t, b, javaClient)
	c.openProducer("p")
	for want, highest := range map[uint64]*uint64{3: nil, 5: new(uint64(5))} {
		metadata := &pb.MessageMetadata{
			ProducerName:      new("p"),
			SequenceId:        new(uint64(3)),
			HighestSequenceId: highest,
			PublishTime:       new(uint64(1)),
			DeliverAtTime:     new(int64(1000)),
		}
		command := sendCommand(3)
		command.Send.HighestSequenceId = highest
		c.send(command, must(wire.NewEntry(metadata, []byte("x"))).Bytes)
		failure := c.expect(pb.BaseCommand_SEND_ERROR).Command.SendError
		if failure.GetError() != pb.ServerError_NotAllowedError || failure.GetSequenceId() != want {
			t.Errorf("got %v, want NotAllowedError for the sequence id %d", failure, want)
		}
	}
}

func TestAGoProducerCannotFinishAMessageThatLacksAChunk(t *testing.T) {
	t.Parallel()
	cases := map[string]struct {
		stored   [][]byte
		isIntact bool
	}{
		"nothing is stored":                  {},
		"only an earlier message is":         {stored: [][]byte{entry(4, 1)}},
		"the middle chunk is missing":        {stored: [][]byte{chunk(5, 0)}},
		"both are stored":                    {stored: [][]byte{chunk(5, 0), chunk(5, 1)}, isIntact: true},
		"and a message with a lower id, too": {stored: [][]byte{chunk(5, 0), chunk(5, 1), entry(4, 1)}, isIntact: true},
	}
	for name, given := range cases {
		t.Run(name, func(t *testing.T) {
			b := pulsartest.Start(t)
			c := connect(t, b, goClient)
			c.openProducer("p")
			for _, stored := range given.stored {
				c.isStored(5, stored)
			}
			b.Restart()
			c = connect(t, b, goClient)
			c.reopenProducer(1)
			c.send(sendCommand(5), chunk(5, 2))
			if given.isIntact {
				c.expect(pb.BaseCommand_SEND_RECEIPT)
				return
			}
			c.expect(pb.BaseCommand_CLOSE_PRODUCER)
			c.send(producerCommand("p"), nil)
			code := c.expect(pb.BaseCommand_ERROR).Command.Error.GetError()
			if code != pb.ServerError_ProducerBlockedQuotaExceededException {
				t.Errorf("on %v the client would not fail its send", code)
			}
			c.reopenProducer(3)
			if !c.isStored(6, entry(6, 1)) {
				t.Error("the next message was not stored")
			}
		})
	}
}
