package storage

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/pulsarkit/pulsarkit/pkg/internal/broker/storage/metadb"

	"github.com/pulsarkit/pulsarkit/pkg/internal/broker/storage/seglog"
)

const (
	formatFile = "FORMAT"
	metaFile   = "meta.db"
	logDir     = "log"
	// wipedFile says that the log beside it counts for nothing.
	wipedFile = metaFile + ".wiped"

	format       = "pulsarkit 1"
	formatRemedy = `if it was one, write "` + format + `" to that file`
)

// CheckFormat refuses a directory that this release cannot read. It changes nothing.
func CheckFormat(dir string) error {
	text, err := os.ReadFile(filepath.Join(dir, formatFile))
	if errors.Is(err, fs.ErrNotExist) {
		return checkUnused(dir)
	} else if err != nil {
		return err
	}
	return checkFormatText(text)
}

func checkFormatText(text []byte) error {
	switch found := strings.TrimSpace(string(text)); {
	case found == format:
		return nil
	case strings.HasPrefix(found, "pulsarkit "):
		return fmt.Errorf("its format is %.40q, and this release reads %q: use a newer release", found, format)
	default:
		return fmt.Errorf("its %s file has %.40q, so it is not a pulsarkit data directory; %s",
			formatFile, found, formatRemedy)
	}
}

// checkUnused keeps a new store from taking over, and Wipe from deleting, another program's files.
func checkUnused(dir string) error {
	for _, name := range []string{metaFile, logDir} {
		if _, err := os.Lstat(filepath.Join(dir, name)); err == nil {
			// A store that was created since the first look has its format file, which is written first.
			if _, err := os.Lstat(filepath.Join(dir, formatFile)); err != nil {
				return fmt.Errorf("it has %s but no %s file, so it is not a pulsarkit data directory; %s",
					name, formatFile, formatRemedy)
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
	err := os.Rename(filepath.Join(dir, metaFile), filepath.Join(dir, wipedFile))
	if errors.Is(err, fs.ErrNotExist) {
		return os.RemoveAll(filepath.Join(dir, logDir))
	}
	return err
}

func finishWipe(dir string) error {
	wiped := filepath.Join(dir, wipedFile)
	if _, err := os.Stat(wiped); errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	err := errors.Join(os.RemoveAll(filepath.Join(dir, logDir)), os.RemoveAll(filepath.Join(dir, restoredFile)))
	if err := errors.Join(err, seglog.Dir(dir).Sync()); err != nil {
		return err
	}
	return os.Remove(wiped)
}

// prepare creates a store in a directory that has none.
func prepare(dir string, log seglog.FS) error {
	if err := CheckFormat(dir); err != nil {
		return err
	}
	if _, err := os.Stat(filepath.Join(dir, metaFile)); errors.Is(err, fs.ErrNotExist) {
		return create(dir, log)
	}
	return makeLogDir(dir)
}

// makeLogDir also serves a store whose log is empty, and that was copied by a tool that leaves out empty directories.
func makeLogDir(dir string) error {
	if err := os.Mkdir(filepath.Join(dir, logDir), 0o700); errors.Is(err, fs.ErrExist) {
		return nil
	} else if err != nil {
		return err
	}
	return seglog.Dir(dir).Sync()
}

// create gives each file its name only when it is whole, so that a crash leaves nothing that the next start trips over.
func create(dir string, log seglog.FS) error {
	if err := startAfresh(dir, log); err != nil {
		return err
	}
	if err := createWhole(filepath.Join(dir, metaFile), metadb.Create); err != nil {
		return err
	}
	return errors.Join(seglog.Dir(dir).Sync(), seglog.Dir(filepath.Dir(dir)).Sync())
}

// startAfresh leaves a directory that has no metadata with a format file and an empty log.
func startAfresh(dir string, log seglog.FS) error {
	if err := finishWipe(dir); err != nil {
		return err
	}
	if err := writeFormat(dir); err != nil {
		return err
	}
	if err := makeLogDir(dir); err != nil {
		return err
	}
	segments, err := log.List()
	if err == nil && len(segments) > 0 {
		err = fmt.Errorf("%w: %s is missing, though the log is there", ErrCorrupt, metaFile)
	}
	return err
}

// CheckExists refuses a directory that has no store of this format.
func CheckExists(dir string) error { return checkExists(dir, seglog.Dir(filepath.Join(dir, logDir))) }

func checkExists(dir string, log seglog.FS) error {
	if err := CheckFormat(dir); err != nil {
		return fmt.Errorf("open %s: %w", dir, err)
	}
	_, noMeta := os.Stat(filepath.Join(dir, metaFile))
	_, notWiped := os.Stat(filepath.Join(dir, wipedFile))
	if segments, _ := log.List(); noMeta != nil && (notWiped == nil || len(segments) == 0) {
		return fmt.Errorf("%s has no broker's data", dir)
	}
	return nil
}

// writeFormat is durable before any other file is made, because without it they would be taken for another program's.
func writeFormat(dir string) error {
	err := createWhole(
		filepath.Join(dir, formatFile),
		func(path string) error { return writeFile(path, strings.NewReader(format+"\n")) },
	)
	if err != nil {
		return err
	}
	return seglog.Dir(dir).Sync()
}

func writeFile(path string, content io.Reader) error {
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_TRUNC, 0o600)
	if err != nil {
		return err
	}
	_, err = io.Copy(file, content)
	return errors.Join(err, file.Sync(), file.Close())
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
