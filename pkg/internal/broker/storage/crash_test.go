package storage_test

import (
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/pulsarkit/pulsarkit/pkg/internal/broker/storage"
	"github.com/pulsarkit/pulsarkit/pkg/internal/broker/storage/faultfs"
	"github.com/pulsarkit/pulsarkit/pkg/internal/pulsar/api"
)

// crash returns what a power cut would leave of an open store.
// bbolt's file is whole between commits, and before one writes.
func crash(t *testing.T, dir string, fs *faultfs.FS, seed uint64) (string, *faultfs.FS) {
	t.Helper()
	copied := t.TempDir()
	for _, name := range []string{"FORMAT", "meta.db"} {
		check(t, os.WriteFile(filepath.Join(copied, name), must(os.ReadFile(filepath.Join(dir, name))), 0o600))
	}
	return copied, fs.PowerCut(rand.New(rand.NewPCG(seed, 0)))
}

// promise is what the store has confirmed of one stream, and has not been asked to remove.
type promise struct {
	stream storage.StreamID
	first  storage.Seq
	ids    []api.MessageID
}

func content(stream storage.StreamID, seq int) string {
	return fmt.Sprintf("%d/%d%s", stream, seq, strings.Repeat(".", 150+seq*37%300))
}

// workload appends, checkpoints, rolls segments, trims, deletes and reclaims, and keeps the promises up to date.
type workload struct {
	store    *storage.Store
	promises []*promise
}

func (w *workload) run() error {
	var streams []*storage.Stream
	for range 3 {
		stream, err := createStream(w.store)
		if err != nil {
			return err
		}
		streams, w.promises = append(streams, stream), append(w.promises, &promise{stream: stream.StreamID()})
	}
	for round := range 8 {
		for i, p := range w.promises {
			at, err := appendOne(streams[i].NewAppender(), content(p.stream, round))
			if err != nil {
				return err
			}
			p.ids = append(p.ids, at.ID)
		}
		if err := w.maintain(round, streams); err != nil {
			return err
		}
	}
	return nil
}

func (w *workload) maintain(round int, streams []*storage.Stream) (err error) {
	switch round {
	case 1:
		err = w.store.Checkpoint()
	case 4:
		w.promises = w.promises[:2]
		err = w.store.Update(func(tx *storage.Tx) error { return tx.DeleteStream(streams[2].StreamID()) })
	case 6:
		for i, p := range w.promises {
			p.first = 6 - 3*storage.Seq(i)
			streams[i].Trim(p.first)
		}
		for more := true; more && err == nil; {
			more, err = w.store.Reclaim()
		}
	}
	return err
}

func (w *workload) verify(t *testing.T, dir string, fs *faultfs.FS) {
	t.Helper()
	store, closeStore := open(t, dir, options(fs, 3))
	defer func() { check(t, closeStore()) }()
	for _, p := range w.promises {
		stream := must(store.Stream(p.stream))
		first, end := stream.Bounds()
		if first > p.first || end < storage.Seq(len(p.ids)) || end > storage.Seq(len(p.ids))+1 {
			t.Fatalf("stream %d has %d to %d, but %d to %d were confirmed", p.stream, first, end, p.first, len(p.ids))
		}
		entries := must(readAll(stream))
		for i, entry := range entries {
			seq := int(first) + i
			if string(entry.Data) != content(p.stream, seq) || seq < len(p.ids) && entry.ID != p.ids[seq] {
				t.Fatalf("entry %d of stream %d is %s %.10q", seq, p.stream, entry.ID, entry.Data)
			}
		}
		next := must(appendOne(stream.NewAppender(), "next"))
		if len(entries) != int(end-first) || next.Seq != end ||
			len(entries) > 0 && next.ID.Compare(entries[len(entries)-1].ID) <= 0 {
			t.Fatalf("stream %d goes on with %+v after %d entries", p.stream, next, len(entries))
		}
	}
	for must(store.Reclaim()) {
		t.Log("reclaiming what the crash left")
	}
}

// Each step of the log, and each commit, is in turn where the power is cut, and then where the disk fails.
func TestConfirmedEntriesSurviveAFaultAtEveryStep(t *testing.T) {
	seen := map[string]bool{}
	for faultAt, isPastTheEnd := 0, false; !isPastTheEnd; faultAt++ {
		dir := t.TempDir()
		fs := faultfs.New()
		w := new(workload)
		step := 0
		var cutDir string
		var cutFS *faultfs.FS
		var atCut workload // The store can do without some steps, and then the workload goes on.
		fault := func(operation string) error {
			step++
			if step-1 != faultAt {
				return nil
			}
			seen[operation] = true
			cutDir, cutFS = crash(t, dir, fs, uint64(faultAt))
			for _, p := range w.promises {
				atCut.promises = append(atCut.promises, new(*p))
			}
			return faultfs.ErrInjected
		}
		opts := options(fs, 3)
		opts.BeforeCommit = func() error { return fault("commit") }
		var closeStore func() error
		w.store, closeStore = open(t, dir, opts)
		fs.Intercept(fault)
		err := w.run()
		isPastTheEnd = cutFS == nil
		if isPastTheEnd && err != nil {
			t.Fatalf("without a fault, the workload ended with %v", err)
		}
		step = faultAt + 1 // Closing is not part of the workload.
		_ = closeStore()
		fs.Intercept(nil)
		w.verify(t, dir, fs)
		if !isPastTheEnd {
			atCut.verify(t, cutDir, cutFS)
		}
	}
	for _, operation := range []string{"create", "remove", "syncdir", "write", "allocate", "truncate", "sync", "commit"} {
		if !seen[operation] {
			t.Errorf("the workload has no %s", operation)
		}
	}
}
