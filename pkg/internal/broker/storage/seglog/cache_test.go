package seglog

import (
	"bytes"
	"slices"
	"testing"
)

type evictedFile struct {
	File
	evict func()
}

func (f evictedFile) Evict() { f.evict() }

func TestOnlyTheNewestSegmentsStayCached(t *testing.T) {
	var evicted []uint32
	l := &Log{segments: map[uint32]*segment{}, end: cachedBytes / 2}
	for number := uint32(1); number <= 5; number++ {
		l.active = &segment{number: number, file: evictedFile{evict: func() { evicted = append(evicted, number) }}}
		if number != 2 { // That one has been removed.
			l.segments[number] = l.active
		}
		l.evictOlder()
	}
	if !slices.Equal(evicted, []uint32{1, 3}) {
		t.Errorf("evicted %v", evicted)
	}
}

func TestALargeWriteIsWholeAfterAnEviction(t *testing.T) {
	file, err := Dir(t.TempDir()).Open("large")
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = file.Close() })
	want := bytes.Repeat([]byte("seven b"), 100_000)
	if n, err := file.WriteAt(want, 3); n != len(want) || err != nil || file.Sync() != nil {
		t.Fatal(n, err)
	}
	file.Evict()
	got := make([]byte, len(want))
	if _, err := file.ReadAt(got, 3); err != nil || !bytes.Equal(got, want) {
		t.Errorf("it reads differently: %v", err)
	}
}

func TestARollThatIsTriedAgainCountsItsSegmentOnce(t *testing.T) {
	active := &segment{number: 1, file: evictedFile{evict: func() { t.Error("the active segment was evicted") }}}
	l := &Log{segments: map[uint32]*segment{1: active}, active: active, end: cachedBytes / 2}
	for range 3 {
		l.evictOlder()
	}
}
