package wholefile_test

import (
	"errors"
	"io"
	"os"
	"path/filepath"
	"testing"

	"github.com/pulsarkit/pulsarkit/pkg/internal/sys/wholefile"
)

func TestAFailedWriteLeavesTheOldFileAndNothingElse(t *testing.T) {
	dir := t.TempDir()
	path := filepath.Join(dir, "file")
	full := errors.New("full")
	for _, step := range []struct {
		text, want string
		failure    error
	}{{"first", "first", nil}, {"half", "first", full}, {"second", "second", nil}} {
		err := wholefile.Replace(path, func(w io.Writer) error {
			_, err := io.WriteString(w, step.text)
			return errors.Join(err, step.failure)
		})
		got, _ := os.ReadFile(path)
		files, _ := os.ReadDir(dir)
		if !errors.Is(err, step.failure) || string(got) != step.want || len(files) != 1 {
			t.Errorf("writing %q: error %v, content %q, %d files", step.text, err, got, len(files))
		}
	}
}
