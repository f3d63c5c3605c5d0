package cli_test

import (
	"bytes"
	"os"
	"path/filepath"

	"github.com/rogpeppe/go-internal/testscript"
)

// flip changes one bit in each copy of a text in a file.
func flip(ts *testscript.TestScript, args []string) {
	data := []byte(ts.ReadFile(args[0]))
	text := []byte(args[1])
	if !bytes.Contains(data, text) {
		ts.Fatalf("%s has no %q", args[0], text)
	}
	flipped := bytes.Clone(text)
	flipped[len(text)-1] ^= 1
	ts.Check(os.WriteFile(ts.MkAbs(args[0]), bytes.ReplaceAll(data, text, flipped), 0o600))
}

// cutShort drops the second half of a file.
func cutShort(ts *testscript.TestScript, args []string) {
	ts.Check(os.Truncate(ts.MkAbs(args[0]), int64(len(ts.ReadFile(args[0]))/2)))
}

// useStored copies a directory of the repository's testdata/ to where the daemon has its data.
func useStored(ts *testscript.TestScript, args []string) {
	ts.Check(os.CopyFS(ts.MkAbs("data/pulsarkit"), os.DirFS(filepath.Join(repository, "testdata", args[0]))))
}
