package storage_test

import (
	"bytes"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/pulsarkit/pulsarkit/pkg/internal/broker/storage"
	"github.com/pulsarkit/pulsarkit/pkg/internal/broker/storage/faultfs"
	"github.com/pulsarkit/pulsarkit/pkg/internal/broker/storage/seglog"
)

// noRecords is the steward of a store that has only streams.
type noRecords struct{}

func (noRecords) Claims(*storage.Tx) (map[storage.StreamID]storage.Claim, error) {
	return map[storage.StreamID]storage.Claim{}, nil
}

func (noRecords) Restore(*storage.Tx, storage.Remains) ([]storage.Finding, error) { return nil, nil }

func (noRecords) StandIn(string, []byte, int64) ([]byte, error) { return []byte("lost"), nil }

// repair wants a directory that is refused before, and returns what was found and the store that opens afterwards.
func repair(t *testing.T, dir string, fs seglog.FS) ([]storage.Finding, *storage.Store) {
	t.Helper()
	if _, err := storage.Open(dir, options(fs, 100)); !errors.Is(err, storage.ErrCorrupt) {
		t.Fatalf("opening gave %v", err)
	}
	report, err := storage.Repair(dir, noRecords{}, options(fs, 100), func(int64, int64) {})
	check(t, err)
	store, _ := open(t, dir, options(fs, 100))
	return report.Findings, store
}

func wantFinding(t *testing.T, findings []storage.Finding, text string) {
	t.Helper()
	if !slices.ContainsFunc(findings, func(f storage.Finding) bool { return strings.Contains(f.Text, text) }) {
		t.Errorf("none of %q has %q", findings, text)
	}
}

// keptAndDeleted fills a stream with three entries, and then another, which it deletes.
func keptAndDeleted(t *testing.T, store *storage.Store) (kept, deleted *storage.Stream) {
	t.Helper()
	kept, deleted = must(createStream(store)), must(createStream(store))
	fill(t, kept, 3, 1)
	fill(t, deleted, 3, 100)
	check(t, store.Update(func(tx *storage.Tx) error { return tx.DeleteStream(deleted.StreamID()) }))
	return kept, deleted
}

func TestASegmentThatLacksOnlyDeletedEntriesIsRepaired(t *testing.T) {
	dir := t.TempDir()
	store, closeStore := open(t, dir, options(nil, 100))
	kept, _ := keptAndDeleted(t, store)
	check(t, closeStore())
	path := filepath.Join(dir, "log", firstSegment)
	check(t, os.Truncate(path, must(os.Stat(path)).Size()-10))

	findings, store := repair(t, dir, nil)
	wantFinding(t, findings, "is cut short")
	wantNumbered(t, must(store.Stream(kept.StreamID())), 0, 3)
}

func TestUnreadableBytesOnBothSidesOfTheCheckpointAreReported(t *testing.T) {
	dir := t.TempDir()
	fs := faultfs.New()
	store, _ := open(t, dir, options(fs, 100))
	kept, _ := keptAndDeleted(t, store)
	check(t, store.Checkpoint())
	must(appendOne(kept.NewAppender(), "the last"))
	dir, fs = crash(t, dir, fs.Clone(), 1)
	end := fs.Find(firstSegment, "the last")
	for offset := end - 220; offset < end; offset++ {
		fs.Flip(firstSegment, offset, 0xff)
	}

	findings, store := repair(t, dir, fs)
	wantFinding(t, findings, "lost without a trace")
	wantNumbered(t, must(store.Stream(kept.StreamID())), 0, 3)
}

func TestAStoreGoesOnWithoutItsLogDirectory(t *testing.T) {
	dir := t.TempDir()
	store, closeStore := open(t, dir, options(nil, 100))
	id := must(createStream(store)).StreamID()
	check(t, errors.Join(closeStore(), os.RemoveAll(filepath.Join(dir, "log"))))

	store, closeStore = open(t, dir, options(nil, 100)) // It was empty.
	fill(t, must(store.Stream(id)), 3, 1)
	check(t, errors.Join(closeStore(), os.RemoveAll(filepath.Join(dir, "log"))))

	findings, store := repair(t, dir, nil)
	wantFinding(t, findings, "the 3 entries from 0:0 to 0:2 are lost")
	if at := must(appendOne(must(store.Stream(id)).NewAppender(), "next")); at.Seq != 3 {
		t.Errorf("the next entry is %+v", at)
	}
}

func TestAFormatFileThatIsDamagedDoesNotAskForANewerRelease(t *testing.T) {
	for text, want := range map[string]string{"pulsarkit 2\n": "use a newer release", "": `write "pulsarkit 1"`, "pulsarkjt 1\n": `write "pulsarkit 1"`} {
		dir := t.TempDir()
		check(t, os.WriteFile(filepath.Join(dir, "FORMAT"), []byte(text), 0o600))
		if err := storage.CheckFormat(dir); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q gave %v", text, err)
		}
	}
}

func TestALostPageOfTheIndexOrOfTheFreeListCostsNothing(t *testing.T) {
	const freeListKind = 0x10
	for what, isHit := range map[string]func(page []byte) bool{
		"index": func(page []byte) bool {
			return bytes.Contains(page, []byte("#b\x00")) && !bytes.Contains(page, []byte(".root"))
		},
		"free list": func(page []byte) bool { return page[8]|page[9] == freeListKind },
	} {
		dir := t.TempDir()
		store, closeStore := open(t, dir, options(nil, 100))
		kept, deleted := keptAndDeleted(t, store)
		fill(t, kept, 2*os.Getpagesize(), 1) // The index is then too large to share a page with the records.
		check(t, closeStore())
		data := must(os.ReadFile(filepath.Join(dir, "meta.db")))
		for page := range slices.Chunk(data[2*os.Getpagesize():], os.Getpagesize()) {
			if isHit(page) {
				clear(page)
			}
		}
		check(t, os.WriteFile(filepath.Join(dir, "meta.db"), data, 0o600))

		findings, store := repair(t, dir, nil)
		if slices.ContainsFunc(findings, func(f storage.Finding) bool { return f.IsLoss }) {
			t.Errorf("without the %s, the findings are %q", what, findings)
		}
		if _, err := store.Stream(deleted.StreamID()); err == nil {
			t.Errorf("without the %s, a deleted stream came back", what)
		}
		wantNumbered(t, must(store.Stream(kept.StreamID())), 0, kept.End())
	}
}
