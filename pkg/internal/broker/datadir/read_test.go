package datadir

import (
	"errors"
	"os"
	"testing"
)

func mustHold(t *testing.T, dir string) *Hold {
	t.Helper()
	hold, err := TryHold(dir)
	if hold == nil {
		t.Fatalf("the directory cannot be held: %v", err)
	}
	return hold
}

func TestReadersAndHoldersKeepEachOtherOut(t *testing.T) {
	dir := t.TempDir()
	hold := mustHold(t, dir)
	_, err := AwaitRead(t.Context(), dir, 0)
	if busy, ok := errors.AsType[*BusyError](err); !ok || busy.PID != os.Getpid() {
		t.Errorf("reading a held directory: %v", err)
	}
	if err := hold.Release(); err != nil {
		t.Fatal(err)
	}

	reading, err := AwaitRead(t.Context(), dir, 0)
	if err != nil {
		t.Fatal(err)
	}
	_, err = AwaitHold(t.Context(), dir, 0)
	if busy, ok := errors.AsType[*BusyError](err); !ok || busy.PID != 0 {
		t.Errorf("holding a directory that is read: %v", err)
	}
	if err := errors.Join(reading.Release(), mustHold(t, dir).Release()); err != nil {
		t.Error(err)
	}
}

func TestAReaderWithoutALockFileLearnsOfAHolder(t *testing.T) {
	dir := t.TempDir()
	reading, err := TryRead(dir)
	if err != nil {
		t.Fatal(err)
	}
	if err := mustHold(t, dir).Release(); err != nil {
		t.Fatal(err)
	}
	if reading.Release() == nil {
		t.Error("the reader took its files for unchanged")
	}
}
