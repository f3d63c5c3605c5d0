package daemon

import (
	"bufio"
	"bytes"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/pulsarkit/pulsarkit/pkg/internal/broker/storage"
)

// That is how the admin API serves one.
func TestAnArchiveThatIsNotCompressedIsRestored(t *testing.T) {
	original := t.TempDir()
	copied := t.TempDir()
	check := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	store, err := storage.Open(original, storage.Options{Now: time.Now})
	check(err)
	check(store.Close())
	snapshot, err := storage.SnapshotOf(original, time.Now())
	check(err)
	var archive bytes.Buffer
	check(snapshot.Archive(&archive))
	err = unpack(
		t.Context(), bufio.NewReader(bytes.NewReader(archive.Bytes()[:archive.Len()/2])), copied,
	)
	if err == nil {
		t.Error("half of an archive was restored")
	}
	check(unpack(t.Context(), bufio.NewReader(&archive), copied))
	want, err := os.ReadFile(filepath.Join(original, "meta.db"))
	check(err)
	if got, err := os.ReadFile(filepath.Join(copied, "meta.db")); !bytes.Equal(got, want) {
		t.Errorf("the metadata differs: %v", err)
	}
}
