package functions

import (
	"bytes"
	"log/slog"
	"math/rand/v2"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/pulsarkit/pulsarkit/pkg/internal/auth/authtest"
	"github.com/pulsarkit/pulsarkit/pkg/internal/broker/records"
	"github.com/pulsarkit/pulsarkit/pkg/internal/broker/storage"
	"github.com/pulsarkit/pulsarkit/pkg/internal/pulsar/function"
)

func openStore(t *testing.T) store {
	t.Helper()
	opened := authtest.Must(
		storage.Open(t.TempDir(), storage.Options{Now: time.Now, Logger: slog.New(slog.DiscardHandler)}),
	)
	t.Cleanup(func() { authtest.Must(0, opened.Close()) })
	return store{opened}
}

func (s store) pieces() []string {
	return authtest.Must(records.Keys(s.Store, records.FunctionCodePieces))
}

func (s store) add(local string, content []byte) records.Function {
	name := function.NameOf("t", "n", local)
	record := records.Function{Config: function.Config{}.Named(name)}
	record.Code = authtest.Must(s.writeCode(name, bytes.NewReader(content)))
	authtest.Must(0, s.put(record))
	return record
}

func TestCodeOfSeveralCommitsComesBackWholeOrNotAtAll(t *testing.T) {
	s := openStore(t)
	content := make([]byte, pieceBytes*piecesPerCommit+5)
	authtest.Must(rand.NewChaCha8([32]byte{}).Read(content))
	record := s.add("f", content)
	var read bytes.Buffer
	authtest.Must(0, s.readCode(record.Config.FullName(), record.Code, &read))
	if !bytes.Equal(read.Bytes(), content) || record.Code.Size != int64(len(content)) {
		t.Fatalf("%d bytes came back of %+v", read.Len(), record.Code)
	}
	lost := s.pieces()[3]
	authtest.Must(0, s.Update(func(tx *storage.Tx) error { return records.FunctionCodePieces.Delete(tx, lost) }))
	if err := s.readCode(record.Config.FullName(), record.Code, &read); err == nil ||
		!strings.Contains(err.Error(), "upload it again") {
		t.Error(err)
	}
}

func TestOnlyTheCodeThatARecordNamesIsKept(t *testing.T) {
	s := openStore(t)
	s.add("f", []byte("old"))
	s.add("f", []byte("new"))
	s.add("f2", []byte("a namesake's start"))
	kept := s.pieces()
	for _, local := range []string{"f", "never-created"} {
		authtest.Must(s.writeCode(function.NameOf("t", "n", local), strings.NewReader("cut short by a kill")))
	}
	if loaded := authtest.Must(s.load(slog.Default())); len(loaded) != 2 || len(kept) != 2 ||
		!slices.Equal(s.pieces(), kept) {
		t.Errorf("%d functions; the pieces are %q, and were %q", len(loaded), s.pieces(), kept)
	}
	authtest.Must(0, s.delete(function.NameOf("t", "n", "f")))
	if !slices.Equal(s.pieces(), kept[1:]) {
		t.Errorf("%q", s.pieces())
	}
}

func TestAReaderFollowsALogThatIsReplaced(t *testing.T) {
	log := logFile(filepath.Join(t.TempDir(), "new", "f-0.log"))
	authtest.Must(log.Write(make([]byte, maxLogBytes-5)))
	offset := int64(maxLogBytes - 5)
	for _, line := range []string{"before\n", "after\n"} {
		authtest.Must(log.Write([]byte(line)))
	}
	for _, want := range []string{"before\n", "after\n", ""} {
		piece, next, err := log.read(offset)
		if err != nil || string(piece) != want {
			t.Fatalf("got %q (%v), want %q", piece, err, want)
		}
		offset = next
	}
}
