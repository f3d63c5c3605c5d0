package cli_test

import (
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/rogpeppe/go-internal/testscript"

	"github.com/pulsarkit/pulsarkit/pkg/pulsartest/pulsarscript"
)

// The examples run elsewhere, because linking pulsar-client-go here would slow the start of every script's commands.
// CONTRIBUTING.md is left out: it quotes the project's own code, and has no example for users.
func TestEachGoExampleIsPartOfATest(t *testing.T) {
	words := func(code string) string { return strings.Join(strings.Fields(code), " ") }
	tests := words(
		readText("../pulsartest/manual_test.go") + readText("../pulsartest/pulsarscript/manual_test.go"),
	)
	for _, path := range manualPages() {
		for _, block := range regexp.MustCompile("(?s)```go\\b[^\n]*\n(.*?)```").FindAllStringSubmatch(readText(path), -1) {
			if filepath.Base(path) != "CONTRIBUTING.md" && !strings.Contains(tests, words(block[1])) {
				t.Errorf("this example of %s is in no manual_test.go of pulsartest or pulsarscript:\n%s",
					path, block[1])
			}
		}
	}
}

func TestTheScriptOfTheTestingPage(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	for _, e := range examplesOf(readText(filepath.Join(repository, "docs", "testing.md"))) {
		if filepath.Ext(e.file) == ".txtar" {
			must(0, os.WriteFile(filepath.Join(dir, e.file), []byte(e.text), 0o600))
		}
	}
	testscript.Run(t, testscript.Params{Dir: dir, Setup: pulsarscript.Setup, Cmds: pulsarscript.Commands()})
}
