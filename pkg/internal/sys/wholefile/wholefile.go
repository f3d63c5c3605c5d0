// Package wholefile replaces a file so that a reader, or a start after a crash, finds the old content or the new,
// and never a part.
package wholefile

import (
	"errors"
	"io"
	"os"
	"path/filepath"

	"github.com/rogpeppe/go-internal/robustio"
)

// Replace puts what write writes at path, once all of it is on disk. Only its user can read the new file.
// The directory is not synced, so a power cut may bring the old content back.
func Replace(path string, write func(io.Writer) error) error {
	draft, err := os.CreateTemp(filepath.Dir(path), filepath.Base(path)+".*.part")
	if err != nil {
		return err
	}
	if err = errors.Join(write(draft), draft.Sync(), draft.Close()); err == nil {
		err = robustio.Rename(draft.Name(), path) // Windows replaces no file while another process reads it.
	}
	if err != nil {
		return errors.Join(err, os.Remove(draft.Name()))
	}
	return nil
}
