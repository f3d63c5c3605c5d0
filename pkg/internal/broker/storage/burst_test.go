package storage_test

import (
	"testing"
	"testing/synctest"
	"time"

	"github.com/pulsarkit/pulsarkit/pkg/internal/broker/storage"
	"github.com/pulsarkit/pulsarkit/pkg/internal/broker/storage/faultfs"
)

// sendTogether has the writer take so many entries at once, by keeping it in a receipt while they are queued.
func sendTogether(t *testing.T, producer *storage.Appender, entries int) {
	t.Helper()
	queued := make(chan struct{})
	check(t, producer.Append([]byte("first"), func(storage.Appended, error) { <-queued }))
	synctest.Wait()
	for range entries {
		check(t, producer.Append([]byte("entry"), func(storage.Appended, error) {}))
	}
	close(queued)
	synctest.Wait()
}

func TestOnlyTheProducerOfTooManyBurstsWaits(t *testing.T) {
	for _, c := range []struct {
		name            string
		rounds, entries int
		isAnother       bool
		want            time.Duration
	}{
		{name: "a hundred bursts", rounds: 100, entries: 4},
		{name: "one more", rounds: 101, entries: 4, want: time.Millisecond},
		{name: "fewer entries", rounds: 101, entries: 3},
		{name: "another producer", rounds: 101, entries: 4, isAnother: true},
	} {
		synctest.Test(t, func(t *testing.T) {
			spaced := options(faultfs.New(), 100)
			spaced.BurstInterval = time.Millisecond
			store, _ := open(t, t.TempDir(), spaced)
			stream := must(createStream(store))
			producer := stream.NewAppender()
			for range c.rounds {
				sendTogether(t, producer, c.entries)
			}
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
