package binproto_test

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"slices"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/pulsarkit/pulsarkit/pkg/internal/pulsar/wire"
	"github.com/pulsarkit/pulsarkit/pkg/internal/pulsar/wire/pb"
)

const largeEntry = 2 << 20

func TestLargeSendsWaitForTheBrokersBudget(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		listener, e := serveEngine(t, nil)
		large := listener.dial(t).connect()
		large.openProducer("large")
		small := listener.dial(t).connect()
		small.openProducer("small")
		const all = 1 << 30
		e.Memory.LargePublishes.Overdraw(all)

		var isRead atomic.Bool
		go func() {
			large.send(sendCommand(0), entry(0, largeEntry))
			isRead.Store(true)
		}()
		small.send(sendCommand(0), entry(0, 10))
		small.expect(pb.BaseCommand_SEND_RECEIPT)
		synctest.Wait()
		if isRead.Load() {
			t.Error("the large send was read without room for it")
		}
		e.Memory.LargePublishes.Release(all)
		large.expect(pb.BaseCommand_SEND_RECEIPT)
		synctest.Wait()
		if taken := e.Memory.LargePublishes.Taken() + e.Memory.Publishes.Taken(); taken != 0 {
			t.Errorf("%d bytes are still taken after the receipts", taken)
		}
	})
}

func TestAClientThatStallsInALargeFrameGivesWayToOthers(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		listener := serveOnPipes(t, nil)
		for range 8 {
			must(listener.dial(t).connect().Write(binary.BigEndian.AppendUint32(nil, largeEntry)))
		}
		synctest.Wait()
		c := listener.dial(t).connect()
		c.openProducer("p")
		started := time.Now()
		c.send(sendCommand(0), entry(0, largeEntry))
		c.expect(pb.BaseCommand_SEND_RECEIPT)
		if waited := time.Since(started); waited == 0 || waited > 5*time.Second {
			t.Errorf("the send waited for %s", waited)
		}
	})
}

func TestStuckConsumersHoldNoMoreThanTheBudgetAndGetEverythingLater(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		listener, e := serveEngine(t, nil)
		producer := listener.dial(t).connect()
		producer.openProducer("p")
		var sent [][]byte
		for i := range 2 {
			payload := bytes.Repeat([]byte{byte(i), 1, 2}, largeEntry/3)
			metadata := &pb.MessageMetadata{
				ProducerName: new("p"),
				SequenceId:   new(uint64(i)),
				PublishTime:  new(uint64(1)),
			}
			sent = append(sent, must(wire.NewEntry(metadata, payload)).Bytes)
			producer.send(sendCommand(i), sent[i])
			producer.expect(pb.BaseCommand_SEND_RECEIPT)
		}
		var stuck []client
		for i := range 30 {
			c := listener.dial(t).connect()
			c.subscribe(fmt.Sprint("s", i))
			stuck = append(stuck, c)
			synctest.Wait()
		}
		if taken := e.Memory.Deliveries.Taken(); taken > 28<<20 {
			t.Errorf("they hold %d bytes", taken)
		}
		for _, c := range slices.Backward(stuck) {
			for _, want := range sent {
				if got := c.expect(pb.BaseCommand_MESSAGE).Entry; !bytes.Equal(got, want) {
					t.Fatal("an entry has changed")
				}
			}
		}
		synctest.Wait()
		if taken := e.Memory.Deliveries.Taken(); taken != 0 {
			t.Errorf("%d bytes are still taken", taken)
		}
	})
}

func TestEntriesThatWaitForASlowConsumerAreNotOverwrittenByLaterReads(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		listener, e := serveEngine(t, nil)
		producer := listener.dial(t).connect()
		producer.openProducer("p")
		var sent [][]byte
		for i := range 40 {
			metadata := &pb.MessageMetadata{
				ProducerName: new("p"),
				SequenceId:   new(uint64(i)),
				PublishTime:  new(uint64(1)),
			}
			sent = append(sent, must(wire.NewEntry(metadata, bytes.Repeat([]byte{byte(i)}, 100<<10))).Bytes)
			producer.send(sendCommand(i), sent[i])
			producer.expect(pb.BaseCommand_SEND_RECEIPT)
		}
		slow := listener.dial(t).connect()
		slow.subscribe("s")
		for i, want := range sent {
			synctest.Wait()
			if got := slow.expect(pb.BaseCommand_MESSAGE).Entry; !bytes.Equal(got, want) {
				t.Fatalf("entry %d has changed", i)
			}
		}
		synctest.Wait()
		if taken := e.Memory.Deliveries.Taken(); taken != 0 {
			t.Errorf("%d bytes are still taken", taken)
		}
	})
}
