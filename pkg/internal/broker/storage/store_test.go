package storage_test

import (
	"errors"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"go.uber.org/goleak"

	"github.com/pulsarkit/pulsarkit/pkg/internal/broker/storage"
	"github.com/pulsarkit/pulsarkit/pkg/internal/broker/storage/faultfs"
	"github.com/pulsarkit/pulsarkit/pkg/internal/broker/storage/seglog"
	"github.com/pulsarkit/pulsarkit/pkg/internal/pulsar/api"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

const firstSegment = "0000000001.seg"

func options(fs seglog.FS, ledgerEntries int64) storage.Options {
	return storage.Options{
		Now: time.Now, Logger: slog.New(slog.DiscardHandler), FS: fs, SegmentSize: 4096, SkipSync: true,
		Rollover: storage.Rollover{MaxEntries: ledgerEntries, MaxBytes: 1 << 40, MaxAge: time.Hour},
	}
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// open closes the store when the test ends, unless the test has.
func open(t *testing.T, dir string, options storage.Options) (store *storage.Store, closeStore func() error) {
	t.Helper()
	store, err := storage.Open(dir, options)
	check(t, err)
	closeStore = sync.OnceValue(store.Close)
	t.Cleanup(func() { _ = closeStore() })
	return store, closeStore
}

func createStream(store *storage.Store) (*storage.Stream, error) {
	var id storage.StreamID
	err := store.Update(func(tx *storage.Tx) (err error) {
		id, err = tx.CreateStream("a topic")
		return err
	})
	if err != nil {
		return nil, err
	}
	return store.Stream(id)
}

func appendOne(appender *storage.Appender, data string) (at storage.Appended, err error) {
	done := make(chan struct{})
	if err := appender.Append([]byte(data), func(a storage.Appended, e error) {
		at = a
		err = e
		close(done)
	}); err != nil {
		return at, err
	}
	<-done
	return at, err
}

// fill appends the entries "0", "1" and so on, each padded to the size, without waiting for each.
func fill(t *testing.T, stream *storage.Stream, count, size int) {
	t.Helper()
	appender := stream.NewAppender()
	first := stream.End()
	for i := range int64(count) {
		check(t, appender.Append(fmt.Appendf(nil, "%-*d", size, first+i), func(storage.Appended, error) {}))
	}
	check(t, appender.Flush())
}

func readAll(stream *storage.Stream) (all []storage.Entry, err error) {
	for from := storage.Seq(0); ; from = all[len(all)-1].Seq + 1 {
		entries, err := stream.Read(from, 300, 1<<20)
		all = append(all, entries...)
		if err != nil || len(entries) == 0 {
			return all, err
		}
	}
}

func wantNumbered(t *testing.T, stream *storage.Stream, first, end int64) {
	t.Helper()
	entries := must(readAll(stream))
	if int64(len(entries)) != end-first {
		t.Fatalf("read %d entries, want %d", len(entries), end-first)
	}
	for i, entry := range entries {
		if want := first + int64(i); entry.Seq != want || strings.TrimSpace(string(entry.Data)) != fmt.Sprint(want) {
			t.Fatalf("entry %d is %d %q", want, entry.Seq, entry.Data)
		}
	}
}

func TestEntriesKeepTheirIDsAcrossCheckpointsAndReopening(t *testing.T) {
	dir := t.TempDir()
	store, closeStore := open(t, dir, options(nil, 2000))
	stream := must(createStream(store))
	for _, count := range []int{1, 1, 130, 2500, 3} { // Small blocks are merged, and large runs are split.
		fill(t, stream, count, 8)
		check(t, store.Checkpoint())
	}
	fill(t, stream, 5, 8)
	before := must(readAll(stream))
	check(t, closeStore())

	store, _ = open(t, dir, options(nil, 2000))
	stream = must(store.Stream(stream.StreamID()))
	wantNumbered(t, stream, 0, 2640)
	for i, entry := range must(readAll(stream)) {
		if seq, exact := stream.Find(entry.ID); entry.ID != before[i].ID || seq != entry.Seq || !exact ||
			stream.ID(seq) != entry.ID {
			t.Fatalf("entry %d had the id %s and has %s, which finds %d", i, before[i].ID, entry.ID, seq)
		}
	}
	if got := stream.ID(2000); got.Ledger <= stream.ID(1999).Ledger || got.Entry != 0 {
		t.Errorf("entry 2000 has the id %s, want the first of a later ledger", got)
	}
	for _, from := range []int64{0, 1, 131, 1999, 2000, 2639, 2640} {
		if got := must(stream.BytesFrom(from)); got != (2640-from)*8 {
			t.Errorf("BytesFrom(%d) = %d, want %d", from, got, (2640-from)*8)
		}
	}
}

func TestFindMovesToTheNextStoredEntry(t *testing.T) {
	store, _ := open(t, t.TempDir(), options(faultfs.New(), 5))
	stream := must(createStream(store))
	fill(t, stream, 12, 1)
	stream.Trim(7) // Only the first ledger ends by then.
	second := stream.ID(5).Ledger
	for id, want := range map[api.MessageID]int64{
		api.Earliest(): 5, api.Latest(): 12, {Ledger: second - 1, Entry: 2}: 5, {Ledger: second, Entry: -1}: 5, {Ledger: second, Entry: 99}: 10,
	} {
		if got, exact := stream.Find(id); got != want || exact {
			t.Errorf("Find(%s) = %d, %t; want %d, false", id, got, exact, want)
		}
	}
	wantNumbered(t, stream, 5, 12)
}

func TestAnAppendIsNeitherConfirmedNorReadBeforeItsSync(t *testing.T) {
	fs := faultfs.New()
	store, _ := open(t, t.TempDir(), options(fs, 100))
	stream := must(createStream(store))
	fill(t, stream, 1, 1)
	syncing := make(chan struct{})
	resume := make(chan struct{})
	confirmed := make(chan error, 1)
	fs.Intercept(func(operation string) error {
		if operation == "sync" {
			syncing <- struct{}{}
			<-resume
		}
		return nil
	})
	check(t, stream.NewAppender().Append([]byte("1"), func(_ storage.Appended, err error) { confirmed <- err }))
	<-syncing
	if len(confirmed) > 0 || stream.End() != 1 {
		t.Error("the entry was confirmed or visible while its sync had not returned")
	}
	fs.Intercept(nil)
	close(resume)
	check(t, <-confirmed)
	wantNumbered(t, stream, 0, 2)
}

func TestAFullDiskFailsOneProducerButAFailedSyncStopsThemAll(t *testing.T) {
	for operation, recovers := range map[string]bool{"allocate": true, "sync": false, "write": false} {
		fs := faultfs.New()
		store, _ := open(t, t.TempDir(), options(fs, 100))
		stream := must(createStream(store))
		fill(t, stream, 1, 1)
		fs.Intercept(func(o string) error { return map[bool]error{true: faultfs.ErrInjected}[o == operation] })
		producer := stream.NewAppender()
		size := map[bool]int{true: 5000, false: 1}[recovers] // Only an entry beyond the reserved space needs more.
		if _, err := appendOne(producer, strings.Repeat("x", size)); !errors.Is(err, faultfs.ErrInjected) {
			t.Fatalf("a failed %s gave %v", operation, err)
		}
		fs.Intercept(nil)
		if _, err := appendOne(producer, "later"); err == nil {
			t.Errorf("after a failed %s, its producer stored a later entry", operation)
		}
		if _, err := appendOne(stream.NewAppender(), "1"); (err == nil) != recovers ||
			(store.Health() == nil) != recovers {
			t.Errorf("after a failed %s, a new producer got %v", operation, err)
		}
	}
}

func logBytes(fs *faultfs.FS) int {
	fs = fs.Clone()
	_ = fs.Remove("reserve") // It need not be there.
	return fs.Bytes()
}

func TestReclaimGivesSpaceBackAndKeepsTheSurvivors(t *testing.T) {
	dir := t.TempDir()
	fs := faultfs.New()
	store, closeStore := open(t, dir, options(fs, 1000))
	kept := must(createStream(store))
	doomed := must(createStream(store))
	for range 60 {
		fill(t, kept, 1, 20)
		fill(t, doomed, 2, 400)
	}
	before := logBytes(fs)
	check(t, store.Update(func(tx *storage.Tx) error { return tx.DeleteStream(doomed.StreamID()) }))
	for must(store.Reclaim()) {
		wantNumbered(t, kept, 0, 60)
	}
	check(t, closeStore())
	if logBytes(fs) > before/8 {
		t.Errorf("the log has %d of its %d bytes, though less than a tenth is live", logBytes(fs), before)
	}
	store, _ = open(t, dir, options(fs, 1000))
	wantNumbered(t, must(store.Stream(kept.StreamID())), 0, 60)
	if next := must(createStream(store)); next.StreamID() <= doomed.StreamID() {
		t.Errorf("stream id %d was used before", next.StreamID())
	}
}

func TestAFlippedBitIsReportedAndSparesOtherStreams(t *testing.T) {
	dir := t.TempDir()
	fs := faultfs.New()
	store, closeStore := open(t, dir, options(fs, 100))
	damaged := must(createStream(store))
	intact := must(createStream(store))
	fill(t, damaged, 1, 100)
	fill(t, intact, 3, 100)
	check(t, closeStore())
	fs.Flip(firstSegment, 120, 1)

	store, _ = open(t, dir, options(fs, 100))
	if _, err := readAll(must(store.Stream(damaged.StreamID()))); !errors.Is(err, storage.ErrCorrupt) {
		t.Errorf("reading the damaged entry gave %v", err)
	}
	wantNumbered(t, must(store.Stream(intact.StreamID())), 0, 3)
}

func TestRecordsThatCannotBeToldApartAfterTheCheckpointStopTheStart(t *testing.T) {
	dir := t.TempDir()
	fs := faultfs.New()
	store, _ := open(t, dir, options(fs, 100))
	stream := must(createStream(store))
	fill(t, stream, 1, 100)
	fill(t, stream, 1, 100)
	crashed, crashedFS := crash(t, dir, fs, 1)
	for offset := range 8 {
		crashedFS.Flip(firstSegment, 30+offset, 0xff)
	}
	size := crashedFS.Bytes()
	if _, err := storage.Open(crashed, options(crashedFS, 100)); !errors.Is(err, storage.ErrCorrupt) ||
		crashedFS.Bytes() != size {
		t.Errorf("opening gave %v, and left %d of %d bytes", err, crashedFS.Bytes(), size)
	}
}

func TestADirectoryThatIsNotOursIsLeftAlone(t *testing.T) {
	for name, content := range map[string]string{"FORMAT": "pulsarkit 2\n", "log": "someone's log"} {
		dir := t.TempDir()
		check(t, os.WriteFile(filepath.Join(dir, name), []byte(content), 0o600))
		_, err := storage.Open(dir, options(nil, 100))
		if err == nil || storage.Wipe(dir) == nil || len(must(os.ReadDir(dir))) != 1 {
			t.Errorf("with a foreign %s, opening gave %v and left %v", name, err, must(os.ReadDir(dir)))
		}
	}
}

func TestWipeDeletesOnlyTheStore(t *testing.T) {
	dir := t.TempDir()
	store, closeStore := open(t, dir, options(nil, 100))
	stream := must(createStream(store))
	fill(t, stream, 3, 1)
	check(t, closeStore())
	check(t, os.WriteFile(filepath.Join(dir, "notes.txt"), []byte("mine"), 0o600))
	check(t, storage.Wipe(dir))

	store, _ = open(t, dir, options(nil, 100))
	if _, err := store.Stream(stream.StreamID()); err == nil {
		t.Error("the stream is still there")
	}
	wantNumbered(t, must(createStream(store)), 0, 0)
	must(os.Stat(filepath.Join(dir, "notes.txt")))
}
