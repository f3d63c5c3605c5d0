package storage_test

import (
	"bytes"
	"errors"
	"testing"
	"time"

	"github.com/pulsarkit/pulsarkit/pkg/internal/broker/storage"
)

// The first stream gets an entry after each new stream is made, so at no moment does it name one that is not there.
func TestASnapshotUnderLoadIsOfOneMoment(t *testing.T) {
	opts := options(nil, 100)
	opts.SegmentSize = 1 << 20
	store, _ := open(t, t.TempDir(), opts)
	tally := must(createStream(store))
	check(t, store.Update(func(tx *storage.Tx) error { // It makes the copy take a while.
		return storage.Table[[]byte]("ballast").Put(tx, "", make([]byte, 2<<20))
	}))
	stop := make(chan struct{}, 1)
	ended := make(chan error)
	go func() {
		var err error
		for err == nil && len(stop) == 0 {
			if _, err = createStream(store); err == nil {
				_, err = appendOne(tally.NewAppender(), "one more")
			}
		}
		ended <- err
	}()
	defer func() {
		stop <- struct{}{}
		check(t, <-ended)
	}()
	for range 10 {
		confirmed := tally.End()
		dir := t.TempDir()
		snapshot := must(store.Snapshot())
		var archive bytes.Buffer
		check(t, errors.Join(snapshot.Archive(&archive), snapshot.Close()))
		check(t, storage.Restore(dir, &archive, time.Now()))
		restored, closeRestored := open(t, dir, opts)
		made := must(restored.Stream(tally.StreamID())).End()
		if _, err := restored.Stream(tally.StreamID() + storage.StreamID(made)); err != nil || made < confirmed {
			t.Fatalf("the snapshot has %d entries of %d that were confirmed, and their last stream gives %v",
				made, confirmed, err)
		}
		check(t, closeRestored())
	}
}
