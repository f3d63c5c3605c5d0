package storage_test

import (
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/pulsarkit/pulsarkit/pkg/internal/broker/storage"
	"github.com/pulsarkit/pulsarkit/pkg/internal/broker/storage/faultfs"
)

// Whatever is written over a part of the log, recovery and reading give true entries or ErrCorrupt.
func FuzzALogIsReadOrRefused(f *testing.F) {
	f.Add(uint16(0), make([]byte, 30), true)
	f.Add(uint16(28), []byte{0xff, 0xff, 0xff, 0x7f}, false)
	f.Add(uint16(100), []byte("text where a record's head belongs, and well beyond it"), false)
	f.Fuzz(func(t *testing.T, offset uint16, patch []byte, isIndexed bool) {
		dir := t.TempDir()
		fs := faultfs.New()
		store, _ := open(t, dir, options(fs, 4))
		stream := must(createStream(store))
		for range 3 {
			fill(t, stream, 3, 20)
		}
		if isIndexed {
			check(t, store.Checkpoint())
		}
		dir, fs = crash(t, dir, fs, 1)
		must(must(fs.Open(firstSegment)).WriteAt(patch, int64(offset%800)))

		store, err := storage.Open(dir, options(fs, 4))
		if err == nil {
			var entries []storage.Entry
			entries, err = readAll(must(store.Stream(stream.StreamID())))
			check(t, store.Close())
			for i, entry := range entries {
				if strings.TrimSpace(string(entry.Data)) != fmt.Sprint(i) || entry.ID != stream.ID(int64(i)) {
					t.Errorf("entry %d is %s %q", i, entry.ID, entry.Data)
				}
			}
			if err == nil && isIndexed && len(entries) != 9 {
				t.Errorf("it has %d entries, and reports nothing", len(entries))
			}
		}
		if err != nil && !errors.Is(err, storage.ErrCorrupt) {
			t.Error(err)
		}
	})
}
