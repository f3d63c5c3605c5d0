package pidlock

import (
	"errors"
	"os"
	"path/filepath"
	"strconv"
	"testing"
)

func TestOnlyTheHolderIsProved(t *testing.T) {
	path := filepath.Join(t.TempDir(), "lock")
	lock, err := TryLock(path)
	if lock == nil {
		t.Fatal(err)
	}
	if err := Prove(path, os.Getpid()); err != nil {
		t.Errorf("the holder: %v", err)
	}
	if err := Prove(path, os.Getppid()); !errors.Is(err, ErrNotHolder) {
		t.Errorf("another process: %v", err)
	}
	info, err := os.Stat(path)
	if err != nil {
		t.Fatal(err)
	}
	for pid, want := range map[int]bool{os.Getpid(): true, os.Getppid(): false} {
		if got, err := isInLockTable(strconv.Itoa(pid), info); got != want {
			t.Errorf("process %d in the table of locks: %v (%v), want %v", pid, got, err, want)
		}
	}

	if err := lock.Unlock(); err != nil {
		t.Fatal(err)
	}
	file, err := os.Open(path)
	if err != nil {
		t.Fatal(err)
	}
	defer func() { _ = file.Close() }() // It is only read.
	if err := Prove(path, os.Getpid()); !errors.Is(err, ErrNotHolder) {
		t.Errorf("a process that only has the file open: %v", err)
	}
}
