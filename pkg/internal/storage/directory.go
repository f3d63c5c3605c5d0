package storage

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"time"

	"go.etcd.io/bbolt"

	"github.com/pulsarkit/pulsarkit/pkg/internal/storage/seglog"
)

const (
	formatFile = "FORMAT"
	metaFile   = "meta.db"
	logDir     = "log"

	format = "pulsarkit 1"
)

// CheckFormat refuses a directory that this release cannot read. It changes nothing.
func CheckFormat(dir string) error {
	text, err := os.ReadFile(filepath.Join(dir, formatFile))
	if errors.Is(err, fs.ErrNotExist) {
		return checkUnused(dir)
	} else if err != nil {
		return err
	}
	if found := strings.TrimSpace(string(text)); found != format {
		return fmt.Errorf("its format is %q, and this release reads %q: use a newer release", found, format)
	}
	return nil
}

// checkUnused keeps a new store from taking over, and Wipe from deleting, another program's files.
func checkUnused(dir string) error {
	for _, name := range []string{metaFile, logDir} {
		if _, err := os.Lstat(filepath.Join(dir, name)); err == nil {
			// A store that was created since the first look has its format file, which is written first.
			if _, err := os.Lstat(filepath.Join(dir, formatFile)); err != nil {
				return fmt.Errorf("it has %s but no %s file, so it is not a pulsarkit data directory", name, formatFile)
			}
		}
	}
	return nil
}

// Wipe deletes a store's files, and nothing else that the directory holds.
func Wipe(dir string) error {
	if err := CheckFormat(dir); err != nil {
		return fmt.Errorf("wipe %s: %w", dir, err)
	}
	// The metadata is set aside first, so that Open can finish a wipe that was cut short.
	err := os.Rename(filepath.Join(dir, metaFile), filepath.Join(dir, metaFile+".wiped"))
	if errors.Is(err, fs.ErrNotExist) {
		return os.RemoveAll(filepath.Join(dir, logDir))
	}
	return err
}

func finishWipe(dir string) error {
	wiped := filepath.Join(dir, metaFile+".wiped")
	if _, err := os.Stat(wiped); errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	if err := os.RemoveAll(filepath.Join(dir, logDir)); err != nil {
		return err
	}
	return os.Remove(wiped)
}

func openDirectory(dir string, log seglog.FS) (*bbolt.DB, error) {
	if err := CheckFormat(dir); err != nil {
		return nil, err
	}
	if _, err := os.Stat(filepath.Join(dir, metaFile)); errors.Is(err, fs.ErrNotExist) {
		if err := create(dir, log); err != nil {
			return nil, err
		}
	}
	return openMeta(filepath.Join(dir, metaFile))
}

func openMeta(path string) (*bbolt.DB, error) {
	return bbolt.Open(path, 0o600, &bbolt.Options{Timeout: time.Second, FreelistType: bbolt.FreelistMapType})
}

// create gives each file its name only when it is whole, so that a crash leaves nothing that the next start trips over.
func create(dir string, log seglog.FS) error {
	if err := finishWipe(dir); err != nil {
		return err
	}
	err := createWhole(filepath.Join(dir, formatFile), func(path string) error {
		file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE, 0o600)
		if err != nil {
			return err
		}
		_, err = file.WriteString(format + "\n")
		return errors.Join(err, file.Sync(), file.Close())
	})
	if err != nil {
		return err
	}
	if err := os.MkdirAll(filepath.Join(dir, logDir), 0o700); err != nil {
		return err
	}
	if segments, err := log.List(); err != nil {
		return err
	} else if len(segments) > 0 {
		return fmt.Errorf("%w: %s is missing, though the log is there", ErrCorrupt, metaFile)
	}
	err = createWhole(filepath.Join(dir, metaFile), func(path string) error {
		db, err := openMeta(path)
		if err != nil {
			return err
		}
		return db.Close()
	})
	if err != nil {
		return err
	}
	return errors.Join(seglog.Dir(dir).Sync(), seglog.Dir(filepath.Dir(dir)).Sync())
}

func createWhole(path string, write func(path string) error) error {
	draft := path + ".new"
	if err := os.RemoveAll(draft); err != nil {
		return err
	}
	if err := write(draft); err != nil {
		return err
	}
	return os.Rename(draft, path)
}
