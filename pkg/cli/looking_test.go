package cli_test

import (
	"crypto/sha256"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"testing"
)

// describeTree returns the time of the last change of each file and directory, and the hash of each file.
func describeTree(dir string) map[string]string {
	tree := map[string]string{}
	must(0, filepath.WalkDir(dir, func(path string, entry fs.DirEntry, err error) error {
		if err != nil {
			return err
		}
		tree[path] = must(entry.Info()).ModTime().String()
		if !entry.IsDir() {
			tree[path] += fmt.Sprintf(" %x", sha256.Sum256(must(os.ReadFile(path))))
		}
		return nil
	}))
	return tree
}

func setModes(dir string, ofFiles, ofDirs fs.FileMode) {
	must(0, filepath.WalkDir(dir, func(path string, entry fs.DirEntry, err error) error {
		if err != nil {
			return err
		}
		if entry.IsDir() {
			return os.Chmod(path, ofDirs)
		}
		return os.Chmod(path, ofFiles)
	}))
}

// Root may write whatever the modes say, so the test also compares the files.
func TestLookingWorksOnAReadOnlyDirectoryAndChangesNothing(t *testing.T) {
	t.Parallel()
	for name, prepare := range map[string]func(dir string){
		"as it was closed":    func(string) {},
		"without a lock file": func(dir string) { must(0, os.Remove(filepath.Join(dir, "lock"))) },
		"after a kill": func(dir string) {
			must(0, os.WriteFile(filepath.Join(dir, "endpoint.json"), []byte(`{"pid":1}`), 0o600))
		},
	} {
		t.Run(name, func(t *testing.T) {
			home := newHome(t)
			home.want(`pulsar-client --embedded produce t -m a,b`, `^2 messages`)
			dir := filepath.Join(home.dir, "data", "pulsarkit")
			prepare(dir)
			setModes(dir, 0o400, 0o500)
			defer setModes(dir, 0o600, 0o700)
			before := describeTree(dir)

			home.want(`pulsar-daemon verify`, `^No damage: 2 entries`)
			home.want(`pulsar-daemon backup b.tgz && pulsar-daemon restore b.tgz copy && pulsar-daemon verify copy`,
				`No damage: 2 entries`)
			home.want(`pulsar-daemon status`, `not running`)
			if after := describeTree(dir); !maps.Equal(before, after) {
				t.Errorf("the directory was\n%v\nand is\n%v", before, after)
			}
		})
	}
}
