package storage

import (
	"errors"
	"log/slog"
	"testing"
	"time"
)

// Here a message takes 10 bytes, and the blocks have no counts, as those of the first release.
func TestAnEstimateTellsSingleMessagesFromBatches(t *testing.T) {
	succeed := func(errs ...error) {
		t.Helper()
		if err := errors.Join(errs...); err != nil {
			t.Fatal(err)
		}
	}
	store, err := Open(t.TempDir(), Options{
		Now: time.Now, Logger: slog.New(slog.DiscardHandler), SegmentSize: 1 << 20, SkipSync: true,
		Rollover:      Rollover{MaxEntries: 1 << 20, MaxBytes: 1 << 30, MaxAge: time.Hour},
		CountMessages: func(data []byte) int32 { return int32(len(data) / 10) },
	})
	succeed(err)
	defer func() { succeed(store.Close()) }()
	var id StreamID
	succeed(store.Update(func(tx *Tx) (err error) {
		id, err = tx.CreateStream("t")
		return err
	}))
	stream, err := store.Stream(id)
	succeed(err)

	before := []int64{0} // It has the messages before each entry.
	appender := stream.NewAppender()
	for entry := range 2500 {
		count := 1
		if entry%100 >= 90 {
			count = entry % 500
		}
		before = append(before, before[entry]+int64(count))
		succeed(appender.Append(make([]byte, 10*count), func(Appended, error) {}))
	}
	succeed(appender.Flush(), store.Checkpoint())
	succeed(store.Update(func(tx *Tx) (err error) {
		for block := range tx.root.LastBlock {
			err = errors.Join(err, tx.deleteCounts(link{Block: block + 1}))
		}
		return err
	}))

	for _, run := range [][2]Seq{{0, 2500}, {95, 2100}, {1000, 1050}} {
		counter := stream.NewMessageCounter()
		got, err := counter.Count(run[0], run[1])
		want := before[run[1]] - before[run[0]]
		if got != want || err != nil || !counter.IsEstimate {
			t.Errorf("entries %v: got %d, want %d; %v, estimated %v", run, got, want, err, counter.IsEstimate)
		}
	}
}
