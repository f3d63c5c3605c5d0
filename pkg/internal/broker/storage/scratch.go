package storage

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/pulsarkit/pulsarkit/pkg/internal/broker/storage/metadb"
	"github.com/pulsarkit/pulsarkit/pkg/internal/broker/storage/seglog"
)

// This file has what Options.Scratch changes.

// prepareScratch is prepare for a directory that no process will open after a crash.
func prepareScratch(dir string) error {
	if _, err := os.Stat(filepath.Join(dir, metaFile)); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	for _, name := range []string{logDir, wipedFile, restoredFile} {
		if err := os.RemoveAll(filepath.Join(dir, name)); err != nil {
			return err
		}
	}
	// After a wipe, other processes may be reading the format file.
	if _, err := os.Stat(filepath.Join(dir, formatFile)); err != nil {
		if err := os.WriteFile(filepath.Join(dir, formatFile), []byte(format+"\n"), 0o600); err != nil {
			return err
		}
	}
	if err := os.Mkdir(filepath.Join(dir, logDir), 0o700); err != nil {
		return err
	}
	return copyEmptyMeta(dir)
}

// copyEmptyMeta spares each wipe the sync with which bbolt creates a file, by keeping the first that it has created.
func copyEmptyMeta(dir string) error {
	empty := filepath.Join(dir, metaFile+".empty")
	if _, err := os.Stat(empty); err != nil {
		if err := metadb.Create(empty); err != nil {
			return err
		}
	}
	content, err := os.ReadFile(empty)
	if err != nil {
		return err
	}
	return os.WriteFile(filepath.Join(dir, metaFile), content, 0o600)
}

type unsyncedDir struct{ seglog.FS }

func (unsyncedDir) Sync() error { return nil }

func (d unsyncedDir) Open(name string) (seglog.File, error) {
	file, err := d.FS.Open(name)
	if err != nil {
		return nil, err
	}
	return unsyncedFile{file}, nil
}

type unsyncedFile struct{ seglog.File }

func (unsyncedFile) Sync() error { return nil }
