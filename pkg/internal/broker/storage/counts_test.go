package storage_test

import (
	"errors"
	"log/slog"
	"math/rand/v2"
	"os"
	"testing"
	"time"

	"github.com/pulsarkit/pulsarkit/pkg/internal/broker/storage"
	"github.com/pulsarkit/pulsarkit/pkg/internal/broker/storage/faultfs"
)

func TestMessagesAreCountedWithoutReadingTheLog(t *testing.T) {
	disk := faultfs.New()
	dir := t.TempDir()
	options := storage.Options{
		Now: time.Now, Logger: slog.New(slog.DiscardHandler), FS: disk, SegmentSize: 1 << 20, SkipSync: true,
		Rollover:      storage.Rollover{MaxEntries: 2500, MaxBytes: 1 << 30, MaxAge: time.Hour},
		CountMessages: func(data []byte) int32 { return int32(data[0]) },
	}
	succeed := func(errs ...error) {
		t.Helper()
		if err := errors.Join(errs...); err != nil {
			t.Fatal(err)
		}
	}
	store, err := storage.Open(dir, options)
	succeed(err)
	var id storage.StreamID
	succeed(store.Update(func(tx *storage.Tx) (err error) {
		id, err = tx.CreateStream("t")
		return err
	}))
	stream, err := store.Stream(id)
	succeed(err)

	random := rand.New(rand.NewPCG(1, 1))
	before := []int64{0} // It has the messages before each entry.
	appender := stream.NewAppender()
	for _, entries := range []int{5, 60, 3000, 1, 200, 40} {
		succeed(store.Checkpoint())
		for range entries {
			count := random.Int32N(3) * 50
			before = append(before, before[len(before)-1]+int64(count))
			succeed(appender.AppendBatch([]byte{byte(count)}, count, func(storage.Appended, error) {}))
		}
		succeed(appender.Flush())
	}

	// The last entries are in no block, so a crash has them counted from the log.
	options.FS = disk.Clone()
	crashed := t.TempDir()
	succeed(os.CopyFS(crashed, os.DirFS(dir)), store.Close())
	store, err = storage.Open(crashed, options)
	succeed(err)
	defer func() { succeed(store.Close()) }()
	stream, err = store.Stream(id)
	succeed(err)
	read := options.FS.(*faultfs.FS).BytesRead()
	for range 300 {
		from := random.IntN(len(before))
		end := from + random.IntN(len(before)-from)
		counter := stream.NewMessageCounter()
		got, err := counter.Count(int64(from), int64(end))
		if want := before[end] - before[from]; got != want || err != nil || counter.IsEstimate {
			t.Fatalf("from %d to %d: got %d, want %d; %v, estimated %v", from, end, got, want, err, counter.IsEstimate)
		}
	}
	if more := options.FS.(*faultfs.FS).BytesRead() - read; more != 0 {
		t.Errorf("it read %d bytes of the log", more)
	}
}
