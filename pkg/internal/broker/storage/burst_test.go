package storage_test

import (
	"testing"
	"testing/synctest"
	"time"

	"github.com/pulsarkit/pulsarkit/pkg/internal/broker/storage"
	"github.com/pulsarkit/pulsarkit/pkg/internal/broker/storage/faultfs"
)

func TestOnlyTheProducerOfABurstWaitsAfterIt(t *testing.T) {
	for _, c := range []struct {
		name      string
		entries   int
		isAnother bool
		want      time.Duration
	}{{"a burst", 4, false, time.Millisecond}, {"fewer entries", 3, false, 0}, {"another producer", 4, true, 0}} {
		synctest.Test(t, func(t *testing.T) {
			spaced := options(faultfs.New(), 100)
			spaced.BurstInterval = time.Millisecond
			store, _ := open(t, t.TempDir(), spaced)
			stream := must(createStream(store))
			producer := stream.NewAppender()
			queued := make(chan struct{})
			// The writer is kept in a receipt, so that it takes all the entries at once.
			check(t, producer.Append([]byte("first"), func(storage.Appended, error) { <-queued }))
			synctest.Wait()
			for range c.entries {
				check(t, producer.Append([]byte("entry"), func(storage.Appended, error) {}))
			}
			close(queued)
			synctest.Wait()
			if c.isAnother {
				producer = stream.NewAppender()
			}
			for _, want := range []time.Duration{c.want, 0} {
				begun := time.Now()
				must(appendOne(producer, "next"))
				if waited := time.Since(begun); waited != want {
					t.Errorf("%s: an entry waited %v, want %v", c.name, waited, want)
				}
			}
		})
	}
}
