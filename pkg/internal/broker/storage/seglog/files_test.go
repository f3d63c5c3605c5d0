package seglog_test

import (
	"testing"

	"github.com/pulsarkit/pulsarkit/pkg/internal/broker/storage/faultfs"
	"github.com/pulsarkit/pulsarkit/pkg/internal/broker/storage/seglog"
)

// countingFS counts the files that are open.
type countingFS struct {
	seglog.FS
	open int
}

type countedFile struct {
	seglog.File
	fs *countingFS
}

func (fs *countingFS) Open(name string) (seglog.File, error) {
	file, err := fs.FS.Open(name)
	fs.open++
	return countedFile{file, fs}, err
}

func (f countedFile) Close() error {
	f.fs.open--
	return f.File.Close()
}

func TestALongLogKeepsFewFilesOpen(t *testing.T) {
	const segments = 200
	fs := &countingFS{FS: faultfs.New()}
	log, err := seglog.Open(fs, 1024, seglog.Position{}, nil)
	if err != nil {
		t.Fatal(err)
	}
	var locations []seglog.Location
	for range segments {
		var group seglog.Group
		group.Add(make([]byte, 900))
		appended, err := log.Append(&group)
		if err != nil {
			t.Fatal(err)
		}
		locations = append(locations, appended...)
	}
	bodies, err := log.Read(locations)
	if err != nil || len(bodies) != segments || fs.open > segments/4 {
		t.Errorf("read %d records with %d files open: %v", len(bodies), fs.open, err)
	}
	if err := log.Close(); err != nil || fs.open != 0 {
		t.Errorf("%d files are open after Close: %v", fs.open, err)
	}
}
