package cli_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/rogpeppe/go-internal/testscript"

	"github.com/pulsarkit/pulsarkit/pkg/pulsartest/pulsarscript"
)

// The page's Go code is that of package pulsarscript's tests, and its script runs here.
func TestTheGoAndScriptExamplesOfTheTestingPage(t *testing.T) {
	t.Parallel()
	read := func(path ...string) string {
		return strings.ReplaceAll(string(must(os.ReadFile(filepath.Join(repository, filepath.Join(path...))))), "\r\n", "\n")
	}
	dir, tests := t.TempDir(), read("pkg", "pulsartest", "pulsarscript", "manual_test.go")
	for _, e := range examplesOf(read("docs", "testing.md")) {
		if filepath.Ext(e.file) == ".go" && !strings.Contains(tests, e.text) {
			t.Errorf("the example at line %d is not in manual_test.go", e.line)
		} else if filepath.Ext(e.file) == ".txtar" {
			must(0, os.WriteFile(filepath.Join(dir, e.file), []byte(e.text), 0o600))
		}
	}
	testscript.Run(t, testscript.Params{Dir: dir, Setup: pulsarscript.Setup, Cmds: pulsarscript.Commands()})
}
