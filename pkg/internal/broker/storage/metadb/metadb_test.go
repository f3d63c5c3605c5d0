package metadb_test

import (
	"bytes"
	"errors"
	"fmt"
	"maps"
	"math/rand/v2"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"syscall"
	"testing"

	"github.com/pulsarkit/pulsarkit/pkg/internal/broker/storage/damage"
	"github.com/pulsarkit/pulsarkit/pkg/internal/broker/storage/metadb"
)

type contents map[metadb.Key]string

func tables() []string { return []string{"topics", "cursors", metadb.IndexMark + "blocks"} }

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func create(t *testing.T, options metadb.Options) (*metadb.DB, string) {
	t.Helper()
	path := filepath.Join(t.TempDir(), "meta.db")
	check(t, metadb.Create(path))
	db, _, err := metadb.Open(path, options)
	check(t, err)
	t.Cleanup(func() { _ = db.Close() })
	return db, path
}

// churn commits random puts and deletions, some of values that take several pages.
func churn(t *testing.T, db *metadb.DB, want contents, random *rand.Rand, changes, names, deletionsInTen int) {
	t.Helper()
	check(t, db.Update(func(tx *metadb.Tx) (err error) {
		for range changes {
			key := metadb.Key{Table: tables()[random.IntN(3)], Name: fmt.Sprintf("name-%d", random.IntN(names))}
			if random.IntN(10) < deletionsInTen {
				delete(want, key)
				err = errors.Join(err, tx.Delete(key))
				continue
			}
			want[key] = fmt.Sprint(random.Int(), strings.Repeat("v", random.IntN(40)+random.IntN(200)/199*5000))
			err = errors.Join(err, tx.Put(key, []byte(want[key])))
		}
		return err
	}))
}

// readAll both lists and looks up, because damage can mislead either alone.
func readAll(db *metadb.DB) (contents, error) {
	got := contents{}
	return got, db.View(func(tx *metadb.Tx) error {
		for _, table := range tables() {
			for name := range tx.Names(metadb.Key{Table: table}) {
				key := metadb.Key{Table: table, Name: name}
				value, err := tx.Get(key)
				if err != nil {
					return err
				}
				got[key] = string(value)
			}
		}
		return nil
	})
}

func TestWhateverBboltWritesPassesTheCheck(t *testing.T) {
	db, path := create(t, metadb.Options{})
	random := rand.New(rand.NewPCG(1, 1))
	want := contents{}
	for round := range 40 {
		churn(t, db, want, random, 1<<random.IntN(14), 6000, []int{1, 5, 10, 10}[round/5%4])
		check(t, db.Close())
		var report metadb.Report
		var err error
		db, report, err = metadb.Open(path, metadb.Options{})
		if err != nil || !reflect.DeepEqual(report, metadb.Report{}) {
			t.Fatalf("round %d: %v, %+v", round, err, report)
		}
	}
	got, err := readAll(db)
	check(t, errors.Join(err, db.Close()))
	if !maps.Equal(got, want) {
		t.Errorf("it has %d records, want %d", len(got), len(want))
	}
}

// sample returns a closed file's bytes, with stale copies of its pages among them.
func sample(t *testing.T, names int) ([]byte, contents) {
	t.Helper()
	db, path := create(t, metadb.Options{})
	random := rand.New(rand.NewPCG(2, uint64(names)))
	want := contents{}
	for _, changes := range []int{3 * names, 2, 2, 1} {
		churn(t, db, want, random, changes, names, 1)
	}
	check(t, db.Close())
	data, err := os.ReadFile(path)
	check(t, err)
	return data, want
}

// The tree is in one page, and then in many.
func TestAFlippedBitIsPutRight(t *testing.T) {
	const pageStart = 128 // Heads, elements and pointers are here, and are the hard part.
	for _, names := range []int{2, 80} {
		data, want := sample(t, names)
		random := rand.New(rand.NewPCG(3, 3))
		path := filepath.Join(t.TempDir(), "meta.db")
		mended := 0
		for offset, b := range data {
			within := offset % os.Getpagesize()
			if isBlank := b == 0 &&
				bytes.Count(data[max(offset-8, 0):offset], []byte{0}) == 8; isBlank ||
				random.IntN(map[bool]int{true: 3, false: 150}[within < pageStart]) > 0 {
				continue
			}
			flipped := bytes.Clone(data)
			flipped[offset] ^= 1 << random.IntN(8)
			check(t, os.WriteFile(path, flipped, 0o600))
			db, report, err := metadb.Open(path, metadb.Options{})
			if err != nil {
				t.Fatalf("after a flip in byte %d of %d names: %v", offset, names, err)
			}
			got, err := readAll(db)
			check(t, db.Close())
			mended += len(report.Mended)
			if err != nil || !maps.Equal(got, want) {
				t.Fatalf("after a flip in byte %d of %d names it has %d of %d records: %v, %+v",
					offset, names, len(got), len(want), err, report)
			}
		}
		if mended < 20 {
			t.Errorf("with %d names, only %d flips hit anything", names, mended)
		}
	}
}

func TestWorseDamageToAValueCostsOnlyThatRecord(t *testing.T) {
	db, path := create(t, metadb.Options{})
	hit := metadb.Key{Table: "topics", Name: "hit"}
	spared := metadb.Key{Table: "topics", Name: "spared"}
	check(t, db.Update(func(tx *metadb.Tx) error {
		return errors.Join(tx.Put(hit, []byte("a telling value")), tx.Put(spared, []byte("another")))
	}))
	check(t, db.Close())
	data, err := os.ReadFile(path)
	check(t, errors.Join(err, os.WriteFile(path, bytes.ReplaceAll(data, []byte("telling"), []byte("TELLING")), 0o600)))

	db, report, err := metadb.Open(path, metadb.Options{})
	check(t, err)
	check(t, db.View(func(tx *metadb.Tx) error {
		if _, err := tx.Get(hit); !errors.Is(err, damage.ErrCorrupt) ||
			!reflect.DeepEqual(report.Damaged, []metadb.Key{hit}) {
			t.Errorf("reading it gave %v, after the report %+v", err, report)
		}
		_, err := tx.Get(spared)
		return err
	}))
	check(t, db.Close())
}

func TestALostPageIsRefusedAndTheRestIsSalvaged(t *testing.T) {
	data, want := sample(t, 80)
	path := filepath.Join(t.TempDir(), "meta.db")
	size := os.Getpagesize()
	for at := 0; ; {
		found := bytes.Index(data[at:], []byte(want[metadb.Key{Table: "topics", Name: "name-7"}]))
		if found < 0 {
			break
		}
		at = (at + found) / size * size
		clear(data[at : at+size])
	}
	check(t, os.WriteFile(path, data, 0o600))
	if _, _, err := metadb.Open(path, metadb.Options{}); !errors.Is(err, damage.ErrCorrupt) {
		t.Fatalf("opening gave %v", err)
	}
	db, report, err := metadb.Salvage(path, path+".new", metadb.Options{})
	check(t, err)
	got, err := readAll(db)
	check(t, errors.Join(err, db.Close()))
	for key, value := range got {
		if want[key] != value {
			t.Errorf("%s is %q", key, value)
		}
	}
	if len(report.Broken) == 0 || len(got) == len(want) || len(got) < len(want)/2 {
		t.Errorf("%d of %d records were salvaged, with the report %+v", len(got), len(want), report)
	}
}

func TestACommitIsTriedAgainOnceThereIsRoom(t *testing.T) {
	var failure error
	db, _ := create(t, metadb.Options{
		BeforeCommit: func() error { return failure },
		MakeRoom:     func(err error) bool { failure = nil; return errors.Is(err, syscall.ENOSPC) },
	})
	key := metadb.Key{Table: "topics", Name: "t"}
	runs := 0
	put := func(tx *metadb.Tx) error { runs++; return tx.Put(key, fmt.Append(nil, runs)) }
	failure = syscall.ENOSPC
	check(t, db.Update(put))
	failure = syscall.EIO
	if !errors.Is(db.Update(put), syscall.EIO) {
		t.Error("a commit that failed for another reason succeeded")
	}
	if got, err := readAll(db); err != nil || !maps.Equal(got, contents{key: "1"}) {
		t.Errorf("it has %v: %v", got, err)
	}
}

func FuzzAFileIsOpenedOrRefused(f *testing.F) {
	f.Add(uint16(4096*2+10), []byte{0xff, 0xff})
	f.Add(uint16(4096*3+16), []byte("some text where the elements of a page belong"))
	f.Add(uint16(16), make([]byte, 64))
	f.Fuzz(func(t *testing.T, offset uint16, patch []byte) {
		data, want := sample(t, 80)
		copy(data[int(offset)%len(data):], patch)
		path := filepath.Join(t.TempDir(), "meta.db")
		check(t, os.WriteFile(path, data, 0o600))
		db, _, err := metadb.Open(path, metadb.Options{})
		if err == nil {
			var got contents
			got, err = readAll(db)
			if err == nil && !maps.Equal(got, want) {
				t.Errorf("it has %d records, which are not the %d that were stored", len(got), len(want))
			}
			check(t, db.Close())
		}
		if err != nil && !errors.Is(err, damage.ErrCorrupt) {
			t.Error(err)
		}
	})
}
